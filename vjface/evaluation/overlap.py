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
        result = iou(boxes, self.boxes.take(which, axis=0))
        ellipses, frames = (each.take(which, axis=0) for each in (self.ellipses, self.frames))
        radii = ellipses[:, 0]
        curved = (result > 0) & ~np.isnan(radii)
        chosen = (each.compress(curved, axis=0) for each in (ellipses, boxes, frames))
        result[curved] = ellipse_iou(*chosen)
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
        overlaps = regions.overlap(which, boxes.take(detections, axis=0))
        keep = exceeds(overlaps, above)
        parts.append(Pairs(*(each.compress(keep) for each in (detections, which, overlaps))))
    return Pairs(*map(np.concatenate, zip(*parts, strict=True)))


def exceeds(overlaps: np.ndarray, threshold: float) -> np.ndarray:
    """Strictly: an overlap of exactly 0.5 must not pass because decimals round in binary."""
    return overlaps > threshold + 1e-9


def _nearby(
    regions: Regions, images: np.ndarray, boxes: np.ndarray
) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """Chunks of detection and region indices: pairs in one image that are close along x."""
    true_lefts, _, true_widths, _ = regions.boxes.T
    lefts, _, widths, _ = boxes.T
    widest = np.zeros(max(images.max(initial=0), regions.images.max(initial=0)) + 1)
    np.maximum.at(widest, regions.images, true_widths)
    # Complex numbers sort by their real part first: here by image, then by left edge.
    keys = regions.images + 1j * true_lefts
    order = keys.argsort()
    limits = (lefts - widest.take(images), lefts + widths)
    first, last = (keys.take(order).searchsorted(images + 1j * each) for each in limits)
    ends = (last - first).cumsum()
    offsets = last - ends
    total = int(ends[-1]) if len(ends) else 0
    for start in range(0, total, _PAIRS_AT_ONCE):
        pairs = np.arange(start, min(start + _PAIRS_AT_ONCE, total))
        detections = ends.searchsorted(pairs, side="right")
        yield detections, order.take(pairs + offsets.take(detections))


def ellipse_iou(ellipses: np.ndarray, boxes: np.ndarray, frames: np.ndarray) -> np.ndarray:
    """Exact overlaps of (N, 5) filled ellipses and (N, 4) boxes, both cut to (N, 4) frames."""
    major, minor, *_ = ellipses.T
    corners, sides = np.hsplit(boxes, 2)
    frame_corners, frame_sides = np.hsplit(frames, 2)
    # fmax and fmin pass over the NaN of a frame that is not known.
    starts = np.fmax(corners, frame_corners)
    ends = np.fmin(corners + sides, frame_corners + frame_sides)
    cut = np.hstack([starts, (ends - starts).clip(0)])
    framed_area = _ellipse_intersection(ellipses, np.nan_to_num(frames))
    is_unframed, whole_area = np.isnan(frames).any(axis=1), np.pi * major * minor
    ellipse_area = np.where(is_unframed, whole_area, framed_area)
    shared = _ellipse_intersection(ellipses, cut)
    union = ellipse_area + area(cut) - shared
    return shared / union.clip(1e-6)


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
    length_squared = (abs(side) ** 2).clip(1e-30)
    nearest = -(start.conj() * side).real / length_squared
    depth = 1 - abs(start + nearest * side) ** 2
    reach = (depth.clip(0) / length_squared) ** 0.5
    enter, leave = (start + each.clip(0, 1) * side for each in (nearest - reach, nearest + reach))
    twice = _sector(start, enter) + (enter.conj() * leave).imag + _sector(leave, end)
    return abs(twice.sum(axis=1)) / 2 * (major * minor).ravel()


def _sector(start: np.ndarray, end: np.ndarray) -> np.ndarray:
    angle = np.angle(start.conj() * end)
    # At the disc's centre an angle means nothing, and the sector is empty.
    is_empty = abs(end - start) < 1e-12
    return np.where(is_empty, 0, angle)
