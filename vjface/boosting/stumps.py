"""The weighted stump search: one feature, one threshold, the least error."""

import math
from typing import NamedTuple

import numpy as np
lazy from numpy.typing import ArrayLike

from vjface.cascade import rounded
from vjface.errors import OptionError

# A stump without errors would get an endless vote.
_LEAST_ERROR = 1e-4
_VALUES_AT_ONCE = 1 << 18


class Stump(NamedTuple):
    """Answers `polarity` where column `feature` is at least `threshold`, and else its opposite.

    `error` is the share of the weight on the samples that it gets wrong.
    """

    feature: int
    threshold: float
    polarity: int
    error: float

    @property
    def vote(self) -> float:
        """What AdaBoost multiplies its answer by."""
        error = max(self.error, _LEAST_ERROR)
        return float(rounded(math.log((1 - error) / error) / 2))

    def predict(self, values: ArrayLike) -> np.ndarray:
        """(N, K) values to (N,) answers of +1 or -1."""
        column = np.asarray(values)[:, self.feature]
        return np.where(column < self.threshold, -self.polarity, self.polarity)


def best_stump(values: ArrayLike, labels: ArrayLike, weights: ArrayLike | None = None) -> Stump:
    """The stump of least error, for (N, K) values, (N,) labels of +1 or -1, and (N,) weights.

    >>> best_stump([[5, 1], [5, 2], [5, 4]], [1, 1, -1])
    Stump(feature=1, threshold=3.0, polarity=-1, error=0.0)
    """
    matrix, signed = _checked(values, labels, weights)
    step = _VALUES_AT_ONCE // len(matrix) + 1
    stumps = (_best_of(matrix, signed, first, step) for first in range(0, matrix.shape[1], step))
    return min(stumps, key=lambda stump: stump.error)


def _best_of(values: np.ndarray, signed: np.ndarray, first: int, count: int) -> Stump:
    """Sort each of `count` columns from `first`, and try a threshold under each sample."""
    columns = values[:, first : first + count].T.copy()
    order = columns.argsort(axis=1)
    rising, weights = np.take_along_axis(columns, order, 1), signed.take(order)
    # "+1 from here up" is wrong on the positives below and on the negatives above.
    errors = weights.cumsum(axis=1) - weights - signed.clip(max=0).sum()
    # No threshold can part equal values.
    previous = np.roll(rising, 1, axis=1)
    errors[rising == previous] = np.nan
    errors[:, 0] = -signed.clip(max=0).sum()
    # Its opposite is wrong on all the others.
    column, place = divmod(int(np.nanargmax(abs(errors - 0.5))), len(values))
    below, above, error = (
        rising[column, max(place - 1, 0)],
        rising[column, place],
        errors[column, place],
    )
    middle = below / 2 + above / 2
    threshold = float(middle if middle > below else above)
    return Stump(
        first + column, threshold, 1 if error <= 0.5 else -1, max(float(min(error, 1 - error)), 0.0)
    )


def _checked(
    values: ArrayLike, labels: ArrayLike, weights: ArrayLike | None
) -> tuple[np.ndarray, np.ndarray]:
    """The values as an array, and weights that sum to 1, each times its label."""
    matrix, signs = np.asarray(values), np.asarray(labels)
    shares = np.ones(signs.shape) if weights is None else np.asarray(weights, float)
    if matrix.ndim != 2 or not matrix.size or not signs.shape == shares.shape == (len(matrix),):
        raise OptionError(
            f"expected (N, K) values with (N,) labels and weights, not {matrix.shape} values "
            f"with {signs.shape} labels and {shares.shape} weights"
        )
    if not np.all(abs(signs) == 1):
        raise OptionError("each label must be +1 or -1")
    if not (np.isfinite(matrix).all() and shares.min() >= 0 and 0 < shares.sum() < np.inf):
        raise OptionError("values and weights must be finite, and weights at least 0, not all 0")
    return matrix, signs * shares / shares.sum()
