"""Haar features: their shapes, listing them, and their values from integral-image corners.

While being searched, features are rows of an (N, 7) integer array, with the columns below.
"""

from collections import Counter
from collections.abc import Iterable
from functools import cache
from itertools import combinations, product
from math import gcd
from typing import Any, NamedTuple

import numpy as np

from vjface.cascade import Feature, Rectangle

# The cell is WIDTH x HEIGHT. DX and DY place a shape's loose part, and are 0 if it has none.
SHAPE, X, Y, WIDTH, HEIGHT, DX, DY = range(7)


class Shape(NamedTuple):
    """Weighted rectangles, in cells. The first spans the shape; the weighted areas sum to zero."""

    name: str
    parts: tuple[Rectangle, ...]
    loose_part: Rectangle | None = None


# Written as the whole minus some cells, because OpenCV holds at most three rectangles.
SHAPES = (
    Shape("two across", (Rectangle(0, 0, 2, 1, -1), Rectangle(1, 0, 1, 1, 2))),
    Shape("two down", (Rectangle(0, 0, 1, 2, -1), Rectangle(0, 1, 1, 1, 2))),
    Shape("three across", (Rectangle(0, 0, 3, 1, -1), Rectangle(1, 0, 1, 1, 3))),
    Shape("three down", (Rectangle(0, 0, 1, 3, -1), Rectangle(0, 1, 1, 1, 3))),
    Shape(
        "checkerboard",
        (Rectangle(0, 0, 2, 2, -1), Rectangle(0, 0, 1, 1, 2), Rectangle(1, 1, 1, 1, 2)),
    ),
    Shape("pair apart", (Rectangle(0, 0, 1, 1, -1),), loose_part=Rectangle(0, 0, 1, 1, 1)),
)
CLASSIC_SHAPES = 5
PAIR = 5
CELLS = np.array([(shape.parts[0].width, shape.parts[0].height) for shape in SHAPES])
_NARROW_PIXELS = (2**15 - 1) // 255
_POSITIVE_CELLS = np.array([1, 1, 2, 2, 2, 1])


