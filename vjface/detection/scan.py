"""The cascade run over a sheet of windows: the one path from planes to score.

It gives the verdicts of `classify.py`, by the means in `fast/`.
"""

from collections.abc import Iterable, Iterator
from math import prod
from typing import NamedTuple

import numpy as np

from vjface.cascade import BONUS_OCTAVES, Cascade, rounded
from vjface.detection.fast.plans import Planner
from vjface.detection.fast.sheets import SHEET_PIXELS, Places, Sheet, stacked
from vjface.detection.fast.skips import skipped
from vjface.detection.fast.tables import Tables
from vjface.detection.fast.votes import exact_type
from vjface.detection.refine import corrected, correction_inputs, with_neighbours

_MOST_REFINED = 4096


class Survivors(NamedTuple):
    """(N,) window numbers, and the sum of the votes that each has had."""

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
        self._planner = Planner(cascade, self._dtype)
        thresholds = [stage.threshold for stage in cascade.stages]
        self._thresholds: np.ndarray = np.array(thresholds, np.float32).astype(self._dtype)
        self._correction = np.array(cascade.correction or (), np.float32)

    def scan(self, sheet: Sheet, near_misses: bool = False) -> Hits:
        """The windows that are evidence of an object.

        Large windows start with a `size_bonus`, and the last stage has `slack`. After
        `refine_after` stages, neighbours join; `near_misses` keeps those that fall later.
        """
        cascade, tables = self.cascade, self._tables(sheet)
        thresholds = self._thresholds.copy()
        thresholds[-1:] = thresholds[-1:].astype(float) - cascade.scan.slack
        unrefined = thresholds[: cascade.scan.refine_after]
        bonuses: np.ndarray = _bonuses(cascade, sheet).astype(self._dtype)
        starts = bonuses.take(sheet.owners.ravel(), mode="wrap") if bonuses.any() else None
        windows, totals = self._scan(tables, unrefined, starts)
        places, depth = sheet.places(windows), len(unrefined)
        if not (cascade.scan.refine_after and depth and len(windows)):
            return Hits(places, totals, np.ones(len(windows)))

        places = with_neighbours(sheet, places, cascade.cells)
        totals, ranks = np.zeros(len(places.y)), np.zeros(len(places.y))
        # Neighbours are spared the vetoes before the stage that they join at.
        thresholds[: depth - 1] = -np.inf
        for start in range(0, len(totals), _MOST_REFINED):
            part = slice(start, start + _MOST_REFINED)
            some, recorded = places.at(part), ranks[part] if near_misses else None
            starts = bonuses.take(some.tiles)
            windows, sums = self._scan(tables.at(some), thresholds, starts, recorded, depth)
            totals[part][windows], ranks[part][windows] = sums, len(thresholds)
        kept = np.flatnonzero(ranks >= depth)
        progress = (ranks[kept] - depth + 1) / (len(thresholds) - depth + 1)
        return Hits(places.at(kept), totals[kept], progress)

    def hit_boxes(self, sheets: Iterable[Sheet], near_misses: bool) -> list[np.ndarray]:
        """The (N, 4) boxes, (N,) totals and (N,) progress of the hits in an image's sheets."""
        parts = [(np.empty((0, 4)), np.empty(0), np.empty(0))]
        for sheet in sheets:
            places, totals, progress = self.scan(sheet, near_misses)
            parts.append((self.boxes(sheet, places), totals, progress))
        return list(map(np.concatenate, zip(*parts, strict=True)))

    def scan_with_skips(self, sheet: Sheet) -> Survivors:
        """The windows that pass, less those that OpenCV skips, with their last stage's votes.

        The sheet's rows must be uncut.
        """
        return self._scan(self._tables(sheet), self._thresholds, skipping=True)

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

    def _tables(self, sheet: Sheet) -> Tables:
        return Tables(sheet, self.cascade, self._planner.widths)

    def _scan(
        self,
        tables: Tables,
        thresholds: np.ndarray,
        totals: np.ndarray | None = None,
        ranks: np.ndarray | None = None,
        at_once: int = 1,
        skipping: bool = False,
    ) -> Survivors:
        """Run one stage for each threshold: on every window while many live, then on a list.

        The windows' scores start from `totals`, or from zero. The first run of stages has at
        least `at_once`. With `skipping`, a first-stage reject takes the next window with it,
        and the totals are those of the last stage alone.
        """
        alive, depth, count = tables.factors > 0, 0, len(tables.factors)
        # A single 0 serves for all until there are votes, which saves passes over every window.
        totals = np.zeros(1, self._dtype) if totals is None else totals
        on_grid = count if tables.step else 0
        if ranks is not None:
            ranks[:] = alive - 1.0
        # `alive` and `totals` are for these windows, or for all while it is None.
        windows: np.ndarray | None = None
        while depth < len(thresholds) and (live := int(np.count_nonzero(alive))):
            ends = range(max(depth + 1, at_once), len(thresholds) + 1)
            plan = self._planner.plan(ends, depth, live, on_grid, windows is None)
            if not plan.is_dense:
                (kept,) = alive.nonzero()
                windows = kept if windows is None else windows.take(kept)
                totals = totals.take(kept) if len(totals) > 1 else totals
            # The votes of each stage, which become its scores.
            run = plan.votes(tables, windows)
            if self.cascade.carry:
                for votes in run:
                    totals = np.add(totals, votes, votes)
            elif not skipping:
                totals = totals + np.add.reduce(run)
            elif depth + len(run) == len(thresholds):
                totals = run[-1]
            limits = thresholds[depth : depth + len(run), None]
            passed = run >= limits
            if plan.is_dense:
                passed &= alive
            if skipping and not depth:
                rejected = alive > passed[0] if plan.is_dense else ~passed[0]
                passed &= ~skipped(rejected, windows, count)
            if ranks is not None:
                reached = np.flatnonzero(alive) if plan.is_dense else np.arange(live)
                _record(ranks, windows, reached, run, limits, depth)
            alive = np.logical_and.reduce(passed) if len(run) > 1 else passed[0]
            depth += len(run)
        (kept,) = alive.nonzero()
        windows = kept if windows is None else windows.take(kept)
        return Survivors(windows, totals.take(kept, mode="clip"))

    def rank_sheet(self, sheet: Sheet) -> np.ndarray:
        """(N,) ranks of the windows that lie whole in a tile of the sheet."""
        ranks = np.empty(sheet.owners.size)
        self._scan(self._tables(sheet), self._thresholds, ranks=ranks)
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
            windows, totals = self._scan(self._tables(sheet), self._thresholds)
            scores[start + windows] = totals
        return scores

    def _sheets(self, windows: np.ndarray) -> Iterator[tuple[int, Sheet]]:
        patches = self.cascade.patches(windows)
        count = max(SHEET_PIXELS // prod(patches.shape[1:]), 1)
        for start in range(0, len(patches), count):
            yield start, stacked(patches[start : start + count])


def rank_at(depth: int, margins: np.ndarray) -> np.ndarray:
    """The ranks of windows with these (N,) margins at stage `depth`, counted from 0."""
    fractions = 1 + margins / (1 + np.abs(margins))
    # The 0.999 keeps a margin just below zero from rounding up into the next stage.
    return depth + np.where(margins >= 0, fractions, 0.999 * fractions)


def _bonuses(cascade: Cascade, sheet: Sheet) -> np.ndarray:
    """(tiles,) head starts. Large windows are few, so each is likelier to be an object."""
    scales = sheet.frames[:, 2] / cascade.family.cell
    octaves = np.log2(scales * cascade.box[2] / cascade.window[0])
    return rounded(cascade.scan.size_bonus * octaves.clip(0, BONUS_OCTAVES))


def _record(
    ranks: np.ndarray,
    windows: np.ndarray | None,
    reached: np.ndarray,
    run: np.ndarray,
    thresholds: np.ndarray,
    first: int,
) -> None:
    """Rank the `reached` of N windows by their (stages, N) scores, from stage `first` on."""
    for depth, (scores, threshold) in enumerate(zip(run, thresholds, strict=True), first):
        if threshold > -np.inf:
            margins = scores.take(reached).astype(np.float64) - threshold
            at = reached if windows is None else windows.take(reached)
            ranks[at] = rank_at(depth, margins)
            reached = reached.compress(margins >= 0)
