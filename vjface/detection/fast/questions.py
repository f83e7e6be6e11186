"""What a tree asks about one feature, answered for many features and windows at once.

An answer is the count of the question's nodes that send the window left. Questions of one kind
are held as arrays, with a column for each.
"""

from collections.abc import Sequence
from itertools import chain
from typing import NamedTuple

import numpy as np

from vjface.cascade import Cascade
from vjface.detection.fast.differences import factored
from vjface.detection.fast.layout import Features, columns
from vjface.detection.fast.readers import Slices
from vjface.features import lbp
from vjface.features.corners import NARROW_PIXELS, normalised

_VALUES_A_BLOCK = 1 << 17
# If more than this share of the corners are read, it is faster to copy whole rows of them.
_WHOLE_SHARE = 0.65
# The most pixels, counted by weight, whose sum is exact in float32, and whose sum fits in uint16.
_EXACT_PIXELS, _UNSIGNED_PIXELS = 2**24 // 255, 2**16 // 255

# The sizes of sum. Narrow ones need only 16-bit tables, which are twice as fast. Others need 32.
NARROW, WIDE, ROUNDED = range(3)


class Questions(NamedTuple):
    """Q questions, with a column of (corner, weight) terms for each.

    tests: falling float32 thresholds, or an LBP feature's answer for each code.
    reads: (Q,), how many terms are used. sizes: (Q,), NARROW, WIDE or ROUNDED.
    """

    corners: np.ndarray
    weights: np.ndarray
    tests: np.ndarray
    reads: np.ndarray
    sizes: np.ndarray

    @classmethod
    def of(
        cls, features: Features, tests: Sequence[Sequence[float]], cascade: Cascade
    ) -> Questions:
        """`tests` has each question's falling thresholds, or its one set of codes."""
        pixels, count = abs(features.weighted_pixels()).sum(axis=0), len(tests)
        if cascade.family.by_codes:
            sets = np.array([lbp.members(code_set) for (code_set,) in tests], np.uint8).T
            sizes = np.where(pixels <= 9 * _UNSIGNED_PIXELS, NARROW, WIDE)
            corners = features.grid_corners(cascade.cells)
            return cls(corners, np.empty((0, count)), sets, np.full(count, 16), sizes)
        thresholds = np.fromiter(chain.from_iterable(tests), np.float32)
        corners, weights = features.terms(cascade.cells)
        reads = np.count_nonzero(weights, axis=0)
        sizes = np.where(features.pixels_of_one_sign() <= NARROW_PIXELS, NARROW, WIDE)
        rounds = (features.weight % 1).any(axis=0) | (pixels > _EXACT_PIXELS)
        if rounds.any():
            apart = features.corners(cascade.cells).reshape(corners.shape)
            corners = np.where(rounds, apart, corners)
            weights = np.where(rounds, features.weight.repeat(4, axis=0), weights)
            reads[rounds], sizes[rounds] = len(corners), ROUNDED
        return cls(corners, weights, columns(thresholds, map(len, tests), -np.inf), reads, sizes)

    def at(self, numbers: np.ndarray) -> Questions:
        return Questions(*(field.take(numbers, -1) for field in self))


class Kind:
    """Some questions, by rising count of reads, made ready for tables of some `bits`.

    `corners` lists those that they read. Both methods fill (Q, N) uint8 with the answers.
    """

    def __init__(self, questions: Questions, bits: int, row: int) -> None:
        self.bits, self.count, self._row = bits, len(questions.reads), row
        self._reads: list[int] = questions.reads.tolist()
        used = questions.corners[: self._reads[-1]]
        is_read = np.bincount(used.ravel()) > 0
        if np.count_nonzero(is_read) > _WHOLE_SHARE * len(is_read):
            is_read = np.ones(len(is_read) + -len(is_read) % row, bool)
        self.corners, self._rows = np.flatnonzero(is_read), (is_read.cumsum() - 1).take(used)
        self._recipes: dict[int, list] = {}

    def from_entries(self, entries: np.ndarray, factors: np.ndarray, out: np.ndarray) -> None:
        """`entries` is (corners, N)."""
        raise NotImplementedError

    def from_slices(self, slices: Slices, factors: np.ndarray, out: np.ndarray) -> None:
        raise NotImplementedError

    def _blocks(self, windows: int) -> list[slice]:
        """A few questions at a time, which stay in the processor's cache."""
        step = _VALUES_A_BLOCK // windows + 1
        return [slice(start, start + step) for start in range(0, self.count, step)]


class Sums(Kind):
    """Features with whole weights, as weighted corners, against thresholds."""

    def __init__(self, questions: Questions, bits: int, row: int) -> None:
        super().__init__(questions, bits, row)
        self._weights = questions.weights[: len(self._rows)].astype(self._weight_type())
        self._thresholds = np.expand_dims(questions.tests, -1)

    def _weight_type(self) -> str:
        return f"i{self.bits // 8}"

    def from_entries(self, entries: np.ndarray, factors: np.ndarray, out: np.ndarray) -> None:
        for some in self._blocks(len(factors)):
            most = self._reads[some][-1]
            rows, weights = self._rows[:most, some], self._weights[:most, some]
            sums = self._sums(entries.take(rows, 0, None, "wrap"), weights)
            self._answer(normalised(sums, factors), some, out)

    def _sums(self, entries: np.ndarray, weights: np.ndarray) -> np.ndarray:
        return np.einsum("cqn,cq->qn", entries, weights)

    def from_slices(self, slices: Slices, factors: np.ndarray, out: np.ndarray) -> None:
        if slices.step not in self._recipes:
            corners, weights = self.corners.take(self._rows).T.tolist(), self._weights.T.tolist()
            self._recipes[slices.step] = [
                factored(tuple(zip(at[:count], by, strict=False)), self._row, slices.step)
                for at, by, count in zip(corners, weights, self._reads, strict=True)
            ]
        for some in self._blocks(2 * len(factors)):
            recipes = self._recipes[slices.step][some]
            sums = np.empty((len(recipes), len(factors)), np.float32)
            for number, recipe in enumerate(recipes):
                sums[number] = slices.picked(slices.sums(recipe))
            self._answer(normalised(sums, factors), some, out)

    def _answer(self, values: np.ndarray, some: slice, out: np.ndarray) -> None:
        thresholds, answers = self._thresholds[:, some], out[some]
        if len(thresholds) == 1:
            np.less(values, thresholds.reshape(-1, 1), answers.view(bool))
        else:
            np.add.reduce((values < thresholds).view(np.uint8), 0, np.uint8, out=answers)


class RoundedSums(Sums):
    """Features whose float32 sums round. They are added up as in OpenCV, so as to round alike.

    They are rare, and never read by slices.
    """

    def _weight_type(self) -> str:
        return "f4"

    def _sums(self, entries: np.ndarray, weights: np.ndarray) -> np.ndarray:
        one, two, three, four = (entries[start::4] for start in range(4))
        first, *others = (one + two - three - four).astype(np.float32) * weights[::4, :, None]
        return sum(others, first)
