"""The box correction: a ridge regression from a window's cells to where its object lies."""

from concurrent.futures import Executor
from dataclasses import replace

import numpy as np

from vjface.boxes import iou
from vjface.cascade import Cascade
from vjface.detection.refine import corrected, correction_inputs
from vjface.detection.scan import Scanner
from vjface.training.data.augment import Variation
from vjface.training.data.positives import Positives

# Hits lie further from their object than the nearest window does.
_REACH = 2.5
_WINDOWS, _HELD_OUT_WINDOWS = 6000, 1500
_MOST_INPUTS = 3000
_STRENGTHS = (0.01, 0.1, 1, 10)
_LEAST_GAIN = 0.01


def with_correction(
    cascade: Cascade,
    positives: Positives,
    variation: Variation,
    rng: np.random.Generator,
    executor: Executor | None,
) -> Cascade:
    """The cascade with the correction that most improves held-out boxes, if any does."""
    if len(cascade.family.plane_names) * np.prod(cascade.cells) > _MOST_INPUTS:
        return cascade
    scanner, variation = Scanner(cascade), variation._replace(reach=_REACH)
    training, held_out = (
        positives.windows(numbers, count, scanner, variation, rng, executor)
        for numbers, count in (
            (positives.training, _WINDOWS),
            (positives.held_out, _HELD_OUT_WINDOWS),
        )
    )
    if min(len(training.scores), len(held_out.scores)) < 50:
        return cascade
    inputs = correction_inputs(cascade, training.patches)
    held_inputs = correction_inputs(cascade, held_out.patches)
    unit = np.tile([0.0, 0, 1, 1], (len(held_inputs), 1))
    truth = corrected(unit, held_out.offsets)

    def overlap(weights: np.ndarray) -> float:
        return float(iou(corrected(unit, held_inputs @ weights), truth).mean())

    best = max(ridge_fits(inputs, training.offsets, _STRENGTHS), key=overlap)
    if overlap(best) < overlap(0 * best) + _LEAST_GAIN:
        return cascade
    return replace(cascade, correction=tuple(map(tuple, best.T.round(6).tolist())))


def ridge_fits(
    inputs: np.ndarray, targets: np.ndarray, strengths: tuple[float, ...]
) -> list[np.ndarray]:
    """(D, 4) weights for each strength, from (N, D) inputs that end in a 1, and (N, 4) targets."""
    inputs = inputs.astype(float)
    squares, products = inputs.T @ inputs / len(inputs), inputs.T @ targets / len(inputs)
    # The constant is not held back.
    penalty = np.diag([*[1.0] * (len(squares) - 1), 0.0])
    return [np.linalg.solve(squares + strength * penalty, products) for strength in strengths]
