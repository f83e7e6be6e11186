"""Shallow trees with real votes, for Real AdaBoost (Schapire and Singer, 1999).

One kind cuts one feature's range into four steps, each with its own vote (Wu et al., 2004). Unlike
a stump it can say "strong, of either sign" or "near zero", and still sums its feature only once.
The other has depth 2: each answer to its first question leads to a second, on any feature.

Boosting shrinks the loss most with the steps on which the classes overlap least. The overlap is
the sum, over steps, of the root of the faces' weight times the non-faces' weight.

Weights here are signed: positive for faces and negative for the rest.
"""

import numpy as np

from vjface.cascade import rounded

STEPS = 4
# Four answers of four ways each fill the byte that the scan looks up.
TREES_A_BYTE = 4
# Each node's cut, counted from the lowest, and its children. The leaves rise too.
STEP_NODES = ((1, 1, 2), (0, 0, -1), (2, -2, -3))
_BINS = 48
# The children of the root, and of its left and right child, in a tree of depth 2.
DEPTH2_NODES = ((1, 2), (0, -1), (-2, -3))
# Keeps the vote of a nearly pure step finite.
_SMOOTHING = 1e-3
# Votes are scaled down, as the samples that chose a tree flatter it.
_SHRINKAGE = 0.6


def best_cuts(histogram: np.ndarray) -> tuple[float, np.ndarray]:
    """Cut (2, bins) weights of the two classes into STEPS runs of bins, with the least overlap.

    Gives that overlap, and the rising (STEPS - 1,) bins at which a new run starts.
    """
    running = np.pad(np.cumsum(histogram, axis=1), ((0, 0), (1, 0)))
    # Entry (i, j) is for the run from bin i up to bin j.
    ends, beginnings = running[:, None], running[:, :, None]
    objects, others = (ends - beginnings).clip(0) + 1e-5
    overlaps = np.sqrt(objects * others)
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


def best_steps(values: np.ndarray, weights: np.ndarray) -> tuple[list[float], list[float]]:
    """The rising thresholds and the votes of the best steps on (N,) float32 values."""
    (histogram,), ((low,), (high,)) = step_histograms(np.array([values]), weights)
    cuts = best_cuts(histogram)[1]
    thresholds = (low + cuts * (high - low) / _BINS).astype(np.float32).tolist()
    return thresholds, real_votes(np.add.reduceat(histogram, [0, *cuts], axis=1))


def best_depth2(bins: np.ndarray, labels: np.ndarray, count: int) -> list[tuple[int, int]]:
    """The feature and the cut of each of three nodes, for equally heavy samples.

    `bins` (N, K) holds each sample's bin, below `count`, for each feature. Those below a node's
    cut go left. `labels` (N,) are +1 or -1.
    """
    features = bins.shape[1]
    places = bins + np.arange(0, features * count, count)
    places += (labels < 0).reshape(-1, 1) * (features * count)

    def counts_below(some: np.ndarray) -> np.ndarray:
        """(2, K, count) for each class, feature and cut from 1."""
        counts = np.bincount(some.ravel(), minlength=2 * features * count)
        return counts.reshape(2, features, count).cumsum(axis=2, dtype=np.float32)

    def least_overlap(below: np.ndarray) -> tuple[int, int]:
        above = below.take([-1], axis=2) - below
        overlaps = sum(np.sqrt((side + 0.5).prod(axis=0)) for side in (below, above))
        feature, last_bin = divmod(int(np.argmin(overlaps)), count)
        return feature, last_bin + 1

    every = counts_below(places)
    feature, cut = root = least_overlap(every)
    left = counts_below(places.compress(bins.take(feature, axis=1) < cut, axis=0))
    return [root, least_overlap(left), least_overlap(every - left)]


def real_votes(class_weights: np.ndarray) -> list[float]:
    """Each leaf votes a part of half its log odds, from (2, leaves) weights of the classes."""
    objects, others = class_weights + _SMOOTHING
    return rounded(_SHRINKAGE * np.log(objects / others) / 2).tolist()


def step_histograms(values: np.ndarray, weights: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """(K, 2, bins) weights of (K, N) values, which it overwrites, and their (2, K) ranges."""
    # Haar values have long tails, on which bins would be wasted.
    some = values[:, :: max(values.shape[1] // 2000, 1)].copy()
    some.sort(axis=1)
    rare = some.shape[1] // 200
    low, high = some[:, rare], some[:, -1 - rare]
    ranges = np.array([low, high + 1e-6])
    return class_histograms(values, weights, ranges, _BINS), ranges


def class_histograms(
    values: np.ndarray, weights: np.ndarray, ranges: np.ndarray, bins: int
) -> np.ndarray:
    """(K, 2, bins) unsigned weights of faces, then non-faces. Overwrites the (K, N) `values`.

    The bins divide each of the (2, K) `ranges` evenly, and the outer two take what lies beyond.
    """
    low, high = ranges[:, :, None]
    values -= low
    spans = (high - low).clip(1e-20)
    values *= bins / spans
    places = values.clip(0, bins - 1, out=values).astype(np.int16)
    places += (weights < 0) * np.int16(bins)
    sums = np.array([np.bincount(row, weights, 2 * bins) for row in places])
    return np.abs(sums).reshape(len(values), 2, bins)
