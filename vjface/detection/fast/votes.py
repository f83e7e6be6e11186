"""A cascade's trees, laid out for NumPy.

Each feature of a tree is summed once. A few trees' answers make a byte, and a table gives that
byte's votes, so nothing branches.
"""

from collections.abc import Iterator
from functools import lru_cache
from itertools import chain, groupby
from math import prod
from operator import itemgetter
from typing import NamedTuple

import numpy as np

from vjface.cascade import BONUS_OCTAVES, VOTE_STEP, Cascade, Stage, Tree, rounded
from vjface.classify import leaves_reached
from vjface.detection.fast.layout import Features, columns
from vjface.detection.fast.questions import Questions
from vjface.features.rectangles import Feature

_CODES = 256

# For each node of a tree: its question, its threshold's place in that question, and its children.
type _Shape = tuple[tuple[int, int, int, int], ...]


class Votes:
    """The `questions` of a cascade with stages, in G groups of up to K.

    question_firsts, group_firsts: where those of each stage start, and those of the last end.
    members: (G, K) questions. digits: (G, K), what their answers count for; 0 to fill up.
    tables: each group's vote for each sum of those, joined. table_starts: (G, 1).
    tilted: (Q,), for each question.
    """

    def __init__(self, cascade: Cascade, dtype: type) -> None:
        asked = _Asked(cascade.family.by_codes)
        groups: list[_Group] = []
        self.question_firsts, self.group_firsts = [0], [0]
        for stage in cascade.stages:
            groups += asked.add(stage)
            self.question_firsts.append(len(asked.tests))
            self.group_firsts.append(len(groups))
        features = Features.of(asked.features)
        self.questions = Questions.of(features, asked.tests, cascade)
        self.tilted = features.tilted

        lists = [group.ways for group in groups]
        ways = columns(np.fromiter(chain(*lists), np.intp), map(len, lists), 1).T
        is_asked, so_far = ways > 1, ways.cumprod(axis=1)
        sizes = so_far[:, -1:]
        # The first answer is the highest digit of a table's index.
        self.digits = (sizes // so_far * is_asked).astype(np.uint8, order="C")
        self.members = is_asked.cumsum().reshape(ways.shape) - 1
        leaves: np.ndarray = _leaves(cascade).astype(np.float32).astype(dtype)
        tables = []
        for group in groups:
            tables.append(np.add.reduce(leaves.take(group.leaves)))
            leaves = leaves[group.leaf_count :]
        self.tables, self.table_starts = np.concatenate(tables), sizes.cumsum(axis=0) - sizes


def exact_type(cascade: Cascade) -> type:
    """The narrowest float that adds a cascade's votes without rounding, and so in any order."""
    votes = _leaves(cascade)
    largest = np.abs(votes).sum() + BONUS_OCTAVES * abs(cascade.scan.size_bonus)
    is_exact = largest < 2**24 * VOTE_STEP and np.array_equal(votes, rounded(votes))
    return np.float32 if is_exact else np.float64


def _leaves(cascade: Cascade) -> np.ndarray:
    leaves = [tree.leaves for stage in cascade.stages for tree in stage.trees]
    return np.fromiter(chain.from_iterable(leaves), float)


class _Group(NamedTuple):
    """Some trees: the ways to answer each question, and the (trees, codes) leaves reached."""

    ways: tuple[int, ...]
    leaves: np.ndarray
    leaf_count: int


class _Asked:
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
