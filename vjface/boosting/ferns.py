"""Ferns: trees that ask the same question at every node of a level.

Their answers are a binary number, so a deep one costs little more than its questions. They are
boosted on the logistic loss, under which a mislabelled sample cannot take all the weight.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

BINS, DEPTH = 16, 6
# Each question is chosen from so many features, on so many samples drawn by weight.
_FEATURES, _DRAW = 100, 12_000
# Votes are scaled down, and a leaf is trusted once it has much more than this share of the weight.
_SHRINKAGE, _SMOOTHING = 0.12, 1e-3


class Fern(NamedTuple):
    """Asks whether its (DEPTH,) features reach its (DEPTH,) bins. The first answer counts most."""

    features: np.ndarray
    bins: np.ndarray
    votes: np.ndarray


def boost_ferns(bins: np.ndarray, labels: np.ndarray, rng: np.random.Generator) -> Iterator[Fern]:
    """Yield ferns for (K, N) uint8 bins below BINS, and (N,) labels of +1 or -1, without end."""
    order = rng.permutation(len(bins))
    by_sample = np.empty(bins.shape[::-1], np.uint8)
    for start in range(0, len(labels), 1024):
        by_sample[start : start + 1024] = bins[order, start : start + 1024].T
    is_other = (labels < 0).view(np.uint8)
    # Each class has half of the weight at first.
    shares = (1 / np.bincount(is_other)).astype(np.float32).take(is_other)
    twice_margins, draw = np.zeros(len(labels), np.float32), min(_DRAW, len(labels))
    while True:
        weights = shares / (1 + np.exp(twice_margins.clip(max=60)))
        running = weights.cumsum(dtype=float)
        drawn = running[:-1].searchsorted((np.arange(draw) + rng.random()) * (running[-1] / draw))
        columns, cuts = _best_questions(by_sample.take(drawn, axis=0), is_other.take(drawn), rng)
        features, places = order.take(columns), np.zeros(len(labels), np.uint8)
        for answers in (*(bins[features] >= cuts.reshape(-1, 1)), is_other):
            places += places
            places += answers
        at = places.astype(np.intp)
        sums = np.bincount(at, weights, 2 << DEPTH) + _SMOOTHING * running[-1]
        votes = _SHRINKAGE * np.log(sums[::2] / sums[1::2]) / 2
        twice_margins += np.outer(votes, [2, -2]).astype(np.float32).take(at)
        yield Fern(features, cuts, votes)


def _best_questions(
    bins: np.ndarray, is_other: np.ndarray, rng: np.random.Generator
) -> tuple[np.ndarray, np.ndarray]:
    """Level by level, the column of (N, K) bins, and the cut, that leave the least overlap."""
    count, groups = min(_FEATURES, bins.shape[1]), is_other.astype(np.intp)
    columns, cuts = np.empty(DEPTH, np.intp), np.empty(DEPTH, np.uint8)
    for level in range(DEPTH):
        first, size = int(rng.integers(bins.shape[1] - count + 1)), 2 << level
        some = bins[:, first : first + count]
        places = some * np.intp(size * count) + np.add.outer(groups * count, np.arange(count))
        counts = np.bincount(places.ravel(), minlength=BINS * size * count)
        below = counts.reshape(BINS, -1, 2, count).cumsum(axis=0, dtype=np.float32)
        sides = below[:-1] + 1, below[-1] + 1 - below[:-1]
        overlaps = sum(np.sqrt(side[:, :, 0] * side[:, :, 1]) for side in sides)
        last_below, column = divmod(int(np.sum(overlaps, axis=1).argmin()), count)
        columns[level], cuts[level] = first + column, last_below + 1
        groups += (some[:, column] > last_below) * size
    return columns, cuts
