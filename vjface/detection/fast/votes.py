"""The summed votes of a run of stages, for many windows.

Each feature of a tree is summed once. A few trees' answers make a byte, and a table gives that
byte's votes, so nothing branches. The whole cascade is laid out once, and a run is a slice of it.
"""

from collections.abc import Iterator, Mapping
from functools import lru_cache
from itertools import chain, groupby, pairwise
from math import prod
from operator import itemgetter
from typing import NamedTuple

import numpy as np

from vjface.cascade import BONUS_OCTAVES, VOTE_STEP, Cascade, Stage, Tree, rounded
from vjface.classify import leaves_reached
from vjface.detection.fast.layout import Features, columns
from vjface.detection.fast.questions import Kind, by_kind
from vjface.detection.fast.readers import Reader
from vjface.features.rectangles import Feature

_CODES = 256
_VOTES_A_BLOCK = 1 << 16

# For each node of a tree: its question, its threshold's place in that question, and its children.
type _Shape = tuple[tuple[int, int, int, int], ...]


class Part(NamedTuple):
    """The questions of one kind. Those of stage s are from `firsts[s]` up to `firsts[s + 1]`."""

    kind: Kind
    firsts: list[int]


class Votes:
    """A cascade's trees, laid out for NumPy, in G groups of up to K questions."""

    def __init__(self, cascade: Cascade) -> None:
        leaves = _leaves(cascade).astype(np.float32)
        self.dtype = exact_type(cascade)
        questions = _Questions(cascade.family.by_codes)
        groups: list[_Group] = []
        self.question_firsts, self._group_firsts = [0], [0]
        for stage in cascade.stages:
            groups += questions.add(stage)
            self.question_firsts.append(len(questions.tests))
            self._group_firsts.append(len(groups))
        self.parts: list[Part] = []
        self.tilted = False
        if groups:
            self._lay_out_groups(groups, leaves.astype(self.dtype))
            self._sort_by_kind(questions, cascade)

    def _lay_out_groups(self, groups: list[_Group], leaves: np.ndarray) -> None:
        """(G, K) `members` and `digits`, which are what their answers count for; 0 to fill up."""
        asked = [group.ways for group in groups]
        ways = columns(np.fromiter(chain(*asked), np.intp), map(len, asked), 1).T
        is_asked, so_far = ways > 1, ways.cumprod(axis=1)
        sizes = so_far[:, -1:]
        # The first answer is the highest digit of a table's index.
        self._digits = (sizes // so_far * is_asked).astype(np.uint8, order="C")
        self._members = is_asked.cumsum().reshape(ways.shape) - 1
        tables, first = [], 0
        for group in groups:
            own = leaves[first:]
            tables.append(np.add.reduce(own.take(group.leaves)))
            first += group.leaf_count
        self._tables, self._table_starts = np.concatenate(tables), sizes.cumsum(axis=0) - sizes

    def _sort_by_kind(self, questions: _Questions, cascade: Cascade) -> None:
        """Make the `parts`. Each member becomes a part's number and a place in that part."""
        features = Features.of(questions.features)
        self.tilted = bool(features.tilted.any())
        owners, places = np.empty((2, len(questions.tests)), np.intp)
        for kind, own in by_kind(features, questions.tests, cascade):
            owners[own], places[own] = len(self.parts), np.arange(len(own))
            self.parts.append(Part(kind, np.searchsorted(own, self.question_firsts).tolist()))
        self._owners, self._members = owners.take(self._members), places.take(self._members)

    def of_stages(
        self, stages: range, readers: Mapping[int, Reader], factors: np.ndarray, out: np.ndarray
    ) -> None:
        """Fill (stages, N) with votes. `readers` has one for each width of table that they need."""
        count = self.question_firsts[stages.stop] - self.question_firsts[stages.start]
        answers = np.empty((count, len(factors)), np.uint8)
        row, shifts = 0, []
        for kind, firsts in self.parts:
            first, end = firsts[stages.start], firsts[stages.stop]
            shifts.append(row - first)
            if end > first:
                own = answers[row : row + end - first]
                kind.answer(readers[kind.bits], first, factors, own)
                row += end - first

        firsts = self._group_firsts[stages.start : stages.stop + 1]
        groups = slice(firsts[0], firsts[-1])
        members, owners, digits = self._members[groups], self._owners[groups], self._digits[groups]
        rows = members + np.array(shifts).take(owners)
        codes = np.einsum("gkn,gk->gn", answers.take(rows, 0, mode="wrap"), digits)
        starts = self._table_starts[groups]
        spans = [slice(start - firsts[0], end - firsts[0]) for start, end in pairwise(firsts)]
        step = max(_VOTES_A_BLOCK // len(codes), 1)
        for start in range(0, len(factors), step):
            some, sums = codes[:, start : start + step], out[:, start : start + step]
            votes = self._tables.take(some + starts, mode="wrap")
            for span, total in zip(spans, sums, strict=True):
                own = votes[span]
                np.add.reduce(own, out=total)


def exact_type(cascade: Cascade) -> type:
    """The narrowest float that adds a cascade's votes without rounding, and so in any order."""
    votes = _leaves(cascade)
    largest = np.abs(votes).sum() + BONUS_OCTAVES * abs(cascade.scan.size_bonus)
    is_exact = largest < 2**24 * VOTE_STEP and np.array_equal(votes, rounded(votes))
    return np.float32 if is_exact else np.float64


def _leaves(cascade: Cascade) -> np.ndarray:
    return np.array([vote for stage in cascade.stages for t in stage.trees for vote in t.leaves])


class _Group(NamedTuple):
    """Some trees: the ways to answer each question, and the (trees, codes) leaves reached."""

    ways: tuple[int, ...]
    leaves: np.ndarray
    leaf_count: int


class _Questions:
    """The features that trees ask about, and the falling thresholds that each is tested against."""

    def __init__(self, by_codes: bool) -> None:
        self.features: list[Feature] = []
        self.tests: list[list[float]] = []
        # Neighbouring nodes with one feature share a question, unless they test sets.
        self._key = itemgetter(slice(2, 4) if by_codes else 0)

    def add(self, stage: Stage) -> Iterator[_Group]:
        shapes: list[_Shape] = []
        codes = 1
        for shape in map(self._add_tree, stage.trees):
            own = prod(_ways(shape))
            if codes * own > _CODES:
                yield _group(tuple(shapes))
                shapes, codes = [], 1
            shapes.append(shape)
            codes *= own
        yield _group(tuple(shapes))

    def _add_tree(self, tree: Tree) -> _Shape:
        if len(tree.nodes) == 1:
            feature, threshold, left, right = tree.nodes[0]
            self.features.append(feature)
            self.tests.append([threshold])
            return ((0, 0, left, right),)
        shape = []
        for question, (_, run) in enumerate(groupby(tree.nodes, self._key)):
            nodes = list(run)
            falling = sorted([node.threshold for node in nodes], reverse=True)
            shape += [(question, falling.index(cut), left, right) for _, cut, left, right in nodes]
            self.features.append(nodes[0].feature)
            self.tests.append(falling)
        return tuple(shape)


@lru_cache(maxsize=256)
def _ways(shape: _Shape) -> tuple[int, ...]:
    return tuple((np.bincount([question for question, *_ in shape]) + 1).tolist())


@lru_cache(maxsize=256)
def _leaf_of_each_code(shape: _Shape) -> np.ndarray:
    answers = np.indices(_ways(shape)).reshape(len(_ways(shape)), -1)
    below = [answers[question] > place for question, place, *_ in shape]
    return leaves_reached([node[2:] for node in shape], below).astype(np.intp)


@lru_cache(maxsize=256)
def _group(shapes: tuple[_Shape, ...]) -> _Group:
    own = list(map(_leaf_of_each_code, shapes))
    leaves: np.ndarray = np.empty((len(own), *map(len, own)), np.intp)
    count = 0
    for row, reached, shape in zip(leaves, np.ix_(*own), shapes, strict=True):
        row[:] = reached + count
        count += len(shape) + 1
    return _Group(tuple(chain(*map(_ways, shapes))), leaves.reshape(len(own), -1), count)
