"""How much the figures would vary on another sample of images."""

from collections.abc import Sequence

import numpy as np

from vjface.evaluation.curves import Curve

CONFIDENCE = 0.95


def bootstrap(
    images: np.ndarray,
    scores: np.ndarray,
    right: np.ndarray,
    positives: np.ndarray,
    false_positives: Sequence[int],
    resamples: int,
) -> np.ndarray:
    """(1 + F, 2) percentile intervals: of average precision, then of recall at each count.

    `images`, `scores` and `right` are (N,), one for each detection. `positives` counts each image's
    true boxes. Images are drawn with replacement, and the same draws serve every detector.
    """
    # Neither figure depends on the points at which recall does not rise.
    levels = np.append(-np.inf, np.unique(-scores.compress(right)))
    hits, false_alarms = (_Tally(images[each], -scores[each], levels) for each in (right, ~right))
    random = np.random.default_rng(0)
    figures: list[list[float]] = []
    while len(figures) < resamples:
        drawn = random.integers(len(positives), size=len(positives))
        copies = np.bincount(drawn, minlength=len(positives)).astype(np.int32)
        if total := int(positives[drawn].sum()):
            curve = Curve(-levels, hits(copies), false_alarms(copies), total)
            figures.append([curve.average_precision, *curve.recall_at(false_positives)])
    tails = np.array([1 - CONFIDENCE, 1 + CONFIDENCE]) / 2
    return np.asarray(np.quantile(figures, tails, axis=0)).T


class _Tally:
    """Counts the detections up to each level, given how many copies of each image there are."""

    def __init__(self, images: np.ndarray, values: np.ndarray, levels: np.ndarray) -> None:
        order = np.argsort(values)
        self._ends = np.searchsorted(values.take(order), levels, side="right")
        self._images = images.take(order)[: self._ends.item(-1)]
        self._sums = np.zeros(len(self._images) + 1, np.int32)

    def __call__(self, copies: np.ndarray) -> np.ndarray:
        np.cumsum(copies.take(self._images), dtype=np.int32, out=self._sums[1:])
        return self._sums.take(self._ends)
