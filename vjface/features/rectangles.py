"""What every feature is made of: weighted rectangles."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from vjface.integral import integral_image, rectangle_sum, tilted_integral_image, tilted_sum

_KINDS = (False, integral_image, rectangle_sum), (True, tilted_integral_image, tilted_sum)


class Rectangle(NamedTuple):
    """Part of a feature, in window pixels."""

    x: int
    y: int
    width: int
    height: int
    weight: float


class Feature(NamedTuple):
    """A weighted sum of rectangle sums. Tilted rectangles hang from (x, y) at 45 degrees."""

    rectangles: tuple[Rectangle, ...]
    tilted: bool = False


def feature_sums(windows: np.ndarray, features: Sequence[Feature]) -> np.ndarray:
    """(N, K) sums of K features on (N, H, W) windows."""
    images = np.moveaxis(windows, 0, -1)
    sums = np.zeros((len(features), len(windows)))
    for tilted, table_of, sum_in in _KINDS:
        parts = [
            (number, *rectangle)
            for number, feature in enumerate(features)
            if feature.tilted == tilted
            for rectangle in feature.rectangles
        ]
        if parts:
            numbers, x, y, width, height, weights = np.array(parts, int).T
            weighted = sum_in(table_of(images), x, y, width, height).T * weights
            owners, firsts = np.unique(numbers, return_index=True)
            sums[owners] = np.add.reduceat(weighted.T, firsts)
    return sums.T
