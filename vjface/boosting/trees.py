"""Shallow trees with real votes, for Real AdaBoost (Schapire and Singer, 1999).

A tree cuts one feature's range into four steps, each with its own vote (Wu et al., 2004). Unlike a
stump it can say "strong, of either sign" or "near zero", and its feature is still summed only once.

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
