"""The weighted stump search.

A stump's edge is 0.5 minus its weighted error. If the signed weights below a threshold sum to B
and all of them to T, "face above" has the edge T / 2 - B, and "face below" its opposite.
"""

from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import numpy as np

from vjface import haar
from vjface.cascade import Feature
from vjface.training.samples import Samples
from vjface.training.search import Criterion, Winner, class_histograms, merits

_BINS = 256


class Stump(NamedTuple):
    """Says "face" for values at or above `threshold` if `polarity` is 1, and below it if -1."""

    feature: Feature
    threshold: float
    polarity: int
    edge: float


StumpSearch = Callable[[np.ndarray], Stump]


def best_threshold(values: np.ndarray, weights: np.ndarray) -> tuple[float, int, float]:
    """The threshold, polarity and edge with the least error on (N,) float32 values."""
    order = np.argsort(values)
    rising = values[order]
    # Entry i has the threshold just under sample i. Equal values cannot be told apart.
    edges = weights.sum() / 2 - np.concatenate([[0], np.cumsum(weights[order[:-1]])])
    edges[1:][rising[1:] == rising[:-1]] = 0
    best = int(np.abs(edges).argmax())
    below, above = rising[max(best - 1, 0)], rising[best]
    middle = (below + above) / np.float32(2)
    threshold = middle if middle > below else above
    return float(threshold), 1 if edges[best] >= 0 else -1, float(abs(edges[best]))


def fit_stump(samples: Samples, row: np.ndarray, weights: np.ndarray) -> Stump:
    """The best stump on one feature."""
    feature = haar.to_feature(row)
    return Stump(feature, *best_threshold(samples.values(feature), weights))


def _estimate(below: np.ndarray, class_weights: np.ndarray) -> np.ndarray:
    return np.abs(((0.5 - below) * class_weights).sum(axis=2)).max(axis=0)


def _binned_edges(values: np.ndarray, weights: np.ndarray, slack: bool = False) -> np.ndarray:
    """(K,) best edges of (K, N) values, with thresholds only between 256 bins: no sorting.

    With `slack`, gives instead a bound that no threshold at all can beat.
    """
    ranges = np.array([values.min(axis=1), values.max(axis=1)])
    faces, others = class_histograms(values, weights, ranges, _BINS).swapaxes(0, 1)
    after = weights.sum() / 2 - np.cumsum(faces - others, axis=1)
    if slack:
        after = np.maximum(after + faces, others - after)
    return np.abs(after).max(axis=1)


def _exact_winner(samples: Samples, rows: np.ndarray, weights: np.ndarray) -> Winner:
    """Only features whose bound beats the best stump so far need to be sorted."""
    bounds = merits(partial(_binned_edges, slack=True), samples, rows, weights)
    best = -1.0, rows[0]
    for number in np.argsort(-bounds, kind="stable"):
        if bounds[number] <= best[0]:
            break
        if (edge := fit_stump(samples, rows[number], weights).edge) > best[0]:
            best = edge, rows[number]
    return best


_PROBES = np.array([-1.5, -0.9, -0.42, 0, 0.42, 0.9, 1.5])
LEAST_ERROR = Criterion(_PROBES, _estimate, _binned_edges, fit_stump, _exact_winner)
