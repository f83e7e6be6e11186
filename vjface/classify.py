"""The cascade, plainly, on windows that are already cut out. The scan gives the same results."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from vjface.cascade import Cascade, Tree
from vjface.features import lbp
from vjface.features.rectangles import Feature, feature_sums


class Verdicts(NamedTuple):
    """(N,) counts of the stages passed, or -1 without contrast, and the sums of the votes."""

    stages_passed: np.ndarray
    totals: np.ndarray


def classify(cascade: Cascade, windows: np.ndarray) -> Verdicts:
    """Run windows through the stages, until one rejects them. See `Cascade.patches`."""
    patches = cascade.patches(windows)
    normalisers = cascade.family.normalisers(patches, cascade.min_deviation)
    passed, totals = np.where(normalisers, 0, -1), np.zeros(len(patches))
    for number, stage in enumerate(cascade.stages):
        alive = passed == number
        features = list({feature for tree in stage.trees for feature in tree.features})
        some, factors = patches[alive], normalisers[alive]
        if cascade.family.by_codes:
            found = lbp.codes(some, features).T
        else:
            found = feature_sums(some, features).T.astype(np.float32) * factors
        values = dict(zip(features, found, strict=True))
        votes = sum(tree_votes(tree, values.__getitem__).astype(float) for tree in stage.trees)
        totals[alive] += votes
        scores = totals[alive] if cascade.carry else votes
        passed[alive] += scores >= float(np.float32(stage.threshold))
    return Verdicts(passed, totals)


def tree_votes(tree: Tree, values_of: Callable[[Feature], np.ndarray]) -> np.ndarray:
    """(N,) float32 votes, given each feature's (N,) float32 values or uint8 codes."""
    values = {feature: values_of(feature) for feature in tree.features}
    below = [_goes_left(values[node.feature], node.threshold) for node in tree.nodes]
    leaves = leaves_reached([(node.left, node.right) for node in tree.nodes], below)
    return np.array(tree.leaves, np.float32).take(leaves)


def _goes_left(values: np.ndarray, threshold: float) -> np.ndarray:
    if values.dtype == np.uint8:
        return lbp.members(threshold).take(values)
    return values < np.float32(threshold)


def leaves_reached(children: Sequence[tuple[int, int]], below: Sequence[np.ndarray]) -> np.ndarray:
    """(N,) leaf numbers, from each node's children and (N,) mask of values below its threshold."""

    def reached(node: int) -> np.ndarray:
        left, right = (reached(child) if child > 0 else np.int8(-child) for child in children[node])
        return np.where(below[node], left, right)

    return reached(0)
