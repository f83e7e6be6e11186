"""AdaBoost (Freund and Schapire, 1997). It knows samples only by their labels and weights."""

from collections.abc import Callable, Iterator
from itertools import islice
from typing import NamedTuple

import numpy as np
lazy from numpy.typing import ArrayLike

from vjface.boosting.stumps import Stump, best_stump
from vjface.errors import OptionError


def boost[Weak](
    labels: np.ndarray, weights: np.ndarray, learn: Callable[[np.ndarray], tuple[Weak, np.ndarray]]
) -> Iterator[tuple[Weak, np.ndarray]]:
    """Yield a weak classifier and its (N,) votes each round, for as long as the caller wants.

    `learn` makes them from (N,) weights. `labels` are +1 or -1; votes may be discrete or real.
    """
    while True:
        weak, votes = learn(weights)
        yield weak, votes
        # Samples that it got wrong gain weight, and the others lose it.
        weights = weights * np.exp(-labels * votes)
        weights /= weights.sum()


class StrongClassifier(NamedTuple):
    """Stumps that vote."""

    stumps: tuple[Stump, ...]

    def score(self, values: ArrayLike) -> np.ndarray:
        """(N, K) values to (N,) sums of the votes. Above 0 means the object."""
        matrix = np.asarray(values)
        return np.sum([stump.vote * stump.predict(matrix) for stump in self.stumps], axis=0)

    def predict(self, values: ArrayLike) -> np.ndarray:
        """(N, K) values to (N,) answers of +1 or -1."""
        return np.where(self.score(values) < 0, -1, 1)


def adaboost(values: ArrayLike, labels: ArrayLike, rounds: int) -> StrongClassifier:
    """Discrete AdaBoost on stumps, for (N, K) values and (N,) labels of +1 or -1.

    >>> values = [[1], [2], [3]]
    >>> adaboost(values, [-1, 1, -1], rounds=3).predict(values).tolist()
    [-1, 1, -1]
    """
    matrix, signs = np.asarray(values), np.asarray(labels)
    if rounds < 1 or signs.ndim != 1 or set(signs.tolist()) != {1, -1}:
        raise OptionError("adaboost needs at least one round, and (N,) labels of both +1 and -1")

    def learn(weights: np.ndarray) -> tuple[Stump, np.ndarray]:
        stump = best_stump(matrix, signs, weights)
        return stump, stump.vote * stump.predict(matrix)

    weights = starting_weights(signs, np.zeros(len(signs)))
    return StrongClassifier(
        tuple(stump for stump, _ in islice(boost(signs, weights, learn), rounds))
    )


def starting_weights(labels: np.ndarray, scores: np.ndarray) -> np.ndarray:
    """(N,) weights for samples that earlier stages gave `scores`. Each class gets half in all.

    `labels` is 1 for a face and -1 for a non-face. With equal scores, as in the textbook's
    independent stages, the samples of a class weigh the same.
    """
    weights = np.empty(len(labels))
    for label in (1, -1):
        losses = scores[labels == label] * -label
        # The cap stops a few mislabelled samples from taking all of the weight.
        losses = losses.clip(max=float(np.quantile(losses, 0.995)))
        shares = np.exp(losses - losses.max())
        weights[labels == label] = shares / shares.sum() / 2
    return weights
