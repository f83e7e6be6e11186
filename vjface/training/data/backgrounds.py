"""Pictures to mine negatives from: the user's, and endless variations of them."""

from collections.abc import Iterator
from functools import lru_cache
from math import isqrt
from typing import NamedTuple

import numpy as np
from PIL import Image

from vjface.boxes import area, intersection, iou
from vjface.detection.contrast import stretch
from vjface.formats.images import load_grey
from vjface.training.data.sources import Picture

_MOSAIC_PIXELS = 1 << 17
# A window that overlaps a true box by more than this is too like the object to be a negative.
_OVERLAP = 0.2


class View(NamedTuple):
    """One picture, or a mosaic of small ones. Those of lap 0 are not distorted."""

    pictures: list[Picture]
    lap: int
    seed: int


class Canvas(NamedTuple):
    """A view's (H, W) uint8 pixels, with its (N, 4) boxes and their (N,) ignore flags."""

    grey: np.ndarray
    boxes: np.ndarray
    ignore: np.ndarray

    def part(self, pixels: float, rng: np.random.Generator) -> Canvas:
        """A random part of about this many pixels, or all of it."""
        height, width = self.grey.shape
        part_height = min(height, round(max(pixels**0.5, pixels / width)))
        part_width = min(width, round(pixels / part_height))
        x, y = rng.integers(width - part_width + 1), rng.integers(height - part_height + 1)
        grey = self.grey[y : y + part_height, x : x + part_width]
        return Canvas(grey, self.boxes - (x, y, 0, 0), self.ignore)

    def clear_of_objects(self, found: np.ndarray) -> np.ndarray:
        """A mask of the (N, 4) boxes that are surely not the object."""
        clear = np.ones(len(found), bool)
        for box, ignore in zip(self.boxes, self.ignore, strict=True):
            clear &= iou(found, box) <= _OVERLAP
            if ignore:  # It may be a crowd, with objects of any smaller size inside.
                clear &= intersection(found, box) <= area(found) / 2
        return clear


def lap_views(
    pictures: list[Picture], window: tuple[int, int], lap: int, rng: np.random.Generator
) -> Iterator[View]:
    """Every picture once, in random order.

    A small crop alone has few windows. In a mosaic it is also scanned shifted and shrunk.
    """
    mosaic: list[Picture] = []
    cell = np.zeros(2, int)
    for number in rng.permutation(len(pictures)):
        picture = pictures[number]
        if len(picture.boxes) or np.prod(picture.size) > 16 * window[0] * window[1]:
            yield View([picture], lap, int(rng.integers(2**63)))
            continue
        mosaic.append(picture)
        cell = np.maximum(cell, picture.size)
        if len(mosaic) * cell.prod() >= _MOSAIC_PIXELS:
            yield View(mosaic, lap, int(rng.integers(2**63)))
            mosaic, cell = [], np.zeros(2, int)
    if mosaic:
        yield View(mosaic, lap, int(rng.integers(2**63)))


def paint(view: View, may_flip: bool, rng: np.random.Generator) -> Canvas:
    """Load a view. After lap 0 it is squeezed, and if `may_flip`, mirrored and turned."""
    first = view.pictures[0]
    if len(view.pictures) == 1:
        grey = load_grey(first.path)
    else:
        grey = _mosaic([_small_picture(each.path, each.checksum) for each in view.pictures])
    boxes = first.boxes.astype(float)
    if view.lap:
        height, width = grey.shape
        size = max(round(width * rng.uniform(0.8, 1.2)), 1), height
        grey = np.asarray(Image.fromarray(grey).resize(size, Image.Resampling.BILINEAR))
        boxes[:, ::2] *= size[0] / width
    if view.lap and may_flip:
        # Upright views come first, as they are what the detector will meet.
        for _ in range(rng.integers(4) if view.lap > 2 else 0):
            grey, boxes = _mirrored(grey.T, boxes[:, [1, 0, 3, 2]])
        if rng.random() < 0.5:
            grey, boxes = _mirrored(grey, boxes)
    return Canvas(np.ascontiguousarray(grey), boxes, first.ignore)


def _mirrored(grey: np.ndarray, boxes: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    left = grey.shape[1] - boxes[:, 0] - boxes[:, 2]
    return grey[:, ::-1], np.column_stack([left, boxes[:, 1:]])


@lru_cache(maxsize=8192)
def _small_picture(path: str, checksum: bytes) -> np.ndarray:
    """Opening a tiny file takes longer than scanning it. The checksum only keys the cache."""
    return stretch(load_grey(path))


def _mosaic(greys: list[np.ndarray]) -> np.ndarray:
    height, width = np.max([grey.shape for grey in greys], axis=0)
    cells = [
        grey
        if grey.shape == (height, width)
        else np.pad(grey, ((0, height - grey.shape[0]), (0, width - grey.shape[1])), "symmetric")
        for grey in greys
    ]
    columns = isqrt(len(cells))
    grid = np.resize(cells, (-(-len(cells) // columns), columns, height, width))
    return grid.swapaxes(1, 2).reshape(-1, columns * width)
