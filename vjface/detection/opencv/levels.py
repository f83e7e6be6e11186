"""The pyramid of OpenCV's `detectMultiScale`, to the pixel. Both round in float32."""

from collections.abc import Iterator
from functools import lru_cache

import numpy as np

from vjface.detection.pyramid import Level

type Size = tuple[float, float]

_STRIP_PIXELS = 1 << 16
# Of red, green and blue, in 32768ths.
_GREY_WEIGHTS = (9798, 19235, 3735)


def to_grey(image: np.ndarray) -> np.ndarray:
    """(H, W, 3) uint8 RGB as (H, W), as `cvtColor` gives it. Pillow's differs in a few pixels."""
    grey = np.empty(image.shape[:2], np.uint8)
    step = _STRIP_PIXELS // max(image.shape[1], 1) + 1
    for top in range(0, len(grey), step):
        layers = image[top : top + step].transpose(2, 0, 1).astype(np.uint32, order="C")
        layers *= np.array(_GREY_WEIGHTS, np.uint32).reshape(3, 1, 1)
        grey[top : top + step] = np.add.reduce(layers, dtype=np.uint32, initial=1 << 14) >> 15
    return grey


def scales(
    window: tuple[int, int], size: tuple[int, int], factor: float, least: Size, most: Size
) -> np.ndarray:
    """The float32 scales whose windows are from `least` to `most`, or else the nearest to that."""
    fitting, scale = [], 1.0
    while round(window[0] * scale) <= size[0] and round(window[1] * scale) <= size[1]:
        fitting.append(scale)
        scale *= min(factor, 2.0 * max(size))
    every = np.array(fitting, np.float32)
    sides = np.multiply.outer(every, np.array(window, np.float32)).round()
    kept = every.compress(((sides >= least) & (sides <= most)).all(axis=1))
    if len(kept) or not fitting:
        return kept
    return every.take([np.square(sides - least).sum(axis=1).argmin()])


def levels(grey: np.ndarray, window: tuple[int, int], rising: np.ndarray) -> Iterator[Level]:
    """An (H, W) uint8 image shrunk by each scale, less any rows that OpenCV leaves out."""
    shapes = (np.array(grey.shape, np.float32) / rising.reshape(-1, 1)).round().astype(int).tolist()
    across = grey.T.astype(np.uint16, order="C")
    for scale, (height, width) in zip(rising.tolist(), shapes, strict=True):
        stride = 1 if scale >= 2 else 2
        # OpenCV deals the rows out in equal stripes, which may fall short of the last.
        stripes = -(-(shapes[0][1] + 1 - window[0]) // 32)
        if stripes > 0:
            each = max(-(-((height + 1 - window[1]) // stride) // stripes), 1)
            pixels = grey if scale == 1 else resized(across, height, width)
            yield Level(pixels[None, : stripes * each * stride - 1 + window[1]], scale, 0, stride)


def resized(across: np.ndarray, height: int, width: int) -> np.ndarray:
    """As `cv2.resize` with INTER_LINEAR_EXACT: bilinear, with weights in 256ths.

    `across` is the image, transposed and as uint16. Both passes can then take whole rows.
    """
    columns, weights = _taps(len(across), width, np.uint16)
    rows, row_weights = _taps(across.shape[1], height, np.uint32)
    result = np.empty((height, width), np.uint8)
    step = _STRIP_PIXELS // across.shape[1] + 64
    for left in range(0, width, step):
        own, own_weights = columns[:, left : left + step], weights[:, left : left + step]
        lines = np.einsum("kxy,kx->xy", across.take(own, 0), own_weights)
        lines += 128  # This becomes the half that rounds the result.
        sums = np.einsum("kyx,ky->yx", lines.T.take(rows, 0).astype(np.uint32), row_weights)
        sums >>= 16
        result[:, left : left + step] = sums
    return result


@lru_cache(maxsize=1024)
def _taps(length: int, count: int, dtype: type) -> tuple[np.ndarray, np.ndarray]:
    """For `count` pixels that span `length`: the (2, count) neighbours and weights."""
    places = ((np.arange(count) + 0.5) * (1 / (count / length)) - 0.5).clip(0, length - 1)
    near = places.astype(np.intp)
    far_weights = ((places - near) * 256).round()
    neighbours = np.array([near, np.minimum(near + 1, length - 1)])
    return neighbours, np.array([256 - far_weights, far_weights], dtype)
