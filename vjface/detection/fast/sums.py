"""The tables of `integral.py` and the normalisers of `haar.py`, made quickly.

Tables are 16 or 32-bit and may wrap around. The wrap cancels when corners are combined, so
every sum that itself fits is exact.
"""

from functools import reduce
from operator import iadd

import numpy as np

_BAND, _SMALL = 16, 12_000
# Up to this area, (area * deviation) squared fits in 32 bits.
_NARROW_AREA = 514


def wrapping_table(pixels: np.ndarray, dtype: type = np.int32) -> np.ndarray:
    """The (H + 1, W + 1) `integral_image` of (H, W) uint8."""
    return _summed_down(_summed_across(pixels, dtype), dtype)


def wrapping_tables(planes: np.ndarray, dtype: type) -> np.ndarray:
    """(K, H, W) uint8 to (K, H + 1, W + 1), but for constants that cancel in a rectangle's sum."""
    if len(planes) == 1:
        return np.expand_dims(wrapping_table(planes[0], dtype), 0)
    count, height, width = planes.shape
    column = np.zeros((count, height + 1, width), np.uint8)
    column[:, 1:] = planes
    return wrapping_table(column.reshape(-1, width), dtype)[1:].reshape(count, height + 1, -1)


def wrapping_tilted_table(pixels: np.ndarray, dtype: type = np.int32) -> np.ndarray:
    """The `tilted_integral_image`, but for constants that cancel in a `tilted_sum`.

    It is the running sum, along one diagonal and then the other, of each pixel and that above it.
    """
    height, width = len(pixels) + 1, pixels.shape[1] + 1
    # Each cut below drops up to a row from the end.
    pairs = np.zeros((height + 2, width), np.uint16)
    pairs[1:height, 1:] = pixels
    pairs[2 : height + 1, 1:] += pixels
    flat = pairs.ravel()
    for row in (width - 1, width + 1):
        # Cut into rows one shorter or longer than the image's, diagonals become columns.
        flat = _summed_down(flat[: len(flat) // row * row].reshape(-1, row), dtype).ravel()
    return flat[: height * width].reshape(height, width)


def grid_shape(
    shape: tuple[int, ...], window: tuple[int, int], stride: tuple[int, int]
) -> tuple[int, int]:
    """Rows and columns of the windows at every `stride` (x, y) in an image of `shape`.

    A row goes on to the integral image's right edge, so that windows and table entries are
    numbered alike. Its last few windows are therefore not whole, and their values mean nothing.
    """
    return (shape[0] - window[1]) // stride[1] + 1, shape[1] // stride[0] + 1


def normalisers(
    pixels: np.ndarray,
    window: tuple[int, int],
    stride: tuple[int, int],
    min_deviation: float,
    as_opencv: bool = False,
) -> np.ndarray:
    """The float32 normaliser of each window in `grid_shape`. OpenCV's last bit may differ."""
    width, height, (step_x, step_y) = window[0] - 2, window[1] - 2, stride
    area, (rows, columns) = width * height, grid_shape(pixels.shape, window, stride)
    inner = np.zeros((max(len(pixels), rows * step_y) + step_y, columns * step_x), np.uint8)
    inner[: len(pixels) - 1, : pixels.shape[1] - 1] = pixels[1:, 1:]
    if stride == (2, 2) and width % 2 == height % 2 == 0:
        levels, squares = _cell_sums(inner)
        width, height, step_x, step_y = width // 2, height // 2, 1, 1
    else:
        levels, squares = inner, np.square(inner, dtype=np.uint16)

    def window_sums(values: np.ndarray, band_dtype: type) -> np.ndarray:
        bands = _run_sums(values, height, step_y, rows + 1, band_dtype)
        return _run_sums(bands.ravel(), width, step_x, rows * columns, np.uint32)

    sums = window_sums(levels, np.uint16 if window[1] <= 128 else np.uint32)
    spreads = _spreads(sums, window_sums(squares, np.uint32), area)
    factors = (_opencvs_factors if as_opencv else _factors)(spreads, area, min_deviation)
    return factors.reshape(rows, columns)


def patch_normalisers(patches: np.ndarray, min_deviation: float) -> np.ndarray:
    """The same for (N, H, W) uint8 windows that lie on no grid, as (N,)."""
    area = (patches.shape[1] - 2) * (patches.shape[2] - 2)
    inner = patches[:, 1:-1, 1:-1].reshape(-1, area).astype(np.uint32)
    sums, squares = np.einsum("ni->n", inner), np.einsum("ni,ni->n", inner, inner)
    return _factors(_spreads(sums, squares, area), area, min_deviation)


def _cell_sums(pixels: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Sums of the grey levels, and of their squares, in the 2x2 cells of (H, even W) uint8."""
    pairs = pixels[: len(pixels) // 2 * 2].view(np.uint16)
    top, bottom = pairs[0::2].copy(), pairs[1::2].copy()
    parts = top & 255, top >> 8, bottom & 255, bottom >> 8
    levels = reduce(iadd, parts[2:], parts[0] + parts[1])
    return levels, reduce(iadd, (np.square(part, out=part).astype(np.uint32) for part in parts))


def _spreads(sums: np.ndarray, squares: np.ndarray, area: int) -> np.ndarray:
    """(area * deviation) squared, from uint32 sums of grey levels and of their squares."""
    if area > _NARROW_AREA:
        sums, squares = sums.astype(np.float64), squares.astype(np.float64)
    squares *= area
    squares -= np.square(sums, out=sums)
    return squares


def _factors(spreads: np.ndarray, area: int, min_deviation: float) -> np.ndarray:
    has_contrast = spreads > int((area * min_deviation) ** 2)
    roots = spreads.astype(np.float32)
    np.sqrt(roots, out=roots)
    roots += 1e-30  # Too small to change any but zero, which must not be divided by.
    return np.divide(has_contrast.astype(np.float32), roots, out=roots)


def _opencvs_factors(spreads: np.ndarray, area: int, min_deviation: float) -> np.ndarray:
    """OpenCV rounds to float32 only once, and then tests the contrast."""
    roots = spreads.astype(np.float64, copy=False)
    np.sqrt(roots, out=roots)
    roots += 1e-30
    factors = np.divide(1, roots, out=roots).astype(np.float32)
    most = 1 / max(min_deviation, 1e-9)
    limit = np.float32(most / area)
    factors *= factors <= limit if float(limit) * area < most else factors < limit
    return factors


def _summed_across(pixels: np.ndarray, dtype: type) -> np.ndarray:
    """`cumsum(axis=1)` with a zero border, for which a 64-bit addition serves several columns."""
    height, width = pixels.shape
    # No column may overflow into its neighbour.
    lanes, lane_type = (4, np.int16) if dtype == np.int16 and width <= 1024 else (2, np.int32)
    sums: np.ndarray = np.zeros((height + 1, (-(-width // lanes) + 1) * lanes), lane_type)
    sums[1:, lanes : lanes + width] = pixels
    # Each entry becomes the sum of every `lanes`-th pixel, and `lanes` neighbours make the whole.
    flat: np.ndarray = sums.view(np.uint64).cumsum(axis=1).view(lane_type).ravel()
    if lanes == 4:
        flat = flat[2:] + flat[:-2]
    np.add(flat[1:], flat[:-1], out=sums.ravel()[: len(flat) - 1])
    return sums[:, : width + 1]


def _summed_down(values: np.ndarray, dtype: type) -> np.ndarray:
    """`cumsum(axis=0)`, several times as fast: one call adds a row of every band."""
    if values.size < _SMALL:
        return values.cumsum(axis=0, dtype=dtype)
    height, width = values.shape
    partial: np.ndarray = np.empty((_BAND, -(-height // _BAND), width), dtype)
    partial[:, -1] = 0
    for row in range(_BAND):
        rows = values[row::_BAND]
        partial[row, : len(rows)] = rows
        if row:
            partial[row] += partial[row - 1]
    above: np.ndarray = np.cumsum(partial[-1], axis=0, dtype=dtype)
    above -= partial[-1]
    partial += above
    return partial.swapaxes(0, 1).reshape(-1, width)[:height]


def _run_sums(values: np.ndarray, length: int, step: int, count: int, dtype: type) -> np.ndarray:
    """`count` sums along the first axis, each of `length` entries, starting `step` apart."""
    groups, spare = divmod(length, step)
    if not groups:
        starts = values[: count * step].reshape(count, step, *values.shape[1:])
        return starts[:, :length].sum(axis=1, dtype=dtype)
    parts = [values[groups * step + i :: step][:count] for i in range(spare)]
    runs: np.ndarray = values[::step][: count + groups - 1].astype(dtype, copy=step > 1)
    for i in range(1, step):
        runs += values[i::step][: len(runs)]
    # Runs of 1, 2, 4... groups, of which the binary digits of `groups` pick some.
    start = 0
    for bit in range(groups.bit_length()):
        if bit:
            runs = runs[: -(1 << bit - 1)] + runs[1 << bit - 1 :]
        if groups >> bit & 1:
            parts.append(runs[start : start + count])
            start += 1 << bit
    total = parts.pop()
    for part in parts:
        total += part
    return total
