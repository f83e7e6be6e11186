"""Shrinking and enlarging in 8-bit arithmetic, several times as fast as Pillow."""

from typing import NamedTuple

import numpy as np

from vjface.features.pixels import halved, mean

_STRIP_PIXELS = 1 << 18
# Shrinking by more than this would skip pixels, so the image is halved first.
_HALVE_FROM = 1.75


class Octaves:
    """A layer that is halved as the scales rise, so that sampling it skips no pixel."""

    def __init__(self, pixels: np.ndarray) -> None:
        self._pixels, self._scale = pixels, 1

    def sampled(self, scale: float, shape: list[int], padding: int) -> np.ndarray:
        """`shape` samples, `scale` pixels apart, and `padding` more that repeat each edge."""
        while scale >= _HALVE_FROM * self._scale and min(self._pixels.shape) > 1:
            self._pixels, self._scale = halved(self._pixels), self._scale * 2
        rows, columns = (
            _taps(length, count, scale / self._scale, padding)
            for length, count in zip(self._pixels.shape, shape, strict=True)
        )
        return _sampled(self._pixels, rows, columns)


class _Taps(NamedTuple):
    """For each of a level's pixels along one side, the two octave pixels that it is the mean of.

    They are the same or neighbours. `either` indexes the octave's pixels followed by their means.
    """

    before: np.ndarray
    after: np.ndarray
    either: np.ndarray


def _taps(length: int, count: int, scale: float, padding: int) -> _Taps:
    exact = np.arange(-padding, count + padding) * (2 * scale) + (2 * scale - 1) / 2
    halves = np.maximum(exact.astype(np.intp), 0)
    np.minimum(halves, 2 * (length - 1), out=halves)
    before, is_between = halves >> 1, halves & 1
    return _Taps(before, before + is_between, before + is_between * length)


def _sampled(source: np.ndarray, rows: _Taps, columns: _Taps) -> np.ndarray:
    """Bilinear interpolation to the nearest half pixel, which needs only 8-bit averages."""
    result = np.empty((len(rows.before), len(columns.before)), np.uint8)
    strip = max(_STRIP_PIXELS // source.shape[1], 1)
    for start in range(0, len(result), strip):
        part = slice(start, start + strip)
        before, after, out = rows.before[part], rows.after[part], result[part]
        whole = mean(source.take(before, 0), source.take(after, 0))
        # Averaged flat, which is faster. The mean across a row's end is never read.
        flat, between = whole.ravel(), np.empty_like(whole)
        between.ravel()[:-1] = mean(flat[:-1], flat[1:])
        np.concatenate([whole, between], axis=1).take(columns.either, 1, out, "wrap")
    return result
