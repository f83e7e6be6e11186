"""The map from evidence to score, and the default threshold, set on held-out pictures."""

from concurrent.futures import Executor
from contextlib import closing
from dataclasses import replace
from functools import partial
from typing import NamedTuple

import numpy as np

from vjface.boxes import iou
from vjface.cascade import Cascade, ScoreMap
from vjface.detection.merge import ENOUGH_HITS, window_evidence
from vjface.detection.pipeline import find_groups, image_sheets
from vjface.detection.scan import Scanner
from vjface.parallel import ordered_map
from vjface.training.data.backgrounds import View, lap_views, paint
from vjface.training.data.sources import Picture
from vjface.training.data.suspects import CONVINCING, suspicions

FALSE_BOXES_A_PICTURE = 0.1
# Looser than evaluation's 0.5, because the truth's boxes may be drawn unlike the crops.
_OVERLAP = 0.3
_LEAST_TO_CALIBRATE = 10
_SURE_FIT = 200
_FEW_PICTURES = 30
# With this many false boxes a picture, a few pictures tell all, and more only take time.
_HOPELESS = 100


class _Checked(NamedTuple):
    """The (N,) evidence of a view's right and wrong boxes."""

    right: np.ndarray
    wrong: np.ndarray


def provisional_map(cascade: Cascade, face_scores: np.ndarray) -> ScoreMap:
    """Gives 0.5, the threshold, to the evidence of one window on a typical held-out face."""
    evidence = float(np.median(window_evidence(cascade, face_scores)))
    return ScoreMap(midpoint=evidence if cascade.carry else ENOUGH_HITS + evidence)


class Calibration(NamedTuple):
    """suspects: paths that seem to hold an unboxed object.

    common_margin: about one false box in each picture beats the last threshold by this much.
    """

    score_map: ScoreMap
    suspects: list[str]
    common_margin: float


def with_strict_verdict(cascade: Cascade, common_margin: float) -> Cascade:
    """Raise the last threshold over the common false boxes, and keep the difference as slack.

    Our boxes and scores stay the same. OpenCV sees only verdicts and counts them, so there a
    loose last stage would drown the faces in false boxes.
    """
    *earlier, last = cascade.stages
    typical_margin = (cascade.score_map.midpoint - 1) ** 0.5
    threshold = float(np.float32(last.threshold + min(common_margin, typical_margin / 2)))
    return replace(
        cascade,
        stages=(*earlier, last._replace(threshold=threshold)),
        scan=replace(cascade.scan, slack=threshold - last.threshold),
    )


def calibrate(cascade: Cascade, pictures: list[Picture], executor: Executor | None) -> Calibration:
    """Raise the cascade's threshold until there is one false box in ten of these pictures.

    With enough true and false boxes in boxed photographs, also make the score a probability.
    Suspect pictures are left out, as one among a few would push the threshold above every face.
    """
    views = list(lap_views(pictures, cascade.window, 0, np.random.default_rng(0)))
    batches = [views[i : i + 16] for i in range(0, len(views), 16)]
    checked: list[_Checked] = []
    with closing(ordered_map(executor, partial(_check, Scanner(cascade)), batches)) as results:
        for batch in results:
            checked += batch
            if sum(len(result.wrong) for result in checked) > _HOPELESS * len(checked):
                break
    strongest = [result.wrong.max(initial=0) for result in checked]
    odd = np.flatnonzero(suspicions(cascade, strongest) == CONVINCING)
    suspects = [views[i].pictures[0].path for i in odd if len(views[i].pictures) == 1]
    views = [view for i, view in enumerate(views[: len(checked)]) if i not in odd]
    checked = [result for i, result in enumerate(checked) if i not in odd]

    wrong = np.sort(np.concatenate([[], *(result.wrong for result in checked)]))[::-1]
    allowed = int(FALSE_BOXES_A_PICTURE * len(views))
    # Few pictures may show no false box by luck, so the fewer, the higher the floor.
    floor = max(cascade.score_map.midpoint * min(_FEW_PICTURES / max(len(views), 1), 1), 1)
    least = max([floor, *(wrong[allowed : allowed + 1] * 1.001)])
    common_margin = float(np.sqrt(wrong[len(views) :].max(initial=1) - 1)) if cascade.carry else 0

    boxed = [c for c, view in zip(checked, views, strict=True) if len(view.pictures[0].boxes)]
    right = np.concatenate([[], *(result.right for result in boxed)])
    wrong = np.concatenate([[], *(result.wrong for result in boxed)])
    if min(len(right), len(wrong)) >= _LEAST_TO_CALIBRATE:
        intercept, slope = fit_logistic(np.log(right), np.log(wrong))
        if slope > 0.1:
            fitted = ScoreMap(float(np.exp(-intercept / slope)), slope)
            # Boxes that are probably wrong are left out too, if the fit is sure enough to say so.
            threshold = max(float(fitted(np.array(least))), 0.5 if len(right) >= _SURE_FIT else 0)
            score_map = ScoreMap(fitted.midpoint, slope, threshold, calibrated=True)
            return Calibration(score_map, suspects, common_margin)
    return Calibration(ScoreMap(midpoint=float(least)), suspects, common_margin)


def fit_logistic(right: np.ndarray, wrong: np.ndarray) -> tuple[float, float]:
    """Intercept and slope of the log odds of being right, by Newton's method (Platt, 1999)."""
    # Targets just short of 1 and 0 keep the slope finite when the two sets do not overlap.
    targets = np.repeat([1 - 1 / (len(right) + 2), 1 / (len(wrong) + 2)], [len(right), len(wrong)])
    inputs = np.column_stack([np.ones(len(targets)), np.concatenate([right, wrong])])
    line = np.zeros(2)
    for _ in range(30):
        chance = (1 + np.tanh(inputs @ line / 2)) / 2
        curvature = (inputs.T * (chance * (1 - chance))) @ inputs + 1e-6 * np.eye(2)
        line += np.linalg.solve(curvature, inputs.T @ (targets - chance))
    return float(line[0]), float(line[1])


def _check(scanner: Scanner, views: list[View]) -> list[_Checked]:
    results = []
    for view in views:
        canvas = paint(view, False, np.random.default_rng(0))
        groups = find_groups(scanner, image_sheets(scanner.cascade, canvas.grey))
        overlaps = iou(groups.boxes[:, None], canvas.boxes[~canvas.ignore])
        is_right = (overlaps > _OVERLAP).any(axis=1)
        is_wrong = canvas.clear_of_objects(groups.boxes)
        results.append(_Checked(groups.evidence[is_right], groups.evidence[is_wrong]))
    return results
