"""How to read the live windows, and for how many stages before the rejected ones are dropped.

Any plan gives the same result. The best has the least cost for each window that it rejects.
"""

from itertools import accumulate
from math import gcd, prod
from operator import attrgetter
from typing import NamedTuple

import numpy as np

from vjface.detection.fast.votes import Votes

# Rough costs in nanoseconds: of a run's NumPy calls, of a question apart from its reading, and of
# reading one entry each way.
_RUN, _QUESTION = 40_000.0, 0.7
_SLICE, _GATHER, _FROM_COPY = 0.1, 1.1, 0.15
_COPY_WINDOW, _COPY_ENTRY = 20.0, 0.3
# The share of windows that is alive falls about as this power of the questions asked.
_FALL = 1.5
_MOST_ENTRIES, _MOST_PLANS = 1 << 21, 4096


class Plan(NamedTuple):
    """`copied` has the widths of the tables from which windows are copied; others are gathered.

    is_dense: every window is read, live or not, by slices.
    on_grid: the stages read only corners at multiples of the stride.
    block: how many windows to take at a time. cost: nanoseconds for each live window.
    """

    stages: range
    copied: frozenset[int]
    is_dense: bool
    on_grid: bool
    block: int
    cost: float


class Planner:
    """Plans for one cascade, whose windows have (tables, h + 1, w + 1) corners."""

    def __init__(self, votes: Votes, corner_shape: tuple[int, int, int]) -> None:
        self._asked, self._shape = votes.question_firsts, corner_shape
        self._block = min((kind.block for kind, _ in votes.parts), default=1)
        self._plans: dict[tuple, Plan] = {}
        # For each width of table, the entries that are read before each stage.
        reads = {kind.bits: np.zeros(len(self._asked), int) for kind, _ in votes.parts}
        # For each stage, what divides the x and y of all its corners.
        grids = np.zeros(len(self._asked) - 1, int)
        _, y, x = np.indices(corner_shape)
        for kind, firsts in votes.parts:
            reads[kind.bits] += np.take([0, *accumulate(kind.reads)], firsts)
            stages = np.arange(len(grids)).repeat(np.diff(firsts))
            np.gcd.at(grids, stages, np.gcd.reduce(np.gcd(x, y).take(kind.corners)))
        self._reads = {bits: so_far.tolist() for bits, so_far in reads.items()}
        self._grids = grids.tolist()

    def plan(self, ends: range, first: int, live: int, step: int, everywhere: int) -> Plan:
        """A run from stage `first` to one of `ends`, for `live` windows on a grid of `step`.

        It may be dense, if `everywhere` gives the count of all the windows.
        """
        key = ends, first, _roughly(live), step, _roughly(everywhere if step else 0)
        if (plan := self._plans.get(key)) is None:
            if len(self._plans) > _MOST_PLANS:
                self._plans.clear()
            plans = [self._best(*key[:-1], count) for count in {0, key[-1]}]
            plan = self._plans[key] = min(plans, key=attrgetter("cost"))
        return plan

    def _best(self, ends: range, first: int, live: int, step: int, everywhere: int) -> Plan:
        plans = (self._costed(range(first, end), live, step, everywhere) for end in ends)
        best = next(plans)
        for plan in plans:
            if plan.cost > 1.3 * best.cost:
                break
            best = min(best, plan, key=attrgetter("cost"))
        return best

    def _costed(self, stages: range, live: int, step: int, everywhere: int) -> Plan:
        before, after = self._asked[stages.start], self._asked[stages.stop]
        on_grid = step > 0 and gcd(*self._grids[stages.start : stages.stop]) % step == 0
        tables, *sides = self._shape
        entries = tables * prod(-(-side // step) if on_grid else side for side in sides)
        cost, copied = _QUESTION * (after - before), set()
        for bits, so_far in self._reads.items():
            reads, weight = so_far[stages.stop] - so_far[stages.start], bits / 16
            copying = _COPY_WINDOW + (_COPY_ENTRY * entries + _FROM_COPY * reads) * weight
            if everywhere:
                cost += _SLICE * reads * weight
            else:
                cost += min(copying, _GATHER * reads)
                copied |= {bits} if copying < _GATHER * reads else set()
        rejected = 1 - ((before + 4) / (after + 4)) ** _FALL
        cost = (_RUN + cost * (everywhere or live)) / live / rejected
        held = max(entries if copied else 0, (after - before) // 2, 1)
        block = min(self._block, max(_MOST_ENTRIES // held, 1))
        return Plan(stages, frozenset(copied), everywhere > 0, on_grid, block, cost)


def _roughly(count: int) -> int:
    """The count to three binary digits, so that few plans serve for all."""
    spare = max(count.bit_length() - 3, 0)
    return count >> spare << spare
