"""Training windows as a matrix of integral images, on which any feature is a few rows."""

from concurrent.futures import Executor
from typing import NamedTuple

import numpy as np

from vjface.cascade import Cascade, Tree
from vjface.classify import tree_votes
from vjface.detection.fast.sheets import stacked
from vjface.detection.fast.tables import Tables
from vjface.features.corners import corner_weights, normalised, weighted_sum
from vjface.features.rectangles import Feature
from vjface.parallel import ordered_map
from vjface.training.scratch import Scratch, SharedArray
from vjface.training.search.rows import row_sums

# Normalised values lie within about 1.5 of zero, so this scale suits 16 bits.
_ROUGH_SCALE = 1 << 14
_CORNERS_A_TASK = 1 << 22
_CORNERS_A_BLOCK = 1 << 17


class Samples(NamedTuple):
    """N windows, in shared memory.

    cascade: has their window and family, and no stages.
    corners: (corners, N) int32 integral images.
    factors: (N,) float32 normalisers.
    rough: (N, corners) int16, the product of those two, rounded: quick to draw from and to add.
    """

    cascade: Cascade
    corners: SharedArray
    factors: SharedArray
    rough: SharedArray

    @property
    def window(self) -> tuple[int, int]:
        return self.cascade.cells

    @property
    def size(self) -> int:
        return self.factors.shape[0]

    def values(self, feature: Feature) -> np.ndarray:
        """(N,) float32 values, exactly as detection computes them."""
        corners, terms = self.corners.array, corner_weights(feature, self.window)
        sums = weighted_sum((corners[corner], weight) for corner, weight in terms)
        return normalised(sums, self.factors.array)

    def values_of_rows(self, rows: np.ndarray) -> np.ndarray:
        """(K, N) float32 values of K features of one shape."""
        sums = row_sums(rows, self.corners.array, self.window)
        return normalised(sums, self.factors.array)

    def votes(self, tree: Tree) -> np.ndarray:
        """(N,) float32 votes."""
        return tree_votes(tree, self.values)

    def filled(self, patches: np.ndarray, executor: Executor | None = None) -> Samples:
        """(N, planes, h, w) patches as samples, in the memory of these, which must hold N."""
        count, corners = len(patches), self.corners.shape[0]
        samples = Samples(
            self.cascade,
            self.corners.resized(corners, count),
            self.factors.resized(count),
            self.rough.resized(count, corners),
        )
        step = _CORNERS_A_TASK // corners
        tasks = ((samples, i, patches[i : i + step]) for i in range(0, count, step))
        list(ordered_map(executor, _fill, tasks))
        return samples


def bytes_a_sample(cascade: Cascade) -> int:
    """The memory that one training window takes, with the copies of its cells."""
    return _corner_count(cascade) * 10 + 100


def _corner_count(cascade: Cascade) -> int:
    return len(cascade.family.plane_names) * (cascade.cells[0] + 1) * (cascade.cells[1] + 1)


def reserve(scratch: Scratch, cascade: Cascade, count: int) -> Samples:
    """Room for `count` of the cascade's windows."""
    corners = _corner_count(cascade)
    return Samples(
        Cascade(cascade.window, cascade.box, (), min_deviation=0, features=cascade.features),
        scratch.zeros((corners, count), np.int32),
        scratch.zeros((count,), np.float32),
        scratch.zeros((count, corners), np.int16),
    )


def _fill(task: tuple[Samples, int, np.ndarray]) -> None:
    samples, first, patches = task
    cascade, (width, height) = samples.cascade, samples.window
    step = max(_CORNERS_A_BLOCK // samples.corners.shape[0], 1)
    for start in range(0, len(patches), step):
        block = patches[start : start + step]
        tables = Tables(stacked(cascade.patches(block)), cascade)
        corners = tables.corners(np.arange(len(block)))
        # Take away the patches stacked above, which would swamp the rounding below.
        by_row = corners.reshape(-1, height + 1, (width + 1) * len(block))
        by_row -= by_row.take([0], axis=1)
        place = slice(first + start, first + start + len(block))
        samples.corners.array[:, place] = corners
        samples.factors.array[place] = tables.factors
        scaled = normalised(corners, tables.factors * _ROUGH_SCALE)
        # Entries wrap around in 16 bits, which cancels in a feature's sum.
        samples.rough.array[place] = np.rint(scaled, out=scaled).astype(np.int32).T
