"""The cascade run over a sheet of windows: the one path from planes to score.

It gives the verdicts of `classify.py`, by the means in `fast/`.
"""

from collections.abc import Iterator, Mapping
from functools import reduce
from math import prod
from typing import NamedTuple

import numpy as np

from vjface.cascade import BONUS_OCTAVES, Cascade, Stage, Tree, rounded
from vjface.detection.fast.copies import Copies
from vjface.detection.fast.sheets import SHEET_PIXELS, Places, Sheet, stacked
from vjface.detection.fast.tables import Tables
from vjface.detection.fast.votes import StageVotes, exact_type
from vjface.detection.refine import corrected, correction_inputs, with_neighbours
from vjface.features.corners import is_narrow

# While this share of a sheet's windows is alive, scoring all is cheaper than picking them out.
_DENSE_SHARE = 0.15
_MOST_REFINED = 4096

# A stage's trees, apart by the bits that their sums need: 16-bit tables are twice as fast to read.
SplitStage = dict[int, StageVotes]


class Survivors(NamedTuple):
    """(N,) window numbers, and the sum of all the votes that each has had."""

    windows: np.ndarray
    totals: np.ndarray


class Hits(NamedTuple):
    """N windows, the sums of their votes, and how far they got: 1 for those that passed."""

    places: Places
    totals: np.ndarray
    progress: np.ndarray


