"""Slow, obvious versions of the algorithms, for the fast ones to be compared with."""

from dataclasses import replace

import numpy as np

from vjface.cascade import Cascade, Node, ScanSettings, Stage, Tree, rounded
from vjface.features import haar
from vjface.features.rectangles import Feature, Rectangle


def rectangle_sum(pixels, x, y, width, height):
    return int(pixels[y : y + height, x : x + width].sum(dtype=np.int64))


def tilted_sum(pixels, x, y, width, height):
    rows, columns = np.indices(pixels.shape)

    def triangle(tip_x, tip_y):
        return int(pixels[abs(columns - tip_x + 1) <= tip_y - rows - 1].sum(dtype=np.int64))

    return (
        triangle(x, y)
        - triangle(x - height, y + height)
        - triangle(x + width, y + width)
        + triangle(x + width - height, y + width + height)
    )


def normaliser(patch, min_deviation=0):
    inner = patch[1:-1, 1:-1].astype(np.int64)
    spread = inner.size * (inner**2).sum() - inner.sum() ** 2
    has_contrast = np.sqrt(spread) > inner.size * min_deviation
    return 1 / np.sqrt(np.float32(spread)) if has_contrast else np.float32(0)


def feature_value(patch, feature):
    total = tilted_sum if feature.tilted else rectangle_sum
    raw = sum(part.weight * total(patch, *part[:4]) for part in feature.rectangles)
    return np.float32(raw) * normaliser(patch)


def tree_vote(patch, tree):
    node = tree.nodes[0]
    while True:
        below = feature_value(patch, node.feature) < np.float32(node.threshold)
        child = node.left if below else node.right
        if child <= 0:
            return float(np.float32(tree.leaves[-child]))
        node = tree.nodes[child]


def least_stump_error(values, is_face, weights):
    errors = [weights[(values < t) != is_face].sum() for t in [*values, np.inf]]
    return min(min(errors), weights.sum() - max(errors))


def random_cascade(rng, window, stage_sizes, carry=True, trees=False, on_grid=0, **fields):
    """A cascade that passes roughly half of noise windows at each stage.

    The first `on_grid` stages keep to even corners.
    """

    def feature(grid):
        if trees and grid == 1 and rng.random() < 0.3:
            x, y = int(rng.integers(2, window[0] - 3)), int(rng.integers(0, window[1] - 5))
            return Feature((Rectangle(x, y, 4, 2, -1), Rectangle(x, y, 2, 2, 2)), tilted=True)
        pool = haar.FeaturePool((window[0] // grid, window[1] // grid))
        return haar.to_feature(pool[rng.integers(len(pool), size=1)][0] * [1, *[grid] * 6])

    def tree(grid):
        shapes = [[(0, -1)], [(1, 0), (-1, -2)], [(1, 2), (0, -1), (-2, -3)]]
        children = shapes[rng.integers(3) if trees else 0]
        features = [feature(grid) for _ in children]
        if trees:  # Some nodes share a feature.
            features = [features[i] for i in rng.integers(len(features), size=len(features))]
        nodes = [
            Node(each, float(rng.normal(0, 0.01)), *pair)
            for each, pair in zip(features, children, strict=True)
        ]
        leaves = rng.normal(size=len(nodes) + 1)
        leaves -= leaves.mean()
        return Tree(tuple(nodes), tuple((rounded(leaves) if is_rounded else leaves).tolist()))

    # As in trained models, or as in imported ones.
    is_rounded = rng.spawn(1)[0].random() < 0.5

    stages = tuple(
        Stage(tuple(tree(1 + (number < on_grid)) for _ in range(size)), 0.0)
        for number, size in enumerate(stage_sizes)
    )
    return Cascade(window, (0, 0, *window), stages, carry=carry, **fields)


def random_channel_cascade(rng, stage_sizes, **scan):
    """The same on 8x6 cells, with each feature on a plane of its own choosing."""

    def moved(tree):
        nodes = (
            n._replace(feature=n.feature._replace(plane=int(rng.integers(10)))) for n in tree.nodes
        )
        return tree._replace(nodes=tuple(nodes))

    stages = random_cascade(rng, (8, 6), stage_sizes).stages
    stages = tuple(stage._replace(trees=tuple(map(moved, stage.trees))) for stage in stages)
    settings = replace(ScanSettings(stride=4, stretch=False), **scan)
    return Cascade((32, 24), (0, 0, 32, 24), stages, scan=settings, features="channels")


def random_lbp_cascade(rng, window, stage_sizes):
    """The same with LBP features and random sets of codes. Some nodes share a feature."""

    def grid():
        width, height = (3 * int(rng.integers(1, side // 3 + 1)) for side in window)
        x, y = (int(rng.integers(room + 1)) for room in (window[0] - width, window[1] - height))
        return Feature((Rectangle(x, y, width, height, 1),))

    def recoded(tree):
        grids = {node.feature: grid() for node in tree.nodes}
        nodes = (Node(grids[n.feature], int.from_bytes(rng.bytes(32)), *n[2:]) for n in tree.nodes)
        return tree._replace(nodes=tuple(nodes))

    cascade = random_cascade(rng, (12, 12), stage_sizes, carry=False, trees=True)
    stages = tuple(s._replace(trees=tuple(map(recoded, s.trees))) for s in cascade.stages)
    return Cascade(window, (0, 0, *window), stages, carry=False, features="lbp")
