"""A closer look at the few windows that get far: their neighbours, and where the object lies."""

import numpy as np

from vjface.cascade import Cascade
from vjface.detection.fast.sheets import Places, Sheet

_DIAGONALS = np.array([[0, -1, -1, 1, 1], [0, -1, 1, -1, 1]])
# The correction was fitted to small misses, and says nothing about larger ones.
_MOST_CORRECTED = np.array([0.4, 0.4, 0.7, 0.7])


def with_neighbours(sheet: Sheet, places: Places, window: tuple[int, int]) -> Places:
    """The places, and those half a stride away diagonally that are still in their level."""
    step_y, step_x = _DIAGONALS * (sheet.stride[0] // 2)
    y, x = np.add.outer(places.y, step_y).ravel(), np.add.outer(places.x, step_x).ravel()
    near = Places(y, x, places.tiles.repeat(len(step_y)))
    left, top, right, bottom = sheet.extents[near.tiles].T
    near = near.at((x >= left) & (y >= top) & (x + window[0] <= right) & (y + window[1] <= bottom))
    _, firsts = np.unique(near.y * sheet.planes.shape[2] + near.x, return_index=True)
    return near.at(firsts)


def correction_inputs(cascade: Cascade, patches: np.ndarray) -> np.ndarray:
    """(N, planes, h, w) patches as (N, cells + 1) float32, of about unit size, ending in a 1."""
    inputs = np.ones((len(patches), np.prod(patches.shape[1:]) + 1), np.float32)
    cells = inputs[:, :-1]
    cells[:] = patches.reshape(cells.shape)
    if cascade.family.by_contrast:
        cells -= cells.mean(axis=1, keepdims=True)
        cells /= cells.std(axis=1, keepdims=True) + 1
    else:
        cells /= 32
    return inputs


def corrected(boxes: np.ndarray, offsets: np.ndarray) -> np.ndarray:
    """(N, 4) boxes, moved by (N, 4) offsets: two shifts in box sides, and two logs of growth."""
    corners, sides = np.hsplit(boxes, 2)
    shifts, growth = np.hsplit(offsets.clip(-_MOST_CORRECTED, _MOST_CORRECTED), 2)
    centres, sides = corners + sides * (0.5 + shifts), sides * np.exp(growth)
    corners = centres - sides / 2
    return np.hstack([corners, sides])
