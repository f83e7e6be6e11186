"""A vjface model searched in its own way, with the arguments of `detectMultiScale`."""

import math

import numpy as np

from vjface.boxes import to_pixels
from vjface.detection.opencv.search import Found, Request
from vjface.detection.pipeline import find_groups
from vjface.detection.pyramid import size_range
from vjface.detection.scan import Scanner


def search_own_model(scanner: Scanner, image: np.ndarray, request: Request) -> Found:
    """The boxes with the model's default score and more than `min_neighbors` hits, best first."""
    cascade, (factor, min_neighbors, min_size, max_size) = scanner.cascade, request
    shape = cascade.box[2] / cascade.box[3]
    least, most = max(min_size[0], min_size[1] * shape), min(max_size[0], max_size[1] * shape)
    # As in OpenCV, a small `minSize` is no reason to enlarge the image.
    natural = cascade.window[0] if cascade.looks else cascade.box[2]
    smallest = min(size_range(cascade, image.shape, None, None)[0], natural)
    start = max(least, smallest) if least > 0 else None
    boxes, evidence, counts = np.empty((0, 4)), np.empty(0), np.empty(0, int)
    if image.size and most >= smallest:
        end = most if most < math.inf else None
        boxes, evidence, counts = find_groups(scanner, image, factor, start, end)
    # Finer steps give every object more hits, and the threshold was set for the model's own step.
    scores = cascade.score_map(evidence * min(math.log(factor, cascade.scan.scale_factor), 1))
    is_kept = (counts > min_neighbors) & (scores >= cascade.score_map.default_threshold)
    boxes = to_pixels(boxes[is_kept], (image.shape[1], image.shape[0])).astype(np.int32)
    return Found(boxes, counts[is_kept].astype(np.int32), scores[is_kept])
