"""Tell a file's format from its content, and hand it to that format's reader."""

import json
import re
from pathlib import Path

from vjface.formats.annotations import (
    coco,
    csv_boxes,
    fddb,
    info_dat,
    json_boxes,
    voc,
    wider,
    yolo,
)
from vjface.formats.annotations.csv_header import find_header
from vjface.formats.annotations.layouts import Source
from vjface.formats.annotations.locate import image_folders
from vjface.formats.annotations.table import BoxTable, reading

_JSON_START = re.compile(r'\s*(\{\s*["}]|\[\s*[{\]])')


def read_table(
    source: Source,
    images: Path | None = None,
    settings: Path | None = None,
    is_detections: bool = False,
) -> BoxTable:
    """Read a file, or a folder of VOC, YOLO or FDDB files. `settings` is YOLO's data.yaml."""
    path, files = source.path, source.files
    with reading(path, is_detections) as table:
        table.root, table.settings = path if files else path.parent, settings
        first = files[0] if files else path
        if first.suffix.lower() == ".xml":
            folders = image_folders(table.root, images, source.part)
            voc.read(table, files or [path], table.root, folders)
        elif not files:
            _read_text(table, table.read_text(path), images)
        elif first.name.endswith("ellipseList.txt"):
            fddb.read(table, map(table.read_text, files))
        else:
            yolo.read(table, files, path, image_folders(path, images, source.part))
    return table


def _read_text(table: BoxTable, text: str, images: Path | None) -> None:
    path = table.path
    first = [line.split() for line in text[:100_000].splitlines() if line.strip()]
    if not first and not (path.suffix == ".txt" and yolo.has_image(path, images)):
        raise ValueError("is empty")
    if _JSON_START.match(text) or path.suffix.lower() == ".json":
        _read_json(table, text)
    elif header := find_header(text):
        csv_boxes.read(table, text, header)
    elif not first or yolo.LABEL_LINE.match(text):
        yolo.read(table, [path], path.parent, image_folders(path.parent, images))
    elif len(first) > 1 and len(first[1]) == 1 and first[1][0].isdecimal():
        (wider if len(_first_box(text)) in wider.COLUMNS else fddb).read(table, [text])
    elif len(first[0]) > 1 and first[0][1].isdecimal() and path.suffix.lower() != ".csv":
        info_dat.read(table, text)
    else:
        raise ValueError(
            f"starts with {' '.join(first[0])[:60]!r}: expected a CSV header with "
            "image,x,y,width,height, or COCO, VOC, YOLO, WIDER FACE, FDDB or info.dat"
        )


def _first_box(text: str) -> list[str]:
    lines = (line.split() for line in text.splitlines() if line.strip())
    for name in lines:
        if len(name) > 1 and set(name) == {"0"}:
            return name
        if next(lines, ["0"]) != ["0"]:
            return next(lines, [])
    return []


def _read_json(table: BoxTable, text: str) -> None:
    try:
        document = json.loads(text, object_hook=coco.slimmed)
    except json.JSONDecodeError as error:
        table.place = error.lineno
        raise ValueError(f"not valid JSON: {error.msg}") from error
    if isinstance(document, dict) and "images" in document:
        coco.read_data_set(table, document)
    elif not isinstance(document, list) or _is_label_studio(document):
        raise ValueError(
            "expected a COCO data set, COCO results, or the JSON of vjface detect; "
            "from a labelling tool, export COCO, VOC or YOLO"
        )
    elif document and isinstance(document[0], dict) and "image_id" in document[0]:
        coco.read_results(table, document)
    else:
        json_boxes.read(table, document)


def _is_label_studio(entries: list[object]) -> bool:
    """Its own JSON lists tasks, each with its annotations."""
    return any(
        isinstance(each, dict) and {"annotations", "annotator"} & each.keys()
        for each in entries[:1]
    )
