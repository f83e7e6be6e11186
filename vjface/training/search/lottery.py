"""The search for trees of depth 2: each sees a random few of the features and of the samples.

That is quick, and it keeps a few dozen objects from being learnt by heart.
"""

import numpy as np

from vjface.boosting.trees import DEPTH2_NODES, best_depth2, real_votes
from vjface.cascade import Node, Tree
from vjface.classify import leaves_reached
from vjface.training.search.rows import blocks_of_one_shape, row_feature
from vjface.training.search.samples import Samples
from vjface.training.search.spaces import FeatureSpace

_BINS = 32
_FEATURES_A_STAGE, _FEATURES_A_TREE, _SAMPLES_A_TREE = 4000, 400, 2000
_MOST_VALUES, _VALUES_A_BLOCK = 1 << 26, 1 << 17


class Lottery:
    """Holds a stage's features, with every sample's value sorted into a bin."""

    def __init__(self, samples: Samples, space: FeatureSpace, rng: np.random.Generator) -> None:
        self._samples, self._rng = samples, rng
        count = min(_FEATURES_A_STAGE, _MOST_VALUES // samples.size)
        self._rows = rng.permutation(np.unique(space.random(count, rng), axis=0))
        self._lows, self._steps = np.empty((2, len(self._rows), 1), np.float32)
        bins = np.empty((len(self._rows), samples.size), np.uint8)
        some = rng.integers(samples.size, size=256)
        for block in blocks_of_one_shape(self._rows, _VALUES_A_BLOCK // samples.size):
            values = samples.values_of_rows(self._rows.take(block, axis=0))
            # The outer bins take the tails.
            low, high = np.hsplit(np.sort(values.take(some, axis=1)).take([3, -4], axis=1), 2)
            step = (high - low).clip(1e-6) / (_BINS - 1)
            self._lows[block], self._steps[block] = low, step
            values -= low
            values /= step
            bins[block] = values.clip(0, _BINS - 1, out=values)
        self._bins = bins.T.copy()

    def __call__(self, weights: np.ndarray) -> Tree:
        """A tree for (N,) weights: positive for objects and negative for the rest."""
        samples, sizes = self._samples, np.abs(weights)
        spots = (np.arange(_SAMPLES_A_TREE) + self._rng.random()) / _SAMPLES_A_TREE
        drawn = sizes.cumsum().searchsorted(spots * sizes.sum()).clip(max=samples.size - 1)
        first = int(self._rng.integers(max(len(self._rows) - _FEATURES_A_TREE, 0) + 1))
        bins = self._bins[drawn, first : first + _FEATURES_A_TREE]

        nodes, below = [], []
        splits = best_depth2(bins, np.sign(weights.take(drawn)), _BINS)
        for (column, cut), children in zip(splits, DEPTH2_NODES, strict=True):
            row, low, step = (
                each[first + column] for each in (self._rows, self._lows, self._steps)
            )
            node = Node(row_feature(row, samples.window), (low + cut * step).item(), *children)
            nodes.append(node)
            below.append(samples.values(node.feature) < np.float32(node.threshold))
        # The votes come from all the samples.
        leaves = leaves_reached(DEPTH2_NODES, below) + 4 * (weights < 0)
        return Tree(tuple(nodes), tuple(real_votes(np.bincount(leaves, sizes, 8).reshape(2, 4))))
