"""A whole image searched at all positions and sizes: pyramid, scan, merge."""

from collections.abc import Iterator

import numpy as np

from vjface.boxes import Detections
from vjface.cascade import Cascade
from vjface.detection.doubt import doubted
from vjface.detection.fast.sheets import Sheet, pack
from vjface.detection.merge import Groups, merge
from vjface.detection.pyramid import pyramid, scales, usual_size
from vjface.detection.scan import Scanner
lazy from vjface.detection.tilt import find_turned_groups


def find_objects(
    scanner: Scanner,
    image: np.ndarray,
    *,
    scale_factor: float | None = None,
    min_size: float | None = None,
    max_size: float | None = None,
    min_neighbors: int = 0,
    min_score: float = 0,
    max_tilt: float = 0,
) -> Detections:
    """The boxes in a uint8 image with `min_score` and more than `min_neighbors` hits."""
    score_map = scanner.cascade.score_map
    near_misses = bool(min_score < score_map(np.ones(1))[0])
    search = scanner, image, scale_factor, min_size, max_size, near_misses
    groups, angles = (
        find_turned_groups(*search, max_tilt) if max_tilt else (find_groups(*search), None)
    )
    found = Detections(groups.boxes, score_map(groups.evidence), angles=angles)
    return found[(groups.counts > min_neighbors) & (found.scores >= min_score)]


def image_sheets(
    cascade: Cascade,
    image: np.ndarray,
    scale_factor: float | None = None,
    min_size: float | None = None,
    max_size: float | None = None,
) -> Iterator[Sheet]:
    """The sheets that hold every window to be scanned."""
    rising = scales(cascade, image.shape, scale_factor, min_size, max_size)
    return pack(pyramid(image, cascade, rising), cascade.cells)


def find_groups(
    scanner: Scanner,
    image: np.ndarray,
    scale_factor: float | None = None,
    min_size: float | None = None,
    max_size: float | None = None,
    near_misses: bool = False,
) -> Groups:
    """Scan an image's sheets and merge the hits."""
    cascade = scanner.cascade
    sheets = image_sheets(cascade, image, scale_factor, min_size, max_size)
    boxes, totals, progress = scanner.hit_boxes(sheets, near_misses)
    usual = usual_size(cascade, image.shape, min_size, max_size)
    return doubted(merge(cascade, boxes, totals, progress, usual), cascade.score_map, image.shape)
