"""The positives: each object cut out once, and windows made on it afresh for every stage."""

from collections.abc import Iterator
from concurrent.futures import Executor
from functools import partial
from itertools import batched
from typing import NamedTuple

import numpy as np

from vjface.cascade import Cascade
from vjface.crops import cut_out
from vjface.detection.pyramid import image_layers
from vjface.detection.scan import Scanner
from vjface.formats.images import load_pixels
from vjface.parallel import ordered_map
from vjface.training.data.augment import Variation, varied
from vjface.training.data.sources import Picture
from vjface.training.data.split import Split, count_objects
from vjface.training.options import TrainingOptions
from vjface.training.scratch import Scratch, SharedArray

_ZOOM = 1.5
_JITTER_ROOM = 1.35
_PIXELS_A_TASK = 1 << 21
_PIXELS_A_BLOCK = 1 << 15


class Windows(NamedTuple):
    """(N, planes, h, w) uint8 `patches`, and their (N,) scores so far.

    `offsets` (N, 4) would move each window's box onto its object, as in `refine.corrected`.
    """

    patches: np.ndarray
    scores: np.ndarray
    offsets: np.ndarray


class Positives(NamedTuple):
    """(N, layers, H, W) uint8 `crops`, each with a window in its middle at `zoom` times its size.

    sides: (N, 2) each object's own width and height in its crop.
    training, held_out: the numbers of the crops on each side of the split.
    """

    crops: SharedArray
    sides: SharedArray
    zoom: float
    training: np.ndarray
    held_out: np.ndarray

    @property
    def are_grey(self) -> bool:
        """Whether they have no colour, or only that of a JPEG's rounding."""
        colours = self.crops.array[:, 1:]
        return not colours.size or int(np.ptp(colours)) <= 4

    def windows(
        self,
        numbers: np.ndarray,
        count: int,
        scanner: Scanner,
        variation: Variation | None,
        rng: np.random.Generator,
        executor: Executor | None,
        tries: int = 1,
    ) -> Windows:
        """Make `count` windows on the crops `numbers`, using each as often.

        Each is the best-scoring of `tries` places. Gives those that pass the cascade so far.
        """
        chosen = rng.permutation(np.resize(rng.permutation(numbers), count))
        step = max(_PIXELS_A_TASK // _pixels_a_window(scanner.cascade) // tries, 1)
        tasks = [(chosen[i : i + step], int(rng.integers(2**63))) for i in range(0, count, step)]
        make = partial(_make_windows, self.crops, self.sides, self.zoom, scanner, variation, tries)
        return Windows(*map(np.concatenate, zip(*ordered_map(executor, make, tasks), strict=True)))


def load_positives(
    data: Split,
    cascade: Cascade,
    options: TrainingOptions,
    scratch: Scratch,
    executor: Executor | None,
) -> Positives:
    """Cut out every object, or as many as fit in a quarter of the memory budget."""
    zoom, room = 1.0, 1.0
    if options.augment:
        widths = np.concatenate([picture.objects for picture in data.objects])[:, 2]
        # Sampling a small crop between its pixels would blur it, and the model would learn blur.
        least = 1 if data.is_boxed else _ZOOM
        zoom, room = float(np.clip(np.median(widths) / cascade.box[2], least, _ZOOM)), _JITTER_ROOM
    samplings = cascade.family.samplings
    width, height = (
        round((side * room + 2 * samplings[0].border) * zoom) for side in cascade.window
    )
    needed = count_objects(data.objects + data.held_objects) * len(samplings) * width * height
    every = int(needed // (options.memory / 4)) + 1
    training, held_out = data.objects[::every], data.held_objects[::every]

    pictures = training + held_out
    counts = np.array([len(picture.objects) for picture in pictures])
    crops = scratch.zeros((int(counts.sum()), len(samplings), height, width), np.uint8)
    sides = scratch.zeros((crops.shape[0], 2), np.float32)
    placed = zip(pictures, (counts.cumsum() - counts).tolist(), strict=True)
    tasks = batched(placed, 8 if data.is_boxed else 128, strict=False)
    # The wide window before looks runs past most crops, and streaks there would give them away.
    cut = partial(_cut_crops, crops, sides, cascade, zoom, options.looks)
    list(ordered_map(executor, cut, tasks))
    first, second = np.split(np.arange(crops.shape[0]), [count_objects(training)])
    # With nothing to hold out, the training objects have to set the thresholds.
    return Positives(crops, sides, zoom, first, second if len(second) else first)


def _cut_crops(
    crops: SharedArray,
    sides: SharedArray,
    cascade: Cascade,
    zoom: float,
    reflect: bool,
    task: tuple[tuple[Picture, int], ...],
) -> None:
    size = crops.shape[3], crops.shape[2]
    width, height = cascade.box[2] * zoom, cascade.box[3] * zoom
    target = (size[0] - width) / 2, (size[1] - height) / 2, width, height
    for picture, first in task:
        layers = image_layers(load_pixels(picture.image, cascade.family.needs_colour), cascade)
        for number, (x, y, across, down) in enumerate(picture.objects.tolist(), first):
            # The scan cannot squeeze an object, so a box takes the common shape at its own area.
            scale = (across * down / (width * height)) ** 0.5
            left, top = x + (across - width * scale) / 2, y + (down - height * scale) / 2
            source = left, top, width * scale, height * scale
            sides.array[number] = across / scale, down / scale
            for crop, layer, (step, _) in zip(
                crops.array[number], layers, cascade.family.samplings, strict=True
            ):
                # A layer that is sampled sparsely is blurred, so that no pixel is skipped.
                crop[:] = cut_out(
                    layer, source, target, size, (step - 1) * zoom / 2, zoom > 1, reflect
                )


def _pixels_a_window(cascade: Cascade) -> int:
    border = cascade.family.samplings[0].border
    return (cascade.window[0] + 2 * border) * (cascade.window[1] + 2 * border)


def _make_windows(
    crops: SharedArray,
    sides: SharedArray,
    zoom: float,
    scanner: Scanner,
    variation: Variation | None,
    tries: int,
    task: tuple[np.ndarray, int],
) -> Windows:
    (numbers, seed), cascade = task, scanner.cascade
    step = max(_PIXELS_A_BLOCK // _pixels_a_window(cascade), 16)

    def blocks(attempt: int) -> Iterator[tuple[np.ndarray, np.ndarray]]:
        # Every attempt shows the same objects in the same light, from slightly other places.
        rng, placing = np.random.default_rng(seed), np.random.default_rng([seed, attempt + 1])
        for start in range(0, len(numbers), step):
            some = numbers[start : start + step]
            block, own_sides = crops.array[some], sides.array[some]
            yield varied(block, own_sides, zoom, cascade, variation, rng, placing)

    made = [block for attempt in range(tries) for block in blocks(attempt)]
    patches, offsets = map(np.concatenate, zip(*made, strict=True))
    scores = scanner.score_windows(patches)
    best = np.arange(len(numbers)) + len(numbers) * scores.reshape(tries, -1).argmax(axis=0)
    best = best.compress(np.isfinite(scores.take(best)))
    return Windows(*(each.take(best, axis=0) for each in (patches, scores, offsets)))
