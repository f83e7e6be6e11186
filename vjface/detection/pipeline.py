"""A whole image searched at all positions and sizes: pyramid, scan, merge."""

from collections.abc import Iterator

import numpy as np

from vjface.boxes import Detections
from vjface.cascade import Cascade
from vjface.detection.doubt import doubt, doubted
from vjface.detection.fast.sheets import Sheet, pack
from vjface.detection.looks import looked_at
from vjface.detection.merge import Finds, Groups, merge
from vjface.detection.pyramid import image_octaves, pyramid, scales, usual_size
from vjface.detection.scan import Scanner
lazy from vjface.detection import tilt

# In degrees. A look may find an object at about this much more than the tilt that was asked for.
_TILT_TOLERANCE = 25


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
    groups, angles = _turned_groups(*search, max_tilt) if max_tilt else (find_groups(*search), None)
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
    rising = scales(cascade, image.shape, scale_factor, min_size, max_size)
    layers = image_octaves(image, cascade)
    sheets = pack(pyramid(image, cascade, rising, layers), cascade.cells)
    hits = Finds.upright(*scanner.hit_boxes(sheets, near_misses))
    hits = looked_at(cascade, layers[0], hits, (min_size, max_size), near_misses)
    usual = usual_size(cascade, image.shape, min_size, max_size)
    groups = merge(cascade, hits.boxes, hits.totals, hits.progress, usual, hits.counts)
    return doubted(groups, cascade.score_map, image.shape)


def _turned_groups(
    scanner: Scanner,
    image: np.ndarray,
    scale_factor: float | None,
    min_size: float | None,
    max_size: float | None,
    near_misses: bool,
    max_tilt: float,
) -> tuple[Groups, np.ndarray]:
    """The merged hits of all angles, and each group's (N,) degrees counter-clockwise."""
    cascade, angles = scanner.cascade, tilt.view_angles(scanner.cascade, max_tilt)
    rising = list(scales(cascade, image.shape, scale_factor, min_size, max_size))
    hits = tilt.turned_hits(scanner, image, rising, angles, near_misses)
    if cascade.looks:
        grey, *_ = image_octaves(image, cascade)
        hits = looked_at(cascade, grey, hits, (min_size, max_size), near_misses)
    hits = hits.at(abs(np.angle(hits.ways, deg=True)) <= max_tilt + _TILT_TOLERANCE)
    boxes = np.column_stack([hits.boxes, hits.ways.real, -hits.ways.imag])
    usual = usual_size(cascade, image.shape, min_size, max_size)
    groups = merge(cascade, boxes, hits.totals, hits.progress, usual, hits.counts)
    groups = groups._replace(evidence=groups.evidence / doubt(len(angles)))
    groups = doubted(groups, cascade.score_map, image.shape)
    boxes, ways = np.hsplit(groups.boxes, [4])
    across, up = ways.T
    return groups._replace(boxes=boxes), np.degrees(np.arctan2(up, across))
