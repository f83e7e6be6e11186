"""Write detections as they come, in formats that `vjface eval` reads back."""

import json
import os
import re
import shutil
import tempfile
from collections.abc import Callable, Iterable, Iterator
from itertools import count
from typing import Any, NamedTuple, TextIO

import numpy as np

from vjface.boxes import Detections
from vjface.errors import OptionError, VjfaceError
from vjface.terminal import printable


class Result(NamedTuple):
    """An image's name as given, its width and height, and what was found in it.

    `page`, `model` and `found.angles` are each given in all of a file's results, or in none.
    """

    image: str
    size: tuple[int, int]
    found: Detections
    page: int | None = None
    model: str | None = None

    def extras(self) -> dict[str, int | str]:
        """The columns that follow those of each box."""
        given = {"page": self.page, "model": self.model}
        return {name: value for name, value in given.items() if value is not None}


def write_detections(results: Iterable[tuple], stream: TextIO, format: str) -> None:
    """Write each Result, or tuple of its fields, before asking for the next."""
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


def _flushing(results: Iterable[tuple], stream: TextIO) -> Iterator[Result]:
    shown = printable if stream.isatty() else str
    for fields in results:
        result = Result(*fields)
        model = result.model and shown(result.model)
        yield result._replace(image=shown(os.fspath(result.image)), model=model)
        stream.flush()


def _rows(found: Detections) -> list[list[float]]:
    return np.column_stack([as_written(found.boxes), found.scores]).tolist()


def _angles(found: Detections) -> list[dict[str, float]]:
    """For each box, its angle to a tenth of a degree, if it has one."""
    if found.angles is None:
        return [{}] * len(found)
    return [{"angle": round(angle, 1) + 0.0} for angle in found.angles.tolist()]


def _extra_columns(result: Result, blank: str) -> list[dict[str, Any]]:
    """What follows the score in each row. An image without boxes has one row too."""
    none: dict[str, Any] = {} if result.found.angles is None else {"angle": blank}
    return [angle | result.extras() for angle in _angles(result.found) or [none]]


def _write_table(results: Iterable[Result], stream: TextIO) -> None:
    column = 0

    def write_line(name: str, box: Iterable[str], score: str, extras: dict[str, Any]) -> None:
        sides = "".join(f"{value:>9}" for value in box)
        rest = "".join(
            f"  {value:>6}" if key == "angle" else f"  {printable(str(value)):<4}"
            for key, value in extras.items()
        )
        stream.write(f"{name:<{column}}{sides}  {score:<6}{rest}".rstrip() + "\n")

    for result in results:
        name = result.image if result.image.isprintable() else repr(result.image)
        is_first, column = not column, max(column, len(name), len("image"))
        extras = _extra_columns(result, "-")
        if is_first:
            headings = {key: key for key in extras[0]}
            write_line("image", ("x", "y", "width", "height"), "score", headings)
        scores = set(result.found.scores.tolist())
        digits = next(n for n in count(4) if len({round(s, n) for s in scores}) == len(scores))
        for (*box, score), rest in zip(_rows(result.found), extras, strict=False):
            write_line(name, (f"{side:.1f}" for side in box), f"{score:.{digits}f}", rest)
        if not len(result.found):
            write_line(name, "----", "-", extras[0])


def _write_csv(results: Iterable[Result], stream: TextIO) -> None:
    header = "image,x,y,width,height,score"
    for result in results:
        extras = _extra_columns(result, "")
        if header:
            stream.write(",".join([header, *extras[0]]) + "\n")
            header = ""
        cell = csv_cell(result.image)
        rows = [",".join(map(str, row)) for row in _rows(result.found)] or [",,,,"]
        for row, rest in zip(rows, extras, strict=True):
            cells = [csv_cell(each) if isinstance(each, str) else each for each in rest.values()]
            stream.write(",".join(map(str, [cell, row, *cells])) + "\n")
    if header:
        stream.write(f"{header}\n")


def _write_list(entries: Iterable[Any], stream: TextIO) -> None:
    stream.write("[")
    for position, entry in enumerate(entries):
        stream.write((",\n" if position else "\n") + json.dumps(entry))
    stream.write("\n]")


def _write_json(results: Iterable[Result], stream: TextIO) -> None:
    keys = ("x", "y", "width", "height", "score")
    entries = (
        {
            "image": result.image,
            **_sides(result),
            "detections": [
                dict(zip(keys, row, strict=True)) | angle
                for row, angle in zip(_rows(result.found), _angles(result.found), strict=True)
            ],
            **result.extras(),
        }
        for result in results
    )
    _write_list(entries, stream)
    stream.write("\n")


def _sides(result: Result) -> dict[str, int]:
    return dict(zip(("width", "height"), map(int, result.size), strict=True))


def _write_coco(results: Iterable[Result], stream: TextIO) -> None:
    categories: dict[str, int] = {}
    # The image list waits on disk, so that memory stays flat.
    with tempfile.TemporaryFile("w+", encoding="ascii") as images:
        stream.write('{"info": {},\n"annotations": ')
        _write_list(_coco_annotations(results, images, categories), stream)
        stream.write(',\n"images": [')
        images.seek(0)
        shutil.copyfileobj(images, stream)
    stream.write('\n],\n"categories": ')
    _write_list(({"id": number, "name": name} for name, number in categories.items()), stream)
    stream.write("}\n")


def _coco_annotations(
    results: Iterable[Result], images: TextIO, categories: dict[str, int]
) -> Iterator[dict[str, Any]]:
    """Fills in `images` and `categories` on the way. Each model is a category."""
    ids, image_id = count(1), 0
    for result in results:
        category = categories.setdefault(result.model or "object", len(categories) + 1)
        if category == 1:
            image_id += 1
            image = {"id": image_id, "file_name": result.image, **_sides(result)}
            page = {"page": result.page} if result.page else {}
            images.write((",\n" if image_id > 1 else "\n") + json.dumps(image | page))
        for (*box, score), angle in zip(_rows(result.found), _angles(result.found), strict=True):
            where = {"id": next(ids), "image_id": image_id, "category_id": category, "bbox": box}
            area = round(box[2] * box[3], 4)
            yield where | {"area": area, "iscrowd": 0, "score": score, **angle, **result.extras()}


def _write_fddb(results: Iterable[Result], stream: TextIO) -> None:
    for name, _, found, page, _ in results:
        if len(name.splitlines()) > 1:
            raise VjfaceError(f"{name!r}: the FDDB format cannot hold a line break in a name")
        stem = os.path.splitext(name)[0]  # noqa: PTH122
        if page and page > 1:
            stem += f".page{page}"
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
