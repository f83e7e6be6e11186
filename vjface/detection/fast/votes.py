"""One stage's summed votes for many windows.

Each feature of a tree is summed once, and its answer is the count of its thresholds that lie above
it. A few answers make a byte, and a table gives that byte's votes, so nothing branches.
"""

from collections.abc import Callable, Iterator, Sequence
from functools import cached_property, lru_cache
from itertools import chain, islice
from math import gcd
from typing import NamedTuple

import numpy as np

from vjface.cascade import BONUS_OCTAVES, VOTE_STEP, Cascade, Tree, rounded
from vjface.classify import leaves_reached
from vjface.features.corners import corner_weights, normalised
from vjface.features.rectangles import Feature

_CODES = 256
_VALUES_A_BLOCK = 1 << 16


class _Question(NamedTuple):
    """A feature, its (corner, weight) terms, and its falling thresholds."""

    feature: Feature
    terms: list[tuple[int, int]]
    thresholds: list[float]


class _Group(NamedTuple):
    """`table` has a vote for each way to answer. The first answer is its index's highest digit."""

    questions: list[_Question]
    table: np.ndarray


class _Padded(NamedTuple):
    """Q questions in G groups of up to K, as arrays. What only fills them up has no effect.

    corners, weights: (terms, Q). thresholds: (most of one question, Q, 1).
    members: (G * K,), each group's questions. digits: (G, K), what their answers count for.
    tables: those of all groups, joined. table_starts: (G, 1).
    """

    corners: np.ndarray
    weights: np.ndarray
    thresholds: np.ndarray
    members: np.ndarray
    digits: np.ndarray
    tables: np.ndarray
    table_starts: np.ndarray


