"""Three ways to read the same corners of many windows from their integral images."""

from typing import NamedTuple

import numpy as np

from vjface.detection.fast.differences import Recipe
from vjface.features.corners import weighted_sum

# From this many windows on, a NumPy call for each corner costs less than adding up its indices.
_MANY = 1500
_ENTRIES_A_BLOCK = 1 << 16


class Slices(NamedTuple):
    """`length` windows that follow each other: one corner of them all is a plain slice of `flat`.

    offsets: of each corner, for the first window. row: how many windows make a row.
    wanted: some of the windows, counted from the first, or None for all.
    """

    flat: np.ndarray
    offsets: np.ndarray
    length: int
    row: int
    step: int
    wanted: np.ndarray | None

    def sums(self, recipe: Recipe, extra: int = 0) -> np.ndarray:
        """One feature's sums, for every window and `extra` more."""
        distances = [y * self.row + x for y, x in recipe.shifts]
        flat, offset, length = self.flat, self.offsets.item, self.length + extra + sum(distances)
        sums = weighted_sum([(flat[(n := offset(at)) : n + length], by) for at, by in recipe.terms])
        for distance in distances:
            sums = sums[:-distance] - sums[distance:]
        return sums

    def picked(self, values: np.ndarray) -> np.ndarray:
        # "wrap" is the fastest mode. No index needs it.
        return values if self.wanted is None else values.take(self.wanted, None, None, "wrap")


def gathered(flat: np.ndarray, offsets: np.ndarray, starts: np.ndarray) -> np.ndarray:
    """The (entries, N) entries at (entries,) `offsets` from (N,) `starts`."""
    if len(starts) < _MANY:
        return flat.take(np.add.outer(offsets, starts), None, None, "wrap")
    matrix = np.empty((len(offsets), len(starts)), flat.dtype)
    for offset, row in zip(offsets.tolist(), matrix, strict=True):
        flat[offset:].take(starts, None, row, "wrap")
    return matrix


def copied(flat: np.ndarray, firsts: np.ndarray, length: int, starts: np.ndarray) -> np.ndarray:
    """The same for offsets that run for `length` from each of (lines,) `firsts`, and faster."""
    # Each line is picked as one wide item.
    lines = np.ndarray(len(flat) - length + 1, f"V{length * flat.itemsize}", flat, 0, flat.strides)
    places = np.add.outer(firsts, starts)
    matrix = np.empty((len(firsts), length, len(starts)), flat.dtype)
    step = _ENTRIES_A_BLOCK // (length * len(starts) + 1) + 1
    for first in range(0, len(firsts), step):
        some = places[first : first + step]
        picked = lines[some].view(flat.dtype).reshape(*some.shape, length)
        matrix[first : first + step] = picked.swapaxes(1, 2)
    return matrix.reshape(len(firsts) * length, len(starts))
