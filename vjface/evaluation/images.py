"""Whole images: score any detector's boxes against the truth."""

import math
from collections.abc import Callable, Iterable, Mapping, Sequence
from concurrent.futures import Executor
from contextlib import closing
from dataclasses import dataclass
from itertools import pairwise
from typing import Any

import numpy as np

from vjface.batch import detect_files
from vjface.boxes import Detections, adjust
from vjface.cascade import Cascade
from vjface.detector import Detector
from vjface.errors import OptionError, VjfaceError
from vjface.evaluation.bootstrap import CONFIDENCE, bootstrap
from vjface.evaluation.curves import Curve, detection_curve
from vjface.evaluation.matching import DROPPED, match
from vjface.evaluation.near_misses import UNCHANGED, Adjustment, Suggestion, suggest_adjustment
from vjface.evaluation.overlap import Regions
from vjface.formats.annotations.detections import Found, read_detections
from vjface.formats.annotations.locate import is_file
from vjface.formats.annotations.truth import Truth, load_truth
from vjface.formats.annotations.writers import as_written
from vjface.formats.folders import AnyPath
from vjface.formats.images import image_size

Progress = Callable[[int, int], None]

# Those of Viola and Jones's table.
PUBLISHED_COUNTS = (10, 31, 50, 65, 78, 95, 167)
SIZE_EDGES = (0, 16, 24, 32, 48, 64, 96, 128, 256, math.inf)
RESAMPLES = 1000


@dataclass(frozen=True, eq=False)
class ImageResult:
    """One detector's results.

    found: its detections, adjusted. outcomes: (N,) what `match` made of each.
    intervals: for average precision, then for each of `false_positive_counts`; None if not asked.
    notes: what a reader of the figures should know.
    """

    truth: Truth
    found: Found
    outcomes: np.ndarray
    curve: Curve
    false_positive_counts: tuple[int, ...]
    intervals: np.ndarray | None
    suggestion: Suggestion | None
    notes: tuple[str, ...]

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
        curve = self.curve
        best = int(np.argmax(curve.f1))
        return {
            "f1": float(curve.f1[best]),
            "threshold": float(curve.thresholds[best]) if best else None,
            "recall": float(curve.recall[best]),
            "precision": float(curve.precision[best]) if best else 0.0,
            "false_positives": int(curve.false_positives[best]),
        }

    @property
    def truth_scores(self) -> np.ndarray:
        """(M,) the score at which each true box was found, or minus infinity."""
        scores = np.full(len(self.truth.boxes), -np.inf)
        right = self.outcomes >= 0
        scores[self.outcomes[right]] = self.found.scores[right]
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