class StageVotes:
    """Trees, laid out for NumPy. The two methods give the same votes at different costs."""

    def __init__(self, groups: list[_Group], window: tuple[int, int]) -> None:
        self._groups, self._window = groups, window
        self._questions = [question for group in groups for question in group.questions]
        self.feature_count = len(self._questions)

    @classmethod
    def of(cls, trees: Sequence[Tree], window: tuple[int, int], dtype: type) -> StageVotes:
        groups: list[_Group] = []
        for tree in trees:
            questions, table = _as_group(tree, window, dtype)
            if groups and len(groups[-1].table) * len(table) <= _CODES:
                earlier = groups.pop()
                questions = earlier.questions + questions
                table = np.add.outer(earlier.table, table).ravel()
            groups.append(_Group(questions, table))
        return cls(groups, window)

    @classmethod
    def joined(cls, stages: Sequence[StageVotes]) -> StageVotes:
        """One stage with the votes of them all."""
        return cls([group for stage in stages for group in stage._groups], stages[0]._window)

    @cached_property
    def corners(self) -> set[int]:
        return {corner for terms in self.terms for corner, _ in terms}

    @cached_property
    def grid(self) -> int | None:
        """Every corner's x and y is a multiple of this. None if one is not in the first table."""
        row = self._window[0] + 1
        if max(self.corners) >= row * (self._window[1] + 1):
            return None
        return gcd(*(number for corner in self.corners for number in divmod(corner, row)))

    @property
    def terms(self) -> Iterator[list[tuple[int, int]]]:
        """Every feature as (corner, weight) pairs."""
        return (question.terms for question in self._questions)

    def from_sums(self, feature_sums: Iterator[np.ndarray], factors: np.ndarray) -> np.ndarray:
        """The (N,) votes of thousands of windows, from each feature's (N,) sums in turn."""

        def stacked(block: slice) -> np.ndarray:
            return np.array(list(islice(feature_sums, block.stop - block.start)), np.float32)

        return self._votes(stacked, factors)

    def from_entries(
        self, entries: np.ndarray, factors: np.ndarray, rows: np.ndarray | None = None
    ) -> np.ndarray:
        """The (N,) votes of windows whose `entries` are a (corners, N) matrix.

        If it holds only some corners, corner c is in row `rows[c]`.
        """
        corners = self._padded.corners if rows is None else rows.take(self._padded.corners)
        weights = self._padded.weights.astype(entries.dtype, copy=False)

        def sums(block: slice) -> np.ndarray:
            return np.einsum("cqn,cq->qn", entries.take(corners[:, block], 0), weights[:, block])

        return self._votes(sums, factors)

    def _votes(self, sums: Callable[[slice], np.ndarray], factors: np.ndarray) -> np.ndarray:
        """`sums` gives the (K, N) sums of a block of features."""
        _, _, thresholds, members, digits, tables, table_starts = self._padded
        answers = np.empty((self.feature_count, len(factors)), np.uint8)
        step = max(_VALUES_A_BLOCK // len(factors), 1)
        for first in range(0, len(answers), step):
            block = slice(first, first + step)
            below = normalised(sums(block), factors) < thresholds[:, block]
            np.add.reduce(below.view(np.uint8), 0, np.uint8, out=answers[block])
        grouped = answers if digits.size == len(answers) else answers.take(members, axis=0)
        codes = np.einsum("gkn,gk->gn", grouped.reshape(*digits.shape, -1), digits)
        return np.add.reduce(tables.take(codes + table_starts, mode="wrap"))

    @cached_property
    def _padded(self) -> _Padded:
        corners = _filled([[corner for corner, _ in terms] for terms in self.terms], 0, np.intp)
        weights = _filled([[weight for _, weight in terms] for terms in self.terms], 0, np.int32)
        # Small arrays stay in the cache from one image to the next.
        weights = weights.astype(np.int16 if np.abs(weights).max() < 1 << 15 else np.int32)
        thresholds = _filled([each.thresholds for each in self._questions], -np.inf, np.float32)

        asked = [[len(each.thresholds) + 1 for each in group.questions] for group in self._groups]
        ways = _filled(asked, 1, np.intp).T
        is_asked, so_far = ways > 1, ways.cumprod(axis=1)
        digits = (so_far[:, -1:] // so_far * is_asked).astype(np.uint8, order="C")
        tables = np.concatenate([group.table for group in self._groups])
        starts = (so_far[:, -1].cumsum() - so_far[:, -1]).astype(np.min_scalar_type(len(tables)))
        members = is_asked.cumsum() - 1
        return _Padded(
            corners, weights, thresholds[..., None], members, digits, tables, starts[:, None]
        )


def _filled(lists: list[list], filler: float, dtype: type) -> np.ndarray:
    """Lists as the columns of a matrix, the shorter ones filled up."""
    lengths = np.array(list(map(len, lists)))
    result = np.full((len(lists), lengths.max()), filler, dtype)
    result[np.arange(lengths.max()) < lengths[:, None]] = list(chain(*lists))
    return result.T.copy()


def exact_type(cascade: Cascade) -> type:
    """The narrowest float that adds a cascade's votes without rounding, and so in any order."""
    votes = np.array([vote for stage in cascade.stages for t in stage.trees for vote in t.leaves])
    largest = np.abs(votes).sum() + BONUS_OCTAVES * abs(cascade.scan.size_bonus)
    is_exact = largest < 2**24 * VOTE_STEP and np.array_equal(votes, rounded(votes))
    return np.float32 if is_exact else np.float64


def _as_group(tree: Tree, window: tuple[int, int], dtype: type) -> _Group:
    asked: dict[Feature, list[float]] = {}
    for node in tree.nodes:
        asked.setdefault(node.feature, []).append(node.threshold)
    for thresholds in asked.values():
        thresholds.sort(reverse=True)
    features = list(asked)
    shape = [
        (features.index(feature), asked[feature].index(threshold), left, right)
        for feature, threshold, left, right in tree.nodes
    ]
    questions = [_Question(each, corner_weights(each, window), asked[each]) for each in asked]
    votes: np.ndarray = np.array(tree.leaves, np.float32).astype(dtype)
    return _Group(questions, votes[_leaf_of_each_code(tuple(shape))])


@lru_cache(maxsize=256)
def _leaf_of_each_code(shape: tuple[tuple[int, int, int, int], ...]) -> np.ndarray:
    """`shape` has each node's question, its threshold's place in that question, and children."""
    ways = np.bincount([question for question, *_ in shape]) + 1
    answers = np.indices(tuple(ways)).reshape(len(ways), -1)
    below = [answers[question] > place for question, place, *_ in shape]
    return leaves_reached([node[2:] for node in shape], below)
