"""A look's negatives: what it would read at the false hits that get as far as it."""

import pickle
from collections.abc import Callable
from concurrent.futures import Executor
from contextlib import closing
from functools import partial
from itertools import batched, chain
from typing import NamedTuple

import numpy as np

from vjface.detection.looks import after_looks, atlas_of, cells_at, thinned
from vjface.detection.pipeline import image_sheets
from vjface.detection.poses import Poses
from vjface.detection.scan import Scanner
from vjface.features.gradients import PLANES
from vjface.parallel import ordered_map
from vjface.training.data.backgrounds import View, lap_views, paint
from vjface.training.data.mining import MOST_PIXELS_A_VIEW, unpickled
from vjface.training.data.sources import Picture
from vjface.training.looks.clutter import cluttered

_LAPS = 24


class FalseHits(NamedTuple):
    """The (cells, N) uint8 that a look reads at N hits, and their (N,) scores so far."""

    cells: np.ndarray
    scores: np.ndarray


def mine_hits(
    scanner: Scanner,
    pictures: list[Picture],
    cells: int,
    wanted: int,
    overlap: float,
    may_flip: bool,
    rng: np.random.Generator,
    executor: Executor | None,
    report: Callable[[str, float], None],
) -> FalseHits:
    """Up to `wanted` hits that overlap no true box by more than `overlap`."""
    # Each lap has its own stream, as workers read ahead.
    laps = (
        lap_views(pictures, scanner.cascade.window, *each) for each in enumerate(rng.spawn(_LAPS))
    )
    quota = max(wanted // min(len(pictures), 100), 1)
    scan = partial(_mine, pickle.dumps(scanner), cells, overlap, may_flip, quota)
    parts, found = [], 0
    with closing(ordered_map(executor, scan, batched(chain(*laps), 16, strict=False))) as results:
        for part in results:
            parts.append(part)
            found += len(part.scores)
            report("mining", min(found / wanted, 1))
            if found >= wanted:
                break
    return FalseHits(*(np.hstack(each)[..., :wanted] for each in zip(*parts, strict=True)))


def _mine(
    pickled_scanner: bytes,
    cells: int,
    overlap: float,
    may_flip: bool,
    quota: int,
    views: tuple[View, ...],
) -> FalseHits:
    scanner: Scanner = unpickled(pickled_scanner)
    cascade, parts = scanner.cascade, [np.empty((PLANES * cells * cells, 0), np.uint8)]
    scores = [np.empty(0)]
    for view in views:
        rng = np.random.default_rng(view.seed)
        canvas = paint(view, cascade, may_flip).part(MOST_PIXELS_A_VIEW, rng)
        canvas = cluttered(canvas, rng) if view.lap else canvas
        least = (cascade.scan.min_size or cascade.window[0]) * rng.uniform(0.7, 1.2)
        sheets = image_sheets(cascade, canvas.pixels, None, least, np.inf)
        boxes, totals, _ = scanner.hit_boxes(sheets, near_misses=False)
        if len(boxes):
            atlas = atlas_of(canvas.pixels, cascade)
            found = after_looks(cascade, atlas, thinned(cascade, Poses.of(boxes), totals))
            is_clear = canvas.clear_of_objects(found.poses.boxes(cascade.box_shape), overlap)
            found = found.at(rng.permutation(np.flatnonzero(is_clear))[:quota])
            parts += cells_at(cascade, atlas, found.poses, cells)
            scores.append(found.scores)
    return FalseHits(np.hstack(parts), np.concatenate(scores))
