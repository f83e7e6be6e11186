"""Notice a detector whose boxes follow another convention than the truth's."""

import math
from itertools import product
from typing import NamedTuple

import numpy as np

from vjface.boxes import adjust
from vjface.evaluation.overlap import Regions, exceeds, overlapping

Adjustment = tuple[float, float, float, float]
UNCHANGED: Adjustment = (0, 0, 1, 1)

_NEAR = 0.2
_PAIRS_TO_FIT = 2000
# A suggestion must gain this many true boxes, and this share of those with a detection nearby.
_LEAST_GAIN, _LEAST_SHARE = 3, 0.02


class Suggestion(NamedTuple):
    """Values for `adjust_boxes`, and about how many more true boxes they would find."""

    adjust_boxes: Adjustment
    gain: int


def suggest_adjustment(
    regions: Regions,
    images: np.ndarray,
    boxes: np.ndarray,
    scores: np.ndarray,
    threshold: float,
    current: Adjustment,
) -> Suggestion | None:
    """Fit each true box's most confident nearby detection to it. `boxes` are not yet adjusted."""
    detections, which, overlaps = overlapping(regions, images, boxes, min(_NEAR, threshold))
    order = np.lexsort((-overlaps, -scores[detections], which))
    ignored = regions.ignore.take(which.take(order))
    order = order.compress(~ignored)
    which, first = np.unique(which.take(order), return_index=True)
    boxes = boxes.take(detections.take(order.take(first)), axis=0)
    if len(which) < _LEAST_GAIN:
        return None
    sample = np.lexsort(boxes.T)[:: len(which) // _PAIRS_TO_FIT + 1]
    fitted = _fit(regions, which[sample], boxes[sample])
    before, after = (
        exceeds(regions.overlap(which, adjust(boxes, *values)), threshold)
        for values in (current, fitted)
    )
    gain = int(after.sum() - before.sum())
    # Boxes that are merely noisy cross the threshold both ways.
    crossings = int(np.count_nonzero(after != before))
    by_chance = math.sqrt(_LEAST_GAIN * crossings)
    worthwhile = gain >= max(_LEAST_GAIN, _LEAST_SHARE * len(which), by_chance)
    return Suggestion(fitted, gain) if worthwhile else None


def _fit(regions: Regions, which: np.ndarray, boxes: np.ndarray) -> Adjustment:
    """Start from the median differences, then climb to the best mean overlap, as ellipses need."""

    def mean_overlap(values: np.ndarray) -> float:
        return float(regions.overlap(which, adjust(boxes, *values)).mean())

    true, sides = regions.boxes[which], boxes[:, 2:]
    growth: np.ndarray = true[:, 2:] / sides
    shifts: np.ndarray = (true[:, :2] - boxes[:, :2]) / sides
    shifts += (growth - 1) / 2
    differences: np.ndarray = np.hstack([shifts, growth])
    values: np.ndarray = np.median(differences, axis=0).round(2)
    for step in (0.04, 0.01):
        moves = [sign * step * axis for sign, axis in product((1, -1), np.eye(4))]
        for _ in range(20):
            moved: list[np.ndarray] = [values + move for move in moves]
            better = max(moved, key=mean_overlap)
            if mean_overlap(better) <= mean_overlap(values):
                break
            values = better
    dx, dy, width, height = (values.round(2) + 0.0).tolist()
    return dx, dy, width, height
