"""One stage, grown until its detection and false-positive rates hold."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from vjface.boosting.adaboost import boost, starting_weights
from vjface.cascade import Stage, Tree
from vjface.training.schedule import Goal
from vjface.training.search.samples import Samples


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
        scores = data.scores + votes
        threshold = threshold_keeping(held_out_scores, goal.detection_rate)
        false_positive_rate = float(np.mean(scores.compress(data.reaches) >= threshold))
        on_round(len(trees))
        is_met = 0 < goal.false_positive_rate >= false_positive_rate
        if (is_met and not len(trees) % goal.batch) or len(trees) >= goal.most_trees:
            detection_rate = float(np.mean(held_out_scores >= threshold))
            stage = Stage(tuple(trees), threshold, detection_rate, false_positive_rate)
            return stage, votes, held_out_votes


def threshold_keeping(scores: np.ndarray, share: float) -> float:
    """A float32 threshold that at least `share` of the (N,) scores reach."""
    lost = min(int((1 - share) * len(scores) + 1e-9), len(scores) - 1)
    lowest_kept = np.partition(scores, lost)[lost]
    # The gap keeps ties clear of the rounding in float32, and of OpenCV's 1e-5.
    return float(np.float32(lowest_kept - 1e-4 * max(1, abs(lowest_kept))))
