"""How far windows get: the count of stages and looks passed, plus a fraction for the margin."""

from collections.abc import Iterable, Iterator

import numpy as np

from vjface.cascade import Cascade
from vjface.crops import box_in_crop, crop_window
from vjface.detection.looks import Candidates, after_look, atlas_of
from vjface.detection.pipeline import image_sheets
from vjface.detection.poses import Atlas, Poses
from vjface.detection.scan import Scanner, rank_at


def scanned_ranks(scanner: Scanner, image: np.ndarray) -> Iterator[np.ndarray]:
    """The rank of every window that detection visits in an image, a bounded (N,) at a time."""
    cascade = scanner.cascade
    atlas = atlas_of(image, cascade) if cascade.looks else None
    for sheet in image_sheets(cascade, image):
        ranks = scanner.rank_sheet(sheet)
        if atlas:
            is_hit = ranks >= len(cascade.stages)
            places = sheet.places(np.flatnonzero(sheet.owners >= 0).compress(is_hit))
            boxes = scanner.boxes(sheet, places)
            ranks[is_hit] = _ranks_after_looks(cascade, atlas, boxes, ranks.compress(is_hit))
        yield ranks


def crop_ranks(scanner: Scanner, crops: Iterable[np.ndarray], margin: float) -> np.ndarray:
    """(N,) ranks of N uint8 crops, each with a border of `margin` around its object."""
    cascade = scanner.cascade
    if cascade.looks:
        return np.array([_rank_with_looks(scanner, crop, margin) for crop in crops], float)
    windows = [crop_window(crop, cascade, margin) for crop in crops]
    return scanner.rank_windows(np.stack(windows)) if windows else np.empty(0)


def _rank_with_looks(scanner: Scanner, crop: np.ndarray, margin: float) -> float:
    cascade = scanner.cascade
    ranks = scanner.rank_windows(np.expand_dims(crop_window(crop, cascade, margin), 0))
    if ranks.item() >= len(cascade.stages):
        boxes = np.array([box_in_crop(crop.shape, margin)])
        ranks = _ranks_after_looks(cascade, atlas_of(crop, cascade), boxes, ranks)
    return ranks.item()


def _ranks_after_looks(
    cascade: Cascade, atlas: Atlas, boxes: np.ndarray, ranks: np.ndarray
) -> np.ndarray:
    """For (N, 4) boxes that have passed every stage with these (N,) ranks."""
    fractions = ranks - len(cascade.stages)
    found = Candidates(Poses.of(boxes), fractions / (1 - fractions), np.ones(len(ranks), int))
    reached = np.arange(len(ranks))
    for depth, look in enumerate(cascade.looks, len(cascade.stages)):
        found = after_look(cascade, look, atlas, found)
        ranks[reached] = rank_at(depth, found.scores - look.threshold)
        passed = found.scores >= look.threshold
        found, reached = found.at(passed), reached.compress(passed)
    return ranks
