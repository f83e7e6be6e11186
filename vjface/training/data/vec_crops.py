"""What the crops of a `.vec` need. `opencv_createsamples` distorts them blindly.

It leaves some beyond recognition, and keeps scraps of their picture's backdrop in the corners. A
model would hunt for both.
"""

from itertools import compress

import numpy as np

from vjface.formats.images import load_grey
from vjface.training.data.sources import Picture

_ODD_SHARE = 0.15
_LEAST_TO_TRIM = 100
# In window sides from the middle. A corner is at 0.71, so many windows stay as they are: else the
# model would learn the ellipse.
_RADII = 0.42, 0.9


def typical(crops: list[Picture]) -> list[Picture]:
    """Without those that are least like the mean crop."""
    if len(crops) < _LEAST_TO_TRIM or len({crop.size for crop in crops}) > 1:
        return crops
    rows = np.array([load_grey(crop.image).ravel() for crop in crops], np.float32)
    rows -= rows.mean(axis=1, keepdims=True)
    rows /= rows.std(axis=1, keepdims=True) + 1e-3
    likeness = np.einsum("ni,i->n", rows, rows.mean(axis=0))
    return list(compress(crops, likeness >= np.quantile(likeness, _ODD_SHARE)))


def repaint_corners(windows: np.ndarray, rng: np.random.Generator) -> None:
    """Give some of (N, H, W) windows random shades outside an ellipse."""
    count, height, width = windows.shape
    down, across = ((np.arange(side) + 0.5) / side for side in (height, width))
    shades = rng.uniform(0, 255, (count, 3, 3)) * rng.random((count, 1, 1))
    shades = shades.take((3 * down).astype(int), axis=1).take((3 * across).astype(int), axis=2)
    is_outside = np.hypot.outer(down - 0.5, across - 0.5) > rng.uniform(*_RADII, (count, 1, 1))
    np.copyto(windows, shades, "unsafe", is_outside)
