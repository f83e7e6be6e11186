"""Whole images: score any detector's boxes against the truth."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from concurrent.futures import Executor
from contextlib import closing
from dataclasses import asdict
from typing import Any

import numpy as np

from vjface.batch import detect_files
from vjface.boxes import Detections, adjust
from vjface.cascade import Cascade
from vjface.detector import Detector
from vjface.errors import OptionError, VjfaceError
from vjface.evaluation.bootstrap import bootstrap
from vjface.evaluation.conventions import UNCHANGED, Adjustment, Suggestion, suggest_adjustment
from vjface.evaluation.curves import detection_curve
from vjface.evaluation.image_result import ImageResult
from vjface.evaluation.matching import DROPPED, match
from vjface.evaluation.overlap import Regions
from vjface.formats.annotations.detections import Found, read_detections
from vjface.formats.annotations.parts import Part
from vjface.formats.annotations.truth import Truth, load_truth
from vjface.formats.annotations.writers import as_written
from vjface.formats.folders import AnyPath

Progress = Callable[[int, int], None]

# Those of Viola and Jones's table.
PUBLISHED_COUNTS = (10, 31, 50, 65, 78, 95, 167)
RESAMPLES = 1000


def evaluate_images(
    truth: AnyPath | Iterable[AnyPath] | Truth,
    *,
    model: AnyPath | Cascade | Detector | None = None,
    detections: AnyPath | Mapping[AnyPath, Detections] | None = None,
    images: AnyPath | None = None,
    class_name: str | None = None,
    part: Part | None = None,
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
        truth = load_truth(truth, images, class_name, part)
    if truth.ignore.all():
        raise VjfaceError(
            f"{truth.files[0]}: no box to find (all are ignored, or there is none), "
            "so recall is undefined"
        )
    scan = default_threshold = None
    if detections is None:
        detector = model if isinstance(model, Detector) else Detector(model, min_score=0)
        given = _detect(detector, truth, executor, progress)
        scan = _scan_settings(detector)
        # Its own least score, if that is not merely the 0 that draws the whole curve.
        usual = Detector(detector.cascade, min_neighbors=detector.min_neighbors)
        default_threshold = float(detector.min_score or usual.min_score)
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
        of_truth, of_found = truth.images[~truth.ignore], found.images[kept]
        positives = np.bincount(rank.take(of_truth), minlength=len(rank))
        intervals = bootstrap(rank.take(of_found), scores, right, positives, counts, resamples)
    suggestion = suggest_adjustment(
        regions, given.images, given.boxes, given.scores, iou, adjust_boxes or UNCHANGED
    )
    notes = _notes(truth, regions, found, suggestion)
    settings = {"iou": iou, "adjust_boxes": adjust_boxes and list(adjust_boxes), "scan": scan}
    return ImageResult(
        truth,
        found,
        outcomes,
        curve,
        counts,
        intervals,
        suggestion,
        notes,
        settings,
        default_threshold,
    )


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
    missing = [path for path in truth.paths if not path.is_file()]
    if missing:
        raise VjfaceError(
            f"{missing[0]}: no such image ({len(missing)} of the truth's {len(truth.paths)} "
            "are missing); --images gives their folder"
        )
    each: list[Detections] = []
    with closing(detect_files(truth.paths, detector, executor, first_page_only=True)) as results:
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


def _scan_settings(detector: Detector) -> dict[str, Any]:
    """The model's own, and over them the options that were given."""
    names = ("scale_factor", "min_size", "max_size", "min_score")
    given = {name: float(value) for name in names if (value := getattr(detector, name)) is not None}
    if detector.max_tilt:
        given["max_tilt"] = detector.max_tilt
    neighbors = None if detector.min_neighbors is None else int(detector.min_neighbors)
    return asdict(detector.cascade.scan) | given | {"min_neighbors": neighbors}


def _frames(truth: Truth) -> np.ndarray:
    """(M, 4) the image of each true box, as a box; NaN where its size is not known."""
    sizes = truth.sizes.take(truth.images, axis=0)
    return np.hstack([sizes * 0, sizes])


def _notes(
    truth: Truth, regions: Regions, found: Found, suggestion: Suggestion | None
) -> tuple[str, ...]:
    notes = list(found.notes)
    if found.absent:
        notes.append(
            f"{found.absent} of the truth's {len(truth.paths)} images are absent from the "
            "detections, and count as having none"
        )
    radii, frame_widths = regions.ellipses[:, 0], regions.frames[:, 2]
    if uncut := (~np.isnan(radii) & np.isnan(frame_widths)).sum():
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
