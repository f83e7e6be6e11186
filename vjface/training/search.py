"""What the searches for a weak classifier have in common.

Weights are signed: positive for faces and negative for non-faces, with sizes that sum to 1.
"""

from collections.abc import Callable, Iterator
from concurrent.futures import Executor
from dataclasses import dataclass
from functools import partial

import numpy as np

from vjface import haar
from vjface.parallel import ordered_map
from vjface.training.samples import Samples

Measure = Callable[[np.ndarray, np.ndarray], np.ndarray]
# The highest merit among some features, and the row that has it.
Winner = tuple[float, np.ndarray]

_BLOCK = 1 << 17
_FEATURES_A_TASK = 1 << 13


@dataclass(frozen=True)
class Criterion[Weak]:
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
    fit: Callable[[Samples, np.ndarray, np.ndarray], Weak]
    exact_winner: Callable[[Samples, np.ndarray, np.ndarray], Winner] | None = None


def merits(measure: Measure, samples: Samples, rows: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """(K,) results of `measure` for K features, on all the samples."""
    results = np.empty(len(rows))
    for block in blocks_of_one_shape(rows, _BLOCK // samples.size):
        results[block] = measure(samples.values_of_rows(rows[block]), weights)
    return results


def class_histograms(
    values: np.ndarray, weights: np.ndarray, ranges: np.ndarray, bins: int
) -> np.ndarray:
    """(K, 2, bins) unsigned weights of faces, then non-faces. Overwrites the (K, N) `values`.

    The bins divide each of the (2, K) `ranges` evenly, and the outer two take what lies beyond.
    """
    low, high = ranges[:, :, None]
    values -= low
    values *= bins / np.maximum(high - low, 1e-20)
    places = values.clip(0, bins - 1, out=values).astype(np.int16)
    places += (weights < 0) * np.int16(bins)
    sums = np.array([np.bincount(row, weights, 2 * bins) for row in places])
    return np.abs(sums).reshape(len(values), 2, bins)


def blocks_of_one_shape(rows: np.ndarray, size: int) -> Iterator[np.ndarray]:
    """Index arrays that split feature rows into blocks small enough for the cache."""
    size = max(size, 1)
    for shape in range(len(haar.SHAPES)):
        members = np.flatnonzero(rows[:, haar.SHAPE] == shape)
        for start in range(0, len(members), size):
            yield members[start : start + size]


def exact_search[Weak](
    samples: Samples, criterion: Criterion[Weak], executor: Executor | None = None
) -> Callable[[np.ndarray], Weak]:
    """Tries every classic feature on every sample."""
    pool = haar.FeaturePool(samples.window)

    def search(weights: np.ndarray) -> Weak:
        best_from = partial(_best_from, samples, criterion, pool, weights)
        winners = ordered_map(executor, best_from, range(0, len(pool), _FEATURES_A_TASK))
        return criterion.fit(samples, max(winners, key=lambda pair: pair[0])[1], weights)

    return search


def _best_from(
    samples: Samples, criterion: Criterion, pool: haar.FeaturePool, weights: np.ndarray, start: int
) -> Winner:
    rows = pool[np.arange(start, min(start + _FEATURES_A_TASK, len(pool)))]
    if criterion.exact_winner:
        return criterion.exact_winner(samples, rows, weights)
    return winner(criterion.measure, samples, rows, weights)


def winner(measure: Measure, samples: Samples, rows: np.ndarray, weights: np.ndarray) -> Winner:
    """The best of K features by `measure`."""
    results = merits(measure, samples, rows, weights)
    return float(results.max()), rows[results.argmax()]
