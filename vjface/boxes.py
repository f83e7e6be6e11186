"""Box geometry. A box is x, y, width, height in pixels: zero-based and end-exclusive."""

import sys
from dataclasses import dataclass

import numpy as np


@dataclass(frozen=True, eq=False)
class Detections:
    """What was found in one image, by falling score: `boxes` (N, 4) and `scores` (N,)."""

    boxes: np.ndarray
    scores: np.ndarray

    def __len__(self) -> int:
        return len(self.scores)

    def __getitem__(self, keep: np.ndarray | slice) -> Detections:
        return Detections(self.boxes[keep], self.scores[keep])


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


def adjust(boxes: np.ndarray, dx: float, dy: float, width: float, height: float) -> np.ndarray:
    """Shift the centres of (N, 4) boxes by fractions of their size, and scale their sides."""
    corners, sides = boxes[:, :2], boxes[:, 2:]
    centres = corners + sides * (0.5 + dx, 0.5 + dy)
    sides = sides * (width, height)
    corners = centres - sides / 2
    return np.hstack([corners, sides])
