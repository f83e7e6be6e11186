"""A look: a late stage that reads a hit afresh from the picture, at its own place, size and angle.

It scores the hit with boosted ferns, and moves it further onto its object. So each look sees its
objects better aligned than the last did, and has less to learn.
"""

from dataclasses import dataclass, fields
from functools import cached_property
from math import gcd, isqrt

import numpy as np

from vjface.features.gradients import PLANES

# A look reads this many times the box's width and height.
SPAN = 1.4
# The share of a hit's score that carries into the next look, which sees the object better.
CARRIED = 0.5
# What the whole numbers in `votes` and `correction` count.
VOTE_UNIT, CORRECTION_UNIT = 2.0**-8, 2.0**-18
# With so few, BLAS keeps to one thread, and does not fight other workers for the cores.
_TEMPLATES_AT_ONCE = 16


@dataclass(frozen=True, eq=False)
class Look:
    """All arrays hold int32. A patch's values are its cells, and then its templates' sums.

    cells: how many of `gradients.py` it reads along each side.
    parts: (P, 2) x and y of the first cell of each part, a square of cells.
    templates: (P, T, PLANES * side * side) weights for the cells of each part.
    questions, cuts: (F, depth). Each of F ferns asks whether those values reach those cuts.
    votes: (F, 2 ** depth) for each fern's answers, read as a binary number from the first.
    threshold: the least score that passes.
    correction: (4, cells + 1) weights that give the offsets of `Poses.moved`.
    """

    cells: int
    parts: np.ndarray
    templates: np.ndarray
    questions: np.ndarray
    cuts: np.ndarray
    votes: np.ndarray
    threshold: float
    correction: np.ndarray

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Look) and all(
            np.array_equal(getattr(self, field.name), getattr(other, field.name))
            for field in fields(self)
        )

    def __hash__(self) -> int:
        return hash(self.votes.tobytes())

    def values(self, cells: np.ndarray) -> np.ndarray:
        """(cells, N) uint8 to (values, N) float32. They are whole, so BLAS sums them exactly."""
        members, weights = self._parts
        values = np.empty((len(cells) + weights[..., 0].size, cells.shape[1]), np.float32)
        own, sums = values[: len(cells)], values[len(cells) :]
        own[:] = cells
        np.matmul(weights, own.take(members, 0, None, "wrap"), sums.reshape(*weights.shape[:3], -1))
        return values

    def scores(self, values: np.ndarray) -> np.ndarray:
        """The (N,) sums of the ferns' votes."""
        questions, cuts, firsts = self._ferns
        leaves, *later = (values.take(questions, 0, None, "wrap") >= cuts).view(np.uint8)
        for answers in later:
            leaves += leaves
            leaves += answers
        votes = self.votes.take(leaves + firsts, None, None, "wrap")
        return np.add.reduce(votes, 0, np.int32) * VOTE_UNIT

    def offsets(self, values: np.ndarray) -> np.ndarray:
        """(4, N): how far the objects are from their patches."""
        weights, constants = self._correction
        return (weights @ values[: weights.shape[1]] + constants) * CORRECTION_UNIT

    @cached_property
    def _parts(self) -> tuple[np.ndarray, np.ndarray]:
        parts, count, length = self.templates.shape
        members = part_cells(self.cells, self.parts, isqrt(length // PLANES))
        weights = self.templates.reshape(parts, -1, gcd(count, _TEMPLATES_AT_ONCE), length)
        return np.expand_dims(members, 1), weights.astype(np.float32)

    @cached_property
    def _ferns(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        firsts = np.arange(0, self.votes.size, self.votes.shape[1]).reshape(-1, 1)
        cuts = np.expand_dims(self.cuts.T, -1).astype(np.float32, order="C")
        return self.questions.T.astype(np.intp, order="C"), cuts, firsts

    @cached_property
    def _correction(self) -> list[np.ndarray]:
        return [part.astype(np.float32) for part in np.hsplit(self.correction, [-1])]


def part_cells(cells: int, parts: np.ndarray, side: int) -> np.ndarray:
    """(P, PLANES * side * side): the numbers of the cells in each of (P, 2) parts."""
    numbers = np.arange(PLANES * cells * cells).reshape(PLANES, cells, cells)
    return np.array([numbers[:, y : y + side, x : x + side].ravel() for x, y in parts.tolist()])
