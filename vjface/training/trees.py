"""Real AdaBoost (Schapire and Singer, 1999) on shallow trees, for `--learner trees`.

A tree cuts one feature's range into four steps, each with its own vote (Wu et al., 2004). Unlike a
stump it can say "strong, of either sign" or "near zero", and its feature is still summed only once.

Boosting shrinks the loss most with the steps on which the classes overlap least. The overlap is
the sum, over steps, of the root of the faces' weight times the non-faces' weight.
"""

from collections.abc import Callable, Iterator

import numpy as np

from vjface import haar
from vjface.cascade import Node, Tree
from vjface.detection.votes import rounded
from vjface.training.adaboost import Votes, reweighted
from vjface.training.samples import Samples
from vjface.training.search import Criterion, class_histograms

STEPS = 4
# Four answers of four ways each fill the byte that the scan looks up.
TREES_A_BYTE = 4
# Each node's cut, counted from the lowest, and its children. The leaves rise too.
_NODES = ((1, 1, 2), (0, 0, -1), (2, -2, -3))
_BINS = 48
# Keeps the vote of a nearly pure step finite.
_SMOOTHING = 1e-3
# Votes are scaled down, as the samples that chose a tree flatter it.
_SHRINKAGE = 0.6


def boost_trees(
    labels: np.ndarray, weights: np.ndarray, search: Callable[[np.ndarray], Tree], votes: Votes
) -> Iterator[Tree]:
    """Yield one tree a round, for as long as the caller wants more."""
    while True:
        tree = search(labels * weights)
        yield tree
        weights = reweighted(weights, labels, votes(tree))


def best_cuts(histogram: np.ndarray) -> tuple[float, np.ndarray]:
    """Cut (2, bins) weights of the two classes into STEPS runs of bins, with the least overlap.

    Gives that overlap, and the rising (STEPS - 1,) bins at which a new run starts.
    """
    running = np.pad(np.cumsum(histogram, axis=1), ((0, 0), (1, 0)))
    # Entry (i, j) is for the run from bin i up to bin j.
    runs = np.maximum(running[:, None] - running[:, :, None], 0) + 1e-5
    overlaps = np.sqrt(runs[0] * runs[1])
    overlaps[np.tril_indices(len(overlaps))] = np.inf
    least, starts = overlaps[0], []
    for _ in range(STEPS - 1):
        totals = least[:, None] + overlaps
        least = totals.min(axis=0)
        starts.append(totals.argmin(axis=0))
    cuts = [len(least) - 1]
    for start in reversed(starts):
        cuts.append(start[cuts[-1]])
    return float(least[-1]), np.array(cuts[:0:-1])


def fit_tree(samples: Samples, row: np.ndarray, weights: np.ndarray) -> Tree:
    """The best tree on one feature. A step votes a part of half the log odds of a face."""
    feature = haar.to_feature(row)
    values = samples.values(feature)
    (histogram,), ((low,), (high,)) = _histograms(values[None].copy(), weights)
    cuts = best_cuts(histogram)[1]
    thresholds = (low + cuts * (high - low) / _BINS).astype(np.float32).tolist()
    faces, others = np.add.reduceat(histogram, [0, *cuts], axis=1) + _SMOOTHING
    leaves = rounded(_SHRINKAGE * np.log(faces / others) / 2)
    nodes = (Node(feature, thresholds[cut], left, right) for cut, left, right in _NODES)
    return Tree(tuple(nodes), tuple(leaves.tolist()))


def _histograms(values: np.ndarray, weights: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """(K, 2, bins) weights of (K, N) values, which it overwrites, and their (2, K) ranges."""
    # Haar values have long tails, on which bins would be wasted.
    some = np.sort(values[:, :: max(values.shape[1] // 2000, 1)], axis=1)
    rare = some.shape[1] // 200
    ranges = np.array([some[:, rare], some[:, -1 - rare] + 1e-6])
    return class_histograms(values, weights, ranges, _BINS), ranges


def _estimate(below: np.ndarray, class_weights: np.ndarray) -> np.ndarray:
    shares = np.diff(below, axis=0, prepend=0, append=1) + 1e-3
    return -np.sqrt(shares[..., 0] * shares[..., 1]).sum(axis=0)


def _measure(values: np.ndarray, weights: np.ndarray) -> np.ndarray:
    return -np.array([best_cuts(histogram)[0] for histogram in _histograms(values, weights)[0]])


LEAST_OVERLAP = Criterion(np.array([-1.3, -0.6, 0, 0.6, 1.3]), _estimate, _measure, fit_tree)
