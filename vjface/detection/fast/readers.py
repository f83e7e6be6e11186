"""Three ways to read the same corners of many windows from their integral images.

Each gives a (..., N) `matrix` for an array of corner numbers, in few NumPy calls. Where calls cost
little beside the work, `by_column` says that reading one (N,) `column` at a time is faster.
"""

import numpy as np

_ENTRIES_A_BLOCK = 1 << 15
_MANY_SLICED, _MANY_GATHERED = 8000, 1500


class Slices:
    """Windows that follow each other: one corner of them all is a plain slice of `flat`."""

    def __init__(self, flat: np.ndarray, offsets: np.ndarray, windows: range) -> None:
        self._flat, self._offsets, self._count = flat[windows.start :], offsets, len(windows)
        self.by_column = self._count > _MANY_SLICED

    def column(self, corner: int) -> np.ndarray:
        start = self._offsets.item(corner)
        return self._flat[start : start + self._count]

    def matrix(self, corners: np.ndarray) -> np.ndarray:
        return _lines(self._flat, self._offsets.take(corners), self._count)


class Gathers:
    """Windows at (N,) `starts` in `flat`. Only the entries that are asked for are picked out."""

    def __init__(self, flat: np.ndarray, offsets: np.ndarray, starts: np.ndarray) -> None:
        self._flat, self._offsets, self._starts = flat, offsets, starts
        self.by_column = len(starts) > _MANY_GATHERED

    def column(self, corner: int) -> np.ndarray:
        start = self._offsets.item(corner)
        # "wrap" is the fastest mode. No index needs it.
        return self._flat[start:].take(self._starts, None, None, "wrap")

    def matrix(self, corners: np.ndarray) -> np.ndarray:
        return self._flat.take(np.add.outer(self._offsets.take(corners), self._starts), mode="wrap")


class Copies:
    """Windows copied whole into an (entries, N) matrix, on which a feature costs little.

    If that holds only some corners, corner c is in row `rows[c]`.
    """

    by_column = False

    def __init__(self, entries: np.ndarray, rows: np.ndarray | None = None) -> None:
        self._entries, self._rows = entries, rows

    def column(self, corner: int) -> np.ndarray:
        return self.matrix(np.array(corner))

    def matrix(self, corners: np.ndarray) -> np.ndarray:
        rows = corners if self._rows is None else self._rows.take(corners)
        return self._entries.take(rows, 0, mode="wrap")


type Reader = Slices | Gathers | Copies


def copied(flat: np.ndarray, offsets: np.ndarray, starts: np.ndarray) -> np.ndarray:
    """The (entries, N) entries at `offsets` from (N,) `starts`. Each row of offsets is unbroken."""
    width, count = offsets.shape[-1], len(starts)
    firsts = offsets[..., 0].reshape(-1, 1)
    matrix = np.empty((len(firsts), width, count), flat.dtype)
    step = max(_ENTRIES_A_BLOCK // max(width * count, 1), 1)
    for first in range(0, len(firsts), step):
        block = firsts[first : first + step]
        matrix[first : first + step] = _lines(flat, block + starts, width).swapaxes(1, 2)
    return matrix.reshape(offsets.size, count)


def _lines(flat: np.ndarray, starts: np.ndarray, length: int) -> np.ndarray:
    """The (..., length) runs of `flat` from (...) starts."""
    # Each is picked as one wide item, which is faster than entry by entry.
    wide = np.dtype((np.void, length * flat.itemsize))
    items = np.ndarray(len(flat) - length + 1, wide, flat, strides=flat.strides)
    return items[starts].view(flat.dtype).reshape(*starts.shape, length)
