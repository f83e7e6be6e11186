"""The true boxes of one class in a set of images, from files of any format."""

import hashlib
import os
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import NamedTuple

import numpy as np

from vjface.boxes import area
from vjface.errors import OptionError, VjfaceError
from vjface.formats.annotations.classes import Classes, choose_class
from vjface.formats.annotations.fitting import (
    LEAST_VISIBLE,
    picture_sizes,
    scaled_boxes,
    visible_shares,
)
from vjface.formats.annotations.parts import PARTS, Part
from vjface.formats.annotations.selection import Located, select
from vjface.formats.annotations.table import BoxTable, repeated_rows
from vjface.formats.folders import AnyPath, each_path


class ImageTruth(NamedTuple):
    """One image: `boxes` (N, 4), and `ignore` (N,) for those that count neither way."""

    path: Path
    boxes: np.ndarray
    ignore: np.ndarray


@dataclass(frozen=True, eq=False)
class Truth:
    """All images' boxes in flat arrays.

    names, paths: each image as its file spells it, and where it should be on disk.
    sizes: (I, 2) the width and height of each image that has boxes; NaN where it is not known.
    images: (N,) each box's index into those.
    ellipses: (N, 5) radii, angle and centre where the box only bounds an ellipse; else NaN.
    ids: the images that have each COCO id.
    unlabelled: the pictures of the parts that were left out for having no labels.
    files: what was read. sha256: of the one file, or of the files' own hashes in that order.
    notes: lines that the user should read, on what was left out or changed.
    """

    names: list[str]
    paths: list[Path]
    sizes: np.ndarray
    images: np.ndarray
    boxes: np.ndarray
    ignore: np.ndarray
    ellipses: np.ndarray
    ids: dict[str, list[int]]
    classes: Classes
    part: Part | None
    unlabelled: list[Path]
    files: list[Path]
    sha256: str
    notes: tuple[str, ...]

    def by_image(self) -> list[ImageTruth]:
        """In the files' order. An ellipse gives its bounding box."""
        order = np.argsort(self.images, kind="stable")
        ends = np.cumsum(np.bincount(self.images, minlength=len(self.paths)))
        groups = np.split(order, ends.tolist()[:-1])
        return [
            ImageTruth(path, self.boxes.take(rows, axis=0), self.ignore.take(rows))
            for path, rows in zip(self.paths, groups, strict=True)
        ]


def read_truth(
    paths: AnyPath | Iterable[AnyPath],
    images: AnyPath | None = None,
    class_name: str | None = None,
    part: Part | None = None,
) -> list[ImageTruth]:
    """`load_truth`, image by image."""
    return load_truth(paths, images, class_name, part).by_image()


def load_truth(
    paths: AnyPath | Iterable[AnyPath],
    images: AnyPath | None = None,
    class_name: str | None = None,
    part: Part | None = None,
) -> Truth:
    """Read truth files or folders. Names are relative to `images`, or else to each file.

    A data set that has parts gives only its `part`: "train", "validation" or "test". None gives
    all that are labelled. A path that names one part, or a set without parts, is read as given.
    """
    folder = None if images is None else Path(images)
    if folder and not folder.is_dir():
        raise VjfaceError(f"--images {folder}: not a folder")
    if part not in (None, *PARTS):
        raise OptionError(f"--part {part}: choose from {', '.join(PARTS)}")
    selections = [select(Path(path), folder, part) for path in each_path(paths)]
    if not selections:
        raise OptionError("--truth: no file given")
    located = [each for selection in selections for each in selection.tables]
    tables = [each.table for each in located]
    classes = choose_class(tables, class_name)

    names: list[str] = []
    found: list[Path] = []
    ids: dict[str, list[int]] = {}
    columns = []
    for each in located:
        kept = [image for image, name in enumerate(each.parts) if name is not None]
        index = np.full(len(each.paths), -1)
        index[kept] = range(len(found), len(found) + len(kept))
        for image_id, image in each.table.ids.items():
            if each.parts[image] is not None:
                ids.setdefault(image_id, []).append(index.item(image))
        its_names = list(each.table.names)
        names += [its_names[image] for image in kept]
        found += [each.paths[image] for image in kept]
        columns.append(_columns(each, classes, index))
    _refuse_repeated_images(located)
    sizes, indices, boxes, ignore, ellipses = map(np.concatenate, zip(*columns, strict=True))
    digests = [digest for table in tables for digest in table.digests]
    notes = [note for each in selections for note in each.notes]
    notes += [note for table in tables for note in table.notes]
    return Truth(
        *(names, found, sizes, indices, boxes, ignore, ellipses, ids, classes, part),
        unlabelled=[path for each in selections for path in each.unlabelled],
        files=[file for table in tables for file in table.files],
        sha256=hashlib.sha256(b"".join(digests)).hexdigest() if digests[1:] else digests[0].hex(),
        notes=tuple(notes),
    )


