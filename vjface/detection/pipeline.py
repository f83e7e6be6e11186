"""A whole image searched at all positions and sizes."""

from collections.abc import Iterator

import numpy as np

from vjface.boxes import Detections
from vjface.cascade import Cascade
from vjface.detection.fast.sheets import Sheet, pack
from vjface.detection.merge import Groups, joined, uncovered
from vjface.detection.pyramid import pyramid, scales
from vjface.detection.scan import Scanner

# With independent stages, a group of fewer hits ranks below all others (OpenCV's minNeighbors=3).
ENOUGH_HITS = 4


def find_objects(
    scanner: Scanner,
    grey: np.ndarray,
    *,
    scale_factor: float | None = None,
    min_size: float | None = None,
    max_size: float | None = None,
    min_neighbors: int = 0,
    min_score: float = 0,
) -> Detections:
    """The boxes in an (H, W) uint8 image with `min_score` and more than `min_neighbors` hits."""
    score_map = scanner.cascade.score_map
    sheets = image_sheets(scanner.cascade, grey, scale_factor, min_size, max_size)
    groups = find_groups(scanner, sheets, near_misses=bool(min_score < score_map(np.ones(1))[0]))
    found = Detections(groups.boxes, score_map(groups.evidence))
    return found[(groups.counts > min_neighbors) & (found.scores >= min_score)]


def image_sheets(
    cascade: Cascade,
    grey: np.ndarray,
    scale_factor: float | None = None,
    min_size: float | None = None,
    max_size: float | None = None,
) -> Iterator[Sheet]:
    """The sheets that hold every window to be scanned. An image under the least size has none."""
    least_width = min_size or cascade.window[0]
    least_height = least_width * cascade.window[1] / cascade.window[0]
    if grey.shape[1] < min(least_width, cascade.window[0]):
        return
    if grey.shape[0] < min(least_height, cascade.window[1]):
        return
    rising = scales(cascade, grey.shape, scale_factor, min_size, max_size)
    yield from pack(pyramid(grey, cascade, rising), cascade.window)


def find_groups(scanner: Scanner, sheets: Iterator[Sheet], near_misses: bool = False) -> Groups:
    """Scan one image's sheets and merge the hits.

    `near_misses` adds groups of windows that failed only late stages. Their evidence is below 1,
    and so below all others, on which they have no effect. They extend a curve to high recall.
    """
    cascade = scanner.cascade
    parts = [(np.empty((0, 4)), np.empty(0), np.empty(0))]
    for sheet in sheets:
        hits = scanner.hits(sheet, near_misses)
        parts.append((sheet.boxes(hits.places, cascade.box), hits.totals, hits.progress))
    boxes, totals, progress = map(np.concatenate, zip(*parts, strict=True))

    passed = progress == 1
    groups = joined(boxes[passed], window_evidence(cascade, totals[passed]))
    if not passed.all():
        weak = joined(boxes[~passed], progress[~passed] ** 2)
        weak = weak._replace(evidence=weak.evidence / (1 + weak.evidence))
        groups = Groups(*map(np.concatenate, zip(groups, weak, strict=True)))
    groups = uncovered(groups)
    return groups if cascade.carry else _ranked_by_hits_first(groups)


def window_evidence(cascade: Cascade, totals: np.ndarray) -> np.ndarray:
    """What each accepted window adds to its group, from the (N,) sums of their votes."""
    thresholds = [float(np.float32(stage.threshold)) for stage in cascade.stages]
    if cascade.carry:
        return 1 + (totals - thresholds[-1] + cascade.scan.slack) ** 2
    # As a share of the largest margin, a hit's is about 1/8 whatever the scale of the votes.
    largest = sum(max(tree.leaves) for stage in cascade.stages for tree in stage.trees)
    shares = (totals - sum(thresholds)) / max(largest - sum(thresholds), 1e-6)
    return 0.01 + (8 * np.clip(shares, 0, 1)) ** 3


def _ranked_by_hits_first(groups: Groups) -> Groups:
    boxes, sums, counts = groups
    evidence = np.where(counts < ENOUGH_HITS, counts + sums / (1 + sums), ENOUGH_HITS + sums)
    order = np.argsort(-evidence, kind="stable")
    return Groups(boxes[order], evidence[order], counts[order])
