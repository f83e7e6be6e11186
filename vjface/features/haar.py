"""Haar features: their shapes, listing them, and their values on windows.

In bulk, features are rows of an (N, 7) integer array, with the columns below.
"""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from numbers import Integral
from typing import Any, NamedTuple

import numpy as np
lazy from numpy.typing import ArrayLike

from vjface.errors import OptionError
from vjface.features.rectangles import Feature, Rectangle, feature_sums

# The cell is WIDTH x HEIGHT. DX and DY place a shape's loose part, and are 0 if it has none.
SHAPE, X, Y, WIDTH, HEIGHT, DX, DY = range(7)


class Shape(NamedTuple):
    """Weighted rectangles, in cells. The first spans the shape."""

    name: str
    parts: tuple[Rectangle, ...]
    loose_part: Rectangle | None = None


# Written as the whole minus some cells, because OpenCV holds at most three rectangles.
# All but the last, which only channel features use, sum to zero.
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
    Shape("one rectangle", (Rectangle(0, 0, 1, 1, 1),)),
)
CLASSIC_SHAPES = 5
PAIR, SINGLE = 5, 6
CELLS = np.array([(shape.parts[0].width, shape.parts[0].height) for shape in SHAPES])
_FEATURES_AT_ONCE = 4096


class FeaturePool:
    """Every feature of the five classic shapes in a window, numbered, without being stored."""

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
        rows, first, across = self.sizes[size], self.starts[size], self._places[size, 0]
        rows[:, Y], rows[:, X] = divmod(numbers - first, across)
        return rows


@dataclass(frozen=True, eq=False)
class HaarFeatures(Sequence[Feature]):
    """Some of a pool's features. An integer picks one; a slice, a list or a mask picks several."""

    pool: FeaturePool
    numbers: range | np.ndarray

    def __len__(self) -> int:
        return len(self.numbers)

    def __getitem__(self, chosen: Any) -> Any:
        if isinstance(chosen, Integral):
            (feature,) = HaarFeatures(self.pool, np.array([self.numbers[int(chosen)]]))
            return feature
        if isinstance(chosen, slice):
            return HaarFeatures(self.pool, self.numbers[chosen])
        return HaarFeatures(self.pool, np.asarray(self.numbers)[chosen])

    def __iter__(self) -> Iterator[Feature]:
        numbers = np.asarray(self.numbers, int)
        return map(to_feature, self.pool[numbers].tolist())


def haar_features(window: tuple[int, int]) -> HaarFeatures:
    """Every feature of the five classic shapes in a window of this width and height.

    >>> features = haar_features((24, 24))
    >>> len(features), features[0].rectangles[1]
    (162336, Rectangle(x=1, y=0, width=1, height=1, weight=2))
    """
    if np.shape(window) != (2,) or min(window) < 2:
        raise OptionError(f"a window is a width and a height of at least 2, not {window}")
    pool = FeaturePool(window)
    return HaarFeatures(pool, range(len(pool)))


def extents(rows: np.ndarray) -> np.ndarray:
    """(N, 2) width and height of each feature, without its loose part."""
    shapes, cells = rows[:, SHAPE], rows[:, WIDTH : HEIGHT + 1]
    return CELLS[shapes] * cells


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


def normalisers(windows: np.ndarray, min_deviation: float = 0) -> np.ndarray:
    """(N,) float32 values of 1 / (area * deviation), for (N, H, W) windows.

    As in OpenCV, both are taken over the window less a one-pixel border. A window that deviates
    by `min_deviation` grey levels or less gets 0.
    """
    inner = windows[:, 1:-1, 1:-1].astype(float)
    area = inner.shape[1] * inner.shape[2]
    inner -= inner.min(axis=(1, 2), keepdims=True)  # Keeps a flat window of floats exactly flat.
    sums, squares = inner.sum(axis=(1, 2)), np.square(inner).sum(axis=(1, 2))
    spreads = area * squares - sums**2
    has_contrast = spreads > (area * min_deviation) ** 2
    spreads[~has_contrast] = np.inf
    return 1 / np.sqrt(spreads.astype(np.float32))


def feature_values(windows: ArrayLike, features: Sequence[Feature]) -> np.ndarray:
    """(N, K) float32 values of K features on (N, H, W) windows.

    A value is the feature's sum times the window's normaliser, so contrast cancels.

    >>> dark_to_light = [[0, 0, 2, 2]] * 4
    >>> feature_values([dark_to_light], haar_features((4, 4))[:3]).tolist()
    [[0.0, 0.5, 0.0]]
    """
    pixels = np.asarray(windows)
    if pixels.ndim != 3 or min(pixels.shape[1:]) < 3:
        raise OptionError(f"expected (N, H, W) windows of at least 3x3, not shape {pixels.shape}")
    values = np.empty((len(pixels), len(features)), np.float32)
    for start in range(0, len(features), _FEATURES_AT_ONCE):
        some = slice(start, start + _FEATURES_AT_ONCE)
        values[:, some] = feature_sums(np.expand_dims(pixels, 1), features[some])
    values *= normalisers(pixels).reshape(-1, 1)
    return values
