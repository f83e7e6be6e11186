"""Neighbouring hits merged into one box for each object."""

from typing import NamedTuple

import numpy as np

from vjface.boxes import area, intersection

# A hit joins the best hit that it overlaps by more than this intersection over union.
JOIN_OVERLAP = 0.4
# A group is dropped when it shares more than this part of the smaller box with a stronger one.
COVER_OVERLAP = 0.5


class Groups(NamedTuple):
    """(N, 4) boxes, their (N,) evidence, and the (N,) count of hits in each."""

    boxes: np.ndarray
    evidence: np.ndarray
    counts: np.ndarray


def merge(boxes: np.ndarray, evidence: np.ndarray) -> Groups:
    """Merge (N, 4) hits with (N,) evidence above 0. The order of the hits does not matter."""
    return uncovered(joined(boxes, evidence))


def joined(boxes: np.ndarray, evidence: np.ndarray) -> Groups:
    """A group's box is the mean of its hits, weighted by evidence. Its evidence is their sum."""
    order = np.lexsort((*boxes.T, -evidence))
    boxes, evidence = boxes[order], evidence[order]
    # Two tiles may both find a window on the seam between them.
    is_new = np.ones(len(boxes), bool)
    is_new[1:] = (boxes[1:] != boxes[:-1]).any(axis=1)
    boxes, evidence = boxes[is_new], evidence[is_new]
    leaders = _leaders(boxes, JOIN_OVERLAP, of_smaller=False)
    _, group, counts = np.unique(leaders, return_inverse=True, return_counts=True)
    sums = np.bincount(group, evidence)
    means = np.column_stack([np.bincount(group, evidence * side) / sums for side in boxes.T])
    return Groups(means, sums, counts)


def uncovered(groups: Groups) -> Groups:
    """The groups by falling evidence, less those that a stronger one covers."""
    order = np.argsort(-groups.evidence, kind="stable")
    leaders = _leaders(groups.boxes[order], COVER_OVERLAP, of_smaller=True)
    kept = order[leaders == np.arange(len(order))]
    return Groups(*(column[kept] for column in groups))


def _leaders(boxes: np.ndarray, overlap: float, of_smaller: bool) -> np.ndarray:
    """Going down (N, 4) boxes, each free one claims the free ones it overlaps. Gives (N,) claimers.

    Only a strip of the image is searched for each, so that large images stay quick.
    """
    by_left = np.argsort(boxes[:, 0])
    strip = np.asfortranarray(boxes[by_left])
    areas = area(strip)
    firsts = np.searchsorted(np.maximum.accumulate(strip[:, 0] + strip[:, 2]), strip[:, 0])
    lasts = np.searchsorted(strip[:, 0], strip[:, 0] + strip[:, 2], side="right")

    def overlapping(one: int, others: slice) -> np.ndarray:
        shared = intersection(strip[one], strip[others])
        if of_smaller:
            return shared > overlap * np.minimum(areas[one], areas[others])
        return shared > overlap * (areas[one] + areas[others] - shared)

    count = len(boxes)
    places = np.argsort(by_left)
    leaders = np.full(count, count)
    for number, place in enumerate(places.tolist()):
        if leaders[place] > number:
            near = slice(firsts[place], lasts[place])
            claims = overlapping(place, near)
            np.minimum(leaders[near], number, out=leaders[near], where=claims)
    return leaders[places]
