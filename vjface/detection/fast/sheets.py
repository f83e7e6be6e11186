"""Pyramid levels cut and packed into sheets of one handy size.

Small levels share a sheet, so that each NumPy call has much to do. Large ones are cut into
tiles, so that memory stays bounded. Every window lies whole in exactly one tile.
"""

from collections.abc import Iterable, Iterator
from math import isqrt
from typing import NamedTuple

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from vjface.detection.fast.sums import grid_shape
from vjface.detection.pyramid import Level

TILE_SIDE = 768
SHEET_PIXELS = 1 << 20
_MIN_SHEET_WIDTH = 256


class Places(NamedTuple):
    """The (N,) top left corners of windows in a sheet, and the tile that each is in."""

    y: np.ndarray
    x: np.ndarray
    tiles: np.ndarray

    def at(self, chosen: np.ndarray | slice) -> Places:
        return Places(self.y[chosen], self.x[chosen], self.tiles[chosen])


class Sheet(NamedTuple):
    """(planes, H, W) uint8 cells, whose windows start at every `stride` (x, y).

    owners: for the windows of `grid_shape`, the tile, or -1 if it is not whole in one.
    frames: (tiles, 3), the x and y in its level of the sheet's origin, and the level's scale.
    extents: (tiles, 4), each tile's left, top, right and bottom in `planes`.
    """

    planes: np.ndarray
    stride: tuple[int, int]
    owners: np.ndarray
    frames: np.ndarray
    extents: np.ndarray

    def corners(self, windows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The y and x in `planes` of (N,) windows, which are numbered row by row."""
        rows, columns = np.divmod(windows, self.owners.shape[1])
        return rows * self.stride[1], columns * self.stride[0]

    def places(self, windows: np.ndarray) -> Places:
        return Places(*self.corners(windows), self.owners.ravel()[windows])

    def boxes(self, places: Places, box: tuple[float, ...]) -> np.ndarray:
        """Where the `box` inside each of N windows lies in the image, as (N, 4)."""
        frames = self.frames[places.tiles]
        corners, scale = frames[:, :2] + np.column_stack([places.x, places.y]), frames[:, 2:]
        return np.hstack([(corners + box[:2]) * scale, box[2:] * scale])

    def patches(self, places: Places, window: tuple[int, int]) -> np.ndarray:
        """The cells of N windows, as (N, planes, h, w) uint8."""
        every = sliding_window_view(self.planes, (len(self.planes), *window[::-1]))
        return every[0, places.y, places.x]


def stacked(patches: np.ndarray) -> Sheet:
    """(N, planes, h, w) uint8 patches as a sheet whose N windows they are."""
    count, planes, height, width = patches.shape
    owners = np.zeros((count, 1), np.int16)
    frames, extents = np.array([[0.0, 0, 1]]), np.array([[0, 0, width, count * height]])
    column = patches.swapaxes(0, 1).reshape(planes, -1, width)
    return Sheet(column, (width + 1, height), owners, frames, extents)


class _Span(NamedTuple):
    """A tile's `pixels` along one side of its level, and the `windows` of them that it owns.

    Where the level is cut, a tile keeps a margin for its windows' neighbours.
    """

    pixels: slice
    windows: slice


class _Tile(NamedTuple):
    level: Level
    rows: _Span
    columns: _Span
    planes: np.ndarray


def pack(
    levels: Iterable[Level], window: tuple[int, int], whole_rows: bool = False
) -> Iterator[Sheet]:
    """Yield sheets that hold each window of each level once. Falling sizes pack best."""
    layout = None
    for level in levels:
        for tile in _tiles(level, window, whole_rows):
            if layout is None or not layout.add(tile):
                if layout is not None:
                    yield layout.sheet(window)
                layout = _Layout(tile)
    if layout is not None:
        yield layout.sheet(window)


def _tiles(level: Level, window: tuple[int, int], whole_rows: bool) -> Iterator[_Tile]:
    stride, (depth, height, width) = level.stride, level.planes.shape
    tallest = widest = TILE_SIDE // isqrt(depth)
    if whole_rows:
        tallest, widest = max(tallest**2 // width, 4 * window[1]), width

    def spans(length: int, side: int, longest: int) -> Iterator[_Span]:
        windows = (length - side) // stride + 1
        if windows > 0:
            pieces = -(-windows * stride // longest)
            each = -(-windows // pieces)
            for first in range(0, windows, each):
                count, margin = min(each, windows - first), min(first, 1)
                end = (first + count - 1) * stride + side + stride // 2
                yield _Span(slice((first - margin) * stride, end), slice(margin, margin + count))

    for rows in spans(height, window[1], tallest):
        for columns in spans(width, window[0], widest):
            yield _Tile(level, rows, columns, level.planes[:, rows.pixels, columns.pixels])


class _Layout:
    """Tiles go into the first gap that fits them, or else on a new shelf at the bottom."""

    def __init__(self, first: _Tile) -> None:
        self.stride, self.depth = first.level.stride, len(first.planes)
        # Later tiles of a cut level are wider by their margin. Later levels pair up side by side
        # if there is room for their padding.
        is_cut = first.planes.shape[2] < first.level.planes.shape[2]
        spare = 1 if is_cut else -(-5 * first.level.padding // (2 * self.stride))
        width = self._size(first)[0] + spare * self.stride
        self.width = width * -(-_MIN_SHEET_WIDTH // self.depth // width)
        self.height = 0
        self.gaps: list[tuple[int, int, int, int]] = []
        self.placed: list[tuple[_Tile, int, int]] = []
        self.add(first)

    def _size(self, tile: _Tile) -> tuple[int, int]:
        _, height, width = tile.planes.shape
        return width + -width % self.stride, height + -height % self.stride

    def add(self, tile: _Tile) -> bool:
        """Place the tile, or say that this sheet has no room for it."""
        width, height = self._size(tile)
        if tile.level.stride != self.stride or width > self.width:
            return False
        gap = next((gap for gap in self.gaps if gap[2] >= width and gap[3] >= height), None)
        if gap:
            self.gaps.remove(gap)
        elif self.placed and (self.height + height) * self.width * self.depth > SHEET_PIXELS:
            return False
        else:
            gap = (0, self.height, self.width, height)
            self.height += height
        x, y, gap_width, gap_height = gap
        beside = (x + width, y, gap_width - width, height)
        below = (x, y + height, gap_width, gap_height - height)
        self.gaps += [gap for gap in (beside, below) if min(gap[2:]) >= min(width, height, 16)]
        self.placed.append((tile, x, y))
        return True

    def sheet(self, window: tuple[int, int]) -> Sheet:
        stride = self.stride

        planes = np.zeros((self.depth, self.height, self.width), np.uint8)
        owners = np.full(grid_shape(planes.shape[1:], window, (stride, stride)), -1, np.int32)
        frames, extents = [], []
        for number, ((level, rows, columns, tile), x, y) in enumerate(self.placed):
            bottom, right = y + tile.shape[1], x + tile.shape[2]
            planes[:, y:bottom, x:right] = tile
            owners[y // stride :, x // stride :][rows.windows, columns.windows] = number
            left, top = columns.pixels.start - level.padding, rows.pixels.start - level.padding
            frames.append((left + level.origin[0] - x, top + level.origin[1] - y, level.scale))
            extents.append((x, y, right, bottom))
        return Sheet(planes, (stride, stride), owners, np.array(frames), np.array(extents))
