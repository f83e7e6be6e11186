"""Templates for a look's ferns to ask about: what tells one kind of part from the other class.

A part's examples are clustered, as into eyes that are open, shut, in glasses or seen from the side.
Each cluster's template is its linear discriminant.
"""

import numpy as np

_MOST_SAMPLES, _ROUNDS = 25_000, 8
# The share of the templates that stand for kinds of background.
_FOR_OTHERS = 0.25
# Added to each cell's variance, as a share of the mean variance.
_RIDGE = 0.3
_MOST_WEIGHT = 63


def part_templates(
    objects: np.ndarray,
    others: np.ndarray,
    members: np.ndarray,
    count: int,
    rng: np.random.Generator,
) -> np.ndarray:
    """(count, M) whole weights for the (M,) `members` of each class's (cells, N) samples."""
    objects, others = (
        side[members, :: side.shape[1] // _MOST_SAMPLES + 1].T.astype(np.float32)
        for side in (objects, others)
    )
    for_others = int(_FOR_OTHERS * count)
    differences = np.vstack(
        [
            _cluster_means(objects, count - for_others, rng) - others.mean(axis=0),
            objects.mean(axis=0) - _cluster_means(others, for_others, rng),
        ]
    )
    spread = np.cov(np.vstack([objects, others]), rowvar=False)
    spread += (_RIDGE * spread.diagonal().mean() + 1) * np.eye(len(spread))
    weights = np.linalg.solve(spread, differences.T)
    return np.rint(weights * (_MOST_WEIGHT / (abs(weights).max(axis=0) + 1e-12))).T.astype(np.int32)


def _cluster_means(points: np.ndarray, count: int, rng: np.random.Generator) -> np.ndarray:
    """(count, M) means of (N, M) points, by k-means."""
    means = points.take(rng.integers(len(points), size=count), axis=0)
    for _ in range(_ROUNDS):
        nearest = (points @ means.T - np.square(means).sum(axis=1) / 2).argmax(axis=1)
        is_in = np.equal.outer(np.arange(count), nearest).astype(np.float32)
        # The old mean counts as a member, so that no cluster is empty.
        means = (is_in @ points + means) / (is_in.sum(axis=1, keepdims=True) + 1)
    return means