def _refuse_repeated_images(located: list[Located]) -> None:
    real_folder = cache(os.path.realpath)
    owners: dict[tuple[str, str], str] = {}
    for table, paths, parts in located:
        for spelling, path, part in zip(table.names, paths, parts, strict=True):
            if part is None:
                continue
            folder, name = os.path.split(path)
            if (place := (real_folder(folder), name)) in owners:
                earlier = f"{path} is already in {owners[place]}"
                raise VjfaceError(f"{table.path}: {spelling!r} is listed twice: {earlier}")
            owners[place] = f"{table.path}, as {spelling!r}"


def _columns(located: Located, classes: Classes, index: np.ndarray) -> list[np.ndarray]:
    """The table's share of `Truth`'s arrays. `index` (I,) gives its images' places, or -1."""
    table = located.table
    images = index.take(table.images)
    labels = [label for label in table.labels if classes.meaning(label) == classes.chosen]
    keep = table.of_class(*labels) & (images >= 0)
    sizes = picture_sizes(table, located.paths, np.unique(table.images.compress(keep)))
    boxes = scaled_boxes(table, sizes)
    shares = visible_shares(table, boxes, sizes)
    outside = keep & (shares == 0)
    if 2 * outside.sum() > keep.sum():
        example = _example(table, outside, sizes)
        raise VjfaceError(f"{table.path}: most boxes are outside their pictures: {example}")
    repeats = keep & repeated_rows(table.images, table.boxes, table.ignore, keep)
    hidden = keep & ~outside & ~table.ignore & (shares < LEAST_VISIBLE)
    for rows, verdict in (
        (outside, "left out {} outside the picture"),
        (repeats, "left out {} listed before"),
        (hidden, "marked {} mostly outside the picture as ignore"),
    ):
        if count := int(rows.sum()):
            what = verdict.format("1 box that is" if count == 1 else f"{count:,} boxes that are")
            table.notes.append(f"{table.path}: {what}: {_example(table, rows, sizes)}")

    ellipses = np.full((len(table), 5), np.nan)
    for row, ellipse in table.ellipses.items():
        ellipses[row] = ellipse
    # Nothing can overlap an empty box, so counting one would only lower every recall.
    ignore = table.ignore | hidden | (area(boxes) == 0)
    keep &= ~outside & ~repeats
    kept = [each.compress(keep, axis=0) for each in (images, boxes, ignore, ellipses)]
    return [sizes.compress(index >= 0, axis=0), *kept]


def _example(table: BoxTable, rows: np.ndarray, sizes: np.ndarray) -> str:
    """The first of the boxes in an (N,) mask, in words."""
    row = int(rows.argmax())
    image = table.images.item(row)
    box = ",".join(f"{value:g}" for value in table.boxes[row])
    width, height = sizes[image]
    size = f" ({width:g}x{height:g})" if width > 0 else ""
    return f"{box} in {list(table.names)[image]!r}{size}{', and more' if rows.sum() > 1 else ''}"
