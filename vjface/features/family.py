"""What a family of features supplies, and the table of families.

An image is split into layers. Each is resampled for a pyramid level or a training window, and
together they give the planes whose rectangles the features sum.
"""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from vjface.features import channels, haar


class Sampling(NamedTuple):
    """A layer is sampled at every `step` pixels, with a `border` of samples on every side."""

    step: int = 1
    border: int = 0


class Family(NamedTuple):
    """The defaults describe one grey plane, whose cells are its pixels.

    layers: a uint8 image to (H, W) uint8 layers, one for each of `samplings`.
    planes: the (..., H, W) samples of each layer to (..., planes, h, w) uint8 cells.
    cell: the side of a cell in pixels. Features' rectangles are counted in cells.
    by_contrast: sums are divided by the window's deviation, and flat windows are rejected.
    by_codes: a feature's value is a code of `lbp.py`, and a node tests it against a set.
    """

    layers: Callable[[np.ndarray], list[np.ndarray]] = lambda grey: [grey]
    samplings: tuple[Sampling, ...] = (Sampling(),)
    planes: Callable[[Sequence[np.ndarray]], np.ndarray] = lambda grey: np.expand_dims(grey[0], -3)
    plane_names: tuple[str, ...] = ("grey",)
    cell: int = 1
    needs_colour: bool = False
    by_contrast: bool = True
    by_codes: bool = False

    def normalisers(self, patches: np.ndarray, min_deviation: float = 0) -> np.ndarray:
        """What the sums on (N, planes, h, w) patches are multiplied by: (N,) float32, 0 if flat."""
        if self.by_contrast:
            return haar.normalisers(patches[:, 0], min_deviation)
        return np.full(len(patches), FIXED_NORMALISER, np.float32)


# Brings sums into the range of Haar values, without rounding.
FIXED_NORMALISER = 2.0**-14

_CHROMA = Sampling(step=channels.CELL)
FAMILIES = {
    "haar": Family(),
    "channels": Family(
        channels.layers,
        (Sampling(border=channels.BORDER), _CHROMA, _CHROMA),
        channels.planes,
        channels.PLANES,
        channels.CELL,
        needs_colour=True,
        by_contrast=False,
    ),
    "lbp": Family(by_contrast=False, by_codes=True),
}
