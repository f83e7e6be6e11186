"""The default feature search: a race that gives more samples to fewer features, lap by lap.

1. Random features, and the runners-up of earlier rounds, run on a few samples drawn by weight.
2. The best of them run on a larger draw.
3. The leaders are moved, resized and mirrored, a few times over, and their variants join in.
4. The finalists run on all samples, with their true weights.
"""

from concurrent.futures import Executor
from functools import partial
from typing import NamedTuple

import numpy as np

from vjface.cascade import Tree
from vjface.parallel import ordered_map
from vjface.training.search.criteria import Criterion, winner
from vjface.training.search.rows import blocks_of_one_shape, row_sums
from vjface.training.search.samples import Samples
from vjface.training.search.spaces import FeatureSpace

# Independent races, which can run side by side. Fixed, so that --jobs changes no result.
LANES = 2
_BLOCK = 1 << 17
_DRAWN_CORNERS = 1 << 24
# The size of one lane's race. Draws count the samples of each class.
_RANDOM_FEATURES, _REMEMBERED, _SMALL_DRAW = 1500, 500, 1024
_SECOND_LAP, _LARGE_DRAW = 200, 4096
_CLIMBS, _LEADERS, _FINALISTS = 2, 10, 10


class ShortlistSearch:
    """A search that nearly matches the exact one in a small part of its time."""

    def __init__(
        self,
        samples: Samples,
        criterion: Criterion,
        space: FeatureSpace,
        rng: np.random.Generator,
        executor: Executor | None = None,
    ) -> None:
        self._samples, self._rng, self._executor = samples, rng, executor
        self._criterion, self._space = criterion, space
        self._remembered = np.empty((0, 7), np.int64)

    def __call__(self, weights: np.ndarray) -> Tree:
        samples, criterion = self._samples, self._criterion
        race = partial(_race, samples, criterion, weights.astype(np.float32), self._space)
        starts = [(self._rng.integers(2**63), self._remembered[i::LANES]) for i in range(LANES)]
        results = list(ordered_map(self._executor, race, starts))
        recent = np.concatenate([*(result.runners_up for result in results), self._remembered])
        self._remembered = recent[_first_of_each(recent)][: _REMEMBERED * LANES]
        return criterion.fit(samples, max(results, key=lambda result: result.merit).row, weights)


class _Result(NamedTuple):
    merit: float
    row: np.ndarray
    runners_up: np.ndarray


def _race(
    samples: Samples,
    criterion: Criterion,
    weights: np.ndarray,
    space: FeatureSpace,
    start: tuple[int, np.ndarray],
) -> _Result:
    seed, remembered = start
    rng = np.random.default_rng(seed)
    large = _draw(samples, weights, _LARGE_DRAW, rng)
    small = large.thinned(_SMALL_DRAW)

    rows = np.concatenate([remembered, space.random(_RANDOM_FEATURES, rng)])
    rows = rows[_first_of_each(rows)]
    rows = rows[_best(small.merits(rows, criterion), _SECOND_LAP)]
    merits = large.merits(rows, criterion)
    runners_up = rows[_best(merits, _SECOND_LAP // 5)]

    climbed = np.zeros(0, np.intp)
    for _ in range(_CLIMBS):
        leaders = np.setdiff1d(_best(merits, len(climbed) + _LEADERS), climbed)
        leaders = leaders[_best(merits[leaders], _LEADERS)]
        climbed = np.concatenate([climbed, leaders])
        rows = np.concatenate([rows, space.variants(rows[leaders])])
        rows = rows[_first_of_each(rows)]
        merits = np.concatenate([merits, large.merits(rows[len(merits) :], criterion)])

    finalists = rows[_best(merits, _FINALISTS)]
    merit, row = winner(criterion.measure, samples, finalists, weights.astype(np.float64))
    return _Result(merit, row, np.concatenate([finalists, runners_up]))


class _Draw(NamedTuple):
    """Equally many faces and non-faces, drawn by weight, so that errors are plain counts.

    corners: (corners, 2, N) int16, faces first. class_weights: (2,), signed.
    """

    window: tuple[int, int]
    corners: np.ndarray
    class_weights: np.ndarray

    def thinned(self, count: int) -> _Draw:
        return self._replace(corners=self.corners[:, :, :count].copy())

    def merits(self, rows: np.ndarray, criterion: Criterion) -> np.ndarray:
        """(K,) estimates of each feature's merit, from a few thresholds around its mean."""
        count = self.corners.shape[2]
        merits = np.empty(len(rows))
        for block in blocks_of_one_shape(rows, _BLOCK // count):
            values = row_sums(rows[block], self.corners, self.window)
            few = values[:, :, : max(count // 32, 32)].reshape(len(block), -1).astype(np.float32)
            means = few.mean(axis=1)
            deviations = np.abs(few - means[:, None]).mean(axis=1) * 1.25
            thresholds = (means + deviations * criterion.probes[:, None]).astype(np.int16)
            bits = [np.packbits(values < threshold[:, None, None]) for threshold in thresholds]
            counts = np.bitwise_count(np.array(bits).view(np.uint64)).reshape(-1, count // 64)
            below = counts.sum(axis=1, dtype=np.uint16).reshape(len(bits), -1, 2) / count
            merits[block] = criterion.estimate(below, self.class_weights)
        return merits


def _draw(samples: Samples, weights: np.ndarray, count: int, rng: np.random.Generator) -> _Draw:
    rough = samples.rough.array
    count = max(min(count, 2 * samples.size, _DRAWN_CORNERS // rough.shape[1]) // 64, 1) * 64
    corners = np.empty((rough.shape[1], 2, count), np.int16)
    class_weights = np.empty(2)
    for side, sign in enumerate((1, -1)):
        # Evenly spaced picks along the summed weights vary less than independent ones.
        running = np.cumsum(np.maximum(sign * weights, 0), dtype=np.float64)
        picks = np.searchsorted(running, (np.arange(count) + rng.random()) * (running[-1] / count))
        rng.shuffle(picks)
        for start in range(0, count, 256):
            part = slice(start, start + 256)
            corners[:, side, part] = rough.take(picks[part], axis=0, mode="clip").T
        class_weights[side] = sign * running[-1]
    return _Draw(samples.window, corners, class_weights)


def _best(merits: np.ndarray, count: int) -> np.ndarray:
    return np.argsort(-merits, kind="stable")[:count]


def _first_of_each(rows: np.ndarray) -> np.ndarray:
    """The rising indices of the rows that do not repeat an earlier one."""
    keys = (rows << np.arange(0, 63, 9)).sum(axis=1)
    return np.sort(np.unique(keys, return_index=True)[1])
