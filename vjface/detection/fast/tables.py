"""A sheet's integral images, and where the corners of its windows lie in them."""

from collections.abc import Mapping
from copy import copy
from functools import lru_cache

import numpy as np

from vjface.cascade import Cascade
from vjface.detection.fast import sums
from vjface.detection.fast.readers import Slices, copied, gathered
from vjface.detection.fast.sheets import Places, Sheet
from vjface.features.family import FIXED_NORMALISER

_TYPES = {16: np.int16, 32: np.int32}

# Once it has freed a block this large, glibc keeps smaller ones for reuse. Otherwise it hands
# each sheet's tables back to the system, and a tenth of the time goes on page faults.
np.empty(30 << 20, np.uint8)


class Tables:
    """`factors` (N,) holds each window's normaliser, or 0 for one that is not to be scored.

    `widths` gives, for each width of table in bits, whether it needs the tilted table too.
    `step` is that of the windows' grid, or 0 if they do not overlap on one.
    """

    def __init__(
        self, sheet: Sheet, cascade: Cascade, widths: Mapping[int, bool] | None = None
    ) -> None:
        self._sheet, self._cascade, widths = sheet, cascade, widths or {32: False}
        grey, window, stride = sheet.planes[0], cascade.cells, sheet.stride
        if cascade.family.by_contrast:
            floor = cascade.min_deviation
            factors = sums.normalisers(grey, window, stride, floor, cascade.is_opencvs)
        else:
            factors = np.full(sheet.owners.shape, FIXED_NORMALISER, np.float32)
        np.copyto(factors, 0, where=sheet.owners < 0)
        self.factors = factors.ravel()
        self.step = stride[0] if sheet.owners.shape[1] > 1 and stride[0] == stride[1] else 0

        upright = sums.wrapping_tables(sheet.planes, _TYPES[max(widths)])
        turned = [bits for bits, is_tilted in widths.items() if is_tilted]
        tilted = [sums.wrapping_tilted_table(grey, _TYPES[max(turned)])] if turned else []
        self._tables: dict[int, np.ndarray] = {
            bits: np.array([*upright, *tilted], _TYPES[bits])
            if is_tilted
            else upright.astype(_TYPES[bits], copy=False)
            for bits, is_tilted in widths.items()
        }
        self._corner_shape = corner_shape(cascade, bool(turned))
        _, self._height, self._width = upright.shape
        self._offsets = _offsets(self._height, self._width, self._corner_shape, 1)
        self._phases: dict[int, tuple[np.ndarray, set[int]]] = {}
        self._listed: np.ndarray | None = None

    def at(self, places: Places) -> Tables:
        """The same tables for other windows, off the sheet's grid and numbered from 0."""
        cascade, listed = self._cascade, copy(self)
        if cascade.family.by_contrast:
            grey = self._sheet.patches(places, cascade.cells)[:, 0]
            listed.factors = sums.patch_normalisers(grey, cascade.min_deviation)
        else:
            listed.factors = np.full(len(places.y), FIXED_NORMALISER, np.float32)
        listed._listed, listed.step = places.y * self._width + places.x, 0
        return listed

    def corners(self, windows: np.ndarray) -> np.ndarray:
        """Every 32-bit table entry of (N,) windows, as (corners, N)."""
        return self.gathered(32, np.arange(self._offsets.size), windows)

    def gathered(self, bits: int, corners: np.ndarray, windows: np.ndarray) -> np.ndarray:
        """Some (K,) rising corners of (N,) windows, as (K, N). Whole rows are the fastest."""
        flat, starts, row = self._tables[bits].ravel(), self._starts(windows), self._corner_shape[2]
        count = len(corners)
        if count % row == 0 and corners[-1] == count - 1:
            return copied(flat, self._offsets.ravel()[:count:row], row, starts)
        return gathered(flat, self._offsets.take(corners), starts)

    def slices(self, bits: int, corners: np.ndarray, windows: np.ndarray | range) -> Slices:
        """For rising windows on the grid. They serve only for these (K,) corners."""
        step, table = self.step, self._tables[bits]
        # The spare row is read only for windows that are not whole.
        height, width = -(-self._height // step) + 1, -(-self._width // step)
        offsets = _offsets(height, width, self._corner_shape, step)
        if bits not in self._phases:
            self._phases[bits] = np.empty((len(table) * step**2, height, width), table.dtype), set()
        # A phase has a table's entries at every step from one (x, y). So windows that follow each
        # other on the grid have entries that do too.
        phases, filled = self._phases[bits]
        if len(filled) < len(phases):
            for number in set((offsets.take(corners) // (height * width)).tolist()) - filled:
                plane, phase = divmod(number, step**2)
                entries = table[plane, phase // step :: step, phase % step :: step]
                phases[number, : len(entries), : entries.shape[1]] = entries
                filled.add(number)
        first, length = windows[0], int(windows[-1] + 1 - windows[0])
        wanted = None if isinstance(windows, range) else windows - first
        return Slices(phases.ravel()[first:], offsets, length, width, step, wanted)

    def _starts(self, windows: np.ndarray) -> np.ndarray:
        """Where in the flattened tables the first corner of each of (N,) windows lies."""
        if self._listed is not None:
            return self._listed.take(windows)
        if self.step == 1:
            return windows
        columns, (step_x, step_y) = self._sheet.owners.shape[1], self._sheet.stride
        return windows // columns * (step_y * self._width - step_x * columns) + windows * step_x


def corner_shape(cascade: Cascade, tilted: bool) -> tuple[int, int, int]:
    """A window's tables, and the rows and columns of its corners in each."""
    width, height = cascade.cells
    return len(cascade.family.plane_names) + tilted, height + 1, width + 1


@lru_cache(maxsize=32)
def _offsets(height: int, width: int, corners: tuple[int, int, int], step: int) -> np.ndarray:
    """How far each of a window's corners lies from its first, in phases of this size."""
    table, y, x = np.indices(corners, sparse=True)
    phase = (table * step + y % step) * step + x % step
    return (phase * height + y // step) * width + x // step
