"""Hard negatives: the windows that the real detector wrongly accepts."""

import pickle
from collections.abc import Callable
from concurrent.futures import Executor
from contextlib import closing
from functools import lru_cache, partial
from itertools import chain
from typing import NamedTuple

import numpy as np

from vjface.detection.pipeline import image_sheets
from vjface.detection.scan import Scanner
from vjface.parallel import ordered_map
from vjface.training.data.backgrounds import View, lap_views, paint
from vjface.training.data.sources import Picture
from vjface.training.data.suspects import TELLING_PASS_RATE, strongest_box
from vjface.training.options import TrainingOptions

_MOST_LAPS = 12
# Pixels for each window that passes: two by geometry, and more as pictures differ so much.
_PIXELS_A_FIND = 16
# A larger photograph is scanned only in part at each visit, so that it is one among many.
_MOST_PIXELS_A_VIEW = 1 << 21


class Mined(NamedTuple):
    """(N, H, W) uint8 `patches` and their (N,) scores: a sample of `passed` of `scanned` windows.

    `strongest` has, by path, the most evidence for a box in each picture checked for the object.
    """

    patches: np.ndarray
    scores: np.ndarray
    passed: int
    scanned: int
    strongest: dict[str, float]


def mine(
    scanner: Scanner,
    pictures: list[Picture],
    wanted: int,
    most_windows: float,
    options: TrainingOptions,
    rng: np.random.Generator,
    executor: Executor | None,
    on_view: Callable[[float], None],
) -> Mined:
    """Scan views until `wanted` negatives are found, or the laps or `most_windows` run out."""
    window = scanner.cascade.window
    laps = range(_MOST_LAPS if options.augment else 1)
    views = chain.from_iterable(lap_views(pictures, window, lap, rng) for lap in laps)
    views_a_lap = sum(1 for _ in lap_views(pictures, window, 0, np.random.default_rng(0)))
    # Negatives should come from many pictures, not from the first few.
    quota = max(-(-wanted // min(views_a_lap, max(wanted // 100, 80))), 8)
    # While many windows pass, a small part of each picture fills its quota.
    pass_rate = scanner.cascade.pass_rate
    pixels = max(_PIXELS_A_FIND * quota / max(pass_rate, 1e-12), 40 * window[0] * window[1])
    can_suspect = pass_rate < TELLING_PASS_RATE
    scan = partial(_mine_view, pickle.dumps(scanner), quota, pixels, options.mirror, can_suspect)

    parts: list[Mined] = []
    found = passed = scanned = 0
    with closing(ordered_map(executor, scan, views)) as results:
        for count, part in enumerate(results, 1):
            if part.passed or part.strongest:
                parts.append(part)
            found, passed = found + len(part.scores), passed + part.passed
            scanned += part.scanned
            done = max(found / wanted, scanned / most_windows, count / views_a_lap / len(laps))
            on_view(min(done, 1))
            if found >= wanted or scanned >= most_windows:
                break
    patches = [np.empty((0, *window[::-1]), np.uint8), *(part.patches for part in parts)]
    scores = [np.empty(0), *(part.scores for part in parts)]
    strongest = {path: most for part in parts for path, most in part.strongest.items()}
    return Mined(
        np.concatenate(patches)[:wanted],
        np.concatenate(scores)[:wanted],
        passed,
        scanned,
        strongest,
    )


# A worker gets the same scanner with every view, and unpickling takes longer than scanning.
_unpickled = lru_cache(maxsize=1)(pickle.loads)


def _mine_view(
    pickled_scanner: bytes, quota: int, pixels: float, may_flip: bool, can_suspect: bool, view: View
) -> Mined:
    scanner: Scanner = _unpickled(pickled_scanner)
    cascade, rng = scanner.cascade, np.random.default_rng(view.seed)
    canvas = paint(view, may_flip, rng).part(pixels, rng)
    # Small crops are met at their own size. Photographs get a fresh set of sizes each time.
    is_mosaic = len(view.pictures) > 1
    scale = 1 if is_mosaic and rng.random() < 0.5 else rng.uniform(0.8, 1.25)
    share = min(_MOST_PIXELS_A_VIEW / canvas.grey.size, 1)

    patches, scores = np.empty((0, *cascade.window[::-1]), np.uint8), np.empty(0)
    lots = np.empty(0)
    passed, scanned, most = 0, 0, 0.0
    can_suspect &= view.lap == 0 and not is_mosaic
    for sheet in image_sheets(cascade, canvas.grey, min_size=cascade.box[2] * scale):
        if rng.random() > share:
            continue
        places, totals, _ = scanner.scan(sheet)
        windows = np.arange(len(totals))
        scanned += int(np.count_nonzero(sheet.owners >= 0))
        # Only a random few can be kept, so the rest need not be checked against the boxes.
        tried = rng.choice(len(windows), min(len(windows), 4 * quota), replace=False)
        clear = tried[canvas.clear_of_objects(sheet.boxes(places.at(tried), cascade.box))]
        if not len(clear):
            continue
        passed += round(len(windows) * len(clear) / len(tried))
        if can_suspect:
            most = max(most, strongest_box(cascade, canvas, sheet, places, totals))
        # The lowest lots win. These are spread as the lowest among all the sheet's windows are.
        lots = np.concatenate([lots, rng.random(len(clear)) * len(tried) / len(windows)])
        kept = np.argsort(lots)[:quota]
        patches = np.concatenate([patches, sheet.patches(places.at(clear), cascade.window)[:, 0]])[
            kept
        ]
        scores, lots = np.concatenate([scores, totals[clear]])[kept], lots[kept]
    strongest = {view.pictures[0].path: most} if can_suspect else {}
    return Mined(patches, scores, passed, scanned, strongest)