class FeaturePool:
    """Every feature of the five classic shapes in a window, numbered, without being stored.

    >>> len(FeaturePool((24, 24)))
    162336
    """

    def __init__(self, window: tuple[int, int]) -> None:
        self.window = window
        # One row for each shape and cell size, at the window's top left.
        self.sizes = np.array(
            [
                (shape, 0, 0, width, height, 0, 0)
                for shape in range(CLASSIC_SHAPES)
                for width in range(1, window[0] // CELLS[shape, 0] + 1)
                for height in range(1, window[1] // CELLS[shape, 1] + 1)
            ]
        )
        self._places = window - extents(self.sizes) + 1
        self.counts = self._places.prod(axis=1)
        self.starts = np.cumsum(self.counts) - self.counts

    def __len__(self) -> int:
        return int(self.counts.sum())

    def __getitem__(self, numbers: np.ndarray) -> np.ndarray:
        """(N,) feature numbers to (N, 7) rows."""
        size = np.searchsorted(self.starts, numbers, side="right") - 1
        rows = self.sizes[size]
        rows[:, Y], rows[:, X] = np.divmod(numbers - self.starts[size], self._places[size, 0])
        return rows


def extents(rows: np.ndarray) -> np.ndarray:
    """(N, 2) width and height of each feature, without its loose part."""
    return CELLS[rows[:, SHAPE]] * rows[:, WIDTH : HEIGHT + 1]


def fits(rows: np.ndarray, window: tuple[int, int]) -> np.ndarray:
    """(N,) mask of the rows that are features inside the window."""
    start, shift = rows[:, X : Y + 1], rows[:, DX:]
    inside = (start + np.minimum(shift, 0) >= 0) & (rows[:, WIDTH : HEIGHT + 1] > 0)
    inside &= start + np.maximum(shift, 0) + extents(rows) <= window
    return inside.all(axis=1) & (shift.any(axis=1) == (rows[:, SHAPE] == PAIR))


def fit_16_bits(rows: np.ndarray) -> np.ndarray:
    """(N,) mask of the rows whose sums fit in int16 on any image."""
    return _POSITIVE_CELLS[rows[:, SHAPE]] * rows[:, WIDTH] * rows[:, HEIGHT] <= _NARROW_PIXELS


def is_narrow(feature: Feature) -> bool:
    """Whether the feature's sum fits in int16 on any image."""
    signed = [weight * width * height for _, _, width, height, weight in feature.rectangles]
    one_sign = (sum(map(abs, signed)) + abs(sum(signed))) / 2 * (2 if feature.tilted else 1)
    if one_sign <= _NARROW_PIXELS or feature.tilted:
        return one_sign <= _NARROW_PIXELS
    # Where a part lies inside the whole, and over no other part, the two partly cancel.
    whole, *parts = feature.rectangles
    cancelled = sum(
        _overlap(whole, part) * min(abs(whole.weight), abs(part.weight))
        for part in parts
        if part.weight * whole.weight < 0
    )
    are_apart = not any(_overlap(*two) for two in combinations(parts, 2))
    return are_apart and one_sign - cancelled <= _NARROW_PIXELS


def _overlap(one: Rectangle, other: Rectangle) -> int:
    across = min(one.x + one.width, other.x + other.width) - max(one.x, other.x)
    down = min(one.y + one.height, other.y + other.height) - max(one.y, other.y)
    return max(across, 0) * max(down, 0)


def to_feature(row: Iterable[int]) -> Feature:
    """One row as the rectangles that a model stores."""
    number, x, y, width, height, dx, dy = map(int, row)
    shape = SHAPES[number]
    placed = [(part, x, y) for part in shape.parts]
    if shape.loose_part:
        placed.append((shape.loose_part, x + dx, y + dy))
    return Feature(
        tuple(
            Rectangle(left + i * width, top + j * height, across * width, down * height, weight)
            for (i, j, across, down, weight), left, top in placed
        )
    )


def corner_weights(feature: Feature, window: tuple[int, int]) -> list[tuple[int, int]]:
    """The feature as (corner, weight) pairs, heaviest first, with shared corners merged.

    A window's (H + 1) x (W + 1) corners are numbered row by row; the tilted table's follow.
    """
    row = window[0] + 1
    first = row * (window[1] + 1) if feature.tilted else 0
    weights: dict[int, int] = {}
    for x, y, width, height, weight in feature.rectangles:
        across = width * (row + 1) if feature.tilted else width
        down = height * (row - 1) if feature.tilted else height * row
        start, weight = first + y * row + x, int(weight)
        for offset, sign in ((0, 1), (across, -1), (down, -1), (across + down, 1)):
            weights[start + offset] = weights.get(start + offset, 0) + sign * weight
    terms = [(corner, weight) for corner, weight in weights.items() if weight]
    return sorted(terms, key=lambda term: _heaviest_first(term[1])) or [(0, 1), (0, -1)]


class Tiling(NamedTuple):
    """A feature as equal cells of `width` x `height`, each at (x, y) with a weight."""

    width: int
    height: int
    cells: list[tuple[int, int, int]]


def cell_size(feature: Feature) -> tuple[int, int]:
    """The largest width and height that divide those of all its rectangles."""
    _, _, widths, heights, _ = zip(*feature.rectangles, strict=True)
    return gcd(*widths), gcd(*heights)


def tiling(feature: Feature) -> Tiling | None:
    """An upright feature as two to four cells, heaviest first. None if it is no such thing."""
    width, height = cell_size(feature)
    largest = max(part.width * part.height for part in feature.rectangles)
    if feature.tilted or largest > 4 * width * height:
        return None
    weights: Counter[tuple[int, int]] = Counter()
    for x, y, across, down, weight in feature.rectangles:
        for corner in product(range(x, x + across, width), range(y, y + down, height)):
            weights[corner] += int(weight)
    cells = [(x, y, weight) for (x, y), weight in weights.items() if weight]
    cells.sort(key=lambda cell: _heaviest_first(cell[2]))
    return Tiling(width, height, cells) if 2 <= len(cells) <= 4 else None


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
            total = out = np.add(
                total, values if weight == unit else values * (weight // unit), out
            )
    return total if unit == 1 else total * unit


def normalised(sums: np.ndarray, normalisers: np.ndarray) -> np.ndarray:
    """Feature sums to the values that thresholds apply to: float32, in place if they are."""
    values = sums.astype(np.float32, copy=False)
    values *= normalisers
    return values


def feature_sums(rows: np.ndarray, corners: np.ndarray, window: tuple[int, int]) -> np.ndarray:
    """(K, N) sums of K features of one shape, from a (corners, N) matrix of integral images."""
    cells, weights = _corner_pattern(int(rows[0, SHAPE]))
    row = window[0] + 1
    steps = [rows[:, WIDTH], rows[:, HEIGHT] * row, rows[:, DY] * row + rows[:, DX]]
    numbers = cells @ steps + (rows[:, Y] * row + rows[:, X])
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
    corners = sorted(filter(weights.get, weights), key=lambda at: _heaviest_first(weights[at]))
    return np.array(corners), [weights[corner] for corner in corners]


def _heaviest_first(weight: int) -> tuple[int, int]:
    return -abs(weight), -weight
