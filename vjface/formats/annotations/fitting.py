"""Hold boxes against their pictures: the size that the file states, and the picture's edges."""

from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

import numpy as np

from vjface.boxes import area, intersection
from vjface.errors import VjfaceError
from vjface.formats.annotations.table import BoxTable
from vjface.formats.images import image_size

# Less of an object than this can be neither found nor learned from.
LEAST_VISIBLE = 0.25
# In pixels of the smaller picture: resizing rounds each side.
_ROUNDING = 1.5


def picture_sizes(table: BoxTable, paths: Sequence[Path], wanted: np.ndarray) -> np.ndarray:
    """(I, 2) widths and heights of the `wanted` images: their files', or else as stated, or NaN."""
    sizes = np.full((len(paths), 2), np.nan)
    sizes[wanted] = table.stated_sizes.take(wanted, axis=0)
    # YOLO's reader, which finds the folder, has measured them.
    for image in [] if table.folder else wanted.tolist():
        if paths[image].is_file():
            with suppress(VjfaceError):  # Whatever needs its pixels reports a damaged picture.
                sizes[image] = image_size(paths[image])
    return sizes


def scaled_boxes(table: BoxTable, sizes: np.ndarray) -> np.ndarray:
    """The table's (N, 4) boxes, in pixels of pictures that have the (I, 2) `sizes`."""
    stated, names = table.stated_sizes, list(table.names)
    factors = np.nan_to_num(sizes / stated, nan=1)
    resized = np.flatnonzero((factors != 1).any(axis=1))
    for image in resized.tolist():
        said, real = stated[image].tolist(), sizes[image].tolist()
        both = f"{names[image]!r} is {_size(real)}, but is stated to be {_size(said)}"
        file = table.own_files.get(image, table.path)
        if not _same_shape(said, real):
            raise VjfaceError(f"{file}: {both}; {_remedy(turned=_same_shape(said, real[::-1]))}")
        if image == resized[0]:
            table.notes.append(f"{file}: {both}; scaled the boxes of {len(resized)} such images")
    per_box = factors.take(table.images, axis=0)
    return table.boxes * np.tile(per_box, 2)


def _size(size: list[float]) -> str:
    return "{:g}x{:g}".format(*size)


def _same_shape(first: list[float], second: list[float]) -> bool:
    (width, height), (larger_width, larger_height) = sorted([first, second], key=sum)
    skew = abs(width * larger_height - height * larger_width)
    return skew <= _ROUNDING * max(larger_width, larger_height)


def _remedy(turned: bool) -> str:
    if turned:
        # Tools differ: some state the stored size and still show the picture upright.
        return (
            "it is turned, as by an EXIF orientation. If the boxes were drawn on the upright "
            "picture, swap the stated sides; if not, save the picture as it was labelled"
        )
    return "it may be cut, padded or stretched. Give the labelled picture, or correct the size"


def visible_shares(table: BoxTable, boxes: np.ndarray, sizes: np.ndarray) -> np.ndarray:
    """(N,) how much of each box is in its picture; 1 if it is empty or the size is unknown."""
    sides = sizes.take(table.images, axis=0)
    inside = intersection(boxes, np.hstack([np.zeros_like(sides), sides]))
    known = (area(boxes) > 0) & ~np.isnan(inside)
    shares: np.ndarray = np.divide(inside, area(boxes), out=np.ones(len(boxes)), where=known)
    box_sides = boxes[:, 2:]
    if len(boxes) and (box_sides == sides).all() and (shares < 0.9).any():
        raise VjfaceError(
            f"{table.path}: every box has the width and height of its picture; "
            "name the corners xmin, ymin, xmax and ymax"
        )
    return shares
