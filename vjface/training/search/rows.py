"""Thousands of features at once, as the rows of `features/haar.py`.

Planes count as stacked, each with its row of zeros, so a row's y also says which plane it reads.
"""

from collections import Counter
from collections.abc import Iterator
from functools import cache

import numpy as np

from vjface.features.corners import corner_weights, heaviest_first, weighted_sum
from vjface.features.haar import SHAPE, SHAPES, to_feature
from vjface.features.rectangles import Feature


def row_feature(row: np.ndarray, window: tuple[int, int]) -> Feature:
    """One row as a feature of a window of that many cells."""
    shape, x, y, *rest = row.tolist()
    plane, y = divmod(y, window[1] + 1)
    return to_feature((shape, x, y, *rest))._replace(plane=plane)


def blocks_of_one_shape(rows: np.ndarray, size: int) -> Iterator[np.ndarray]:
    """Index arrays that split feature rows into blocks small enough for the cache."""
    size, shapes = max(size, 1), rows[:, SHAPE]
    for shape in range(len(SHAPES)):
        members = np.flatnonzero(shapes == shape)
        for start in range(0, len(members), size):
            yield members[start : start + size]


def row_sums(rows: np.ndarray, corners: np.ndarray, window: tuple[int, int]) -> np.ndarray:
    """(K, N) sums of K features of one shape, from a (corners, N) matrix of integral images."""
    cells, weights = _corner_pattern(int(rows[0, SHAPE]))
    row = window[0] + 1
    _, x, y, width, height, dx, dy = rows.T
    numbers = cells @ [width, height * row, dy * row + dx] + (y * row + x)
    terms = zip(numbers, weights, strict=True)
    return weighted_sum((corners.take(number, axis=0), weight) for number, weight in terms)


@cache
def _corner_pattern(number: int) -> tuple[np.ndarray, list[int]]:
    """A shape's corners as (cells across, cells down, is loose), and their weights."""
    shape = SHAPES[number]
    weights: Counter[tuple[int, int, bool]] = Counter()
    for part in filter(None, (*shape.parts, shape.loose_part)):
        for corner, weight in corner_weights(Feature((part,)), (9, 9)):
            weights[corner % 10, corner // 10, part is shape.loose_part] += weight
    corners = sorted(filter(weights.get, weights), key=lambda at: heaviest_first(weights[at]))
    return np.array(corners), [weights[corner] for corner in corners]
