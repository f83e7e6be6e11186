"""Pictures to mine negatives from: the user's, and endless variations of them."""

from collections.abc import Iterator
from functools import lru_cache
from math import isqrt, prod
from typing import NamedTuple

import numpy as np
from PIL import Image

from vjface.boxes import area, intersection, iou
from vjface.cascade import Cascade
from vjface.detection.contrast import stretch
from vjface.formats.images import load_pixels
from vjface.training.data.sources import Picture

MOSAIC_PIXELS = 1 << 17
# A window that overlaps a true box by more than this is too like the object to be a negative.
# Boxes that did not give the positives may be drawn unlike them, so they get more room.
LOOSE_OVERLAP, OWN_OVERLAP = 0.2, 0.3


class View(NamedTuple):
    """One picture, or a mosaic of small ones. Those of lap 0 are not distorted."""

    pictures: list[Picture]
    lap: int
    seed: int


class Canvas(NamedTuple):
    """A view's uint8 pixels, grey or RGB, with its (N, 4) boxes and their (N,) ignore flags."""

    pixels: np.ndarray
    boxes: np.ndarray
    ignore: np.ndarray

    def part(self, size: float, rng: np.random.Generator) -> Canvas:
        """A random part of about `size` pixels, or all of it."""
        height, width = self.pixels.shape[:2]
        part_height = min(height, round(max(size**0.5, size / width)))
        part_width = min(width, round(size / part_height))
        x, y = (
            int(rng.integers(width - part_width + 1)),
            int(rng.integers(height - part_height + 1)),
        )
        pixels = self.pixels[y : y + part_height, x : x + part_width]
        return Canvas(pixels, self.boxes - (x, y, 0, 0), self.ignore)

    def clear_of_objects(self, found: np.ndarray, overlap: float = LOOSE_OVERLAP) -> np.ndarray:
        """A mask of the (N, 4) boxes that are surely not the object."""
        clear = np.ones(len(found), bool)
        for box, ignore in zip(self.boxes, self.ignore, strict=True):
            clear &= iou(found, box) <= overlap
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
        if len(picture.boxes) or prod(picture.size) > 16 * window[0] * window[1]:
            yield View([picture], lap, int(rng.integers(2**63)))
            continue
        mosaic.append(picture)
        cell = np.maximum(cell, picture.size)
        if len(mosaic) * cell.prod() >= MOSAIC_PIXELS:
            yield View(mosaic, lap, int(rng.integers(2**63)))
            mosaic, cell = [], np.zeros(2, int)
    if mosaic:
        yield View(mosaic, lap, int(rng.integers(2**63)))


def paint(view: View, cascade: Cascade, may_flip: bool = False) -> Canvas:
    """Load a view. After lap 0 it is squeezed, and if `may_flip`, mirrored and turned."""
    first, colour = view.pictures[0], cascade.family.needs_colour
    if len(view.pictures) == 1:
        pixels = load_pixels(first.image, colour)
    else:
        pixels = _mosaic([_small_picture(each, colour) for each in view.pictures])
    boxes, rng = first.boxes.astype(float), np.random.default_rng([view.seed, 1])
    if view.lap:
        height, width = pixels.shape[:2]
        size = max(round(width * rng.uniform(0.8, 1.2)), 1), height
        pixels = np.asarray(Image.fromarray(pixels).resize(size, Image.Resampling.BILINEAR))
        boxes[:, ::2] *= size[0] / width
    if view.lap and may_flip:
        # Upright views come first, as they are what the detector will meet.
        for _ in range(rng.integers(4) if view.lap > 2 else 0):
            pixels, boxes = _mirrored(pixels.swapaxes(0, 1), boxes.take([1, 0, 3, 2], axis=1))
        if rng.random() < 0.5:
            pixels, boxes = _mirrored(pixels, boxes)
    return Canvas(np.ascontiguousarray(pixels), boxes, first.ignore)


def _mirrored(pixels: np.ndarray, boxes: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    x, y, width, height = boxes.T
    return pixels[:, ::-1], np.column_stack([pixels.shape[1] - x - width, y, width, height])


def _small_picture(picture: Picture, colour: bool) -> np.ndarray:
    """Opening a tiny file takes longer than scanning it, so files are kept."""
    if isinstance(picture.image, str):
        return _prepared(picture.image, colour, picture.digest)
    return _prepared.__wrapped__(picture.image, colour, picture.digest)


@lru_cache(maxsize=8192)
def _prepared(image: str | np.ndarray, colour: bool, digest: bytes) -> np.ndarray:
    """Grey is stretched alone, as a crop is. The digest only keys the cache."""
    pixels = load_pixels(image, colour)
    return pixels if colour else stretch(pixels)


def _mosaic(images: list[np.ndarray]) -> np.ndarray:
    shape = tuple(map(max, zip(*(image.shape for image in images), strict=True)))
    cells = [
        image
        if image.shape == shape
        else np.pad(
            image, [(0, a - b) for a, b in zip(shape, image.shape, strict=True)], "symmetric"
        )
        for image in images
    ]
    columns = isqrt(len(cells))
    grid = np.resize(cells, (-(-len(cells) // columns), columns, *shape))
    return grid.swapaxes(1, 2).reshape(-1, columns * shape[1], *shape[2:])
