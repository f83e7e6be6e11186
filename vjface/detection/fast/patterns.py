"""The questions of an LBP cascade: codes from the cells' sums, against sets of codes."""

from typing import NamedTuple

import numpy as np

from vjface.detection.fast.differences import Recipe, factored
from vjface.detection.fast.questions import Kind, Questions
from vjface.detection.fast.readers import Slices
from vjface.features import lbp

# Among a feature's 4x4 corners, a cell's terms from its first.
_CELL_TERMS = ((0, 1), (5, 1), (1, -1), (4, -1))
# With fewer windows wanted, their cells are picked out before they are compared.
SPARSE_SHARE = 0.2


class _Cells(NamedTuple):
    """Cells of an LBP feature whose sums are one run, at (y, x) steps from the first."""

    recipe: Recipe
    places: dict[int, tuple[int, int]]


class Patterns(Kind):
    """LBP features, as the 4x4 corners of their cells, against sets of codes."""

    def __init__(self, questions: Questions, bits: int, row: int) -> None:
        super().__init__(questions, bits, row)
        self._sets, self._unsigned = questions.tests.T.copy(), f"u{bits // 8}"
        self._set_starts = np.arange(0, self._sets.size, lbp.CODES).reshape(-1, 1)

    def from_entries(self, entries: np.ndarray, factors: np.ndarray, out: np.ndarray) -> None:
        for some in self._blocks(4 * len(factors)):
            rows, starts, answers = self._rows[:, some], self._set_starts[some], out[some]
            grids = entries.take(rows, 0, None, "wrap").view(self._unsigned).reshape(4, 4, -1)
            strips = grids[1:] - grids[:-1]
            sums = strips[:, 1:] - strips[:, :-1]
            centres = sums[1, 1]
            codes = np.einsum("ijn,ij->n", (sums >= centres).view(np.uint8), lbp.BITS)
            self._sets.take(codes.reshape(answers.shape) + starts, None, answers, "wrap")

    def from_slices(self, slices: Slices, factors: np.ndarray, out: np.ndarray) -> None:
        if slices.step not in self._recipes:
            grids = self.corners.take(self._rows).T.tolist()
            self._recipes[slices.step] = [self._in_phase(grid, slices.step) for grid in grids]
        for phases, table, answers in zip(self._recipes[slices.step], self._sets, out, strict=True):
            cells: dict[int, np.ndarray] = {}
            for recipe, places in phases:
                starts = {bit: y * slices.row + x for bit, (y, x) in places.items()}
                sums = slices.sums(recipe, max(starts.values())).view(self._unsigned)
                cells |= {bit: sums[n : n + slices.length] for bit, n in starts.items()}
            is_sparse = len(factors) < SPARSE_SHARE * slices.length
            if is_sparse:
                cells = {bit: slices.picked(sums) for bit, sums in cells.items()}
            centres = cells.pop(0)
            codes = np.greater_equal(cells.pop(128), centres).view(np.uint8)
            for _, sums in sorted(cells.items(), reverse=True):
                codes += codes
                codes += (sums >= centres).view(np.uint8)
            codes = codes if is_sparse else slices.picked(codes)
            # Twice as fast as `take`, which first widens its indices.
            answers[:] = np.frombuffer(codes.tobytes().translate(table), np.uint8)

    def _in_phase(self, grid: list[int], step: int) -> list[_Cells]:
        """A feature's cells, by their bits, with those together that are whole steps apart."""
        width, height = grid[1] - grid[0], (grid[4] - grid[0]) // self._row
        phases: dict[tuple[int, int], _Cells] = {}
        for (j, i), bit in np.ndenumerate(lbp.BITS):
            (y, phase_y), (x, phase_x) = divmod(j * height, step), divmod(i * width, step)
            if (phase_y, phase_x) not in phases:
                terms = tuple((grid[4 * j + i + at], by) for at, by in _CELL_TERMS)
                phases[phase_y, phase_x] = _Cells(factored(terms, self._row, step), {})
            phases[phase_y, phase_x].places[int(bit)] = y, x
        return [_Cells(recipe, _from_first(places)) for recipe, places in phases.values()]


def _from_first(places: dict[int, tuple[int, int]]) -> dict[int, tuple[int, int]]:
    top, left = min(places.values())
    return {bit: (y - top, x - left) for bit, (y, x) in places.items()}
