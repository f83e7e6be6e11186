"""Write detections as they come, in formats that `vjface eval` reads back."""

import json
import os
import re
import shutil
import tempfile
from collections.abc import Callable, Iterable, Iterator
from itertools import count
from typing import Any, TextIO

import numpy as np

from vjface.boxes import Detections
from vjface.errors import OptionError, VjfaceError

# An image's name as given, its width and height, and what was found in it.
Result = tuple[str, tuple[int, int], Detections]


def write_detections(results: Iterable[Result], stream: TextIO, format: str) -> None:
    """Write each image's boxes before asking for the next image's."""
    if format not in _WRITERS:
        raise OptionError(f"--format {format}: choose from {', '.join(FORMATS)}")
    _WRITERS[format](_flushing(results, stream), stream)


def as_written(boxes: np.ndarray) -> np.ndarray:
    """Boxes to a hundredth of a pixel, as files hold them. Scores are written in full."""
    return np.round(np.asarray(boxes, float), 2) + 0.0


def csv_cell(text: str) -> str:
    """A cell that spreadsheets keep as text. After "./" a path still names the same file."""
    if re.match(r"[-+=@\s]", text):
        text = f"./{text}"
    return '"' + text.replace('"', '""') + '"' if re.search(r'[",;\t\r\n]', text) else text


def _flushing(results: Iterable[Result], stream: TextIO) -> Iterator[Result]:
    for name, size, found in results:
        yield os.fspath(name), size, found
        stream.flush()


def _rows(found: Detections) -> list[list[float]]:
    return np.column_stack([as_written(found.boxes), found.scores]).tolist()


def _write_table(results: Iterable[Result], stream: TextIO) -> None:
    column = 0
    for given, _, found in results:
        name = given if given.isprintable() else repr(given)
        if not column:
            sides = "".join(f"{word:>9}" for word in ("x", "y", "width", "height"))
            stream.write(f"{'image':<{len(name)}}{sides}  score\n")
        column = max(column, len(name), len("image"))
        scores = set(found.scores.tolist())
        digits = next(n for n in count(4) if len({round(s, n) for s in scores}) == len(scores))
        for *box, score in _rows(found):
            sides = "".join(f"{value:9.1f}" for value in box)
            stream.write(f"{name:<{column}}{sides}  {score:.{digits}f}\n")
        if not len(found):
            stream.write(f"{name:<{column}}{'-':>9}{'-':>9}{'-':>9}{'-':>9}  -\n")


def _write_csv(results: Iterable[Result], stream: TextIO) -> None:
    stream.write("image,x,y,width,height,score\n")
    for name, _, found in results:
        cell = csv_cell(name)
        rows = [",".join(map(str, row)) for row in _rows(found)] or [",,,,"]
        stream.writelines(f"{cell},{row}\n" for row in rows)


def _write_list(entries: Iterable[Any], stream: TextIO) -> None:
    stream.write("[")
    for position, entry in enumerate(entries):
        stream.write((",\n" if position else "\n") + json.dumps(entry))
    stream.write("\n]")


def _write_json(results: Iterable[Result], stream: TextIO) -> None:
    keys = ("x", "y", "width", "height", "score")
    entries = (
        {
            "image": name,
            "width": int(width),
            "height": int(height),
            "detections": [dict(zip(keys, row, strict=True)) for row in _rows(found)],
        }
        for name, (width, height), found in results
    )
    _write_list(entries, stream)
    stream.write("\n")


def _write_coco(results: Iterable[Result], stream: TextIO) -> None:
    # The image list waits on disk, so that memory stays flat.
    with tempfile.TemporaryFile("w+", encoding="ascii") as images:
        stream.write('{"info": {}, "categories": [{"id": 1, "name": "object"}],\n"annotations": ')
        _write_list(_coco_annotations(results, images), stream)
        stream.write(',\n"images": [')
        images.seek(0)
        shutil.copyfileobj(images, stream)
        stream.write("\n]}\n")


def _coco_annotations(results: Iterable[Result], images: TextIO) -> Iterator[dict[str, Any]]:
    ids = count(1)
    for image_id, (name, (width, height), found) in enumerate(results, 1):
        image = {"id": image_id, "file_name": name, "width": int(width), "height": int(height)}
        images.write((",\n" if image_id > 1 else "\n") + json.dumps(image))
        for *box, score in _rows(found):
            where = {"id": next(ids), "image_id": image_id, "category_id": 1, "bbox": box}
            yield where | {"area": round(box[2] * box[3], 4), "iscrowd": 0, "score": score}


def _write_fddb(results: Iterable[Result], stream: TextIO) -> None:
    for name, _, found in results:
        if len(name.splitlines()) > 1:
            raise VjfaceError(f"{name!r}: the FDDB format cannot hold a line break in a name")
        stem = os.path.splitext(name)[0]  # noqa: PTH122
        # Readers strip each line, which would lose a leading space.
        stream.write(f"{'./' if stem[:1].isspace() else ''}{stem}\n{len(found)}\n")
        stream.writelines(" ".join(map(str, row)) + "\n" for row in _rows(found))


_WRITERS: dict[str, Callable[[Iterable[Result], TextIO], None]] = {
    "table": _write_table,
    "csv": _write_csv,
    "json": _write_json,
    "coco": _write_coco,
    "fddb": _write_fddb,
}
FORMATS = tuple(_WRITERS)
