"""The positives: the window that suits them, and their crops, kept ready for augmentation."""

from collections.abc import Iterator
from concurrent.futures import Executor
from contextlib import closing
from functools import partial
from typing import NamedTuple

import numpy as np

from vjface.boxes import area
from vjface.cascade import Cascade, ScanSettings
from vjface.crops import box_in_crop, cut_out
from vjface.detection.contrast import stretch
from vjface.detection.scan import Scanner
from vjface.errors import OptionError, VjfaceError
from vjface.formats.images import load_grey
from vjface.formats.opencv_training import read_vec
from vjface.parallel import ordered_map
from vjface.training.data.augment import jittered
from vjface.training.data.sources import Picture, Sources, held_out_mask
from vjface.training.options import MIN_WINDOW_SIDE, TrainingOptions
from vjface.training.progress import Progress, Step
from vjface.training.scratch import Scratch, SharedArray

LEAST_FACES = 5
_WINDOW_AREA = 24 * 24
_CONTEXT = 0.05
_SCALE_FACTOR = 1.3
# A window with a shorter side would step over its objects at a stride of two.
_COARSE_FROM = 10
_ZOOM = 1.5
_JITTER_ROOM = 1.35
_PIXELS_A_TASK = 1 << 21
_PIXELS_A_BLOCK = 1 << 15


class Origin(NamedTuple):
    """An image file or an (H, W) uint8 array, and the (N, 4) boxes of the faces in it."""

    image: str | np.ndarray
    boxes: np.ndarray


def face_origins(sources: Sources, scenes: list[Picture], options: TrainingOptions) -> list[Origin]:
    """The crops, or without any, the boxes of the `scenes`."""
    images: list[tuple[str | np.ndarray, tuple[int, ...]]]
    images = [(crop.path, crop.size[::-1]) for crop in sources.crops]
    for path in sources.vec_files:
        images += [(sample, sample.shape) for sample in read_vec(path, options.window)]
    if images:
        return [Origin(i, np.array([box_in_crop(shape, options.margin)])) for i, shape in images]

    boxes = [scene.boxes[~scene.ignore & (area(scene.boxes) > 0)] for scene in scenes]
    # Objects far smaller than the window are only blurs in it. Use them if there are no others.
    areas = area(np.concatenate(boxes))
    least = 0.6 * (np.prod(options.window) if options.window else _WINDOW_AREA)
    if np.mean(areas >= least if len(areas) else 0) < 0.1:
        least = 0
    origins = [Origin(s.path, b[area(b) >= least]) for s, b in zip(scenes, boxes, strict=True)]
    return [origin for origin in origins if len(origin.boxes)]


def empty_cascade(origins: list[Origin], has_crops: bool, options: TrainingOptions) -> Cascade:
    """A cascade without stages, whose window and box suit the faces."""
    count = sum(len(origin.boxes) for origin in origins)
    if count < LEAST_FACES:
        option = "--faces" if has_crops else "--scenes"
        raise VjfaceError(f"{option} holds {count} objects; training needs at least {LEAST_FACES}")
    context = options.context
    if context is None:
        context = min(options.margin, _CONTEXT) if has_crops else _CONTEXT
    sides = np.concatenate([origin.boxes[:, 2:] for origin in origins])
    aspect = float(np.median(sides[:, 0] / sides[:, 1]))

    window = options.window
    if window is None:
        available = float(np.median(sides.prod(axis=1))) * (1 + 2 * context) ** 2
        height = np.sqrt(min(_WINDOW_AREA, available) / aspect)
        window = round(height * aspect), round(height)
        if min(window) < MIN_WINDOW_SIDE:
            raise VjfaceError(
                f"the objects suit a window of {window[0]}x{window[1]} pixels, but a side must be "
                f"at least {MIN_WINDOW_SIDE}; give larger crops, or --window"
            )
    # Where their shapes differ, the box overflows the window: made-up pixels would mislead.
    width = round(max(window[0], window[1] * aspect) / (1 + 2 * context), 3)
    height = round(width / aspect, 3)
    if max(width / window[0], height / window[1]) > 2:
        raise OptionError(
            f"--window {window[0]}x{window[1]} does not suit objects that are {aspect:.2g} times "
            "as wide as tall; leave it out, or give it their shape"
        )
    box = round((window[0] - width) / 2, 4), round((window[1] - height) / 2, 4), width, height
    padding = round(np.sqrt(window[0] * window[1]) / 4.5)
    scan = ScanSettings(_SCALE_FACTOR, 2 if min(window) >= _COARSE_FROM else 1, padding=padding)
    return Cascade((window[0], window[1]), box, (), options.carry, scan=scan)


class Faces(NamedTuple):
    """(N, H, W) uint8 `crops`, each with a window in its middle at `zoom` times its size.

    `training` and `held_out` are the numbers of the crops on each side of the split.
    """

    crops: SharedArray
    zoom: float
    training: np.ndarray
    held_out: np.ndarray


