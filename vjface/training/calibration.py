"""The map from evidence to score, and the default threshold, set on held-out pictures."""

from dataclasses import replace
from math import prod

import numpy as np

from vjface.cascade import Cascade, ScoreMap
from vjface.detection.merge import ENOUGH_HITS, window_evidence
from vjface.training.data.backgrounds import MOSAIC_PIXELS
from vjface.training.data.sources import Picture
from vjface.training.data.suspects import CONVINCING, suspicions
from vjface.training.trial import Tried

FALSE_BOXES_A_PICTURE = 0.1
# Looks leave so few objects near the threshold that it can be stricter.
_FALSE_BOXES_WITH_LOOKS = 0.02
# Such a threshold would lose close-ups, from a fifth of the picture's side, which are seldom false.
_CLOSE_UP = 25
_LEAST_TO_CALIBRATE = 10
_SURE_FIT = 200
_FEW_PICTURES = 30
# In logs of evidence: how much a box's might have differed in another picture.
_BLUR = 0.5


def provisional_map(cascade: Cascade, object_scores: np.ndarray) -> ScoreMap:
    """Gives 0.5, the threshold, to the evidence of one window on a typical held-out object."""
    evidence = float(np.median(window_evidence(cascade, object_scores)))
    return ScoreMap(midpoint=evidence if cascade.carry else ENOUGH_HITS + evidence)


def calibrated(
    cascade: Cascade, tried: list[Tried], is_boxed: bool, keep_rates: bool = False
) -> tuple[Cascade, list[str]]:
    """The cascade with its score map, and the pictures that seem to hold an unboxed object.

    Those are left out, as one among a few would push the threshold above every object.
    With `keep_rates`, no stage's threshold moves.
    """
    levels = suspicions(cascade, [each.wrong.max(initial=0) for each in tried]) == CONVINCING
    suspects = [each.name for each, odd in zip(tried, levels, strict=True) if odd and each.name]
    tried = [each for each, odd in zip(tried, levels, strict=True) if not odd or each.objects]
    right = np.concatenate([[], *(each.right for each in tried)])
    wrong = np.sort(np.concatenate([[], *(each.wrong for each in tried)]))[::-1]
    if is_boxed and len(right):
        least = _best_f1(right, wrong, sum(each.objects for each in tried))
    else:
        # Few pictures may show no false box by luck, so the fewer, the higher the floor.
        floor = cascade.score_map.midpoint * min(_FEW_PICTURES / max(len(tried), 1), 1)
        rate = _FALSE_BOXES_WITH_LOOKS if cascade.looks else FALSE_BOXES_A_PICTURE
        beyond = wrong[int(rate * len(tried)) :].max(initial=0)
        least = max(floor, 1, float(beyond) * 1.001)

    score_map = ScoreMap(midpoint=least)
    beside = np.concatenate([[], *(each.wrong for each in tried if each.objects)])
    if min(len(right), len(beside)) >= _LEAST_TO_CALIBRATE:
        intercept, slope = fit_logistic(np.log(right), np.log(beside))
        if 0.1 < slope < 20:
            fitted = ScoreMap(float(np.exp(-intercept / slope)), slope)
            # Boxes that are probably wrong are left out too, if the fit is sure enough to say so.
            is_sure = len(right) >= _SURE_FIT and not is_boxed
            threshold = max(float(fitted(np.array(least))), 0.5 * is_sure)
            score_map = ScoreMap(fitted.midpoint, slope, threshold, calibrated=True)
    if cascade.carry and not (keep_rates or cascade.family.needs_colour or cascade.looks):
        cascade = _with_strict_verdict(
            cascade, float(wrong[len(tried) :].max(initial=1) - 1) ** 0.5
        )
    return replace(cascade, score_map=score_map), suspects


def with_places(cascade: Cascade, pictures: list[Picture]) -> Cascade:
    """The cascade, told how large a search its threshold was set for."""
    pixels = np.quantile([0, *(prod(picture.size) for picture in pictures)], 0.9, method="higher")
    least = (cascade.scan.min_size or cascade.window[0]) ** 2 * cascade.box[3] / cascade.box[2]
    # Smaller pictures were searched many at a time, in mosaics.
    places = max(round(max(float(pixels), MOSAIC_PIXELS) / least), 1)
    close_up = _CLOSE_UP if cascade.looks else None
    return replace(cascade, score_map=replace(cascade.score_map, places=places, close_up=close_up))


def _best_f1(right: np.ndarray, wrong: np.ndarray, objects: int) -> float:
    """The least evidence that gives the best F1, with each box counted as if blurred.

    A few boxes thus put it in the middle of the gap between right and wrong, and not at its edge.
    """
    bars = np.linspace(0, np.log(right.max()), 200)

    def count_above(evidence: np.ndarray) -> np.ndarray:
        margins = np.subtract.outer(np.log(evidence), bars)
        return (1 + np.tanh(margins / (2 * _BLUR))).sum(axis=0) / 2

    # One false box of the least evidence stands for those that the few pictures did not show.
    found, false = count_above(right), count_above(np.append(wrong[:10_000], 1))
    return float(np.exp(bars.take(np.argmax(found / (found + false + objects)))))


def _with_strict_verdict(cascade: Cascade, common_margin: float) -> Cascade:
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
