"""Channel features: rectangle sums over planes of colour and gradient, in cells of 4x4 pixels.

This is Viola-Jones with ten integral images in place of one (Dollar, Appel, Belongie and Perona,
"Fast feature pyramids for object detection", 2014).
"""

from collections.abc import Sequence

import numpy as np
from PIL import Image

from vjface.features.pixels import distance

CELL = 4
PLANES = (
    "brightness", "blueness", "redness", "local contrast", "edges", "relative edges",
    "upright edges", "level edges", "rising edges", "falling edges",
)  # fmt: skip
COLOUR_PLANES = (1, 2)
# A cell is compared with those up to this far away, and a gradient reads one pixel further.
_REACH = 2
BORDER = _REACH * CELL + 1
_CELLS_A_STRIP = 1 << 14
# In grey levels. Keeps noise in a flat area from being raised to the strength of an edge.
_FLOOR = 4


def layers(image: np.ndarray) -> list[np.ndarray]:
    """(H, W, 3) RGB or (H, W) grey as three (H, W) uint8 layers: Y, Cb and Cr."""
    return [np.asarray(layer) for layer in Image.fromarray(image).convert("YCbCr").split()]


def planes(sampled: Sequence[np.ndarray]) -> np.ndarray:
    """The (..., 10, h, w) uint8 planes of h x w cells.

    `sampled` holds their Y with a BORDER on every side, and their (..., h, w) Cb and Cr.
    """
    grey, blue, red = sampled
    height, width = blue.shape[-2:]
    result = np.empty((*blue.shape[:-2], len(PLANES), height, width), np.uint8)
    result[..., 1, :, :], result[..., 2, :, :] = blue, red
    # In strips, which stay in the cache and keep memory bounded.
    step = _CELLS_A_STRIP // width + 16
    for top in range(0, height, step):
        strip = grey[..., top * CELL : (top + step) * CELL + 2 * BORDER, :]
        for number, plane in zip((0, *range(3, 10)), _grey_planes(strip), strict=True):
            result[..., number, top : top + step, :] = np.minimum(plane, 255, out=plane)
    return result


def _grey_planes(grey: np.ndarray) -> list[np.ndarray]:
    """All but the two planes of colour, as float32 of at least 0."""
    left, right = grey[..., 1:-1, :-2], grey[..., 1:-1, 2:]
    above, below = grey[..., :-2, 1:-1], grey[..., 2:, 1:-1]
    across, down = distance(left, right), distance(above, below)
    # What the two gradients share runs diagonally, and their signs say which way: no trigonometry.
    diagonal = np.minimum(across, down)
    is_rising = (right > left) == (below > above)
    rising = diagonal * is_rising.view(np.uint8)
    pixels = grey[..., 1:-1, 1:-1], across, down, diagonal, rising
    light, across, down, diagonal, rising = map(_cell_means, pixels)

    edges = across + down - diagonal * 0.6
    usual_light, usual_square, usual_edges = _around(np.stack([light, light * light, edges]))
    inside = np.s_[..., _REACH:-_REACH, _REACH:-_REACH]
    light, edges, across, down, diagonal, rising = (
        each[inside] for each in (light, edges, across, down, diagonal, rising)
    )
    variance = abs(usual_square - usual_light * usual_light)
    contrast = (light - usual_light) / (np.sqrt(variance) + _FLOOR)
    gain = 64 / (usual_edges + _FLOOR)
    return [
        light,
        (contrast * 48 + 128).clip(0),
        edges * 2,
        edges * gain,
        (across - diagonal) * gain,
        (down - diagonal) * gain,
        rising * gain * 1.4,
        (diagonal - rising) * gain * 1.4,
    ]


def _cell_means(pixels: np.ndarray) -> np.ndarray:
    """(..., 4 h, 4 w) uint8 to (..., h, w) float32."""
    rows = pixels.reshape(*pixels.shape[:-2], -1, CELL, pixels.shape[-1])
    columns = rows.sum(axis=-2, dtype=np.uint16)
    # One 64-bit product adds four 16-bit neighbours into its top quarter.
    sums = columns.view(np.uint64) * 0x0001_0001_0001_0001 >> 48
    return sums.astype(np.int32).astype(np.float32) * CELL**-2


def _around(cells: np.ndarray) -> np.ndarray:
    """The mean of the cells within _REACH of each one that has them all."""
    side = 2 * _REACH + 1
    for _ in range(2):
        length = cells.shape[-2] - side + 1
        runs = [cells[..., start : start + length, :] for start in range(side)]
        cells = sum(runs[2:], runs[0] + runs[1]).swapaxes(-1, -2)
    return cells * side**-2
