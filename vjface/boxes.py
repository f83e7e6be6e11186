"""Box geometry. A box is x, y, width, height in pixels: zero-based and end-exclusive."""

import sys
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from typing import overload

import numpy as np


@dataclass(frozen=True)
class Detection:
    """One box and its score. `size` and `angle` are as in Detections."""

    x: float
    y: float
    width: float
    height: float
    score: float
    size: tuple[int, int] | None = field(default=None, repr=False)
    angle: float = 0.0

    @property
    def box(self) -> tuple[float, float, float, float]:
        """x, y, width, height. It may run past the image's edge."""
        return self.x, self.y, self.width, self.height

    @property
    def pixel_box(self) -> tuple[int, int, int, int]:
        """The box in whole pixels, clipped to the image: safe to slice with."""
        x, y, width, height = to_pixels(np.array(self.box), self.size).tolist()
        return x, y, width, height


@dataclass(frozen=True, eq=False)
class Detections:
    """What was found in one image, by falling score: `boxes` (N, 4) and `scores` (N,).

    `size` is the image's width and height, if known. `angles` (N,), from a search with
    `max_tilt`, are degrees counter-clockwise: the object fills its box turned so about its centre.
    Iterating, or one integer as an index, gives a Detection; a mask, a slice or a list of indices
    gives Detections.
    """

    boxes: np.ndarray
    scores: np.ndarray
    size: tuple[int, int] | None = None
    angles: np.ndarray | None = None

    @property
    def pixel_boxes(self) -> np.ndarray:
        """(N, 4) integers, clipped to the image: safe to slice with."""
        return to_pixels(self.boxes, self.size)

    def __len__(self) -> int:
        return len(self.scores)

    def __iter__(self) -> Iterator[Detection]:
        return (self[index] for index in range(len(self)))

    @overload
    def __getitem__(self, keep: int | np.integer) -> Detection: ...
    @overload
    def __getitem__(self, keep: np.ndarray | slice | list) -> Detections: ...
    def __getitem__(
        self, keep: int | np.integer | np.ndarray | slice | list
    ) -> Detection | Detections:
        boxes, scores = self.boxes[keep], self.scores[keep]
        angles = None if self.angles is None else self.angles[keep]
        if boxes.ndim > 1:
            return replace(self, boxes=boxes, scores=scores, angles=angles)
        x, y, width, height = map(float, boxes)
        return Detection(x, y, width, height, float(scores), self.size, float(angles or 0))


def to_pixels(boxes: np.ndarray, size: tuple[int, int] | None) -> np.ndarray:
    """(..., 4) boxes as integers: at least a pixel each way, in an image of `size` if given."""
    corners, sides = np.split(np.floor(boxes + 0.5).astype(int), 2, axis=-1)
    limit = np.array(size or (sys.maxsize, sys.maxsize))
    starts = corners.clip(0, limit - 1)
    ends = (corners + sides).clip(starts + 1, limit)
    return np.concatenate([starts, ends - starts], axis=-1)


def area(boxes: np.ndarray) -> np.ndarray:
    """(..., 4) boxes to (...) areas."""
    width, height = boxes[..., 2], boxes[..., 3]
    return width * height


def intersection(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """The area that (..., 4) boxes share. They broadcast: `first[:, None]` gives every pair."""

    def shared(axis: int) -> np.ndarray:
        start, side = first[..., axis], first[..., axis + 2]
        other_start, other_side = second[..., axis], second[..., axis + 2]
        end, other_end = start + side, other_start + other_side
        latest_start = np.maximum(start, other_start)
        length: np.ndarray = np.minimum(end, other_end) - latest_start
        return np.maximum(length, 0)

    across, down = shared(0), shared(1)
    return across * down


def iou(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """Intersection over union, broadcast like `intersection`. Two empty boxes give 0."""
    shared = intersection(first, second)
    union = area(first) + area(second) - shared
    union = np.maximum(union, sys.float_info.min)
    return shared / union


def turned(points: np.ndarray, degrees: np.ndarray | float) -> np.ndarray:
    """Points, as x + iy with y down, turned counter-clockwise about the origin."""
    return points * np.exp(-1j * np.radians(degrees))


def adjust(boxes: np.ndarray, dx: float, dy: float, width: float, height: float) -> np.ndarray:
    """Shift the centres of (N, 4) boxes by fractions of their size, and scale their sides."""
    corners, sides = boxes[:, :2], boxes[:, 2:]
    centres = corners + sides * (0.5 + dx, 0.5 + dy)
    sides = sides * (width, height)
    corners = centres - sides / 2
    return np.hstack([corners, sides])
