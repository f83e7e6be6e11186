"""Intersection over union between detections and the truth's boxes or ellipses."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from vjface.boxes import area, iou

_PAIRS_AT_ONCE = 2**17


class Regions(NamedTuple):
    """True regions: `images` (M,), `boxes` (M, 4) and `ignore` (M,).

    ellipses: (M, 5) radii, angle and centre of the ellipse that a box bounds; else NaN.
    frames: (M, 4) the image that cuts each ellipse, as a box; NaN where it is not known.
    """

    images: np.ndarray
    boxes: np.ndarray
    ignore: np.ndarray
    ellipses: np.ndarray
    frames: np.ndarray

    def overlap(self, which: np.ndarray, boxes: np.ndarray) -> np.ndarray:
        """(N,) overlaps of the regions at indices `which` (N,) with `boxes` (N, 4)."""
        result = iou(boxes, self.boxes[which])
        curved = (result > 0) & ~np.isnan(self.ellipses[which, 0])
        rows = which[curved]
        result[curved] = ellipse_iou(self.ellipses[rows], boxes[curved], self.frames[rows])
        return result


class Pairs(NamedTuple):
    """(K,) each: a detection's index, a region's index, and their overlap."""

    detections: np.ndarray
    regions: np.ndarray
    overlaps: np.ndarray


def overlapping(regions: Regions, images: np.ndarray, boxes: np.ndarray, above: float) -> Pairs:
    """Every detection and region of one image whose overlap is greater than `above`."""
    parts = [Pairs(np.empty(0, np.intp), np.empty(0, np.intp), np.empty(0))]
    for detections, which in _nearby(regions, images, boxes):
        overlaps = regions.overlap(which, boxes[detections])
        keep = exceeds(overlaps, above)
        parts.append(Pairs(detections[keep], which[keep], overlaps[keep]))
    return Pairs(*map(np.concatenate, zip(*parts, strict=True)))


def exceeds(overlaps: np.ndarray, threshold: float) -> np.ndarray:
    """Strictly: an overlap of exactly 0.5 must not pass because decimals round in binary."""
    return overlaps > threshold + 1e-9


def _nearby(
    regions: Regions, images: np.ndarray, boxes: np.ndarray
) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """Chunks of detection and region indices: pairs in one image that are close along x."""
    widest = np.zeros(max(images.max(initial=0), regions.images.max(initial=0)) + 1)
    np.maximum.at(widest, regions.images, regions.boxes[:, 2])
    # Complex numbers sort by their real part first: here by image, then by left edge.
    keys = regions.images + 1j * regions.boxes[:, 0]
    order = np.argsort(keys)
    first = np.searchsorted(keys[order], images + 1j * (boxes[:, 0] - widest[images]))
    last = np.searchsorted(keys[order], images + 1j * (boxes[:, 0] + boxes[:, 2]))
    ends = np.cumsum(last - first)
    total = int(ends[-1]) if len(ends) else 0
    for start in range(0, total, _PAIRS_AT_ONCE):
        pairs = np.arange(start, min(start + _PAIRS_AT_ONCE, total))
        detections = np.searchsorted(ends, pairs, side="right")
        yield detections, order[last[detections] - (ends[detections] - pairs)]


def ellipse_iou(ellipses: np.ndarray, boxes: np.ndarray, frames: np.ndarray) -> np.ndarray:
    """Exact overlaps of (N, 5) filled ellipses and (N, 4) boxes, both cut to (N, 4) frames."""
    ellipse_area = np.pi * ellipses[:, 0] * ellipses[:, 1]
    framed = ~np.isnan(frames[:, 0])
    inside, frames = boxes[framed], frames[framed]
    corner = np.maximum(inside[:, :2], frames[:, :2])
    end = np.minimum(inside[:, :2] + inside[:, 2:], frames[:, :2] + frames[:, 2:])
    boxes = boxes.copy()
    boxes[framed] = np.hstack([corner, np.maximum(end - corner, 0)])
    ellipse_area[framed] = _ellipse_intersection(ellipses[framed], frames)
    shared = _ellipse_intersection(ellipses, boxes)
    return shared / np.maximum(ellipse_area + area(boxes) - shared, 1e-6)


def _ellipse_intersection(ellipses: np.ndarray, boxes: np.ndarray) -> np.ndarray:
    """Map each ellipse to the unit disc, and sum what the disc shares with each side's triangle."""
    major, minor, angle, x, y = ellipses.T[:, :, None]
    left, top, width, height = boxes.T[:, :, None]
    corners = left - x + width * (0, 1, 1, 0) + 1j * (top - y + height * (0, 0, 1, 1))
    # With y down, the major axis points along (cos a, sin a).
    turned = corners * np.exp(-1j * angle)
    start = turned.real / major + 1j * turned.imag / minor
    end = np.roll(start, -1, axis=1)
    side = end - start
    # The side is inside the disc from `enter` to `leave`; outside, the triangle is cut to a sector.
    length_squared = np.maximum(np.abs(side) ** 2, 1e-30)
    nearest = -(start.conj() * side).real / length_squared
    reach = np.sqrt(np.maximum(1 - np.abs(start + nearest * side) ** 2, 0) / length_squared)
    enter = start + np.clip(nearest - reach, 0, 1) * side
    leave = start + np.clip(nearest + reach, 0, 1) * side
    twice = _sector(start, enter) + (enter.conj() * leave).imag + _sector(leave, end)
    return np.abs(twice.sum(axis=1)) / 2 * ellipses[:, 0] * ellipses[:, 1]


def _sector(start: np.ndarray, end: np.ndarray) -> np.ndarray:
    # At the disc's centre an angle means nothing, and the sector is empty.
    return np.where(np.abs(end - start) < 1e-12, 0, np.angle(start.conj() * end))