def load_faces(
    origins: list[Origin],
    cascade: Cascade,
    options: TrainingOptions,
    scratch: Scratch,
    executor: Executor | None,
    progress: Progress,
) -> Faces:
    """Cut out every face that fits in a quarter of the memory budget, and hold some out."""
    rng = np.random.default_rng([options.seed, 1])
    zoom, room = 1.0, 1.0
    if options.augment:
        widths = np.concatenate([origin.boxes[:, 2] for origin in origins])
        zoom, room = float(np.clip(np.median(widths) / cascade.box[2], 1, _ZOOM)), _JITTER_ROOM
    width, height = (round(side * zoom * room) for side in cascade.window)
    counts = np.array([len(origin.boxes) for origin in origins])
    share = options.memory / 4 / (counts.sum() * width * height)
    if share < 1:
        kept = np.flatnonzero(rng.random(len(origins)) < share)
        origins, counts = [origins[i] for i in kept], counts[kept]

    crops = scratch.zeros((int(counts.sum()), height, width), np.uint8)
    placed = list(zip(origins, np.cumsum(counts) - counts, strict=True))
    tasks = [placed[i : i + 128] for i in range(0, len(placed), 128)]
    cut = partial(_cut_crops, crops, cascade.box[2] * zoom, cascade.box[3] * zoom)
    for number, _ in enumerate(ordered_map(executor, cut, tasks)):
        progress(Step("Reading faces", number * 128 + len(tasks[number]), len(placed)))

    # Faces of one photograph stay together, unless there are too few photographs.
    units = counts if len(counts) >= LEAST_FACES else np.ones(counts.sum(), int)
    held_out = np.repeat(held_out_mask(len(units), 0.15, 1500, rng), units)
    return Faces(crops, zoom, np.flatnonzero(~held_out), np.flatnonzero(held_out))


def _cut_crops(
    crops: SharedArray, width: float, height: float, task: list[tuple[Origin, int]]
) -> None:
    size = crops.shape[2], crops.shape[1]
    target = (size[0] - width) / 2, (size[1] - height) / 2, width, height
    for origin, first in task:
        grey = stretch(load_grey(origin.image))
        for number, (x, y, box_width, box_height) in enumerate(origin.boxes.tolist(), first):
            # The scan cannot squeeze an object, so a box takes the common shape at its own area.
            scale = (box_width * box_height / (width * height)) ** 0.5
            left, top = x + (box_width - width * scale) / 2, y + (box_height - height * scale) / 2
            source = left, top, width * scale, height * scale
            crops.array[number] = cut_out(grey, source, target, size)


def surviving_faces(
    faces: Faces,
    numbers: np.ndarray,
    count: int,
    scanner: Scanner,
    options: TrainingOptions,
    rng: np.random.Generator,
    executor: Executor | None,
    parts: bool = False,
    tries: int = 1,
) -> tuple[np.ndarray, np.ndarray]:
    """Make `count` windows on the crops `numbers`, or on `parts` of them, using each as often.

    Each is the best-scoring of `tries` places. Gives those that pass the cascade so far, as
    (N, H, W) uint8, and their (N,) scores.
    """
    chosen = rng.permutation(np.resize(rng.permutation(numbers), count))
    step = _PIXELS_A_TASK // int(np.prod(scanner.cascade.window)) // tries
    tasks = [(chosen[i : i + step], int(rng.integers(2**63))) for i in range(0, count, step)]
    make = partial(_make_windows, faces.crops, faces.zoom, scanner, options, parts, tries)
    with closing(ordered_map(executor, make, tasks)) as results:
        patches, scores = zip(*results, strict=True)
    return np.concatenate(patches), np.concatenate(scores)


def _make_windows(
    crops: SharedArray,
    zoom: float,
    scanner: Scanner,
    options: TrainingOptions,
    parts: bool,
    tries: int,
    task: tuple[np.ndarray, int],
) -> tuple[np.ndarray, np.ndarray]:
    numbers, seed = task
    step = max(_PIXELS_A_BLOCK // int(np.prod(scanner.cascade.window)), 8)

    def blocks(attempt: int) -> Iterator[np.ndarray]:
        # Every attempt shows the same faces in the same light, from slightly other places.
        rng, placing = np.random.default_rng(seed), np.random.default_rng([seed, attempt + 1])
        for start in range(0, len(numbers), step):
            block = crops.array[numbers[start : start + step]]
            if options.augment:
                block = jittered(block, zoom, scanner.cascade, options.mirror, rng, placing, parts)
            yield block

    patches = np.concatenate([block for attempt in range(tries) for block in blocks(attempt)])
    scores = scanner.score_windows(patches)
    best = np.arange(len(numbers)) + len(numbers) * scores.reshape(tries, -1).argmax(axis=0)
    best = best[np.isfinite(scores[best])]
    return patches[best], scores[best]
