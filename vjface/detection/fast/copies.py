"""A few windows' integral images, copied into a matrix on which a feature costs little."""

from math import prod

import numpy as np

from vjface.detection.fast.votes import StageVotes

_ENTRIES_A_BLOCK = 1 << 15
# Rejected windows are scored along with the rest, until fewer than this share are alive.
_LEAST_ALIVE = 0.35


def parts_of(
    tables: np.ndarray, shape: tuple[int, int, int], y: np.ndarray, x: np.ndarray
) -> np.ndarray:
    """The parts of `shape` at (N,) y and x of (K, H, W) tables, as an (entries, N) matrix."""
    (kinds, height, width), count = shape, len(y)
    flat, row = tables.ravel(), tables.shape[2]
    # Each line of a part is picked as one wide item, which is faster than entry by entry.
    wide = np.dtype((np.void, width * flat.itemsize))
    lines = np.ndarray(len(flat) - width + 1, wide, flat, strides=flat.strides)
    firsts = (np.arange(kinds)[:, None] * tables.shape[1] + np.arange(height)).reshape(-1, 1) * row
    matrix = np.empty((len(firsts), width, count), flat.dtype)
    starts, step = y * row + x, max(_ENTRIES_A_BLOCK // max(width * count, 1), 1)
    for first in range(0, len(firsts), step):
        block = slice(first, first + step)
        picked = lines[firsts[block] + starts].view(flat.dtype)
        matrix[block] = picked.reshape(len(picked), count, width).swapaxes(1, 2)
    return matrix.reshape(prod(shape), count)


class Copies:
    """N numbered `windows`, rising, and an (entries, N) `matrix` with corner c in row `rows[c]`."""

    def __init__(
        self,
        windows: np.ndarray,
        factors: np.ndarray,
        matrix: np.ndarray,
        rows: np.ndarray | None = None,
    ) -> None:
        self.windows, self._factors, self._matrix, self._rows = windows, factors, matrix, rows

    @property
    def has_every_corner(self) -> bool:
        return self._rows is None

    def votes_at(self, stage: StageVotes, windows: np.ndarray) -> np.ndarray:
        """The votes of (N,) rising windows, which are among those of the last call."""
        if len(windows) < _LEAST_ALIVE * len(self.windows):
            kept = np.searchsorted(self.windows, windows)
            self._matrix = self._matrix.take(kept, axis=1, mode="wrap")
            self.windows, self._factors = windows, self._factors[kept]
        votes = stage.from_entries(self._matrix, self._factors, self._rows)
        return votes if len(votes) == len(windows) else votes[self.windows.searchsorted(windows)]
