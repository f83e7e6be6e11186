"""Hard negatives: the windows that the real detector wrongly accepts."""

import pickle
from collections.abc import Callable, Iterable
from concurrent.futures import Executor
from contextlib import closing
from functools import lru_cache, partial
from itertools import chain
from math import prod
from typing import NamedTuple

import numpy as np

from vjface.cascade import Cascade
from vjface.detection.merge import joined, window_evidence
from vjface.detection.pipeline import image_sheets
from vjface.detection.pyramid import size_range
from vjface.detection.scan import Scanner
from vjface.parallel import ordered_map
from vjface.training.data.backgrounds import View, lap_views, paint
from vjface.training.data.sources import Picture

# Pixels for each window that passes: two by geometry, and more as pictures differ so much.
_PIXELS_A_FIND = 16
# A larger level is scanned only in part at each visit, so that its picture is one among many.
MOST_PIXELS_A_VIEW = 1 << 21


class Negatives(NamedTuple):
    """(N, planes, h, w) uint8 `patches`, and the (N,) `scores` that they have carried so far."""

    patches: np.ndarray
    scores: np.ndarray

    @classmethod
    def none(cls, cascade: Cascade) -> Negatives:
        return cls(cascade.patches(np.empty(0, np.uint8)), np.empty(0))

    @classmethod
    def joined(cls, parts: Iterable[tuple[np.ndarray, np.ndarray]]) -> Negatives:
        return cls(*map(np.concatenate, zip(*parts, strict=True)))

    def at(self, numbers: np.ndarray) -> Negatives:
        return Negatives(self.patches.take(numbers, axis=0), self.scores.take(numbers))


class Mined(NamedTuple):
    """`negatives` are some of the `passed` of `scanned` windows.

    `strongest` has, by name, the most evidence for a box in each picture checked for the object.
    `scores` are those of all the windows that passed, if the hunt asks for them.
    """

    negatives: Negatives
    passed: int
    scanned: int
    strongest: dict[str, float]
    scores: np.ndarray


class Hunt(NamedTuple):
    """One stage's mining.

    laps: which variations of the pictures to go through, until `most_windows` have been scanned.
    hardest: take the best-scoring windows of all that were scanned, and not the first at random.
    pass_rate: the share of windows that is expected to pass.
    overlap: a negative overlaps no true box by more.
    """

    wanted: int
    laps: range
    most_windows: float
    hardest: bool
    pass_rate: float
    overlap: float
    may_flip: bool
    can_suspect: bool
    all_scores: bool = False


def mine(
    scanner: Scanner,
    pictures: list[Picture],
    hunt: Hunt,
    rng: np.random.Generator,
    executor: Executor | None,
    on_view: Callable[[float], None] = lambda share: None,
) -> Mined:
    """Scan views until there are enough negatives, or the laps or the windows run out."""
    window, wanted = scanner.cascade.window, hunt.wanted
    views = chain.from_iterable(lap_views(pictures, window, lap, rng) for lap in hunt.laps)
    a_lap = max(sum(1 for _ in lap_views(pictures, window, 0, np.random.default_rng(0))), 1)
    # Negatives should come from many pictures, not from the first few.
    quota = max(-(-wanted // min(a_lap, max(wanted // 100, 80))), 8) * (3 if hunt.hardest else 1)
    scan = partial(_mine_view, pickle.dumps(scanner), hunt, quota)

    parts, scores = [Negatives.none(scanner.cascade)], [np.empty(0)]
    strongest: dict[str, float] = {}
    found = passed = scanned = 0
    with closing(ordered_map(executor, scan, views)) as results:
        for count, part in enumerate(results, 1):
            parts.append(part.negatives)
            strongest |= part.strongest
            scores.append(part.scores)
            found += len(part.negatives.scores)
            passed, scanned = passed + part.passed, scanned + part.scanned
            enough = min(found / wanted, count / a_lap if hunt.hardest else 1)
            done = max(enough, scanned / hunt.most_windows, count / a_lap / len(hunt.laps))
            on_view(min(done, 1))
            if done >= 1:
                break
    every = Negatives.joined(parts)
    order = np.argsort(-every.scores, kind="stable") if hunt.hardest else np.arange(found)
    return Mined(every.at(order[:wanted]), passed, scanned, strongest, np.concatenate(scores))


# A worker gets the same scanner with every view, and unpickling takes longer than scanning.
unpickled = lru_cache(maxsize=1)(pickle.loads)


def _mine_view(pickled_scanner: bytes, hunt: Hunt, quota: int, view: View) -> Mined:
    scanner: Scanner = unpickled(pickled_scanner)
    cascade, rng = scanner.cascade, np.random.default_rng(view.seed)
    canvas = paint(view, cascade, hunt.may_flip)
    # A boxed picture is searched at its objects' sizes. Of any other, all may come to be seen.
    least, most = cascade.box[2], np.inf
    if len(canvas.boxes) and cascade.scan.min_size:
        least, most = size_range(cascade, canvas.pixels.shape, None, None)
    # Small crops are met at their own size. Photographs get a fresh set of sizes each time.
    is_mosaic = len(view.pictures) > 1
    least *= 1 if is_mosaic and rng.random() < 0.5 else rng.uniform(0.8, 1.25)
    pixel_area = (least / cascade.box[2]) ** 2
    if not hunt.hardest:
        # While many windows pass, a small part of each picture fills its quota.
        windows = _PIXELS_A_FIND * quota / max(hunt.pass_rate, 1e-12) * cascade.family.cell**2
        canvas = canvas.part(max(windows, 40 * prod(cascade.window)) * max(pixel_area, 1), rng)
    share = MOST_PIXELS_A_VIEW * max(pixel_area, 1) / prod(canvas.pixels.shape[:2])

    kept, lots = Negatives.none(cascade), np.empty(0)
    passed, scanned, strongest, scores = 0.0, 0, 0.0, [np.empty(0)]
    can_suspect = hunt.can_suspect and view.lap == 0 and not is_mosaic
    for sheet in image_sheets(cascade, canvas.pixels, None, least, most):
        if rng.random() > share:
            continue
        places, totals, _ = scanner.scan(sheet)
        scanned += int(np.count_nonzero(sheet.owners >= 0))
        # The lowest lots win. Only a few can, so the rest need not be checked against the boxes.
        draws = -totals if hunt.hardest else rng.random(len(totals))
        checked = min(4 * quota + 200 * len(canvas.boxes) * hunt.hardest, len(draws))
        tried = np.sort(draws.argpartition(checked - 1)[:checked]) if checked else np.arange(0)
        boxes = scanner.boxes(sheet, places.at(tried))
        is_clear = canvas.clear_of_objects(boxes, hunt.overlap)
        clear = tried.compress(is_clear)
        is_on_grid = places.x % sheet.stride[0] == 0
        passed += np.count_nonzero(is_on_grid) * len(clear) / max(checked, 1)
        scores.append(totals.compress(is_on_grid & hunt.all_scores))
        if can_suspect:
            evidence = window_evidence(cascade, totals.take(clear))
            groups = joined(boxes.compress(is_clear, axis=0), evidence)
            strongest = max(strongest, groups.evidence.max(initial=0))
        new = sheet.patches(places.at(clear), cascade.cells), totals.take(clear)
        lots = np.append(lots, draws.take(clear))
        winners = lots.argsort(kind="stable")[:quota]
        kept, lots = Negatives.joined([kept, new]).at(winners), lots.take(winners)
    named = {view.pictures[0].name: strongest} if can_suspect else {}
    return Mined(kept, round(passed), scanned, named, np.concatenate(scores))
