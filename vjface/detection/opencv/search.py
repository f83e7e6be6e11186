"""An image searched as by OpenCV's `detectMultiScale`: its levels and grouping around our scan."""

from typing import NamedTuple

import numpy as np

from vjface.boxes import Detections
from vjface.detection.fast.sheets import pack
from vjface.detection.opencv.grouping import grouped
from vjface.detection.opencv.levels import Size, levels, scales
from vjface.detection.scan import Scanner


class Request(NamedTuple):
    """The arguments of `detectMultiScale`. Sizes are a width and a height, which may be inf."""

    scale_factor: float
    min_neighbors: int
    min_size: Size
    max_size: Size


class Found(NamedTuple):
    """(N, 4) int32 boxes, the (N,) count of hits in each, and the best score among those."""

    boxes: np.ndarray
    counts: np.ndarray
    weights: np.ndarray


def search(scanner: Scanner, grey: np.ndarray, request: Request) -> Found:
    """OpenCV's boxes in an (H, W) uint8 image, in the order that it gives on one thread."""
    hits, scores = _hits(scanner, grey, request)
    boxes, counts, groups = grouped(hits, request.min_neighbors)
    # The spare entry is for hits in no group.
    weights = np.full(len(boxes) + 1, -np.inf)
    np.maximum.at(weights, groups, scores)
    return Found(_clipped(boxes, grey), counts, weights[:-1])


def scored_search(scanner: Scanner, grey: np.ndarray, request: Request) -> Detections:
    """The same boxes by falling score: by their count of hits, then by how clearly one passed."""
    boxes, counts, weights = search(scanner, grey, request)
    margins = (weights - scanner.cascade.stages[-1].threshold).clip(0, 1e6)
    scores = scanner.cascade.score_map(counts + margins / (1 + margins))
    return Detections(boxes.astype(float), scores)[np.argsort(-scores, kind="stable")]


def _hits(scanner: Scanner, grey: np.ndarray, request: Request) -> tuple[np.ndarray, np.ndarray]:
    """(N, 4) windows by scale, row and column, and their votes in the last stage."""
    window, (height, width) = scanner.cascade.window, grey.shape
    rising = scales(window, (width, height), request.scale_factor, *request[2:])
    parts = []
    for sheet in pack(levels(grey, window, rising), window, whole_rows=True):
        windows, scores = scanner.scan_with_skips(sheet)
        if len(windows):
            y, x, tiles = sheet.places(windows)
            left, top, scale = sheet.frames.take(tiles, 0).T
            parts.append(np.array([x + left, y + top, scale, scores]))
    if not parts:
        return np.empty((0, 4), np.int32), np.empty(0)
    found = np.concatenate(parts, axis=1)
    x, y, scale, scores = found.take(np.lexsort(found[:3]), 1)
    boxes = np.empty((len(x), 4), np.float32)
    boxes[:, 0], boxes[:, 1], boxes[:, 2:] = x, y, window
    boxes *= scale.astype(np.float32).reshape(-1, 1)
    return boxes.round().astype(np.int32), scores


def _clipped(boxes: np.ndarray, grey: np.ndarray) -> np.ndarray:
    """Rounding may take a box past the image's right or bottom edge."""
    corners, sides = boxes[:, :2], boxes[:, 2:]
    np.minimum(sides, np.array(grey.shape[::-1], np.int32) - corners, out=sides)
    return boxes
