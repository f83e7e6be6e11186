"""Hits merged as by OpenCV's `groupRectangles`: chains of similar boxes become their mean."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

_PAIRS_AT_ONCE = 1 << 16


class Grouping(NamedTuple):
    """(G, 4) boxes, the (G,) count of hits in each, and each of N hits' group, or -1."""

    boxes: np.ndarray
    counts: np.ndarray
    groups: np.ndarray


def grouped(hits: np.ndarray, min_neighbors: int) -> Grouping:
    """The groups of more than `min_neighbors` of (N, 4) int32 hits, in the order of their first.

    With `min_neighbors` of 0 or less, each hit stays alone.
    """
    count = len(hits)
    if min_neighbors <= 0:
        return Grouping(hits, np.ones(count, np.int32), np.arange(count))
    if count <= min_neighbors:
        return Grouping(hits[:0], np.ones(0, np.int32), np.full(count, -1))
    firsts = _first_of_chain(hits)
    counts = np.bincount(firsts)
    (kept,) = (counts > min_neighbors).nonzero()
    sums = np.array([np.bincount(firsts, side) for side in hits.T], np.float32).T.take(kept, 0)
    counts = counts.take(kept).astype(np.int32)
    boxes = (sums * (1 / counts.astype(np.float32)).reshape(-1, 1)).round().astype(np.int32)
    if len(kept) > 1:
        is_free = ~_is_swallowed(boxes, counts)
        boxes, counts, kept = boxes[is_free], counts[is_free], kept[is_free]
    numbers = np.full(count, -1)
    numbers[kept] = np.arange(len(kept))
    return Grouping(boxes, counts, numbers.take(firsts))


def _first_of_chain(hits: np.ndarray) -> np.ndarray:
    """(N,): for each hit, the first that a chain of similar hits leads to."""
    firsts = np.arange(len(hits))
    for pairs in _similar_pairs(hits):
        while True:
            pairs = firsts.take(pairs)
            one, other = pairs
            pairs = pairs.compress(one != other, axis=1)
            if not pairs.size:
                break
            np.minimum.at(firsts, np.maximum(*pairs), np.minimum(*pairs))
            while ((onward := firsts.take(firsts)) != firsts).any():
                firsts = onward
    return firsts


def _similar_pairs(hits: np.ndarray) -> Iterator[np.ndarray]:
    """(2, P) hits whose edges differ by at most a fifth of the mean of their smaller sides."""
    order = hits.T[0].argsort()
    left, top, width, height = hits.take(order, 0).T.copy()
    edges = np.array([left, top, left + width, top + height])
    # Of two windows, the narrower is also the lower.
    reaches = (width + height) // 10
    ends = left.searchsorted(left + reaches, "right")
    longest = int((ends - np.arange(len(ends))).max())
    step = min(_PAIRS_AT_ONCE // longest + 1, 128)
    for start in range(0, len(hits), step):
        some = slice(start, start + step)
        others = slice(start, ends[some].max())
        own, theirs = edges[:, some, None], edges[:, None, others]
        own_reaches, their_reaches = reaches[some], reaches[others]
        is_similar = abs(own - theirs).max(axis=0) <= np.minimum.outer(own_reaches, their_reaches)
        yield order.take(np.add(is_similar.nonzero(), start))


def _is_swallowed(boxes: np.ndarray, counts: np.ndarray) -> np.ndarray:
    """(G,): whether a group lies in another, grown by a fifth each way, that outvotes it."""
    starts, sides = boxes.T.reshape(2, 2, 1, -1)
    ends, margins = starts + sides, (sides * 0.2).round()
    result, step = np.empty(len(boxes), bool), _PAIRS_AT_ONCE // len(boxes) + 1
    for first in range(0, len(boxes), step):
        some = slice(first, first + step)
        own_starts, own_ends, own = (
            starts[:, 0, some, None],
            ends[:, 0, some, None],
            counts[some, None],
        )
        is_inside = ((own_starts >= starts - margins) & (own_ends <= ends + margins)).all(axis=0)
        np.fill_diagonal(is_inside[:, first:], False)
        result[some] = (is_inside & ((counts > np.maximum(own, 3)) | (own < 3))).any(axis=1)
    return result
