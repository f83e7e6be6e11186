"""The image at every size that is scanned."""

from collections.abc import Iterable, Iterator
from typing import NamedTuple

import numpy as np

from vjface.cascade import Cascade

_STRIP_PIXELS = 1 << 18
# Shrinking by more than this would skip pixels, so the image is halved first.
_HALVE_FROM = 1.75


class Level(NamedTuple):
    """(H, W) uint8 `pixels`, padding included, to be scanned at every `stride` pixels.

    `scale` is the size of one of its pixels in the image.
    """

    pixels: np.ndarray
    scale: float
    padding: int
    stride: int


def stretch(grey: np.ndarray) -> np.ndarray:
    """Map the darkest pixel of an (H, W) uint8 image to 0 and the lightest to 255."""
    darkest, lightest = int(grey.min()), int(grey.max())
    if lightest - darkest in (0, 255):
        return grey
    levels = np.interp(np.arange(256), (darkest, lightest), (0, 255)).round().astype(np.uint8)
    return np.frombuffer(grey.tobytes().translate(levels.tobytes()), np.uint8).reshape(grey.shape)


def scales(
    cascade: Cascade,
    shape: tuple[int, ...],
    scale_factor: float | None = None,
    min_size: float | None = None,
    max_size: float | None = None,
) -> Iterator[float]:
    """How much to shrink an image of `shape` for boxes from `min_size` to `max_size` wide."""
    _, _, box_width, box_height = cascade.box
    # An object may overflow the frame, by one side's padding.
    padding = cascade.scan.padding
    largest = min(
        shape[1] / max(cascade.window[0] - 2 * padding, box_width - padding, 1),
        shape[0] / max(cascade.window[1] - 2 * padding, box_height - padding, 1),
        (max_size or np.inf) / box_width,
    )
    scale = (min_size or cascade.window[0]) / box_width
    while scale <= largest * (1 + 1e-9):
        yield scale
        scale *= scale_factor or cascade.scan.scale_factor


def pyramid(grey: np.ndarray, cascade: Cascade, rising_scales: Iterable[float]) -> Iterator[Level]:
    """Yield an (H, W) uint8 image shrunk by each scale, stretched and padded as the model asks.

    Each level is sampled from the halving of the image that is nearest to it in size.
    """
    settings = cascade.scan
    height, width = grey.shape
    octave, octave_scale = stretch(grey) if settings.stretch else grey, 1
    for scale in rising_scales:
        while scale >= _HALVE_FROM * octave_scale and min(octave.shape) > 1:
            octave, octave_scale = _halved(octave), octave_scale * 2
        rows = _taps(height, scale, octave_scale, settings.padding)
        columns = _taps(width, scale, octave_scale, settings.padding)
        is_fine = scale >= (settings.fine_stride_from or np.inf)
        stride = 1 if is_fine else settings.stride
        yield Level(_sampled(octave, rows, columns), scale, settings.padding, stride)


class _Taps(NamedTuple):
    """For each of a level's pixels along one side, the two octave pixels that it is the mean of.

    They are the same or neighbours. `either` indexes the octave's pixels followed by their means.
    """

    before: np.ndarray
    after: np.ndarray
    either: np.ndarray


def _taps(side: int, scale: float, octave_scale: int, padding: int) -> _Taps:
    step, length = 2 * scale / octave_scale, max(side // octave_scale, 1)
    exact = np.arange(-padding, round(side / scale) + padding) * step + (step - 1) / 2
    halves = exact.astype(np.intp).clip(0, 2 * (length - 1))
    before, is_between = halves >> 1, halves & 1
    return _Taps(before, before + is_between, before + is_between * length)


def _sampled(source: np.ndarray, rows: _Taps, columns: _Taps) -> np.ndarray:
    """Bilinear interpolation to the nearest half pixel, which needs only 8-bit averages."""
    result = np.empty((len(rows.before), len(columns.before)), np.uint8)
    strip = max(_STRIP_PIXELS // source.shape[1], 1)
    for start in range(0, len(result), strip):
        part = slice(start, start + strip)
        whole = _mean(source.take(rows.before[part], 0), source.take(rows.after[part], 0))
        # Averaged flat, which is faster. The mean across a row's end is never read.
        flat, between = whole.ravel(), np.empty_like(whole)
        between.ravel()[:-1] = _mean(flat[:-1], flat[1:])
        np.concatenate([whole, between], axis=1).take(columns.either, 1, result[part], "wrap")
    return result


def _halved(pixels: np.ndarray) -> np.ndarray:
    height, width = pixels.shape[0] // 2 * 2, pixels.shape[1] // 2 * 2
    pairs = _mean(pixels[0:height:2, :width], pixels[1:height:2, :width]).view(np.uint16)
    # This rounds up, as `_mean` rounds down, so that halving does not darken the image.
    return ((pairs >> 8) + (pairs & 255) + 1 >> 1).astype(np.uint8)


def _mean(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """The mean of two uint8 arrays, rounded down, without overflow."""
    mean = np.bitwise_xor(first, second, order="C")
    mean >>= 1
    mean += first & second
    return mean
