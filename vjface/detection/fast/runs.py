"""The summed votes of a run of stages, for many windows, in as few NumPy calls as can be."""

from itertools import pairwise
from typing import NamedTuple

import numpy as np

from vjface.cascade import Cascade
from vjface.detection.fast.patterns import Patterns
from vjface.detection.fast.questions import NARROW, ROUNDED, Kind, RoundedSums, Sums
from vjface.detection.fast.tables import Tables
from vjface.detection.fast.votes import Votes

# NumPy copies rows that are shorter than its buffer before it broadcasts over them.
_BUFFER = 2048
_FEW_WINDOWS, _MANY_WINDOWS = 100, 8000


class Run:
    """Some stages' questions, in a `Kind` for each size of sum. None is below `least_size`."""

    def __init__(self, cascade: Cascade, votes: Votes, stages: range, least_size: int) -> None:
        first, end = votes.question_firsts[stages.start], votes.question_firsts[stages.stop]
        sizes = votes.questions.sizes[first:end].clip(least_size)
        order = np.lexsort((votes.questions.reads[first:end], sizes))
        self.kinds: dict[int, Kind] = {}
        for size in sorted(set(sizes.tolist())):
            own = votes.questions.at(first + order.compress(sizes.take(order) == size))
            kind = Patterns if cascade.family.by_codes else RoundedSums if size == ROUNDED else Sums
            self.kinds[size] = kind(own, 16 if size == NARROW else 32, cascade.cells[0] + 1)

        firsts = votes.group_firsts[stages.start : stages.stop + 1]
        groups = slice(firsts[0], firsts[-1])
        self.count, self.stages = end - first, stages
        self._sizes: list[int] = np.count_nonzero(votes.digits[groups], axis=1).tolist()
        used = groups, slice(max(self._sizes))
        self._members = order.argsort().take(votes.members[used] - first)
        self._digits, self._table_starts = votes.digits[used].copy(), votes.table_starts[groups]
        self.tables, self._bounds = votes.tables, [each - firsts[0] for each in firsts]

    def add_up(self, answers: np.ndarray, out: np.ndarray) -> None:
        """Fill (stages, N) with votes, from the kinds' (Q, N) answers."""
        stages = zip(pairwise(self._bounds), out, strict=True)
        if out.shape[1] >= _MANY_WINDOWS:
            for (first, end), total in stages:
                self._group_votes(first, answers, total)
                for group in range(first + 1, end):
                    total += self._group_votes(group, answers)
            return
        codes = np.einsum("gkn,gk->gn", answers.take(self._members, 0, None, "wrap"), self._digits)
        votes = self.tables.take(codes + self._table_starts, None, None, "wrap")
        if out.shape[1] < _FEW_WINDOWS:
            np.add.reduceat(votes, self._bounds[:-1], out=out)
            return
        for (first, end), total in stages:
            own = votes[first:end]
            np.add.reduce(own, out=total)

    def _group_votes(
        self, group: int, answers: np.ndarray, out: np.ndarray | None = None
    ) -> np.ndarray:
        size, start = self._sizes[group], self._table_starts.item(group)
        members, digits = self._members[group, :size], self._digits[group, :size]
        codes = np.einsum("kn,k->n", answers.take(members, 0, None, "wrap"), digits)
        return self.tables[start:].take(codes, None, out, "wrap")


class Plan(NamedTuple):
    """A run, and how to read windows for it.

    sliced: the sizes of sum that are read by slices. Others are gathered.
    is_dense: rejected windows are scored too, which saves picking out the others.
    block: how many windows to take at a time.
    """

    run: Run
    sliced: list[int]
    is_dense: bool
    block: int

    @np.errstate()  # Restores the buffer's size.
    def votes(self, tables: Tables, windows: np.ndarray | None) -> np.ndarray:
        """The (stages, N) votes of some rising windows, or of all."""
        np.setbufsize(_BUFFER)
        run, count = self.run, len(tables.factors if windows is None else windows)
        votes = np.empty((len(run.stages), count), run.tables.dtype)
        step = -(-count // -(-count // self.block))
        for start in range(0, count, step):
            end = min(start + step, count)
            some = range(start, end) if windows is None else windows[start:end]
            factors = tables.factors[start:end] if windows is None else tables.factors.take(some)
            rest = answers = np.empty((run.count, end - start), np.uint8)
            for size, kind in run.kinds.items():
                own, rest = rest[: kind.count], rest[kind.count :]
                if size in self.sliced or isinstance(some, range):
                    kind.from_slices(tables.slices(kind.bits, kind.corners, some), factors, own)
                else:
                    kind.from_entries(tables.gathered(kind.bits, kind.corners, some), factors, own)
            out = votes[:, start:end]
            run.add_up(answers, out)
        return votes
