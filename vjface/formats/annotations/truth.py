"""The true boxes of one class in a set of images, from files of any format."""

import os
from collections.abc import Iterable
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from typing import NamedTuple

import numpy as np

from vjface.boxes import area
from vjface.errors import OptionError, VjfaceError
from vjface.formats.annotations.locate import find_image, folder_with_any, image_folders
from vjface.formats.annotations.recognise import read_table
from vjface.formats.annotations.table import BoxTable
from vjface.formats.folders import AnyPath


class ImageTruth(NamedTuple):
    """One image: `boxes` (N, 4), and `ignore` (N,) for those that count neither way."""

    path: Path
    boxes: np.ndarray
    ignore: np.ndarray


@dataclass(frozen=True, eq=False)
class Truth:
    """All images' boxes in flat arrays.

    names, paths: each image as its file spells it, and where it should be on disk.
    images: (N,) each box's index into those.
    ellipses: (N, 5) radii, angle and centre where the box only bounds an ellipse; else NaN.
    ids: the images that have each COCO id.
    classes: the class that each id or name stands for. `label` is the chosen one.
    files: what was read.
    """

    names: list[str]
    paths: list[Path]
    images: np.ndarray
    boxes: np.ndarray
    ignore: np.ndarray
    ellipses: np.ndarray
    ids: dict[str, list[int]]
    classes: dict[str, str]
    label: str | None
    files: list[Path]


def read_truth(
    paths: AnyPath | Iterable[AnyPath],
    images: AnyPath | None = None,
    class_name: str | None = None,
) -> list[ImageTruth]:
    """`load_truth`, image by image in the files' order. An ellipse gives its bounding box."""
    truth = load_truth(paths, images, class_name)
    order = np.argsort(truth.images, kind="stable")
    groups = np.split(order, np.searchsorted(truth.images[order], range(1, len(truth.paths))))
    return [
        ImageTruth(path, truth.boxes[rows], truth.ignore[rows])
        for path, rows in zip(truth.paths, groups, strict=True)
    ]


def load_truth(
    paths: AnyPath | Iterable[AnyPath],
    images: AnyPath | None = None,
    class_name: str | None = None,
) -> Truth:
    """Read truth files or folders. Names are relative to `images`, or else to each file."""
    folder = None if images is None else Path(images)
    if folder and not folder.is_dir():
        raise VjfaceError(f"--images {folder}: not a folder")
    given = [paths] if isinstance(paths, str | os.PathLike) else paths
    tables = [read_table(Path(path), folder) for path in given]
    if not tables:
        raise OptionError("--truth: no file given")
    classes = {name: name for table in tables for name in table.labels}
    for table in tables:
        classes = table.label_of_id | {name: name for name in table.label_of_id.values()} | classes
    label = _choose_class(tables, classes, class_name)

    located: list[Path] = []
    owners: dict[str, Path] = {}
    ids: dict[str, list[int]] = {}
    parts = []
    for table in tables:
        start = len(located)
        for path in _image_paths(table, folder):
            if (place := os.path.abspath(path)) in owners:  # noqa: PTH100
                raise VjfaceError(f"{table.path}: {path} is already in {owners[place]}")
            owners[place] = table.path
            located.append(path)
        for image_id, index in table.ids.items():
            ids.setdefault(image_id, []).append(start + index)
        parts.append(_columns(table, label, start))
    indices, boxes, ignore, ellipses = map(np.concatenate, zip(*parts, strict=True))
    names = [name for table in tables for name in table.names]
    files = [file for table in tables for file in table.files]
    return Truth(names, located, indices, boxes, ignore, ellipses, ids, classes, label, files)


def _choose_class(tables: list[BoxTable], classes: dict[str, str], asked: str | None) -> str | None:
    used = sorted({name for table in tables for name in table.labels})
    choices = f"{tables[0].path} has the classes {listed(used)}"
    if asked is None:
        if len(used) > 1:
            raise OptionError(f"{choices}: choose one with --class")
        return used[0] if used else None
    label = classes.get(str(asked), str(asked))
    if used and label not in used:
        raise OptionError(f"--class {asked}: {choices}")
    return label


def listed(names: list[str], most: int = 20) -> str:
    more = f" and {len(names) - most} more" if len(names) > most else ""
    return ", ".join(repr(name[:200]) for name in names[:most]) + more


def _image_paths(table: BoxTable, images: Path | None) -> list[Path]:
    if table.named_by_id:
        raise VjfaceError(f"{table.path}: holds COCO results, not truth; give it to --detections")
    if not table.names:
        raise VjfaceError(f"{table.path}: names no image")
    folders = image_folders(table.root, images)
    folder = table.folder or folder_with_any(folders, list(islice(table.names, 20)))
    if folder is None:
        return [folders[0] / name for name in table.names]
    return [find_image(folder, name) or folder / name for name in table.names]


def _columns(table: BoxTable, label: str | None, first_image: int) -> list[np.ndarray]:
    ellipses = np.full((len(table), 5), np.nan)
    for row, ellipse in table.ellipses.items():
        ellipses[row] = ellipse
    # Nothing can overlap an empty box, so counting one would only lower every recall.
    ignore = table.ignore | (area(table.boxes) == 0)
    keep = table.of_class(label)
    return [each[keep] for each in (first_image + table.images, table.boxes, ignore, ellipses)]
