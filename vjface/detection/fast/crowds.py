"""The claims of `merge.py` among a million boxes, as a weak model gives in a large picture.

Two boxes overlap enough only if the centre of the smaller lies in the larger. So each box is
compared only with the few whose centres it holds, which a grid finds.
"""

from collections.abc import Callable, Iterator

import numpy as np

from vjface.boxes import area

_FIRST_BATCH, _BOXES_AT_ONCE = 1024, 1 << 14


def leaders_in_crowd(
    boxes: np.ndarray, claims: Callable[[np.ndarray, np.ndarray], np.ndarray], size_ratio: float
) -> np.ndarray:
    """(N,) claimers of (N, 4) boxes. `claims` masks the pairs of numbers that overlap enough."""
    count = len(boxes)
    numbers, leaders = np.arange(count), np.full(count, count)

    def pairs(larger: np.ndarray, smaller: np.ndarray) -> Iterator[tuple[np.ndarray, np.ndarray]]:
        for one, other in _holding(boxes, larger, smaller, size_ratio):
            kept = claims(one, other)
            one, other = one[kept], other[kept]
            yield np.minimum(one, other), np.maximum(one, other)

    # Earlier leaders claim most of each batch, which leaves few to be settled one by one.
    start, end = 0, _FIRST_BATCH
    while start < count:
        earlier, batch = np.flatnonzero(leaders == numbers), numbers[start:end]
        for sides in ((earlier, batch), (batch, earlier)):
            for first, second in pairs(*sides):
                np.minimum.at(leaders, second, first)
        free = batch[leaders.take(batch) == count]
        leaders[free] = free
        first, second = np.hstack([np.empty((2, 0), int), *map(np.stack, pairs(free, free))])
        order = first.argsort()
        taken: dict[int, int] = {}
        for one, other in zip(first[order].tolist(), second[order].tolist(), strict=True):
            if one != other and one not in taken:
                taken.setdefault(other, one)
        leaders[list(taken)] = list(taken.values())
        start, end = end, end + end // 2
    return leaders


def _holding(
    boxes: np.ndarray, larger: np.ndarray, smaller: np.ndarray, size_ratio: float
) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """Pairs of numbers, among them all in which a larger box holds a smaller one's centre."""
    holders, held = boxes[larger], boxes[smaller]
    sizes, held_sizes = area(holders) ** 0.5, area(held) ** 0.5
    octaves = np.floor(np.log2(sizes))
    for octave in np.unique(octaves).tolist():
        chosen = octaves == octave
        own = sizes[chosen]
        fitting = (held_sizes <= own.max()) & (held_sizes * size_ratio >= own.min())
        x, y, width, height = held[fitting, :4].T
        # Centres sorted by band, then by x, as complex numbers are.
        band = 2**octave / 2
        keys = (y + height / 2) // band + 1j * (x + width / 2)
        order = keys.argsort()
        keys, inside = keys[order], smaller[fitting].take(order)
        outside = larger[chosen]
        for start in range(0, len(outside), _BOXES_AT_ONCE):
            some = outside[start : start + _BOXES_AT_ONCE]
            x, y, width, height = boxes[some, :4].T
            owners, bands = _ranges(y // band, (y + height) // band + 1)
            left, right = x.take(owners), (x + width).take(owners)
            firsts, lasts = (keys.searchsorted(bands + 1j * edge) for edge in (left, right))
            runs, places = _ranges(firsts, lasts)
            yield some.take(owners).take(runs), inside.take(places)


def _ranges(starts: np.ndarray, ends: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Every whole number from each start up to its end, and which range each is in."""
    lengths = (ends - starts).astype(int)
    which = np.arange(len(lengths)).repeat(lengths)
    firsts = starts.astype(int) - lengths.cumsum() + lengths
    return which, np.arange(len(which)) + firsts.take(which)
