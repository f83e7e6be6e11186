"""A whole image searched at all positions and sizes: pyramid, scan, merge."""

from collections.abc import Iterator

import numpy as np

from vjface.boxes import Detections
from vjface.cascade import Cascade
from vjface.detection.fast.sheets import Sheet, pack
from vjface.detection.merge import Groups, merge
from vjface.detection.pyramid import pyramid, scales, size_range
from vjface.detection.scan import Scanner


def find_objects(
    scanner: Scanner,
    image: np.ndarray,
    *,
    scale_factor: float | None = None,
    min_size: float | None = None,
    max_size: float | None = None,
    min_neighbors: int = 0,
    min_score: float = 0,
) -> Detections:
    """The boxes in a uint8 image with `min_score` and more than `min_neighbors` hits."""
    score_map = scanner.cascade.score_map
    near_misses = bool(min_score < score_map(np.ones(1))[0])
    groups = find_groups(scanner, image, scale_factor, min_size, max_size, near_misses)
    found = Detections(groups.boxes, score_map(groups.evidence))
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
    cascade, parts = scanner.cascade, [(np.empty((0, 4)), np.empty(0), np.empty(0))]
    for sheet in image_sheets(cascade, image, scale_factor, min_size, max_size):
        hits = scanner.scan(sheet, near_misses)
        parts.append((scanner.boxes(sheet, hits.places), hits.totals, hits.progress))
    scan, usual_size = cascade.scan, 0.0
    if scan.usual_size and scan.min_size:
        # Whoever asks for smaller objects expects them, so this follows the least size down.
        least, _ = size_range(cascade, image.shape, min_size, max_size)
        usual_size = scan.usual_size * min(least / scan.min_size, 1)
    boxes, totals, progress = map(np.concatenate, zip(*parts, strict=True))
    return merge(cascade, boxes, totals, progress, usual_size)
