"""What a tree asks about one feature, answered for many features and windows at once.

An answer is the count of the question's nodes that send the window left. Questions of one kind
are held as arrays, with a column for each.
"""

from collections.abc import Iterator, Sequence
from itertools import chain

import numpy as np

from vjface.cascade import Cascade
from vjface.detection.fast.layout import Features, columns
from vjface.detection.fast.readers import Reader
from vjface.features import lbp
from vjface.features.corners import NARROW_PIXELS, normalised, weighted_sum

_VALUES_A_BLOCK = 1 << 15
# The most pixels, counted by weight, whose sum is exact in float32, and whose sum fits in uint16.
_EXACT_PIXELS, _UNSIGNED_PIXELS = 2**24 // 255, 2**16 // 255

# For each question, its falling thresholds, or its one set of codes.
type Tests = Sequence[Sequence[float]]


class Sums:
    """Features with whole weights, as weighted corners, against thresholds.

    bits: the width of the tables that it reads. corners: (most, Q). reads: how many each uses.
    """

    # How many windows to take at a time, to stay in the processor's cache.
    block = 1 << 16

    def __init__(self, features: Features, tests: Tests, window: tuple[int, int], bits: int):
        self.bits = bits
        self.corners, self._weights, self.reads = self._terms(features, window)
        thresholds = np.fromiter(chain.from_iterable(tests), np.float32)
        self._thresholds = np.expand_dims(columns(thresholds, map(len, tests), -np.inf), -1)

    def _terms(
        self, features: Features, window: tuple[int, int]
    ) -> tuple[np.ndarray, np.ndarray, list[int]]:
        corners, weights = features.terms(window)
        return corners, weights.astype(f"i{self.bits // 8}"), (weights != 0).sum(axis=0).tolist()

    def answer(self, reader: Reader, first: int, factors: np.ndarray, out: np.ndarray) -> None:
        """Fill (Q, N) uint8 with the answers to Q questions from `first` on."""
        for some, answers in _blocks(first, out, _VALUES_A_BLOCK // len(factors)):
            values = normalised(self._sums(reader, some), factors)
            thresholds = self._thresholds[:, some]
            if len(thresholds) == 1:
                np.less(values, thresholds.reshape(-1, 1), answers.view(bool))
            else:
                np.add.reduce((values < thresholds).view(np.uint8), 0, np.uint8, answers)

    def _sums(self, reader: Reader, some: slice) -> np.ndarray:
        most = max(self.reads[some])
        corners, weights = self.corners[:most, some], self._weights[:most, some]
        if not reader.by_column:
            return np.einsum("cqn,cq->qn", reader.matrix(corners), weights)
        sums = [
            weighted_sum(zip(map(reader.column, at[:count]), by, strict=False))
            for at, by, count in zip(
                corners.T.tolist(), weights.T.tolist(), self.reads[some], strict=True
            )
        ]
        return np.array(sums, np.float32)


class RoundedSums(Sums):
    """Features whose float32 sums round. They are added up as in OpenCV, so as to round alike."""

    block = 1 << 14

    def _terms(
        self, features: Features, window: tuple[int, int]
    ) -> tuple[np.ndarray, np.ndarray, list[int]]:
        corners = features.corners(window).reshape(-1, len(features.plane))
        return corners, features.weight.astype(np.float32), [len(corners)] * len(features.plane)

    def _sums(self, reader: Reader, some: slice) -> np.ndarray:
        corners, weights = self.corners[:, some], self._weights[:, some, None]
        entries = reader.matrix(corners)
        one, two, three, four = (entries[start::4] for start in range(4))
        first, *others = (one + two - three - four).astype(np.float32) * weights
        return sum(others, first)


class Patterns:
    """LBP features, as the 4x4 corners of their cells, against sets of codes."""

    block = 1 << 14

    def __init__(self, features: Features, tests: Tests, window: tuple[int, int], bits: int):
        self.bits, self.reads = bits, [16] * len(tests)
        steps = np.arange(4).reshape(-1, 1)
        y, x = (
            features.y + steps * (features.height // 3),
            features.x + steps * (features.width // 3),
        )
        self.corners = (np.expand_dims(y * (window[0] + 1), 1) + x).reshape(16, -1)
        self._sets = np.array([lbp.members(code_set) for (code_set,) in tests], np.uint8)

    def answer(self, reader: Reader, first: int, factors: np.ndarray, out: np.ndarray) -> None:
        """Fill (Q, N) uint8 with the answers to Q questions from `first` on."""
        for some, answers in _blocks(first, out, self.block // len(factors)):
            corners, sets = self.corners[:, some], self._sets[some]
            entries = reader.matrix(corners).view(f"u{self.bits // 8}").reshape(4, 4, -1)
            cells = np.diff(np.diff(entries, axis=0), axis=1)
            centres = cells[1, 1]
            codes = np.einsum("ijn,ij->n", (cells >= centres).view(np.uint8), lbp.BITS)
            if len(sets) == 1:
                # Twice as fast as `take`, which first widens its indices.
                answers[:] = np.frombuffer(codes.tobytes().translate(sets.tobytes()), np.uint8)
            else:
                starts = np.arange(0, sets.size, lbp.CODES).reshape(-1, 1)
                sets.take(codes.reshape(answers.shape) + starts, None, answers, "wrap")


type Kind = Sums | Patterns


def by_kind(
    features: Features, tests: Tests, cascade: Cascade
) -> Iterator[tuple[Kind, np.ndarray]]:
    """The questions split among kinds, with the numbers that each has. 16 bits are the fastest."""
    pixels = abs(features.weighted_pixels()).sum(axis=0)
    choices: list[tuple[type[Kind], int, np.ndarray]]
    if cascade.family.by_codes:
        is_narrow = pixels <= 9 * _UNSIGNED_PIXELS
        choices = [(Patterns, 16, is_narrow), (Patterns, 32, ~is_narrow)]
    else:
        rounds = (features.weight % 1).any(axis=0) | (pixels > _EXACT_PIXELS)
        is_narrow = ~rounds & (features.pixels_of_one_sign() <= NARROW_PIXELS)
        choices = [
            (Sums, 16, is_narrow),
            (Sums, 32, ~is_narrow & ~rounds),
            (RoundedSums, 32, rounds),
        ]
    for kind, bits, is_own in choices:
        if len(own := np.flatnonzero(is_own)):
            own_tests = [tests[number] for number in own.tolist()]
            yield kind(features.at(own), own_tests, cascade.cells, bits), own


def _blocks(first: int, out: np.ndarray, step: int) -> Iterator[tuple[slice, np.ndarray]]:
    """Some questions at a time, and their rows of `out`."""
    step = max(step, 1)
    for start in range(0, len(out), step):
        rows = out[start : start + step]
        yield slice(first + start, first + start + len(rows)), rows
