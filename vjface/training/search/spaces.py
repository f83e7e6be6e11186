"""The features that the shortlist draws from, and the steps between them."""

from functools import lru_cache
from itertools import product
from typing import NamedTuple

import numpy as np

from vjface.features import haar
from vjface.features.corners import NARROW_PIXELS

# For each shape, the most that its sum can reach, in cells.
_POSITIVE_CELLS = np.array([1, 1, 2, 2, 2, 1, 1])
# On colour and gradient planes, a sum says much by itself.
_SINGLE_SHARE = 0.6


class FeatureSpace(NamedTuple):
    """The features that a search may choose from.

    window: in cells.
    pairs: include the sixth shape.
    grid: every corner lies on a multiple of this. On the scan's stride, it reads less memory.

    Their sums fit in 16 bits, which the scan adds twice as fast.
    """

    window: tuple[int, int]
    pairs: bool = False
    grid: int = 1
    planes: int = 1
    unused_planes: tuple[int, ...] = ()

    def random(self, count: int, rng: np.random.Generator) -> np.ndarray:
        """Up to `count` rows."""
        cells = self.window[0] // self.grid, self.window[1] // self.grid
        pool, odds = _pool_and_odds(cells)
        sizes = rng.choice(len(odds), min(count, len(pool) * self.planes), p=odds)
        firsts, counts = pool.starts[sizes], pool.counts[sizes]
        rows = pool[firsts + rng.integers(counts)]
        if self.pairs:
            loose = rows[::2]
            loose[:, haar.SHAPE] = haar.PAIR
            loose[:, haar.DX :] = rng.normal(0, np.divide(cells, 6), (len(loose), 2)).round()
        rows[:, haar.X :] *= self.grid
        if self.planes > 1:
            singles = rows[: int(_SINGLE_SHARE * len(rows))]
            singles[:, haar.SHAPE], singles[:, haar.DX :] = haar.SINGLE, 0
            room = self.window - haar.extents(singles) + 1
            singles[:, haar.X : haar.WIDTH] = rng.integers(room)
            rows[:, haar.Y] += rng.integers(self.planes, size=len(rows)) * (self.window[1] + 1)
        return self.allowed(rows)

    def variants(self, rows: np.ndarray) -> np.ndarray:
        """The rows' mirror images, and every row one step away."""
        mirrored = rows.copy()
        right = self.window[0] // self.grid * self.grid
        left, width = rows[:, haar.X], haar.extents(rows)[:, 0]
        mirrored[:, haar.X] = right - left - width
        mirrored[:, haar.DX] *= -1
        moved = (rows[:, None] + _MOVES * self.grid).reshape(-1, rows.shape[1])
        return self.allowed(np.concatenate([mirrored, moved]))

    def allowed(self, rows: np.ndarray) -> np.ndarray:
        """The rows that are features inside the window."""
        shapes, start, cell, shift = np.split(rows, [haar.X, haar.WIDTH, haar.DX], axis=1)
        is_on_plane = (start < self.planes * (self.window[1] + 1)) & (start >= 0)
        is_on_plane &= ~np.isin(start // (self.window[1] + 1), self.unused_planes)
        is_on_plane[:, 0] = True
        start = start % (2**30, self.window[1] + 1)
        first, last = start + shift.clip(max=0), start + shift.clip(min=0)
        inside = (
            is_on_plane & (first >= 0) & (cell > 0) & (last + haar.extents(rows) <= self.window)
        )
        is_whole = shift.any(axis=1) == (shapes.ravel() == haar.PAIR)
        pixels = _POSITIVE_CELLS.take(shapes.ravel()) * cell.prod(axis=1)
        allowed = inside.all(axis=1) & is_whole & (pixels <= NARROW_PIXELS)
        return rows[allowed]


@lru_cache(maxsize=1)
def _pool_and_odds(window: tuple[int, int]) -> tuple[haar.FeaturePool, np.ndarray]:
    """Small cells are drawn more often, as large features differ little from their neighbours."""
    pool = haar.FeaturePool(window)
    areas = pool.sizes[:, haar.WIDTH : haar.DX].prod(axis=1)
    odds = pool.counts / areas**0.75
    return pool, odds / odds.sum()


def _moves() -> np.ndarray:
    """Steps in a feature's columns: shift it, grow it from either side, or move a loose part."""
    shifts = [(x, y, 0, 0, 0, 0) for x, y in product((-1, 0, 1), repeat=2) if x or y]
    one_way = [
        *((-back, 0, 1, 0, 0, 0) for back in range(3)),
        *((0, -back, 0, 1, 0, 0) for back in range(3)),
        *((0, 0, 0, 0, 1, 0), (0, 0, 0, 0, 0, 1), (1, 0, 0, 0, -1, 0), (0, 1, 0, 0, 0, -1)),
    ]
    return np.pad([*shifts, *one_way, *-np.array(one_way)], ((0, 0), (1, 0)))


_MOVES = _moves()
