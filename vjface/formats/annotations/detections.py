"""Any detector's scored boxes, paired up with the truth's images."""

from collections.abc import Mapping
from pathlib import Path
from typing import NamedTuple

import numpy as np

from vjface.boxes import Detections
from vjface.errors import VjfaceError
from vjface.formats.annotations.classes import detected_class
from vjface.formats.annotations.layouts import find_layout
from vjface.formats.annotations.pairing import pair_ids, pair_names
from vjface.formats.annotations.recognise import read_table
from vjface.formats.annotations.table import BoxTable, reading
from vjface.formats.annotations.truth import Truth
from vjface.formats.folders import AnyPath


class Found(NamedTuple):
    """`images` (N,) index the truth's; `absent` counts the truth images that were never named."""

    images: np.ndarray
    boxes: np.ndarray
    scores: np.ndarray
    absent: int = 0


def read_detections(source: AnyPath | Mapping[AnyPath, Detections], truth: Truth) -> Found:
    """From a CSV, JSON, COCO or FDDB file, or from a mapping of image names to detections."""
    table = (
        _from_mapping(source)
        if isinstance(source, Mapping)
        else read_table(find_layout(Path(source)).sources[0])
    )
    if table.ellipses:
        raise VjfaceError(f"{table.path}: holds ellipses; detections are x y width height score")
    if np.isnan(table.scores).any():
        raise VjfaceError(f"{table.path}: detections need a 'score' for every box")
    pair = pair_ids if table.named_by_id and truth.ids else pair_names
    indices = np.array(pair(list(table.names), truth, str(table.path)), np.intp)
    keep = table.of_class(detected_class(table, truth.classes))
    absent = len(truth.paths) - len(np.unique(indices))
    return Found(indices[table.images[keep]], table.boxes[keep], table.scores[keep], absent)


def _from_mapping(source: Mapping[AnyPath, Detections]) -> BoxTable:
    with reading(Path("detections")) as table:
        for name, found in source.items():
            table.place = str(name)
            image = table.add_image(str(name))
            boxes, scores = np.asarray(found.boxes, float), np.asarray(found.scores, float)
            if scores.ndim != 1 or (boxes.size + scores.size and boxes.shape != (len(scores), 4)):
                raise ValueError("expected boxes of shape (N, 4) and scores of shape (N,)")
            for box, score in zip(boxes.tolist(), scores.tolist(), strict=True):
                table.add_box(image, box, score)
    return table
