"""A whole cascade's features as arrays, which loads it far faster than one feature at a time."""

from collections.abc import Iterable, Sequence
from itertools import chain, combinations
from typing import NamedTuple

import numpy as np

from vjface.features.rectangles import Feature

# Of a rectangle's corners, in the order of `Features.corners`.
_SIGNS = np.array([[1], [1], [-1], [-1]])


class Features(NamedTuple):
    """Q features of up to R rectangles. All are (R, Q), but `tilted` and `plane` are (Q,)."""

    x: np.ndarray
    y: np.ndarray
    width: np.ndarray
    height: np.ndarray
    weight: np.ndarray
    tilted: np.ndarray
    plane: np.ndarray

    @classmethod
    def of(cls, features: Sequence[Feature]) -> Features:
        rectangles, tilted, plane = zip(*features, strict=True)
        numbers = np.fromiter(chain.from_iterable(chain.from_iterable(rectangles)), float)
        *box, weight = columns(numbers.reshape(-1, 5), map(len, rectangles), 0)
        x, y, width, height = (side.astype(np.intp) for side in box)
        return cls(x, y, width, height, weight, np.array(tilted), np.array(plane))

    def corners(self, window: tuple[int, int]) -> np.ndarray:
        """(R, 4, Q), numbered as in `corner_weights`. The two that are added come first."""
        row = window[0] + 1
        start = (self.plane + self.tilted) * (row * (window[1] + 1)) + self.y * row + self.x
        across, down = self.width * (1 + row * self.tilted), self.height * (row - self.tilted)
        return np.stack([start, start + across + down, start + across, start + down], axis=1)

    def grid_corners(self, window: tuple[int, int]) -> np.ndarray:
        """(16, Q), row by row: those of the cells of LBP features."""
        steps = np.arange(4).reshape(-1, 1)
        y, x = self.y + steps * (self.height // 3), self.x + steps * (self.width // 3)
        return (np.expand_dims(y * (window[0] + 1), 1) + x).reshape(16, -1)

    def terms(self, window: tuple[int, int]) -> tuple[np.ndarray, np.ndarray]:
        """The corners and weights of `corner_weights`, each (4 R, Q), filled up with zeros."""
        count = len(self.plane)
        corners = self.corners(window).reshape(-1, count)
        weights = (np.expand_dims(self.weight, 1).astype(int) * _SIGNS).reshape(-1, count)
        corners, weights = _sorted_by(corners, corners, weights)
        for row, is_repeat in enumerate(np.diff(corners, axis=0) == 0):
            earlier, later = weights[row : row + 2]
            later += earlier * is_repeat
            earlier *= ~is_repeat
        corners, weights = _sorted_by(-2 * abs(weights) - (weights > 0), corners, weights)
        corners *= weights != 0
        # Rectangles that cancel out still make a sum, of zero.
        weights[:2] += ~weights.any(axis=0) * np.array([[1], [-1]])
        return corners, weights

    def weighted_pixels(self) -> np.ndarray:
        """(R, Q): each rectangle's count of pixels, times its weight."""
        return self.weight * self.width * self.height * (1 + self.tilted)

    def pixels_of_one_sign(self) -> np.ndarray:
        """(Q,): on any image, the size of a feature's sum is at most 255 times this."""
        signed = self.weighted_pixels()
        most = (abs(signed).sum(axis=0) + abs(signed.sum(axis=0))) / 2
        # Along the diagonals, a tilted rectangle is upright and twice as long each way.
        stretch = 1 + self.tilted
        starts = np.stack([self.x + self.y * self.tilted, self.y - self.x * self.tilted], axis=1)
        ends = starts + np.stack([self.width, self.height], axis=1) * stretch
        # Where a part lies inside the whole, and over no other part, the two partly cancel.
        cancelled, are_apart = np.zeros(len(most)), np.ones(len(most), bool)
        parts = enumerate(zip(starts, ends, self.weight, strict=True))
        for (number, one), (_, other) in combinations(parts, 2):
            (start, end, weight), (other_start, other_end, other_weight) = one, other
            sides = np.minimum(end, other_end) - np.maximum(start, other_start)
            shared = sides.clip(0).prod(axis=0)
            if number:
                are_apart &= shared == 0
            else:
                lesser = np.minimum(abs(weight), abs(other_weight))
                cancelled += shared // stretch * lesser * (weight * other_weight < 0)
        return most - cancelled * are_apart


def columns(items: np.ndarray, lengths: Iterable[int], filler: float) -> np.ndarray:
    """(N, ...) items dealt into Q columns of these lengths, as (..., longest, Q)."""
    counts = np.fromiter(lengths, np.intp)
    is_used = np.greater.outer(counts, np.arange(counts.max()))
    rows: np.ndarray = np.full((*is_used.shape, *items.shape[1:]), filler, items.dtype)
    rows[is_used] = items
    return rows.T.copy()


def _sorted_by(keys: np.ndarray, *matrices: np.ndarray) -> list[np.ndarray]:
    order = keys.argsort(axis=0, kind="stable")
    return [np.take_along_axis(matrix, order, 0) for matrix in matrices]
