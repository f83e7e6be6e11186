"""The finished cascade tried on what was held out, and the verdict in words."""

from collections.abc import Iterator
from concurrent.futures import Executor
from contextlib import closing
from functools import partial
from itertools import batched
from typing import NamedTuple

import numpy as np

from vjface.boxes import iou
from vjface.cascade import Cascade
from vjface.detection.pipeline import find_groups
from vjface.detection.scan import Scanner
from vjface.evaluation.matching import FALSE_POSITIVE, match
from vjface.evaluation.overlap import Regions
from vjface.formats.images import load_pixels
from vjface.parallel import ordered_map
from vjface.terminal import counted
from vjface.training.data.backgrounds import View, lap_views, paint
from vjface.training.data.sources import Picture

_OVERLAP = 0.5
# For boxes that did not give the positives, and so may be drawn unlike them.
_LOOSE_OVERLAP = 0.3
# With this many candidates for each picture and object, a few pictures tell all.
_HOPELESS = 60
_MOST_CROPS = 300
_ENOUGH_OBJECTS, _ENOUGH_PICTURES = 20, 10
_POOR_RECALL, _POOR_PRECISION = 0.8, 0.8


class Tried(NamedTuple):
    """The (N,) evidence of a picture's right and wrong boxes. A mosaic has no `name`."""

    name: str
    objects: int
    right: np.ndarray
    wrong: np.ndarray


def try_pictures(
    cascade: Cascade, pictures: list[Picture], is_boxed: bool, executor: Executor | None
) -> list[Tried]:
    """Search the pictures as `detect` does."""
    views = lap_views(pictures, cascade.window, 0, np.random.default_rng(0))
    search, tried = partial(_try_views, Scanner(cascade), is_boxed), []
    with closing(ordered_map(executor, search, batched(views, 8, strict=False))) as results:
        for some in results:
            tried += some
            excess = sum(len(each.wrong) - _HOPELESS * (1 + each.objects) for each in tried)
            if len(tried) >= 16 and excess > 0:
                break
    return tried


def try_objects(
    cascade: Cascade, pictures: list[Picture], executor: Executor | None
) -> list[Tried]:
    """Search closely around each picture's first object, for it alone."""
    some = pictures[:: len(pictures) // _MOST_CROPS + 1]
    batches = ordered_map(
        executor, partial(_try_objects, Scanner(cascade)), batched(some, 50, strict=False)
    )
    return [each for batch in batches for each in batch]


def verdict(cascade: Cascade, objects: list[Tried], pictures: list[Tried], caveat: str = "") -> str:
    """One line on what the default threshold finds of `objects`, and wrongly in `pictures`."""

    def accepted(evidences: Iterator[np.ndarray]) -> int:
        scores = cascade.score_map(np.concatenate([[], *evidences]))
        return int(np.count_nonzero(scores >= cascade.score_map.default_threshold))

    total, found = sum(each.objects for each in objects), accepted(each.right for each in objects)
    false = accepted(each.wrong for each in pictures)
    finds = f"found {found:,} of {counted(total, 'object')} ({found / max(total, 1):.0%})"
    errs = f"made {counted(false, 'false box', 'es')} in {counted(len(pictures), 'picture')}"
    words = [
        f"Held out: {finds if total else 'no object could be spared to measure recall'}, and "
        f"{errs if pictures else 'no picture could be spared to count false boxes'}.",
        caveat,
    ]
    if total < _ENOUGH_OBJECTS or len(pictures) < _ENOUGH_PICTURES:
        words.append("That is too few to trust; measure on more pictures with vjface eval.")
    if found < _POOR_RECALL * total:
        words.append("The result is poor: add more examples of the object, boxed by one rule.")
    expected = found if objects is pictures else len(pictures)
    if false > max(expected * (1 / _POOR_PRECISION - 1), 1):
        words.append(
            "False boxes are too many: check that every object is boxed, and add pictures like "
            "these, without the object, to --non-faces."
        )
    return " ".join(filter(None, words))


def _try_views(scanner: Scanner, is_boxed: bool, views: tuple[View, ...]) -> list[Tried]:
    tried = []
    for view in views:
        canvas = paint(view, scanner.cascade)
        boxes, evidence, _ = find_groups(scanner, canvas.pixels)
        count = len(canvas.boxes)
        unknown = np.full((count, 5), np.nan), np.full((count, 4), np.nan)
        regions = Regions(np.zeros(count, int), canvas.boxes, canvas.ignore, *unknown)
        overlap = _OVERLAP if is_boxed else _LOOSE_OVERLAP
        outcomes = match(regions, np.zeros(len(boxes), int), boxes, evidence, overlap)
        is_wrong = outcomes == FALSE_POSITIVE if is_boxed else canvas.clear_of_objects(boxes)
        name = view.pictures[0].name if len(view.pictures) == 1 else ""
        right, wrong = evidence.compress(outcomes >= 0), evidence.compress(is_wrong)
        tried.append(Tried(name, len(view.pictures[0].objects), right, wrong))
    return tried


def _try_objects(scanner: Scanner, pictures: tuple[Picture, ...]) -> list[Tried]:
    cascade, tried = scanner.cascade, []
    for picture in pictures:
        pixels = load_pixels(picture.image, cascade.family.needs_colour)
        x, y, width, height = picture.objects[0].tolist()
        # The object amid half as much again on each side, with the picture's edge repeated.
        left, top = round(x - width / 2), round(y - height / 2)
        pixels = pixels.take(range(top, top + round(2 * height)), axis=0, mode="clip")
        pixels = pixels.take(range(left, left + round(2 * width)), axis=1, mode="clip")
        boxes, evidence, _ = find_groups(scanner, pixels, None, 0.7 * width, 1.5 * width)
        is_right = iou(boxes, np.array([x - left, y - top, width, height])) > _OVERLAP
        tried.append(Tried(picture.name, 1, evidence.compress(is_right)[:1], np.empty(0)))
    return tried
