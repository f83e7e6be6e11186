"""Features as weighted look-ups in integral images, for the search and the scan.

Rectangles that touch share corners, so this takes fewer look-ups than summing each apart.
"""

from collections.abc import Iterable
from math import gcd
from typing import Any

import numpy as np

from vjface.features.rectangles import Feature

# The most pixels whose sum fits in int16.
NARROW_PIXELS = (2**15 - 1) // 255


def corner_weights(feature: Feature, window: tuple[int, int]) -> list[tuple[int, int]]:
    """The feature as (corner, weight) pairs, heaviest first, with shared corners merged.

    A window's (H + 1) x (W + 1) corners are numbered row by row, and table by table: one for
    each plane, or for a single plane the upright table and then the tilted one.
    """
    row = window[0] + 1
    first = row * (window[1] + 1) * (feature.plane + feature.tilted)
    weights: dict[int, int] = {}
    for x, y, width, height, weight in feature.rectangles:
        across = width * (row + 1) if feature.tilted else width
        down = height * (row - 1) if feature.tilted else height * row
        start, weight = first + y * row + x, int(weight)
        for offset, sign in ((0, 1), (across, -1), (down, -1), (across + down, 1)):
            weights[start + offset] = weights.get(start + offset, 0) + sign * weight
    terms = [(corner, weight) for corner, weight in weights.items() if weight]
    return sorted(terms, key=lambda term: heaviest_first(term[1])) or [(0, 1), (0, -1)]


def weighted_sum(terms: Iterable[tuple[np.ndarray, int]]) -> np.ndarray:
    """Sum two or more integer arrays, each times its weight, into a new array.

    Given the heaviest first, it factors the weights out, so that most terms cost one addition.
    """
    terms = iter(terms)
    total, unit = next(terms)
    out: Any = None
    for values, weight in terms:
        if weight % unit:
            common = gcd(unit, weight)
            total = out = np.multiply(total, unit // common, out)
            unit = common
        if weight == -unit:
            total = out = np.subtract(total, values, out)
        else:
            scaled = values if weight == unit else values * (weight // unit)
            total = out = np.add(total, scaled, out)
    return total if unit == 1 else total * unit


def normalised(sums: np.ndarray, normalisers: np.ndarray) -> np.ndarray:
    """Feature sums to the values that thresholds apply to: float32, in place if they are."""
    values = sums.astype(np.float32, copy=False)
    values *= normalisers
    return values


def heaviest_first(weight: int) -> tuple[int, int]:
    return -abs(weight), -weight
