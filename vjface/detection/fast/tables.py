"""A sheet's integral images, and three ways to read the corners of its windows."""

from collections.abc import Callable, Iterator
from copy import copy
from math import prod

import numpy as np

from vjface.cascade import Cascade
from vjface.detection.fast import sums
from vjface.detection.fast.copies import Copies, parts_of
from vjface.detection.fast.sheets import Places, Sheet
from vjface.detection.fast.votes import StageVotes
from vjface.features.corners import weighted_sum
from vjface.features.family import FIXED_NORMALISER

# Work is done in blocks of this many windows, which stay in the processor's cache.
_BLOCK, _GATHER_BLOCK = 1 << 17, 1 << 14
_MOST_COPIED, _MOST_ANSWERS = 1 << 23, 1 << 22
# Rough costs in nanoseconds, to choose between gathering and copying.
_GATHER_EXTRA, _GATHER_CALLS = 1.5, 4000.0
_COPY_WINDOW, _COPY_CORNER = 30.0, 0.3

# Once it has freed a block this large, glibc keeps smaller ones for reuse. Otherwise it hands
# each sheet's tables back to the system, and a tenth of the time goes on page faults.
np.empty(30 << 20, np.uint8)


class Tables:
    """`factors` (N,) holds each window's normaliser, or 0 for one that is not to be scored."""

    def __init__(
        self, sheet: Sheet, cascade: Cascade, tilted: bool = False, dtype: type = np.int32
    ) -> None:
        self._sheet, self._cascade, window = sheet, cascade, cascade.cells
        grey = sheet.planes[0]
        if cascade.family.by_contrast:
            factors = sums.normalisers(grey, window, sheet.stride, cascade.min_deviation)
        else:
            factors = np.full(sheet.owners.shape, FIXED_NORMALISER, np.float32)
        np.copyto(factors, 0, where=sheet.owners < 0)
        self.factors = factors.ravel()

        tables = sums.wrapping_tables(sheet.planes, dtype)
        if tilted:
            both = [*tables, sums.wrapping_tilted_table(grey)]
            tables = np.stack(both, dtype=dtype, casting="unsafe")
        self._corner_shape = (len(tables), window[1] + 1, window[0] + 1)
        self._read_from(tables)

    def narrowed(self) -> Tables:
        """The same tables, wrapped to 16 bits."""
        narrow = copy(self)
        narrow._read_from(self._tables.astype(np.int16))
        return narrow

    def _read_from(self, tables: np.ndarray) -> None:
        self._tables = tables
        self._planes: dict[tuple[int, int, int], np.ndarray] = {}
        self._shifted: dict[int, np.ndarray] = {}
        self._copies: Copies | None = None

    def corners(self, windows: np.ndarray) -> np.ndarray:
        """Every table entry of (N,) windows, as (corners, N)."""
        return parts_of(self._tables, self._corner_shape, *self._sheet.corners(windows))

    def copies_at(self, places: Places) -> Copies:
        """Windows off the sheet's grid, numbered from 0. Any without contrast is left out."""
        cascade = self._cascade
        patches = self._sheet.patches(places, cascade.cells)
        if cascade.family.by_contrast:
            factors = sums.patch_normalisers(patches[:, 0], cascade.min_deviation)
        else:
            factors = cascade.family.normalisers(patches)
        kept = np.flatnonzero(factors)
        y, x, _ = places.at(kept)
        matrix = parts_of(self._tables, self._corner_shape, y, x)
        return Copies(kept, factors[kept], matrix)

    def votes_everywhere(self, stage: StageVotes) -> np.ndarray:
        """The votes of every window. One corner of all of them is a plain slice."""

        def votes(block: slice) -> np.ndarray:
            count = block.stop - block.start
            found = self._sums(stage, block.start, lambda entries: entries[:count])
            return stage.from_sums(found, self.factors[block])

        return _in_blocks(votes, len(self.factors), _BLOCK, stage)

    def votes_at(self, stage: StageVotes, windows: np.ndarray) -> np.ndarray:
        """The votes of (N,) rising windows, which are among those of the last call."""
        count = len(windows)
        step_x, step_y = self._sheet.stride
        on_grid = self._is_on_grid(stage)
        if not (self._copies and (on_grid or self._copies.has_every_corner)):
            corners = prod(self._corner_shape) / (step_x * step_y if on_grid else 1)
            copying = count * (_COPY_WINDOW + _COPY_CORNER * corners)
            # The copies will serve about as many features again in the next stages.
            saving = 2 * stage.feature_count * (_GATHER_EXTRA * count + _GATHER_CALLS)
            if copying > saving or count * max(corners, stage.feature_count) > _MOST_COPIED:
                return self._gathered_votes(stage, windows)
            self._copies = self._copy(windows, on_grid)
        return self._copies.votes_at(stage, windows)

    def _gathered_votes(self, stage: StageVotes, windows: np.ndarray) -> np.ndarray:
        """Pick out only the entries that the stage reads."""

        def votes(block: slice) -> np.ndarray:
            at = windows[block]
            found = self._sums(stage, 0, lambda entries: entries.take(at, None, None, "wrap"))
            return stage.from_sums(found, self.factors[at])

        return _in_blocks(votes, len(windows), _GATHER_BLOCK, stage)

    def _sums(
        self, stage: StageVotes, first: int, pick: Callable[[np.ndarray], np.ndarray]
    ) -> Iterator[np.ndarray]:
        """Each feature's sums, for the windows that `pick` takes from those from `first` on."""
        entries = {corner: self._entries(corner)[first:] for corner in stage.corners}
        for terms in stage.terms:
            yield weighted_sum((pick(entries[at]), weight) for at, weight in terms)

    def _is_on_grid(self, stage: StageVotes) -> bool:
        return stage.grid is not None and not any(stage.grid % step for step in self._sheet.stride)

    def _copy(self, windows: np.ndarray, on_grid: bool) -> Copies:
        """If `on_grid`, copies only the upright corners at multiples of the stride."""
        factors = self.factors[windows]
        if not on_grid:
            return Copies(windows, factors, self.corners(windows))
        (_, height, width), (step_x, step_y) = self._corner_shape, self._sheet.stride
        shape = 1, -(-height // step_y), -(-width // step_x)
        rows = np.arange(height)[:, None] // step_y * shape[2] + np.arange(width) // step_x
        y, x = np.divmod(windows, self._sheet.owners.shape[1])
        matrix = parts_of(self._plane(0, 0, 0)[None], shape, y, x)
        return Copies(windows, factors, matrix, rows.ravel())

    def _entries(self, corner: int) -> np.ndarray:
        """A flat array whose entry i is this corner of window i."""
        if corner not in self._shifted:
            step_x, step_y = self._sheet.stride
            rest, x = divmod(corner, self._corner_shape[2])
            kind, y = divmod(rest, self._corner_shape[1])
            plane = self._plane(kind, y % step_y, x % step_x)
            self._shifted[corner] = plane.ravel()[y // step_y * plane.shape[1] + x // step_x :]
        return self._shifted[corner]

    def _plane(self, kind: int, y: int, x: int) -> np.ndarray:
        """One table's entries at every stride from (x, y), in rows as long as the windows'."""
        if (kind, y, x) not in self._planes:
            step_x, step_y = self._sheet.stride
            entries = self._tables[kind, y::step_y, x::step_x]
            # The spare row is read only for windows that are not whole.
            plane = np.empty((len(entries) + 1, self._sheet.owners.shape[1]), entries.dtype)
            plane[:-1, : entries.shape[1]] = entries
            self._planes[kind, y, x] = plane
        return self._planes[kind, y, x]


def _in_blocks(
    work: Callable[[slice], np.ndarray], count: int, most: int, stage: StageVotes
) -> np.ndarray:
    """The results of `work` on nearly equal slices of `range(count)`, joined."""
    pieces = -(-count // min(most, _MOST_ANSWERS // stage.feature_count))
    results = [work(slice(count * i // pieces, count * (i + 1) // pieces)) for i in range(pieces)]
    return results[0] if pieces == 1 else np.concatenate(results)
