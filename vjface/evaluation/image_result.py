"""One detector's outcome on whole images, and the figures that follow from it."""

import math
from dataclasses import dataclass
from itertools import pairwise
from typing import Any

import numpy as np

from vjface.evaluation.bootstrap import CONFIDENCE
from vjface.evaluation.conventions import Suggestion
from vjface.evaluation.curves import Curve
from vjface.formats.annotations.detections import Found
from vjface.formats.annotations.truth import Truth

SIZE_EDGES = (0, 16, 24, 32, 48, 64, 96, 128, 256, math.inf)


@dataclass(frozen=True, eq=False)
class ImageResult:
    """One detector's results.

    found: its detections, adjusted. outcomes: (N,) what `match` made of each.
    intervals: for average precision, then for each of `false_positive_counts`; None if not asked.
    notes: what a reader of the figures should know.
    settings: how it was matched, and under "scan" how a model searched.
    default_threshold: the least score that `vjface detect` reports; None for given detections.
    """

    truth: Truth
    found: Found
    outcomes: np.ndarray
    curve: Curve
    false_positive_counts: tuple[int, ...]
    intervals: np.ndarray | None
    suggestion: Suggestion | None
    notes: tuple[str, ...]
    settings: dict[str, Any]
    default_threshold: float | None

    @property
    def average_precision(self) -> float:
        return self.curve.average_precision

    @property
    def recall_at_false_positives(self) -> dict[int, float]:
        counts = self.false_positive_counts
        return dict(zip(counts, self.curve.recall_at(counts), strict=True))

    @property
    def best_f1(self) -> dict[str, Any]:
        """The highest threshold that gives it, which is None if nothing was found."""
        best = int(self.curve.f1.argmax())
        return self._figures_at(best, self.curve.thresholds.item(best) if best else None)

    @property
    def at_default_threshold(self) -> dict[str, Any]:
        """What a user gets: from `vjface detect` without --min-score, or from all given boxes."""
        least = self.default_threshold
        return self._figures_at(self.curve.point_at(-math.inf if least is None else least), least)

    def _figures_at(self, point: int, threshold: float | None) -> dict[str, Any]:
        curve = self.curve
        return {
            "f1": curve.f1.item(point),
            "threshold": threshold,
            "recall": curve.recall.item(point),
            "precision": curve.precision.item(point) if point else 0.0,
            "false_positives": curve.false_positives.item(point),
        }

    @property
    def truth_scores(self) -> np.ndarray:
        """(M,) the score at which each true box was found, or minus infinity."""
        scores = np.full(len(self.truth.boxes), -np.inf)
        right = self.outcomes >= 0
        taken = self.outcomes[right]
        scores[taken] = self.found.scores[right]
        return scores

    @property
    def missed(self) -> np.ndarray:
        """(M,) mask of the true boxes that are not found at the best-F1 threshold."""
        threshold = self.best_f1["threshold"]
        return ~self.truth.ignore & (
            self.truth_scores < (np.inf if threshold is None else threshold)
        )

    @property
    def recall_by_size(self) -> list[dict[str, Any]]:
        """By the true box's width, from `min_width` up to but not including `max_width`."""
        widths, found, missed = self.truth.boxes[:, 2], np.isfinite(self.truth_scores), self.missed
        bands = []
        for least, most in pairwise(SIZE_EDGES):
            band = ~self.truth.ignore & (least <= widths) & (widths < most)
            if band.any():
                bands.append(
                    {
                        "min_width": least,
                        "max_width": most if most < math.inf else None,
                        "true_boxes": int(band.sum()),
                        "recall": float(found[band].mean()),
                        "recall_at_best_f1": float((~missed[band]).mean()),
                    }
                )
        return bands

    def metrics(self) -> dict[str, Any]:
        """Every figure, as the JSON values of metrics.json."""
        recalls = {str(count): each for count, each in self.recall_at_false_positives.items()}
        intervals = None
        if self.intervals is not None:
            intervals = {
                "confidence": CONFIDENCE,
                "average_precision": self.intervals[0].tolist(),
                "recall_at_false_positives": dict(
                    zip(recalls, self.intervals[1:].tolist(), strict=True)
                ),
            }
        return {
            "average_precision": self.average_precision,
            "at_default_threshold": self.at_default_threshold,
            "recall_at_false_positives": recalls,
            "intervals": intervals,
            "best_f1": self.best_f1,
            "recall_by_size": self.recall_by_size,
            "images": len(self.truth.paths),
            "absent_images": self.found.absent,
            "true_boxes": self.curve.positives,
            "ignored_boxes": int(self.truth.ignore.sum()),
            "detections": len(self.outcomes),
            "true_positives": int(self.curve.true_positives[-1]),
            "false_positives": int(self.curve.false_positives[-1]),
            "suggested_adjust_boxes": self.suggestion and list(self.suggestion.adjust_boxes),
        }

    def record(self) -> dict[str, Any]:
        """What the figures depend on, as the JSON values of metrics.json."""
        truth = self.truth
        return {
            "truth": {"sha256": truth.sha256, "class": truth.classes.chosen, "part": truth.part},
            "settings": self.settings,
        }
