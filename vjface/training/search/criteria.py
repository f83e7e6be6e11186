"""How each learner judges features, and fits a weak classifier to the winner.

Weights are signed: positive for objects and negative for the rest, with sizes that sum to 1.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import numpy as np

from vjface.boosting.stumps import Stump, best_stump
from vjface.boosting.trees import (
    STEP_NODES,
    best_cuts,
    best_steps,
    class_histograms,
    step_histograms,
)
from vjface.cascade import Node, Tree
from vjface.training.search.rows import blocks_of_one_shape, row_feature
from vjface.training.search.samples import Samples

Measure = Callable[[np.ndarray, np.ndarray], np.ndarray]
# The highest merit among some features, and the row that has it.
Winner = tuple[float, np.ndarray]

_BLOCK = 1 << 17
_STUMP_BINS = 256


@dataclass(frozen=True)
class Criterion:
    """How a learner judges features. The one of highest merit wins.

    probes: (T,) thresholds to try, in deviations from a feature's mean.
    estimate: (K,) rough merits, from the (T, K, 2) shares of faces and of non-faces below each
        probe, and the (2,) signed weights of the classes.
    measure: (K,) merits, from (K, N) values, which it may overwrite, and (N,) weights.
    fit: the weak classifier, from the samples, a feature's row and the weights.
    exact_winner: where `measure` is only close, finds the truly best of some rows.
    """

    probes: np.ndarray
    estimate: Callable[[np.ndarray, np.ndarray], np.ndarray]
    measure: Measure
    fit: Callable[[Samples, np.ndarray, np.ndarray], Tree]
    exact_winner: Callable[[Samples, np.ndarray, np.ndarray], Winner] | None = None


def merits(measure: Measure, samples: Samples, rows: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """(K,) results of `measure` for K features, on all the samples."""
    results = np.empty(len(rows))
    for block in blocks_of_one_shape(rows, _BLOCK // samples.size):
        some = rows[block]
        results[block] = measure(samples.values_of_rows(some), weights)
    return results


def winner(measure: Measure, samples: Samples, rows: np.ndarray, weights: np.ndarray) -> Winner:
    """The best of K features by `measure`."""
    results = merits(measure, samples, rows, weights)
    return float(results.max()), rows[results.argmax()]


def _best_stump(samples: Samples, row: np.ndarray, weights: np.ndarray) -> Stump:
    values = samples.values(row_feature(row, samples.window)).reshape(-1, 1)
    return best_stump(values, np.where(weights > 0, 1, -1), np.abs(weights))


def _fit_stump(samples: Samples, row: np.ndarray, weights: np.ndarray) -> Tree:
    stump = _best_stump(samples, row, weights)
    vote = stump.polarity * stump.vote
    return Tree((Node(row_feature(row, samples.window), stump.threshold),), (-vote, vote))


def _estimate_edges(below: np.ndarray, class_weights: np.ndarray) -> np.ndarray:
    return np.abs(((0.5 - below) * class_weights).sum(axis=2)).max(axis=0)


def _binned_edges(values: np.ndarray, weights: np.ndarray, slack: bool = False) -> np.ndarray:
    """(K,) best edges, 0.5 less the error, of (K, N) values cut only between bins: no sorting.

    With `slack`, gives instead a bound that no threshold at all can beat.
    """
    ranges = np.array([values.min(axis=1), values.max(axis=1)])
    faces, others = class_histograms(values, weights, ranges, _STUMP_BINS).swapaxes(0, 1)
    after = weights.sum() / 2 - np.cumsum(faces - others, axis=1)
    if slack:
        one_way, other_way = after + faces, others - after
        after = np.maximum(one_way, other_way)
    return np.abs(after).max(axis=1)


def _exact_winner(samples: Samples, rows: np.ndarray, weights: np.ndarray) -> Winner:
    """Only features whose bound beats the best stump so far need to be sorted."""
    bounds = merits(partial(_binned_edges, slack=True), samples, rows, weights)
    best = -1.0, rows[0]
    for number in np.argsort(-bounds, kind="stable"):
        if bounds[number] <= best[0]:
            break
        if (edge := 0.5 - _best_stump(samples, rows[number], weights).error) > best[0]:
            best = edge, rows[number]
    return best


def _fit_steps(samples: Samples, row: np.ndarray, weights: np.ndarray) -> Tree:
    feature = row_feature(row, samples.window)
    thresholds, votes = best_steps(samples.values(feature), weights)
    nodes = (Node(feature, thresholds[cut], left, right) for cut, left, right in STEP_NODES)
    return Tree(tuple(nodes), tuple(votes))


def _estimate_overlaps(below: np.ndarray, class_weights: np.ndarray) -> np.ndarray:
    shares = np.diff(below, axis=0, prepend=0, append=1) + 1e-3
    return -np.sqrt(shares.prod(axis=2)).sum(axis=0)


def _overlaps(values: np.ndarray, weights: np.ndarray) -> np.ndarray:
    histograms, _ = step_histograms(values, weights)
    return -np.array([best_cuts(histogram)[0] for histogram in histograms])


_PROBES = np.array([-1.5, -0.9, -0.42, 0, 0.42, 0.9, 1.5])
LEAST_ERROR = Criterion(_PROBES, _estimate_edges, _binned_edges, _fit_stump, _exact_winner)
LEAST_OVERLAP = Criterion(
    np.array([-1.3, -0.6, 0, 0.6, 1.3]), _estimate_overlaps, _overlaps, _fit_steps
)