class Scanner:
    """A cascade made ready to run. It can be pickled, and shared between threads."""

    def __init__(self, cascade: Cascade) -> None:
        self.cascade = cascade
        self._dtype = exact_type(cascade)
        self._stages = [_lay_out(stage, cascade.cells, self._dtype) for stage in cascade.stages]
        self._thresholds = [float(np.float32(stage.threshold)) for stage in cascade.stages]
        self._widths = {bits for stage in self._stages for bits in stage}
        trees = (tree for stage in cascade.stages for tree in stage.trees)
        self._tilted = any(node.feature.tilted for tree in trees for node in tree.nodes)
        self._correction = np.array(cascade.correction or (), np.float32)
        self._unrefined = self._stages[: cascade.scan.refine_after]
        self._joined = {
            bits: StageVotes.joined(parts)
            for bits in self._widths
            if cascade.scan.refine_after
            and (parts := [stage[bits] for stage in self._unrefined if bits in stage])
        }

    def scan(self, sheet: Sheet, near_misses: bool = False) -> Hits:
        """The windows that are evidence of an object.

        Large windows start with a `size_bonus`, and the last stage has `slack`. After
        `refine_after` stages, neighbours join; `near_misses` keeps those that fall later.
        """
        cascade, tables, depth = self.cascade, self._tables(sheet), len(self._unrefined)
        thresholds = self._thresholds[:-1] + [
            each - cascade.scan.slack for each in self._thresholds[-1:]
        ]
        bonuses: np.ndarray = _bonuses(cascade, sheet).astype(self._dtype)
        starts = bonuses.take(sheet.owners.ravel(), mode="wrap") if bonuses.any() else None
        windows, totals = self._scan(sheet, tables, thresholds[:depth], starts)
        places = sheet.places(windows)
        if not (self._joined and len(windows)):
            return Hits(places, totals, np.ones(len(windows)))

        places = with_neighbours(sheet, places, cascade.cells)
        totals, ranks = np.zeros(len(places.y)), np.zeros(len(places.y))
        for start in range(0, len(totals), _MOST_REFINED):
            part = slice(start, start + _MOST_REFINED)
            some = places.at(part)
            copies = {bits: table.copies_at(some) for bits, table in tables.items()}
            if len(windows := copies[16].windows):
                sums = _votes_at(copies, self._joined, windows)
                sums += bonuses.take(some.at(windows).tiles)
                passed = sums >= thresholds[depth - 1]
                survivors = Survivors(windows[passed], sums[passed])
                recorded = ranks[part] if near_misses else None
                windows, sums = self._sift(copies, survivors, depth, thresholds, recorded)
                totals[part][windows], ranks[part][windows] = sums, len(thresholds)
        kept = np.flatnonzero(ranks)
        progress = (ranks[kept] - depth + 1) / (len(thresholds) - depth + 1)
        return Hits(places.at(kept), totals[kept], progress)

    def boxes(self, sheet: Sheet, places: Places) -> np.ndarray:
        """(N, 4) boxes in the image of the objects in N windows, corrected if the model can."""
        cascade = self.cascade
        boxes = sheet.boxes(places, tuple(number / cascade.family.cell for number in cascade.box))
        for start in range(0, len(boxes) if cascade.correction else 0, _MOST_REFINED):
            part = slice(start, start + _MOST_REFINED)
            inputs = correction_inputs(cascade, sheet.patches(places.at(part), cascade.cells))
            # Not BLAS, whose sums depend on how many hits share the call.
            boxes[part] = corrected(boxes[part], np.einsum("ni,ki->nk", inputs, self._correction))
        return boxes

    def _tables(self, sheet: Sheet) -> dict[int, Tables]:
        settings = sheet, self.cascade, self._tilted
        if 32 not in self._widths:
            return {16: Tables(*settings, np.int16)}
        wide = Tables(*settings, np.int32)
        return {32: wide, 16: wide.narrowed()}

    def _scan(
        self,
        sheet: Sheet,
        tables: dict[int, Tables],
        thresholds: list[float],
        totals: np.ndarray | None = None,
        ranks: np.ndarray | None = None,
    ) -> Survivors:
        """Run one stage for each threshold: on every window while many live, then on a list.

        The windows' scores start from `totals`, or from zero.
        """
        alive, depth = tables[16].factors > 0, 0
        if ranks is not None:
            ranks[:] = alive - 1.0
        while depth < len(thresholds) and _is_dense(alive, sheet):
            parts = self._stages[depth].items()
            votes = reduce(np.add, [tables[bits].votes_everywhere(part) for bits, part in parts])
            totals = votes if totals is None else np.add(totals, votes, out=totals)
            scores = totals if self.cascade.carry else votes
            if ranks is not None:
                ranks[alive] = _rank(depth, scores[alive], thresholds[depth])
            alive &= scores >= thresholds[depth]
            depth += 1
        windows = np.flatnonzero(alive)
        survivors = Survivors(
            windows, np.zeros(len(windows)) if totals is None else totals[windows]
        )
        return self._sift(tables, survivors, depth, thresholds, ranks)

    def _sift(
        self,
        sources: Mapping[int, Tables | Copies],
        survivors: Survivors,
        first: int,
        thresholds: list[float],
        ranks: np.ndarray | None = None,
    ) -> Survivors:
        """Run the stages from `first` on a list of windows."""
        windows, totals = survivors
        for depth in range(first, len(thresholds)):
            if not len(windows):
                break
            votes = _votes_at(sources, self._stages[depth], windows)
            totals = totals + votes
            scores = totals if self.cascade.carry else votes
            if ranks is not None:
                ranks[windows] = _rank(depth, scores, thresholds[depth])
            (kept,) = (scores >= thresholds[depth]).nonzero()
            windows, totals = windows[kept], totals[kept]
        return Survivors(windows, totals)

    def rank_sheet(self, sheet: Sheet) -> np.ndarray:
        """(N,) ranks of the windows that lie whole in a tile of the sheet."""
        ranks = np.empty(sheet.owners.size)
        self._scan(sheet, self._tables(sheet), self._thresholds, ranks=ranks)
        return ranks[sheet.owners.ravel() >= 0]

    def rank_windows(self, patches: np.ndarray) -> np.ndarray:
        """N windows, as `Cascade.patches` takes them, to (N,) ranks. Rejected ones have them too.

        A rank is the count of stages passed, plus a fraction that grows with the score at the
        last stage reached. A window without contrast has rank -1.
        """
        return np.concatenate([[], *(self.rank_sheet(sheet) for _, sheet in self._sheets(patches))])

    def score_windows(self, patches: np.ndarray) -> np.ndarray:
        """The same to (N,) sums of all their votes, or -inf where rejected."""
        scores = np.full(len(patches), -np.inf)
        for start, sheet in self._sheets(patches):
            windows, totals = self._scan(sheet, self._tables(sheet), self._thresholds)
            scores[start + windows] = totals
        return scores

    def _sheets(self, windows: np.ndarray) -> Iterator[tuple[int, Sheet]]:
        patches = self.cascade.patches(windows)
        count = max(SHEET_PIXELS // prod(patches.shape[1:]), 1)
        for start in range(0, len(patches), count):
            yield start, stacked(patches[start : start + count])


def _lay_out(stage: Stage, window: tuple[int, int], dtype: type) -> SplitStage:
    parts: dict[int, list[Tree]] = {}
    for tree in stage.trees:
        parts.setdefault(16 if all(map(is_narrow, tree.features)) else 32, []).append(tree)
    return {bits: StageVotes.of(trees, window, dtype) for bits, trees in parts.items()}


def _bonuses(cascade: Cascade, sheet: Sheet) -> np.ndarray:
    """(tiles,) head starts. Large windows are few, so each is likelier to be an object."""
    scales = sheet.frames[:, 2] / cascade.family.cell
    octaves = np.log2(scales * cascade.box[2] / cascade.window[0])
    return rounded(cascade.scan.size_bonus * octaves.clip(0, BONUS_OCTAVES))


def _votes_at(
    sources: Mapping[int, Tables | Copies], stage: SplitStage, windows: np.ndarray
) -> np.ndarray:
    return reduce(np.add, [sources[bits].votes_at(part, windows) for bits, part in stage.items()])


def _is_dense(alive: np.ndarray, sheet: Sheet) -> bool:
    windows_overlap = sheet.owners.shape[1] > 1
    return windows_overlap and bool(np.count_nonzero(alive) > _DENSE_SHARE * len(alive))


def _rank(depth: int, scores: np.ndarray, threshold: float) -> np.ndarray:
    margins = scores.astype(np.float64) - threshold
    # The 0.999 keeps a margin just below zero from rounding up into the next stage.
    fractions = margins / (1 + np.abs(margins))
    return depth + np.where(margins >= 0, 1 + fractions, 0.999 * (1 + fractions))
