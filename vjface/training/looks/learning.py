"""One look learnt from its samples: the correction, the templates, and then the ferns."""

from collections.abc import Callable
from dataclasses import replace
from itertools import islice, product
from typing import NamedTuple

import numpy as np

from vjface.boosting.ferns import BINS, DEPTH, boost_ferns
from vjface.look import CARRIED, CORRECTION_UNIT, VOTE_UNIT, Look, part_cells
from vjface.training.looks.frames import Shown
from vjface.training.looks.mining import FalseHits
from vjface.training.looks.templates import part_templates

_BLOCK = 2048
_RIDGE = 2.5


class Design(NamedTuple):
    """A look's size: parts of `part_side` cells lie `part_step` apart, with `templates` each.

    passed: the share of its negatives that its threshold lets through.
    samples: how many of each class it learns from, for each negative of a stage.
    """

    cells: int
    part_side: int
    part_step: int
    templates: int
    ferns: int
    passed: float
    samples: int

    @property
    def parts(self) -> np.ndarray:
        """(P, 2) first cells."""
        starts = range(0, self.cells - self.part_side + 1, self.part_step)
        return np.array(list(product(starts, repeat=2)), np.int32)


def learn_look(
    design: Design,
    objects: Shown,
    false_hits: FalseHits,
    reaches: np.ndarray,
    rng: np.random.Generator,
    report: Callable[[str, float], None],
) -> Look:
    """`reaches` (N,) marks the false hits that passed all so far, which set the threshold.

    `report` is told a task, and the share of it that is done.
    """
    parts, side, others = design.parts, design.part_side, false_hits.cells
    templates = [
        part_templates(objects.cells, others, members, design.templates, rng)
        for members in part_cells(design.cells, parts, side)
    ]
    none = np.empty((0, DEPTH), np.int32)
    look = Look(design.cells, parts, np.array(templates), none, none, none, 0, _correction(objects))

    bins, edges = _binned(look, np.hstack([objects.cells, others]))
    labels = np.repeat(np.array([1, -1], np.int8), [objects.cells.shape[1], others.shape[1]])
    ferns = []
    for fern in islice(boost_ferns(bins, labels, rng), design.ferns):
        ferns.append(fern)
        report("boosting", len(ferns) / design.ferns)
    questions, cuts, votes = map(np.array, zip(*ferns, strict=True))
    look = replace(
        look,
        questions=questions.astype(np.int32),
        cuts=edges[questions, cuts].astype(np.int32),
        votes=np.rint(votes / VOTE_UNIT).astype(np.int32),
    )
    some = np.flatnonzero(reaches)[:: int(reaches.sum()) // 20_000 + 1]
    scores = scores_after(look, others[:, some], false_hits.scores[some])
    return replace(look, threshold=float(np.quantile(scores, 1 - design.passed, method="lower")))


def scores_after(look: Look, cells: np.ndarray, before: np.ndarray) -> np.ndarray:
    """The (N,) scores of hits with (cells, N) and those (N,) so far."""
    blocks = np.array_split(cells, cells.shape[1] // 256 + 1, axis=1)
    return np.concatenate([look.scores(look.values(block)) for block in blocks]) + CARRIED * before


def _binned(look: Look, cells: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The (values, N) uint8 bins of (cells, N), and the (values, BINS) least value in each."""
    some = look.values(cells[:, :: cells.shape[1] // 4000 + 1])
    low, high = np.quantile(some, [0.01, 0.99], axis=1, method="lower", keepdims=True)
    steps = np.maximum(np.ceil((high - low) / BINS), 1)
    bins = np.empty((len(some), cells.shape[1]), np.uint8)
    for start in range(0, cells.shape[1], _BLOCK):
        values = look.values(cells[:, start : start + _BLOCK])
        bins[:, start : start + _BLOCK] = ((values - low) / steps).clip(0, BINS - 1)
    return bins, low + steps * np.arange(BINS)


def _correction(objects: Shown) -> np.ndarray:
    """A ridge regression from the cells to the offsets, as (4, cells + 1) whole numbers."""
    cells, offsets, _ = objects
    mean, count = cells.mean(axis=1, keepdims=True), cells.shape[1]
    squares, products = _RIDGE * count * np.eye(len(cells)), np.zeros((len(cells), 4))
    for start in range(0, count, _BLOCK):
        block = cells[:, start : start + _BLOCK] - mean
        squares += block @ block.T
        products += block @ offsets[:, start : start + _BLOCK].T
    weights = np.rint(np.linalg.solve(squares, products).T / CORRECTION_UNIT)
    constants = offsets.mean(axis=1, keepdims=True) / CORRECTION_UNIT - weights @ mean
    return np.hstack([weights, np.rint(constants)]).astype(np.int32)
