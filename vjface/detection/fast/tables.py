"""A sheet's integral images, and where the corners of its windows lie in them."""

from collections.abc import Collection
from copy import copy
from functools import lru_cache

import numpy as np

from vjface.cascade import Cascade
from vjface.detection.fast import sums
from vjface.detection.fast.readers import Slices, gathered
from vjface.detection.fast.sheets import Places, Sheet
from vjface.features.family import FIXED_NORMALISER

# Once it has freed a block this large, glibc keeps smaller ones for reuse. Otherwise it hands
# each sheet's tables back to the system, and a tenth of the time goes on page faults.
np.empty(30 << 20, np.uint8)


class Tables:
    """`factors` (N,) holds each window's normaliser, or 0 for one that is not to be scored.

    There are tables of each of `widths`, in bits. `step` is that of the windows' grid, or 0 if
    they do not overlap on one.
    """

    def __init__(
        self, sheet: Sheet, cascade: Cascade, tilted: bool = False, widths: Collection[int] = (32,)
    ) -> None:
        self._sheet, self._cascade = sheet, cascade
        grey, window, stride = sheet.planes[0], cascade.cells, sheet.stride
        if cascade.family.by_contrast:
            floor = cascade.min_deviation
            factors = sums.normalisers(grey, window, stride, floor, cascade.is_opencvs)
        else:
            factors = np.full(sheet.owners.shape, FIXED_NORMALISER, np.float32)
        np.copyto(factors, 0, where=sheet.owners < 0)
        self.factors = factors.ravel()
        self.step = stride[0] if sheet.owners.shape[1] > 1 and stride[0] == stride[1] else 0

        dtype = np.int32 if 32 in widths else np.int16
        tables = sums.wrapping_tables(sheet.planes, dtype)
        if tilted:
            both = [*tables, sums.wrapping_tilted_table(grey)]
            tables = np.stack(both, dtype=dtype, casting="unsafe")
        self._tables = {bits: tables.astype(f"i{bits // 8}", copy=False) for bits in widths}
        self._shape, self._corner_shape = tables.shape, corner_shape(cascade, tilted)
        self._offsets = _offsets(self._shape, self._corner_shape, 1)
        self._phases: dict[int, np.ndarray] = {}
        self._listed: np.ndarray | None = None

    def at(self, places: Places) -> Tables:
        """The same tables for other windows, off the sheet's grid and numbered from 0."""
        cascade, listed = self._cascade, copy(self)
        if cascade.family.by_contrast:
            grey = self._sheet.patches(places, cascade.cells)[:, 0]
            listed.factors = sums.patch_normalisers(grey, cascade.min_deviation)
        else:
            listed.factors = np.full(len(places.y), FIXED_NORMALISER, np.float32)
        listed._listed, listed.step = places.y * self._shape[2] + places.x, 0
        return listed

    def corners(self, windows: np.ndarray) -> np.ndarray:
        """Every 32-bit table entry of (N,) windows, as (corners, N)."""
        return self.gathered(32, np.arange(self._offsets.size), windows)

    def gathered(self, bits: int, corners: np.ndarray, windows: np.ndarray) -> np.ndarray:
        """Some (K,) corners of (N,) windows, as (K, N)."""
        flat = self._tables[bits].ravel()
        return gathered(flat, self._offsets.take(corners), self._starts(windows))

    def slices(self, bits: int, windows: np.ndarray | range, on_grid: bool) -> Slices:
        """For rising windows on the grid. If `on_grid`, only corners at multiples of the step."""
        first, length = windows[0], int(windows[-1] + 1 - windows[0])
        wanted = None if isinstance(windows, range) else windows - first
        flat, shape = self._phased(bits, on_grid)[first:], self._phase_shape
        offsets = _offsets(shape, self._corner_shape, self.step)
        return Slices(flat, offsets, length, shape[2], self.step, wanted)

    def _starts(self, windows: np.ndarray) -> np.ndarray:
        """Where in the flattened tables the first corner of each of (N,) windows lies."""
        if self._listed is not None:
            return self._listed.take(windows)
        if self.step == 1:
            return windows
        y, x = self._sheet.corners(windows)
        return y * self._shape[2] + x

    @property
    def _phase_shape(self) -> tuple[int, int, int]:
        count, height, width = self._shape
        # The spare row is read only for windows that are not whole.
        return count, -(-height // self.step) + 1, -(-width // self.step)

    def _phased(self, bits: int, only_first: bool) -> np.ndarray:
        """The tables, flat, with the entries at every step from each (x, y) brought together.

        Windows that follow each other on the grid then have entries that do too.
        """
        step, wanted = self.step, 1 if only_first else self.step**2
        phases = self._phases.get(bits)
        if phases is None or len(phases) < wanted:
            phases = self._phases[bits] = np.empty((wanted, *self._phase_shape), f"i{bits // 8}")
            for number, phase in enumerate(phases):
                entries = self._tables[bits][:, number // step :: step, number % step :: step]
                _, rows, columns = entries.shape
                phase[:, :rows, :columns] = entries
        return phases.ravel()


def corner_shape(cascade: Cascade, tilted: bool) -> tuple[int, int, int]:
    """A window's tables, and the rows and columns of its corners in each."""
    width, height = cascade.cells
    return len(cascade.family.plane_names) + tilted, height + 1, width + 1


@lru_cache(maxsize=32)
def _offsets(shape: tuple[int, ...], corners: tuple[int, int, int], step: int) -> np.ndarray:
    """How far each of a window's corners lies from its first, in phases that each have `shape`."""
    count, height, width = shape
    table, y, x = np.indices(corners, sparse=True)
    phase = y % step * step + x % step
    return ((phase * count + table) * height + y // step) * width + x // step
