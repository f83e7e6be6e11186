"""A picture of the features that a cascade chose."""

from itertools import islice
from pathlib import Path

import numpy as np
lazy from matplotlib.axes import Axes
lazy from matplotlib.figure import Figure

from vjface.cascade import Cascade, Node, Tree
from vjface.errors import OptionError
from vjface.features import lbp
from vjface.features.rectangles import Feature
from vjface.formats.atomic import replacing
from vjface.formats.folders import AnyPath

PICTURE_SUFFIXES = (".png", ".jpg", ".jpeg", ".svg", ".pdf")

_ROWS, _COLUMNS = 4, 6
# Later trees are reached by few windows, and would change the overviews little.
_TREES_IN_OVERVIEW = 1000
_LIGHTER, _DARKER = (1, 0.85, 0.1, 0.6), (0, 0.25, 0.9, 0.55)


def pixel_weights(feature: Feature, window: tuple[int, int]) -> np.ndarray:
    """(H, W): what each pixel is multiplied by in the feature's sum."""
    rows, columns = np.indices(window[::-1], sparse=True)
    weights = np.zeros(window[::-1])
    for x, y, width, height, weight in feature.rectangles:
        across, down = columns - x, rows - y
        if feature.tilted:
            # Along the diagonals, a step of one pixel counts twice.
            across, down, width, height = (
                down + across + 1,
                down - across - 1,
                2 * width,
                2 * height,
            )
        weights += weight * ((across >= 0) & (across < width) & (down >= 0) & (down < height))
    return weights


def save_features(cascade: Cascade, path: AnyPath) -> None:
    """Draw the first features over the mean object, beside two overviews."""
    if Path(path).suffix.lower() not in PICTURE_SUFFIXES:
        raise OptionError(f"{path}: a picture's name must end in {', '.join(PICTURE_SUFFIXES)}")
    numbered = ((n, tree) for n, stage in enumerate(cascade.stages, 1) for tree in stage.trees)
    trees = list(islice(numbered, _TREES_IN_OVERVIEW))
    favoured, attention = _overviews([tree for _, tree in trees], cascade)
    backdrop = favoured if cascade.mean_object is None else np.array(cascade.mean_object)

    shape = np.clip(cascade.window[1] / cascade.window[0], 0.3, 2)
    figure = Figure(figsize=(10, _ROWS * (1.2 * shape + 0.4) + 0.4), layout="constrained")
    grid = figure.add_gridspec(_ROWS, _COLUMNS + 2)
    figure.suptitle(
        "The first features. More under yellow and less under blue votes for the object.", size=11
    )
    title = "what the votes favour" if cascade.mean_object is None else "mean object"
    _show(figure.add_subplot(grid[:2, :2]), backdrop, title)
    _show(figure.add_subplot(grid[2:, :2]), attention, "where the features look", "magma")
    for index, (stage, tree) in enumerate(trees[: _ROWS * _COLUMNS]):
        row, column = divmod(index, _COLUMNS)
        axes = figure.add_subplot(grid[row, column + 2])
        planes = cascade.family.plane_names
        plane = f"\n{planes[tree.nodes[0].feature.plane]}" if len(planes) > 1 else ""
        _show(axes, backdrop, f"{index + 1}: stage {stage}{plane}")
        signs = np.sign(_favoured_by(tree, cascade)).astype(int)
        axes.imshow(np.array([(0, 0, 0, 0), _LIGHTER, _DARKER])[signs], interpolation="nearest")
    with replacing(path) as scratch:
        figure.savefig(scratch, dpi=110)


def _favoured_by(tree: Tree, cascade: Cascade) -> np.ndarray:
    """(H, W) weights of the root's feature, signed so that a higher sum gets a higher vote."""

    def mean_vote(child: int) -> float:
        if child <= 0:
            return tree.leaves[-child]
        return (mean_vote(tree.nodes[child].left) + mean_vote(tree.nodes[child].right)) / 2

    root = tree.nodes[0]
    sign = 1 if mean_vote(root.right) >= mean_vote(root.left) else -1
    feature = _as_sum(root) if cascade.family.by_codes else root.feature
    cell = cascade.family.cell
    return sign * pixel_weights(feature, cascade.cells).repeat(cell, 0).repeat(cell, 1)


def _as_sum(node: Node) -> Feature:
    """An LBP node's cells, each weighted by how much its being light sends a window right."""
    (left,) = lbp.members(node.threshold).nonzero()
    weights = [len(left) - 2 * np.count_nonzero(left & bit) for bit in lbp.BITS.flat]
    weights[4] -= sum(weights)
    cells = zip(lbp.cells(node.feature), weights, strict=True)
    return Feature(tuple(cell._replace(weight=float(weight)) for cell, weight in cells))


def _overviews(trees: list[Tree], cascade: Cascade) -> tuple[np.ndarray, np.ndarray]:
    """Two (H, W) sums of the features, each at unit length times the spread of its votes."""
    favoured, attention = np.zeros((2, *cascade.window[::-1]))
    for tree in trees:
        weights = _favoured_by(tree, cascade)
        weights *= np.ptp(tree.leaves) / max(float(np.linalg.norm(weights)), 1)
        favoured += weights
        attention += np.abs(weights)
    return favoured, attention


def _show(axes: Axes, pixels: np.ndarray, title: str, colours: str = "gray") -> None:
    axes.imshow(pixels, cmap=colours, interpolation="nearest")
    axes.set_title(title, size=9)
    axes.set_axis_off()
