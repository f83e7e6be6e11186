"""Shrinking and enlarging in 8-bit arithmetic, several times as fast as Pillow."""

import itertools
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from vjface.features.pixels import fill_padded, halved, mean

_STRIP_PIXELS = 1 << 18
# Shrinking by more than this would skip pixels, so the image is halved first.
_HALVE_FROM = 1.75


class Octaves:
    """A layer at full, half, quarter size and so on, so that sampling it skips no pixel."""

    def __init__(self, pixels: np.ndarray) -> None:
        self._octaves = [pixels]

    def down_to(self, side: int) -> Iterator[np.ndarray]:
        """Each octave, up to the first that has a side under `side`. They are made only once."""
        for number in itertools.count():
            if number == len(self._octaves):
                self._octaves.append(halved(self._octaves[-1]))
            yield self._octaves[number]
            if min(self._octaves[number].shape) < side:
                return

    def sampled(self, scale: float, shape: list[int], padding: int) -> np.ndarray:
        """`shape` samples, `scale` pixels apart, and `padding` more that repeat each edge."""
        octaves = self.down_to(2)
        pixels = next(octaves)
        while scale >= _HALVE_FROM and (smaller := next(octaves, None)) is not None:
            pixels, scale = smaller, scale / 2
        if abs(scale - 1) < 1e-9 and min(shape):
            level = np.empty([count + 2 * padding for count in shape], np.uint8)
            fill_padded(level, pixels, padding)
            return level
        rows, columns = (
            _taps(length, count, scale, padding)
            for length, count in zip(pixels.shape, shape, strict=True)
        )
        return _sampled(pixels, rows, columns)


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
