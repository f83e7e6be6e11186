"""Integral images: the sum of any rectangle from four look-ups (Viola and Jones, 2001)."""

import numpy as np
lazy from numpy.typing import ArrayLike

from vjface.errors import OptionError

# Pixel counts or places: one, or an array of them for many rectangles at once.
type Pixels = int | np.ndarray


def integral_image(image: ArrayLike) -> np.ndarray:
    """(H, W) numbers to (H + 1, W + 1), where `table[y, x]` is `image[:y, :x].sum()`.

    Further axes, such as colours, are summed apart. Sums of integers are exact.

    >>> integral_image([[1, 2], [3, 4]]).tolist()
    [[0, 0, 0], [0, 1, 3], [0, 4, 10]]
    """
    pixels = _widened(image)
    table = np.zeros((len(pixels) + 1, pixels.shape[1] + 1, *pixels.shape[2:]), pixels.dtype)
    table[1:, 1:] = pixels.cumsum(axis=0).cumsum(axis=1)
    return table


def rectangle_sum(
    table: np.ndarray, x: Pixels, y: Pixels, width: Pixels, height: Pixels
) -> np.ndarray:
    """`image[y : y + height, x : x + width].sum()`, from the image's `integral_image`.

    >>> int(rectangle_sum(integral_image([[1, 2], [3, 4]]), 1, 0, 1, 2))
    6
    """
    right, bottom = x + width, y + height
    _check_inside(table, [x, y, width, height], right, bottom)
    top_left, top_right = table[y, x], table[y, right]
    bottom_left, bottom_right = table[bottom, x], table[bottom, right]
    return bottom_right - bottom_left - top_right + top_left


def tilted_integral_image(image: ArrayLike) -> np.ndarray:
    """The table for rectangles turned by 45 degrees (Lienhart and Maydt, 2002).

    `table[y, x]` sums the triangle that opens upward from the pixel at (x - 1, y - 1).
    """
    upright = integral_image(image)
    rows = np.diff(upright, axis=0)
    table, columns = np.zeros_like(upright), np.arange(upright.shape[1])
    for y in range(1, len(table)):
        for reach, row in enumerate(rows[y - 1 :: -1]):
            ends, starts = (row.take(columns + step, 0, mode="clip") for step in (reach, ~reach))
            table[y] += ends - starts
    return table


def tilted_sum(
    table: np.ndarray, x: Pixels, y: Pixels, width: Pixels, height: Pixels
) -> np.ndarray:
    """The rectangle that hangs from (x, y), `width` down to the right and `height` to the left."""
    _check_inside(table, [x - height, y, width, height], x + width, y + width + height)
    top, bottom = table[y, x], table[y + width + height, x + width - height]
    left, right = table[y + height, x - height], table[y + width, x + width]
    return top + bottom - left - right


def _widened(image: ArrayLike) -> np.ndarray:
    """The image in a type that holds its sum."""
    pixels = np.asarray(image)
    if pixels.ndim < 2 or pixels.dtype.kind not in "buif":
        raise OptionError(f"expected (H, W) real numbers, not {pixels.dtype} {pixels.shape}")
    if pixels.dtype.kind == "f":
        return pixels.astype(np.float64)
    largest = max(int(pixels.max(initial=0)), -int(pixels.min(initial=0)))
    return pixels.astype(np.int64 if largest * pixels.size < 2**63 else object)


def _check_inside(table: np.ndarray, counts: list[Pixels], right: Pixels, bottom: Pixels) -> None:
    height, width = len(table) - 1, table.shape[1] - 1
    if any(np.any(count < 0) for count in counts) or np.any((right > width) | (bottom > height)):
        raise OptionError(f"the rectangle does not lie inside the {width}x{height} image")
