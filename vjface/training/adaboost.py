"""Discrete AdaBoost (Freund and Schapire, 1997)."""

from collections.abc import Callable, Iterator

import numpy as np

from vjface.cascade import Node, Tree
from vjface.detection.votes import rounded
from vjface.training.stumps import StumpSearch

# A stump without errors would get an endless vote.
_LEAST_ERROR = 1e-4

Votes = Callable[[Tree], np.ndarray]
type Boost[Weak] = Callable[
    [np.ndarray, np.ndarray, Callable[[np.ndarray], Weak], Votes], Iterator[Tree]
]


def starting_weights(labels: np.ndarray, scores: np.ndarray) -> np.ndarray:
    """(N,) weights for samples that earlier stages gave `scores`. Each class gets half in all.

    `labels` is 1 for a face and -1 for a non-face. With equal scores, as in the textbook's
    independent stages, the samples of a class weigh the same.
    """
    weights = np.empty(len(labels))
    for label in (1, -1):
        losses = -label * scores[labels == label]
        # The cap stops a few mislabelled samples from taking all of the weight.
        losses = np.minimum(losses, np.quantile(losses, 0.995))
        shares = np.exp(losses - losses.max())
        weights[labels == label] = shares / shares.sum() / 2
    return weights


def reweighted(weights: np.ndarray, labels: np.ndarray, votes: np.ndarray) -> np.ndarray:
    """Samples that the (N,) votes got wrong gain weight, and the others lose it."""
    weights = weights * np.exp(-labels * votes)
    return weights / weights.sum()


def boost_stumps(
    labels: np.ndarray, weights: np.ndarray, search: StumpSearch, votes: Votes
) -> Iterator[Tree]:
    """Yield one voting stump a round, for as long as the caller wants more."""
    while True:
        stump = search(labels * weights)
        error = max(0.5 - stump.edge, _LEAST_ERROR)
        vote = float(rounded(stump.polarity * np.log((1 - error) / error) / 2))
        tree = Tree((Node(stump.feature, stump.threshold),), (-vote, vote))
        yield tree
        weights = reweighted(weights, labels, votes(tree))
