"""Neighbouring hits merged into one box for each object, with the evidence for it."""

from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import numpy as np

from vjface.boxes import area, intersection
from vjface.cascade import Cascade
from vjface.detection.fast.crowds import leaders_in_crowd

# A hit joins the best hit that it overlaps by more than this intersection over union.
JOIN_OVERLAP = 0.4
# With independent stages, a group of fewer hits ranks below all others (OpenCV's minNeighbors=3).
ENOUGH_HITS = 4
_CROWD = 2000

# Whether boxes overlap enough, from the areas that they share and their own.
type Claim = Callable[[np.ndarray, np.ndarray, np.ndarray], np.ndarray]


class Finds(NamedTuple):
    """N hits in an image, with the columns that `merge` explains.

    ways: (N,) x + iy of length 1, along the top edge of each object as it is turned.
    """

    boxes: np.ndarray
    totals: np.ndarray
    progress: np.ndarray
    ways: np.ndarray
    counts: np.ndarray

    @classmethod
    def upright(cls, boxes: np.ndarray, totals: np.ndarray, progress: np.ndarray) -> Finds:
        """The scan's windows."""
        return cls(boxes, totals, progress, np.ones(len(boxes), complex), np.ones(len(boxes), int))

    def at(self, chosen: np.ndarray) -> Finds:
        return Finds(*(column[chosen] for column in self))


class Groups(NamedTuple):
    """(N, 4) boxes, their (N,) evidence, and the (N,) count of hits in each."""

    boxes: np.ndarray
    evidence: np.ndarray
    counts: np.ndarray


def merge(
    cascade: Cascade,
    boxes: np.ndarray,
    totals: np.ndarray,
    progress: np.ndarray,
    usual_size: float = 0,
    counts: np.ndarray | None = None,
) -> Groups:
    """Merge (N, 4) hits, given their (N,) summed votes and progress. Their order does not matter.

    `counts` (N,) are the windows that each hit stands for, if that is not one.
    Any columns after the fourth are averaged as the boxes are.
    Hits whose progress is under 1 failed a late stage. Their groups have evidence below 1, and so
    below all others, on which they have no effect. They extend a curve to high recall.
    Small windows are so many that they make most false hits: those under `usual_size` count less.
    """
    passed = progress == 1
    hits, evidence = boxes[passed], window_evidence(cascade, totals[passed])
    if usual_size:
        shares = area(hits) / (usual_size**2 * cascade.box[3] / cascade.box[2])
        evidence = 1 + (evidence - 1) * shares.clip(0.25, 1) ** 2
    groups = joined(hits, evidence, None if counts is None else counts[passed])
    if not passed.all():
        weak = joined(boxes[~passed], progress[~passed] ** 2)
        weak = weak._replace(evidence=weak.evidence / (1 + weak.evidence))
        groups = Groups(*map(np.concatenate, zip(groups, weak, strict=True)))
    groups = uncovered(groups, cascade.scan.most_overlap)
    return groups if cascade.carry else _ranked_by_hits_first(groups)


def window_evidence(cascade: Cascade, totals: np.ndarray) -> np.ndarray:
    """What each accepted window adds to its group, from the (N,) sums of their votes."""
    if cascade.looks:
        return 1 + (totals - cascade.looks[-1].threshold) ** 2
    thresholds = [float(np.float32(stage.threshold)) for stage in cascade.stages]
    if cascade.carry:
        return 1 + (totals - thresholds[-1] + cascade.scan.slack) ** 2
    # As a share of the largest margin, a hit's is about 1/8 whatever the scale of the votes.
    largest = sum(max(tree.leaves) for stage in cascade.stages for tree in stage.trees)
    shares = (totals - sum(thresholds)) / max(largest - sum(thresholds), 1e-6)
    return 0.01 + (8 * np.clip(shares, 0, 1)) ** 3


def joined(boxes: np.ndarray, evidence: np.ndarray, counts: np.ndarray | None = None) -> Groups:
    """A group's box is the mean of its hits, weighted by evidence. Its evidence is their sum."""
    order = np.lexsort((*boxes.T, -evidence))
    # Two tiles may both find a window on the seam between them.
    is_new = np.ones(len(boxes), bool)
    is_new[1:] = np.diff(boxes[order], axis=0).any(axis=1)
    order = order[is_new]
    boxes, evidence = boxes[order], evidence[order]
    leaders = _leaders(boxes, _joins, JOIN_OVERLAP**-0.5)
    _, group = np.unique(leaders, return_inverse=True)
    windows = np.bincount(group, None if counts is None else counts[order]).astype(int)
    sums = np.bincount(group, evidence)
    means = np.column_stack([np.bincount(group, evidence * side) / sums for side in boxes.T])
    return Groups(means, sums, windows)


def uncovered(groups: Groups, most_overlap: float) -> Groups:
    """The groups by falling evidence, less those that a stronger one covers."""
    order = np.argsort(-groups.evidence, kind="stable")
    leaders = _leaders(groups.boxes[order], partial(_covers, most_overlap), np.inf)
    kept = order[leaders == np.arange(len(order))]
    return Groups(*(column[kept] for column in groups))


def _joins(shared: np.ndarray, one: np.ndarray, other: np.ndarray) -> np.ndarray:
    return shared > JOIN_OVERLAP * (one + other - shared)


def _covers(most: float, shared: np.ndarray, one: np.ndarray, other: np.ndarray) -> np.ndarray:
    return (shared > most * one) | (shared > most * other)


def _leaders(boxes: np.ndarray, claim: Claim, size_ratio: float) -> np.ndarray:
    """Going down (N, 4) boxes, each free one claims the free ones it overlaps. Gives (N,) claimers.

    No box claims one whose size differs by more than `size_ratio`.
    """
    count, areas, boxes = len(boxes), area(boxes), np.asfortranarray(boxes)

    def claims(one: np.ndarray | int, others: np.ndarray | slice) -> np.ndarray:
        return claim(intersection(boxes[one], boxes[others]), areas[one], areas[others])

    if count > _CROWD:
        return leaders_in_crowd(boxes, claims, size_ratio)
    leaders = np.full(count, count)
    for number in range(count):
        if leaders[number] == count:
            np.minimum(leaders, number, out=leaders, where=claims(number, slice(None)))
    return leaders


def _ranked_by_hits_first(groups: Groups) -> Groups:
    boxes, sums, counts = groups
    few, enough = counts + sums / (1 + sums), ENOUGH_HITS + sums
    evidence = np.where(counts < ENOUGH_HITS, few, enough)
    order = np.argsort(-evidence, kind="stable")
    return Groups(boxes[order], evidence[order], counts[order])
