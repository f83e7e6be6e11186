"""One stage, grown until its detection and false-positive rates hold."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from vjface.boosting.adaboost import boost, starting_weights
from vjface.cascade import Stage, Tree
from vjface.training.options import TrainingOptions
from vjface.training.search.samples import Samples

_MOST_TREES = 256
_PLENTY_OF_FACES = 12_000


class Goal(NamedTuple):
    """The rates that a stage aims for, and the most stumps or trees that it may spend.

    It may close only at a multiple of `batch`.
    """

    detection_rate: float
    false_positive_rate: float
    most_trees: int
    batch: int = 1


class StageSamples(NamedTuple):
    """What a stage learns from, with the (N,) scores that it carries in.

    labels: 1 for faces and -1 for non-faces.
    reaches: the non-faces that pass all earlier stages. The others only make up the numbers.
    held_out: faces that boosting never sees, which set the threshold.
    """

    samples: Samples
    labels: np.ndarray
    scores: np.ndarray
    reaches: np.ndarray
    held_out: Samples
    held_out_scores: np.ndarray


def stage_goal(
    options: TrainingOptions, number: int, faces: int, held_out: int, batch: int
) -> Goal:
    """The goal of stage `number`, counted from 0.

    Several windows cover each face and only one must survive, so early stages, which take most
    of detection's time, may lose more of them. With few training `faces` they lose fewer, as
    what looks odd among those may well be common.
    """
    if not options.uses_default_schedule:
        detection_rate = options.stage_detection_rate or 0.995
        return Goal(detection_rate, options.stage_false_positive_rate or 0.5, _MOST_TREES)
    boldness = np.clip((faces / _PLENTY_OF_FACES) ** 0.5, 0.25, 1)
    # One odd face among a few `held_out` would hold every threshold down. This sheds it in time.
    least_loss = max(0.002, 0.16 / held_out)
    loss = 0.03 * 0.74**number if number else 0.055
    return Goal(
        detection_rate=1 - float(max(loss * boldness, min(least_loss, 0.02))),
        false_positive_rate=0.4 if number else 0.15,
        most_trees=min(8 * round(1.35**number), _MOST_TREES),
        batch=batch,
    )


def grow_stage(
    data: StageSamples,
    goal: Goal,
    search: Callable[[np.ndarray], Tree],
    on_round: Callable[[int], None],
) -> tuple[Stage, np.ndarray, np.ndarray]:
    """Add weak classifiers until the goal is met, or its cap on them is reached.

    Gives the stage, and its (N,) summed votes for the samples and for the held-out faces.
    """

    def learn(weights: np.ndarray) -> tuple[Tree, np.ndarray]:
        tree = search(data.labels * weights)
        return tree, data.samples.votes(tree)

    rounds = boost(data.labels, starting_weights(data.labels, data.scores), learn)
    votes, held_out_votes = np.zeros(data.samples.size), np.zeros(data.held_out.size)
    trees = []
    while True:
        tree, tree_votes = next(rounds)
        trees.append(tree)
        votes += tree_votes
        held_out_votes += data.held_out.votes(tree)
        held_out_scores = data.held_out_scores + held_out_votes
        threshold = threshold_keeping(held_out_scores, goal.detection_rate)
        false_positive_rate = float(np.mean((data.scores + votes)[data.reaches] >= threshold))
        on_round(len(trees))
        is_met = false_positive_rate <= goal.false_positive_rate and not len(trees) % goal.batch
        if is_met or len(trees) >= goal.most_trees:
            detection_rate = float(np.mean(held_out_scores >= threshold))
            stage = Stage(tuple(trees), threshold, detection_rate, false_positive_rate)
            return stage, votes, held_out_votes


def threshold_keeping(scores: np.ndarray, share: float) -> float:
    """A float32 threshold that at least `share` of the (N,) scores reach."""
    lost = min(int((1 - share) * len(scores) + 1e-9), len(scores) - 1)
    lowest_kept = np.partition(scores, lost)[lost]
    # The gap keeps ties clear of the rounding in float32, and of OpenCV's 1e-5.
    return float(np.float32(lowest_kept - 1e-4 * max(1, abs(lowest_kept))))
