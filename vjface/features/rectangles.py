"""What every feature is made of: weighted rectangles."""

from collections import defaultdict
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from vjface.integral import integral_image, rectangle_sum, tilted_integral_image, tilted_sum


class Rectangle(NamedTuple):
    """Part of a feature, in the window's cells."""

    x: int
    y: int
    width: int
    height: int
    weight: float


class Feature(NamedTuple):
    """A weighted sum of rectangle sums on one plane. Tilted ones hang from (x, y) at 45 degrees."""

    rectangles: tuple[Rectangle, ...]
    tilted: bool = False
    plane: int = 0


def feature_sums(patches: np.ndarray, features: Sequence[Feature]) -> np.ndarray:
    """(N, K) sums of K features on (N, planes, h, w) patches."""
    parts: dict[tuple[bool, int], list[tuple]] = defaultdict(list)
    for number, (rectangles, tilted, plane) in enumerate(features):
        parts[tilted, plane] += [(number, *rectangle) for rectangle in rectangles]
    sums = np.zeros((len(features), len(patches)))
    for (tilted, plane), rows in parts.items():
        images = patches[:, plane].transpose(1, 2, 0)
        numbers, *box = np.array([row[:-1] for row in rows], int).T
        weights = np.array([row[-1] for row in rows])
        if tilted:
            found = tilted_sum(tilted_integral_image(images), *box)
        else:
            found = rectangle_sum(integral_image(images), *box)
        owners, firsts = np.unique(numbers, return_index=True)
        sums[owners] = np.add.reduceat(found * weights.reshape(-1, 1), firsts)
    return sums.T