def evaluate_images(
    truth: AnyPath | Iterable[AnyPath] | Truth,
    *,
    model: AnyPath | Cascade | Detector | None = None,
    detections: AnyPath | Mapping[AnyPath, Detections] | None = None,
    images: AnyPath | None = None,
    class_name: str | None = None,
    iou: float = 0.5,
    adjust_boxes: Adjustment | None = None,
    false_positives: Sequence[int] = (),
    resamples: int = RESAMPLES,
    executor: Executor | None = None,
    progress: Progress | None = None,
) -> ImageResult:
    """Score `detections`, or else run `model` (by default the bundled one) and score that.

    A Detector runs as it is: give it `min_score=0` for the whole curve.
    `false_positives` are counts to give recall at, besides the usual ones.
    `progress(done, total)` is called after each image that a model searches.
    """
    check_options(iou, adjust_boxes)
    if model is not None and detections is not None:
        raise OptionError("give a model or detections, not both")
    if not isinstance(truth, Truth):
        truth = load_truth(truth, images, class_name)
    if truth.ignore.all():
        raise VjfaceError(
            f"{truth.files[0]}: no box to find (all are ignored, or there is none), "
            "so recall is undefined"
        )
    if detections is None:
        detector = model if isinstance(model, Detector) else Detector(model, min_score=0)
        given = _detect(detector, truth, executor, progress)
    else:
        given = read_detections(detections, truth)

    regions = Regions(truth.images, truth.boxes, truth.ignore, truth.ellipses, _frames(truth))
    found = given._replace(boxes=adjust(given.boxes, *adjust_boxes)) if adjust_boxes else given
    outcomes = match(regions, found.images, found.boxes, found.scores, iou)
    kept = outcomes != DROPPED
    scores, right = found.scores[kept], outcomes[kept] >= 0
    curve = detection_curve(scores, right, int((~truth.ignore).sum()))
    # FDDB results are often read at one false positive in ten images.
    counts = tuple(sorted({0, *PUBLISHED_COUNTS, len(truth.paths) // 10, *false_positives}))
    intervals = None
    if resamples:
        # By name, so that the draws do not depend on the order of the files.
        rank = np.argsort(sorted(range(len(truth.names)), key=truth.names.__getitem__))
        positives = np.bincount(rank[truth.images[~truth.ignore]], minlength=len(rank))
        intervals = bootstrap(rank[found.images[kept]], scores, right, positives, counts, resamples)
    suggestion = suggest_adjustment(
        regions, given.images, given.boxes, given.scores, iou, adjust_boxes or UNCHANGED
    )
    notes = _notes(truth, regions, found, suggestion)
    return ImageResult(truth, found, outcomes, curve, counts, intervals, suggestion, notes)


def check_options(iou: float, adjust_boxes: Adjustment | None) -> None:
    if not 0 <= iou < 1:
        raise OptionError(f"--iou must be at least 0 and below 1, not {iou}")
    if adjust_boxes is not None and not (
        len(adjust_boxes) == 4 and np.abs(adjust_boxes).max() <= 100 and min(adjust_boxes[2:]) > 0
    ):
        raise OptionError("--adjust-boxes takes DX,DY,W,H up to 100, with W and H above 0")


def _detect(
    detector: Detector, truth: Truth, executor: Executor | None, progress: Progress | None
) -> Found:
    missing = [path for path in truth.paths if not is_file(path)]
    if missing:
        raise VjfaceError(
            f"{missing[0]}: no such image ({len(missing)} of the truth's {len(truth.paths)} "
            "are missing); --images gives their folder"
        )
    each: list[Detections] = []
    with closing(detect_files(truth.paths, detector, executor)) as results:
        for result in results:
            if result.error:
                raise VjfaceError(result.error)
            each.append(result.detections)
            if progress:
                progress(len(each), len(truth.paths))
    images = np.repeat(np.arange(len(each)), [len(found) for found in each])
    # Rounded as in a file, so that the output of `vjface detect` gives the very same figures.
    boxes = as_written(np.concatenate([found.boxes for found in each]))
    return Found(images, boxes, np.concatenate([found.scores for found in each]))


def _frames(truth: Truth) -> np.ndarray:
    frames = np.full((len(truth.paths), 4), np.nan)
    for image in np.unique(truth.images[~np.isnan(truth.ellipses[:, 0])]):
        if is_file(truth.paths[image]):
            frames[image] = 0, 0, *image_size(truth.paths[image])
    return frames[truth.images]


def _notes(
    truth: Truth, regions: Regions, found: Found, suggestion: Suggestion | None
) -> tuple[str, ...]:
    notes = []
    if found.absent:
        notes.append(
            f"{found.absent} of the truth's {len(truth.paths)} images are absent from the "
            "detections, and count as having none"
        )
    if uncut := (~np.isnan(regions.ellipses[:, 0]) & np.isnan(regions.frames[:, 0])).sum():
        notes.append(
            f"{uncut} ellipses are not cut at the image's edge, as their images were not found; "
            "--images gives their folder"
        )
    if suggestion:
        values = ",".join(f"{value:g}" for value in suggestion.adjust_boxes)
        notes.append(
            f"many detections are near misses: --adjust-boxes {values} "
            f"would find about {suggestion.gain} more of the true boxes"
        )
    return tuple(notes)
