"""Any detector's scored boxes, paired up with the truth's images."""

import os
from collections.abc import Mapping
from pathlib import Path
from typing import NamedTuple

import numpy as np

from vjface.boxes import Detections
from vjface.errors import VjfaceError
from vjface.formats.annotations.classes import labels_to_score
from vjface.formats.annotations.fitting import scaled_boxes
from vjface.formats.annotations.layouts import Source, find_layout
from vjface.formats.annotations.pairing import pair_images
from vjface.formats.annotations.recognise import read_table
from vjface.formats.annotations.table import BoxTable, reading, repeated_rows
from vjface.formats.annotations.truth import Truth
from vjface.formats.folders import AnyPath


class Found(NamedTuple):
    """`images` (N,) index the truth's; `absent` counts the truth images that were never named."""

    images: np.ndarray
    boxes: np.ndarray
    scores: np.ndarray
    absent: int = 0
    notes: tuple[str, ...] = ()


def read_detections(source: AnyPath | Mapping[AnyPath, Detections], truth: Truth) -> Found:
    """From a file or folder of any format, or from a mapping of image names to detections."""
    table = _from_mapping(source) if isinstance(source, Mapping) else _read(Path(source), truth)
    if table.ellipses:
        raise VjfaceError(f"{table.path}: holds ellipses; detections are x y width height score")
    if np.isnan(table.scores).any():
        raise VjfaceError(f"{table.path}: detections need a 'score' for every box")
    indices = np.array(pair_images(table, truth), np.intp)
    images, labelled = indices.take(table.images), len(truth.paths)
    boxes = table.boxes
    if table.sizes:
        sizes = np.vstack([truth.sizes, np.full((len(truth.unlabelled), 2), np.nan)])
        boxes = scaled_boxes(table, sizes.take(indices, axis=0))
    keep = table.of_class(*labels_to_score(table, truth.classes))
    if count := int((keep & (images >= labelled)).sum()):
        table.notes.append(f"left out {count:,} detections in images that have no labels")
    keep &= images < labelled
    absent = labelled - int((np.unique(indices) < labelled).sum())
    kept = (each.compress(keep, axis=0) for each in (images, boxes, table.scores))
    images, boxes, scores = kept
    corners, sizes = boxes[:, :2], truth.sizes.take(images, axis=0)
    if outside := int((corners >= sizes).any(axis=1).sum()):
        table.notes.append(
            f"{outside:,} detections are outside their pictures: were those resized?"
        )
    if repeats := int(repeated_rows(images, boxes, scores).sum()):
        table.notes.append(
            f"{repeats:,} detections repeat another's box and score, and cannot be right too"
        )
    return Found(images, boxes, scores, absent, tuple(table.notes))


def _read(path: Path, truth: Truth) -> BoxTable:
    source = Source(path)
    if path.is_dir():
        source, *others = find_layout(path).sources
        if others:
            raise VjfaceError(f"{path}: holds several parts; give one, such as {source.path}")
    elif path.suffix != ".txt":
        return read_table(source, is_detections=True)
    # YOLO's boxes need the pictures, which are the truth's.
    folders = {os.path.abspath(each.parent) for each in truth.paths}  # noqa: PTH100
    return read_table(source, Path(os.path.commonpath(folders)), is_detections=True)


def _from_mapping(source: Mapping[AnyPath, Detections]) -> BoxTable:
    with reading(Path("detections"), is_detections=True) as table:
        for name, found in source.items():
            table.place = str(name)
            image = table.add_image(str(name))
            boxes, scores = np.asarray(found.boxes, float), np.asarray(found.scores, float)
            if scores.ndim != 1 or (boxes.size + scores.size and boxes.shape != (len(scores), 4)):
                raise ValueError("expected boxes of shape (N, 4) and scores of shape (N,)")
            for box, score in zip(boxes.tolist(), scores.tolist(), strict=True):
                table.add_box(image, box, score)
    return table
