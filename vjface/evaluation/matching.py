"""The one matcher: by falling score, a detection takes the free true box it overlaps most."""

import numpy as np

from vjface.evaluation.overlap import Regions, overlapping

FALSE_POSITIVE = -1
DROPPED = -2


def match(
    regions: Regions, images: np.ndarray, boxes: np.ndarray, scores: np.ndarray, threshold: float
) -> np.ndarray:
    """(N,) for each detection, the index of the region it took, FALSE_POSITIVE or DROPPED.

    Among equal scores the larger overlap goes first, and then position decides, so that the order
    of the files changes nothing.
    """
    detections, which, overlaps = overlapping(regions, images, boxes, threshold)
    outcomes = np.full(len(scores), FALSE_POSITIVE)
    ignored = regions.ignore[which]
    outcomes[detections[ignored]] = DROPPED

    detections, which, overlaps = detections[~ignored], which[~ignored], overlaps[~ignored]
    positions = (*regions.boxes[which].T, *boxes[detections].T)
    order = np.lexsort((*positions, -overlaps, -scores[detections]))
    taken: dict[int, int] = {}
    free = [True] * len(regions.boxes)
    for detection, region in zip(detections[order].tolist(), which[order].tolist(), strict=True):
        if free[region] and detection not in taken:
            taken[detection], free[region] = region, False
    outcomes[list(taken)] = list(taken.values())
    return outcomes
