"""How to read the live windows, and for how many stages before the rejected ones are dropped.

Any plan gives the same result. The best has the least cost for each window that it rejects.
"""

from math import exp, gcd, inf, prod
from operator import attrgetter
from typing import NamedTuple

import numpy as np

from vjface.cascade import Cascade
from vjface.detection.fast.patterns import SPARSE_SHARE
from vjface.detection.fast.questions import NARROW, ROUNDED, WIDE
from vjface.detection.fast.runs import Plan, Run
from vjface.detection.fast.tables import corner_shape
from vjface.detection.fast.votes import Votes

# Rough costs in nanoseconds. Of the NumPy calls for a run, for a kind, and for a sliced corner:
_RUN, _KIND, _SLICE_CALLS = 80_000.0, 25_000.0, 1200.0
# For each window: of a question apart from its reading, and of picking its sum out of a slice:
_QUESTION, _PICK = 0.8, 0.8
# And of a 16-bit corner: to slice it, to gather it, and to read it once gathered.
_SLICE, _GATHER, _READ = 0.05, 1.0, 0.2
# What an LBP code adds to each of its sliced corners.
_COMPARE = 0.09
# The share of windows that is alive falls about as this power of the questions asked.
_FALL = 0.9
# A run may end where this many times the questions have been asked. So few runs serve for all.
_GROWTH = 1.2
_SLICED_AT_ONCE, _MOST_ENTRIES, _MOST_PLANS = 1 << 18, 1 << 21, 4096


class _Option(NamedTuple):
    """`held` is about how many 16-bit numbers each window takes meanwhile."""

    cost: float
    stages: range
    sliced: list[int]
    held: float
    least_size: int = NARROW
    is_dense: bool = False


class Planner:
    """Plans for one cascade, which needs the `widths` of `Tables`."""

    def __init__(self, cascade: Cascade, dtype: type) -> None:
        self._cascade, self.widths = cascade, {16: False}
        self._plans: dict[tuple, Plan] = {}
        self._runs: dict[tuple[range, int], Run] = {}
        if not cascade.stages:
            return
        self._votes = votes = Votes(cascade, dtype)
        self._asked = firsts = votes.question_firsts
        self._shape = corner_shape(cascade, bool(votes.tilted.any()))
        corners, _, _, reads, sizes = votes.questions
        # For each size of sum, the questions asked and the corners read before each stage.
        self._work = {
            size: [_before(firsts, each * (sizes == size)) for each in (1, reads)]
            for size in set(sizes.tolist())
        }
        self.widths = {
            bits: bool((votes.tilted & is_own).any())
            for bits, is_own in ((16, sizes == NARROW), (32, sizes != NARROW))
            if is_own.any()
        }
        # For each stage, what divides the x and y of all its corners.
        _, y, x = np.indices(self._shape)
        divisors = np.gcd.reduce(np.gcd(x, y).take(corners))
        self._grids = np.gcd.reduceat(divisors, firsts[:-1]).tolist()
        self._cuts = [0]
        for stage, asked in enumerate(firsts):
            if asked > _GROWTH * firsts[self._cuts[-1]]:
                self._cuts.append(stage)

    def __getstate__(self) -> dict:
        """Plans are large, and quick to make again."""
        return vars(self) | {"_plans": {}, "_runs": {}}

    def plan(self, ends: range, first: int, live: int, count: int, whole: bool) -> Plan:
        """A run from stage `first` to one of `ends`, for `live` of `count` windows.

        `count` is 0 if they are on no grid. The run may be dense only if they are `whole`.
        """
        key = ends, first, _roughly(live), _roughly(count), whole
        if (plan := self._plans.get(key)) is None:
            if len(self._plans) > _MOST_PLANS:
                self._plans.clear()
            plan = self._plans[key] = self._best(*key)
        return plan

    def _best(self, ends: range, first: int, live: int, count: int, whole: bool) -> Plan:
        best = _Option(inf, range(0), [], 0)
        for end in [*(cut for cut in self._cuts if cut in ends[:-1]), ends[-1]]:
            options = self._options(range(first, end), live, count, whole)
            option = min(options, key=attrgetter("cost"))
            rejected = 1 - ((self._asked[first] + 4) / (self._asked[end] + 4)) ** _FALL
            if (cost := (_RUN + option.cost) / rejected) < best.cost:
                best = option._replace(cost=cost)
            elif cost > 1.5 * best.cost:
                break
        _, stages, sliced, held, least_size, is_dense = best
        if (stages, least_size) not in self._runs:
            self._runs[stages, least_size] = Run(self._cascade, self._votes, stages, least_size)
        block = _MOST_ENTRIES / held
        if sliced:
            block = min(block, _SLICED_AT_ONCE * (1 if is_dense else live / count))
        return Plan(self._runs[stages, least_size], sliced, is_dense, int(block) + 1)

    def _options(self, stages: range, live: int, count: int, whole: bool) -> list[_Option]:
        """`count` is 0 for windows that cannot be sliced."""
        start, stop = stages.start, stages.stop
        grid, (tables, *sides) = gcd(*self._grids[start:stop]) or 1, self._shape
        usable = tables * prod(-(-side // grid) for side in sides)
        asked = self._asked[stop] - self._asked[start]

        def gathering(reads: int, weight: int) -> tuple[float, float]:
            distinct = usable * (1 - exp(-reads / usable))
            return (_GATHER * distinct + _READ * reads * weight) * live, distinct * weight

        listed, dense, held = _QUESTION * asked * live, _QUESTION * asked * count, asked / 4
        sliced, every_read, by_codes = [], {}, self._cascade.family.by_codes
        for size, (questions, so_far) in self._work.items():
            if reads := so_far[stop] - so_far[start]:
                every_read[size], weight = reads, 1 if size == NARROW else 2
                slicing = reads * (_SLICE * weight * count / (1 + by_codes) + _SLICE_CALLS)
                slicing = slicing if count and size != ROUNDED else inf
                picking = slicing + _PICK * (questions[stop] - questions[start]) * live
                if by_codes:
                    comparing = _COMPARE * reads
                    picking += comparing * min(live / SPARSE_SHARE, count)
                    slicing += comparing * count
                cost, entries = gathering(reads, weight)
                listed, dense = listed + _KIND + min(cost, picking), dense + _KIND + slicing
                if picking < cost:
                    sliced.append(size)
                else:
                    held += entries
        options = [_Option(listed, stages, sliced, held)]
        if whole:
            options.append(_Option(dense, stages, list(every_read), asked / 4, is_dense=True))
        if every_read.keys() == {NARROW, WIDE} and self.widths[32] >= self.widths[16]:
            # For a few windows, one kind in place of two saves more than 16 bits do.
            cost, entries = gathering(sum(every_read.values()), 2)
            cost += _KIND + _QUESTION * asked * live
            options.append(_Option(cost, stages, [], asked / 4 + entries, WIDE))
        return options


def _before(firsts: list[int], counts: np.ndarray) -> list[int]:
    return np.cumulative_sum(counts, include_initial=True).take(firsts).tolist()


def _roughly(count: int) -> int:
    """The count to two binary digits, so that few plans serve for all."""
    spare = max(count.bit_length() - 2, 0)
    return (2 * (count >> spare) + 1 << spare) // 2
