"""What a look reads: a patch's brightness, and its edges in eight directions, cell by cell.

Patches come last in every array here, so that each NumPy call runs along all of them at once.
"""

import numpy as np

CELL = 4
# Brightness, then edges that get lighter toward each corner, and toward each side.
PLANES = 9
# In grey levels a pixel. Keeps noise in a flat patch from being raised to the strength of an edge.
_FLOOR = 0.5
# Stronger edges count as this, so that a cell's column adds up in a byte.
_STRONGEST = 255 // CELL


def gradient_cells(patches: np.ndarray) -> np.ndarray:
    """(4 n + 1, 4 n + 1, N) uint8 patches as (PLANES, n, n, N) uint8, whatever their contrast."""
    top_left, top_right = patches[:-1, :-1], patches[:-1, 1:]
    bottom_left, bottom_right = patches[1:, :-1], patches[1:, 1:]
    planes = np.empty((PLANES, *top_left.shape), np.uint8)
    light, falling, rising, sideways = planes[0], planes[1:3], planes[3:5], planes[5:]
    np.floor_divide(top_left, CELL, light)
    for ways, ends in ((falling, (top_left, bottom_right)), (rising, (top_right, bottom_left))):
        lighter = np.maximum(*ends)
        for way, end in zip(ways, ends, strict=True):
            np.subtract(lighter, end, way)
    np.minimum(planes[1:5], np.full(light[0].shape, _STRONGEST, np.uint8), out=planes[1:5])
    # What two diagonal steps share runs toward a side: no trigonometry.
    np.minimum(falling[:, None], rising, out=sideways.reshape(2, *rising.shape))

    sums = _cell_sums(planes)
    shared = sums[5:].reshape(2, 2, *sums.shape[1:])
    sums[1:3] -= shared[:, 0] + shared[:, 1]
    sums[3:5] -= shared[0] + shared[1]
    sums[5:] *= 1.5
    sums[0], sums[1:] = _relative_light(sums[0]), _relative_edges(sums[1:])
    return sums.clip(0, 255, out=sums).astype(np.uint8)


def _cell_sums(planes: np.ndarray) -> np.ndarray:
    """(planes, 4 n, 4 n, N) uint8 to (planes, n, n, N) float32."""
    count, side, _, patches = planes.shape
    rows = np.add.reduce(planes.reshape(-1, CELL, side * patches), 1, np.uint8)
    # With each column of the cells in one piece, the additions are long.
    columns = rows.reshape(-1, CELL, patches).swapaxes(0, 1).astype(np.uint16, order="C")
    sums = np.add.reduce(columns, 0, np.uint16).astype(np.float32)
    return sums.reshape(count, side // CELL, side // CELL, patches)


def _relative_light(light: np.ndarray) -> np.ndarray:
    # Whole numbers add up alike in any order, so a patch's cells do not depend on its company.
    light = light - np.floor(_inner_mean(light))
    return light * (28 / (_inner_mean(abs(light)) + CELL * _FLOOR)) + 128


def _relative_edges(edges: np.ndarray) -> np.ndarray:
    """The root of each edge's share of the strength that is usual nearby and in the whole."""
    strength = np.add.reduce(edges)
    near = strength
    for _ in range(2):
        near = np.concatenate([near[:1], near, near[-1:]])
        near = (near[:-2] + near[1:-1] + near[2:]).swapaxes(0, 1)
    edges *= 2 * 160**2 / (near / 9 + (_inner_mean(strength) + 2 * CELL**2 * _FLOOR))
    return np.sqrt(edges, edges)


def _inner_mean(plane: np.ndarray) -> np.ndarray:
    """(N,) means of the cells that lie on the object, and not around it."""
    return np.add.reduce(plane[1:-1, 1:-1], (0, 1)) / (len(plane) - 2) ** 2
