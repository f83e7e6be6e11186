"""A scan's hits taken through the model's looks, each of which rejects most and moves the rest."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from vjface.cascade import Cascade
from vjface.detection.fast.resampling import Octaves
from vjface.detection.merge import Finds
from vjface.detection.poses import Atlas, Poses
from vjface.detection.pyramid import image_layers
from vjface.features.gradients import CELL, gradient_cells
from vjface.look import CARRIED, SPAN, Look

# So many patches stay in the processor's cache.
_AT_ONCE = 128
# A look of so few cells a side does as well without interpolation.
_ROUGH_UP_TO = 6
_MOST_RESIZED = np.log(1.4)
# A near miss ends within 1 of the last threshold.
_LEAST_PROGRESS = 0.25
# Hits are alike if they share a bin of these box widths, logs of width, and radians.
_PLACE_BIN, _SIZE_BIN, _ANGLE_BIN = 0.5, 1 / 3, np.pi / 4


class Candidates(NamedTuple):
    """N hits, their (N,) scores, and the (N,) count of the scan's windows that each stands for."""

    poses: Poses
    scores: np.ndarray
    counts: np.ndarray

    def at(self, chosen: np.ndarray) -> Candidates:
        return Candidates(self.poses.at(chosen), self.scores[chosen], self.counts[chosen])


def atlas_of(image: np.ndarray, cascade: Cascade) -> Atlas:
    """A uint8 image as the model's looks read it."""
    return Atlas(image_layers(image, cascade)[0])


def thinned(cascade: Cascade, poses: Poses, totals: np.ndarray) -> Candidates:
    """The best of each set of like hits, which a look would move to the same place.

    Their scores start from their margins at the last stage.
    """
    kinds, scores = np.log(poses.axes), totals - cascade.stages[-1].threshold
    sizes, angles = np.rint(kinds.real / _SIZE_BIN), np.rint(kinds.imag / _ANGLE_BIN)
    places = poses.centres / (_PLACE_BIN * np.exp(sizes * _SIZE_BIN))
    bins = np.array([sizes * 16 + angles, np.floor(places.imag), np.floor(places.real)])
    order = np.lexsort((poses.centres, -scores, *bins))
    firsts = np.flatnonzero(np.diff(bins.take(order, axis=1), prepend=np.nan).any(axis=0))
    best = order.take(firsts)
    return Candidates(poses.at(best), scores.take(best), np.diff(firsts, append=len(order)))


def cells_at(cascade: Cascade, atlas: Atlas, poses: Poses, cells: int) -> Iterator[np.ndarray]:
    """What a look of so many `cells` a side reads there: (cells, N) uint8, a few at a time."""
    span, count = (SPAN, SPAN * cascade.box_shape), len(poses.axes)
    step = -(-count // -(-count // _AT_ONCE)) if count else 1
    for start in range(0, count, step):
        patches = atlas.patches(
            poses.at(slice(start, start + step)), CELL * cells + 1, span, cells <= _ROUGH_UP_TO
        )
        yield gradient_cells(patches).reshape(-1, patches.shape[-1])


def after_look(cascade: Cascade, look: Look, atlas: Atlas, found: Candidates) -> Candidates:
    """All the candidates, as one look scores and moves them."""
    scores, offsets = [np.empty(0)], [np.empty((4, 0))]
    for values in map(look.values, cells_at(cascade, atlas, found.poses, look.cells)):
        scores.append(look.scores(values))
        offsets.append(look.offsets(values))
    totals = np.hstack(scores) + CARRIED * found.scores
    return Candidates(found.poses.moved(np.hstack(offsets)), totals, found.counts)


def after_looks(cascade: Cascade, atlas: Atlas, found: Candidates) -> Candidates:
    """The candidates that pass every look, where the last one puts them."""
    for look in cascade.looks:
        found = after_look(cascade, look, atlas, found)
        found = found.at(found.scores >= look.threshold)
    return found


def looked_at(
    cascade: Cascade,
    grey: Octaves,
    hits: Finds,
    sizes: tuple[float | None, float | None],
    near_misses: bool,
) -> Finds:
    """What the looks leave of a scan's hits in a picture, with widths in the range `sizes`.

    With `near_misses` no look rejects any, and those that end well have a progress below 1.
    """
    if not (cascade.looks and len(hits.totals)):
        return hits
    centres, axes = Poses.of(hits.boxes)
    atlas = Atlas(grey)
    found = thinned(cascade, Poses(centres, axes * hits.ways), hits.totals)
    if near_misses:
        found, progress = _without_vetoes(cascade, atlas, found)
    else:
        found = after_looks(cascade, atlas, found)
        progress = np.ones(len(found.scores))
    centres, axes = found.poses
    # As in any scan, an object just outside the range is found, and given the nearest size.
    changes = abs(axes).clip(*sizes) / abs(axes)
    boxes = Poses(centres, axes * changes).boxes(cascade.box_shape)
    kept = (abs(np.log(changes)) < _MOST_RESIZED) & (progress > _LEAST_PROGRESS)
    # Looks move a window anywhere within its stride, so it counts for all the places there.
    counts = found.counts * cascade.scan.stride**2
    return Finds(boxes, found.scores, progress, np.sign(axes), counts).at(kept)


def _without_vetoes(
    cascade: Cascade, atlas: Atlas, found: Candidates
) -> tuple[Candidates, np.ndarray]:
    """All the candidates after every look, and their (N,) progress: 1 if they passed each."""
    passed = np.ones(len(found.scores), bool)
    for look in cascade.looks:
        found = after_look(cascade, look, atlas, found)
        margins = found.scores - look.threshold
        passed &= margins >= 0
    return found, np.where(passed, 1, (1 + margins / (1 + abs(margins))) / 2)
