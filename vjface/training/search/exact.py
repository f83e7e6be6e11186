"""The search as published: every classic feature on every sample."""

from collections.abc import Callable
from concurrent.futures import Executor
from functools import partial

import numpy as np

from vjface.cascade import Tree
from vjface.features.haar import FeaturePool
from vjface.parallel import ordered_map
from vjface.training.search.criteria import Criterion, Winner, winner
from vjface.training.search.samples import Samples

_FEATURES_A_TASK = 1 << 13


def exact_search(
    samples: Samples, criterion: Criterion, executor: Executor | None = None
) -> Callable[[np.ndarray], Tree]:
    """Tries every classic feature on every sample."""
    pool = FeaturePool(samples.window)

    def search(weights: np.ndarray) -> Tree:
        best_from = partial(_best_from, samples, criterion, pool, weights)
        winners = ordered_map(executor, best_from, range(0, len(pool), _FEATURES_A_TASK))
        return criterion.fit(samples, max(winners, key=lambda pair: pair[0])[1], weights)

    return search


def _best_from(
    samples: Samples, criterion: Criterion, pool: FeaturePool, weights: np.ndarray, start: int
) -> Winner:
    rows = pool[np.arange(start, min(start + _FEATURES_A_TASK, len(pool)))]
    if criterion.exact_winner:
        return criterion.exact_winner(samples, rows, weights)
    return winner(criterion.measure, samples, rows, weights)
