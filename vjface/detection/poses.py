"""Boxes that may be turned, and the patches that they frame. Points are x + iy, with y down."""

from typing import NamedTuple

import numpy as np

from vjface.detection.fast.resampling import Octaves
from vjface.features.pixels import fill_padded

# A correction was fitted to misses of about a tenth, and says nothing about far larger ones.
_MOST_OFFSET = 0.5
# An octave is read from this step between samples, in its pixels, up to twice that.
_LEAST_STEP = 0.8
# Places are counted in this many binary digits of a pixel.
_BITS = 4
# Repeated pixels around each octave, so that no place needs to be checked.
_BORDER = 32


class Poses(NamedTuple):
    """N boxes: their (N,) centres, and the (N,) steps along their top edges, from the left."""

    centres: np.ndarray
    axes: np.ndarray

    @classmethod
    def of(cls, boxes: np.ndarray) -> Poses:
        """(N, 4) upright boxes."""
        x, y, width, height = boxes.T
        return cls(x + width / 2 + 1j * (y + height / 2), width + 0j)

    def boxes(self, shape: float) -> np.ndarray:
        """(N, 4) upright boxes with these centres and widths, `shape` times as tall as wide."""
        width = abs(self.axes)
        corners = self.centres - width * (1 + 1j * shape) / 2
        return np.column_stack([corners.real, corners.imag, width, width * shape])

    def at(self, chosen: np.ndarray | slice) -> Poses:
        return Poses(self.centres[chosen], self.axes[chosen])

    def moved(self, offsets: np.ndarray) -> Poses:
        """By (4, N): shifts along and down the box in widths, log of growth, radians clockwise."""
        along, down, growth, turn = offsets.clip(-_MOST_OFFSET, _MOST_OFFSET).astype(float)
        centres = self.centres + self.axes * (along + 1j * down)
        return Poses(centres, self.axes * np.exp(growth + 1j * turn))

    def offsets_to(self, others: Poses) -> np.ndarray:
        """The (4, N) that would move these onto the others."""
        shifts, changes = (
            (others.centres - self.centres) / self.axes,
            np.log(others.axes / self.axes),
        )
        return np.array([shifts.real, shifts.imag, changes.real, changes.imag])


class Atlas:
    """An (H, W) uint8 picture at full, half, quarter size and so on, to cut patches from."""

    def __init__(self, grey: np.ndarray | Octaves) -> None:
        octaves = list((grey if isinstance(grey, Octaves) else Octaves(grey)).down_to(_BORDER))
        self._row = octaves[0].shape[1] + 2 * _BORDER
        tops = np.cumulative_sum(
            [len(each) + 2 * _BORDER for each in octaves], include_initial=True
        )
        pixels = np.zeros((tops[-1], self._row), np.uint8)
        for octave, part in zip(octaves, np.split(pixels, tops[1:-1]), strict=True):
            fill_padded(part[:, : octave.shape[1] + 2 * _BORDER], octave, _BORDER)
        self._pixels = pixels.ravel()
        # Where each octave's corner lies, counted from the middle of the first pixel.
        self._origins = 1j * tops[:-1] + (_BORDER - 0.5) * (1 + 1j)

    def patches(
        self, poses: Poses, side: int, span: tuple[float, float], rough: bool
    ) -> np.ndarray:
        """(side, side, N) uint8 over `span` box widths across and down.

        They are interpolated, unless `rough`, which takes a third of the time.
        """
        steps = abs(poses.axes) * (max(span) / side / _LEAST_STEP)
        octaves = np.log2(steps).clip(0, len(self._origins) - 1).astype(np.intp)
        shrunk = 0.5**octaves
        ticks = np.multiply.outer((np.arange(side) - (side - 1) / 2) / side, poses.axes * shrunk)
        # A place is the sum of one from each of these.
        across = ticks * span[0] + (poses.centres * shrunk + self._origins.take(octaves))
        ways = np.array([across, ticks * (1j * span[1])])
        if rough:
            ways = np.rint(ways)
            first, second = (ways.imag * self._row + ways.real).astype(np.intp)
            return self._at(first + np.expand_dims(second, 1))
        ways = np.rint(ways * 2**_BITS)
        x, y = (
            first + np.expand_dims(second, 1)
            for first, second in (ways.real.astype(np.int32), ways.imag.astype(np.int32))
        )
        at = ((y >> _BITS) * self._row + (x >> _BITS)).astype(np.intp)
        right, lower = (places.astype(np.int16) & 2**_BITS - 1 for places in (x, y))
        top_left, top_right, bottom_left, bottom_right = (
            self._at(at, shift).astype(np.int16) for shift in (0, 1, self._row, self._row + 1)
        )
        top, bottom = (
            _between(top_left, top_right, right),
            _between(bottom_left, bottom_right, right),
        )
        return _between(top, bottom, lower).astype(np.uint8)

    def _at(self, places: np.ndarray, shift: int = 0) -> np.ndarray:
        return self._pixels[shift:].take(places, None, None, "wrap")


def _between(first: np.ndarray, second: np.ndarray, shares: np.ndarray) -> np.ndarray:
    """int16 values `shares` of the way from `first` to `second`, which it overwrites."""
    second -= first
    second *= shares
    second += 1 << _BITS - 1
    second >>= _BITS
    second += first
    return second
