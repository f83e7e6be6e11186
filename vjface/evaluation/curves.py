"""Curves as running counts, with one point for each distinct score, and the figures on them."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from vjface.errors import OptionError


@dataclass(frozen=True, eq=False)
class Curve:
    """(K,) counts of what scores at least each threshold. The first point accepts nothing."""

    thresholds: np.ndarray
    true_positives: np.ndarray
    false_positives: np.ndarray
    positives: int

    @property
    def recall(self) -> np.ndarray:
        """(K,), also called the detection rate."""
        return self.true_positives / self.positives

    @property
    def precision(self) -> np.ndarray:
        """(K,), and 1 where nothing is accepted."""
        accepted = self.true_positives + self.false_positives
        return np.divide(self.true_positives, accepted, np.ones(len(accepted)), where=accepted > 0)

    def point_at(self, threshold: float) -> int:
        """The index of the point that accepts every score of at least `threshold`."""
        return int(np.count_nonzero(self.thresholds >= threshold)) - 1

    @property
    def f1(self) -> np.ndarray:
        accepted = self.true_positives + self.false_positives
        return 2 * self.true_positives / (accepted + self.positives)

    @property
    def average_precision(self) -> float:
        """The area under the precision envelope, at every point, with no sampling of recall."""
        envelope = np.maximum.accumulate(self.precision[::-1])[::-1]
        return float((np.diff(self.true_positives) * envelope[1:]).sum() / self.positives)

    def recall_at(self, false_positives: Sequence[float]) -> list[float]:
        """The best recall with at most each count of false positives."""
        points = np.searchsorted(self.false_positives, false_positives, side="right") - 1
        return (self.true_positives[points] / self.positives).tolist()


class RocCurve(Curve):
    """A curve whose last point accepts everything, so that the negatives can be counted."""

    @property
    def negatives(self) -> int:
        return int(self.false_positives[-1])

    @property
    def false_alarm_rate(self) -> np.ndarray:
        return self.false_positives / self.negatives

    @property
    def auc(self) -> float:
        """The chance that a positive outranks a negative; a tie counts half."""
        return float(np.trapezoid(self.recall, self.false_alarm_rate))

    @property
    def equal_error_rate(self) -> float:
        """Where the miss rate meets the false alarm rate, on the straight line between points."""
        rate = self.false_alarm_rate
        return float(np.interp(1, rate + self.recall, rate))


def detection_curve(scores: np.ndarray, right: np.ndarray, positives: int) -> Curve:
    """From (N,) scores, and an (N,) mask of the true positives among them."""
    levels, level = np.unique(-scores, return_inverse=True)
    counts = (np.bincount(level[each], minlength=len(levels)) for each in (right, ~right))
    true_positives, false_positives = (np.append(0, each.cumsum()) for each in counts)
    return Curve(np.append(np.inf, -levels), true_positives, false_positives, positives)


def roc_curve(labels: ArrayLike, scores: ArrayLike) -> RocCurve:
    """The ROC of (N,) scores. The (N,) labels are +1 and -1, 1 and 0, or True and False.

    >>> curve = roc_curve([+1, +1, -1, -1], [0.9, 0.4, 0.6, 0.1])
    >>> curve.auc
    0.75
    >>> curve.false_alarm_rate.tolist(), curve.recall.tolist()
    ([0.0, 0.0, 0.5, 0.5, 1.0], [0.0, 0.5, 0.5, 1.0, 1.0])
    """
    kinds, values = np.asarray(labels), np.asarray(scores, float)
    if kinds.ndim != 1 or kinds.shape != values.shape:
        raise OptionError(f"labels and scores must be (N,), not {kinds.shape} and {values.shape}")
    if set(np.unique(kinds).tolist()) not in ({1, -1}, {1, 0}):
        raise OptionError("labels must hold both +1 and -1, or both 1 and 0, and nothing else")
    if not (values < np.inf).all():
        raise OptionError("a score is NaN or plus infinity")
    positives, negatives = values.compress(kinds == 1), values.compress(kinds != 1)
    thresholds = roc_thresholds(positives)
    return roc_from_counts(positives, thresholds, count_reaching(negatives, thresholds))


def roc_thresholds(positive_scores: np.ndarray) -> np.ndarray:
    """Falling thresholds that give every corner of the ROC, whatever the negatives are.

    The curve only rises at a positive's score. So the negatives need only be counted at and just
    above those scores, and none has to be kept.
    """
    just_above, ends = np.nextafter(positive_scores, np.inf), np.array([np.inf, -np.inf])
    corners: np.ndarray = np.concatenate([positive_scores, just_above, ends])
    return np.unique(corners)[::-1]


def count_reaching(scores: np.ndarray, thresholds: np.ndarray) -> np.ndarray:
    """(K,) counts of the (N,) scores that are at least each of the (K,) thresholds."""
    return len(scores) - np.searchsorted(np.sort(scores), thresholds)


def roc_from_counts(
    positive_scores: np.ndarray, thresholds: np.ndarray, negatives: np.ndarray
) -> RocCurve:
    """From `roc_thresholds`, and the summed `count_reaching` of the negatives."""
    found = count_reaching(positive_scores, thresholds)
    moves = np.append(True, np.diff(found + negatives) > 0)
    return RocCurve(thresholds[moves], found[moves], negatives[moves], len(positive_scores))
