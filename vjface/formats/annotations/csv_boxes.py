"""CSV with a header, as programs and spreadsheets save it."""

import csv
import io
import re
from itertools import islice
from typing import NamedTuple

from vjface.formats.annotations.table import BoxTable, number
from vjface.formats.folders import IMAGE_SUFFIXES

MAX_TITLE_LINES = 50

# Header words without case, spaces or punctuation. Where a file has two, the earlier one wins.
_IMAGE = ("image", "imagepath", "filepath", "path", "filename", "imagename", "file", "img")
_X, _Y = ("x", "left", "xmin", "x1"), ("y", "top", "ymin", "y1")
_WIDTH, _HEIGHT = ("width", "w"), ("height", "h")
_RIGHT, _BOTTOM = ("xmax", "x2", "right"), ("ymax", "y2", "bottom")
_SCORE = ("score", "confidence", "conf", "probability")
_IGNORE = ("ignore", "ignored", "difficult", "iscrowd")
_LABEL = ("class", "classname", "label", "category")

_FLAGS = dict.fromkeys(("", "0", "false", "no", "n"), False)
_FLAGS |= dict.fromkeys(("1", "true", "yes", "y", "x"), True)
_SUMMARY_ROW = re.compile(r"(grand |sub)?(totals?|sum|average|mean|count):?", re.IGNORECASE)
_LIKE_THOUSANDS = re.compile(r"\s*-?[1-9]\d{0,2}[.,]\d{3}\s*")


class Header(NamedTuple):
    """Which column holds what. With `corners`, the last two of `box` are right and bottom."""

    line: int
    delimiter: str
    cells: list[str]
    image: int
    box: tuple[int, ...]
    corners: bool
    score: int | None
    ignore: int | None
    label: int | None


def find_header(text: str) -> Header | None:
    """The first line that names an image column and a box, under any title lines."""
    for index, line in enumerate(re.split(r"\r\n?|\n", text[:100_000])[:MAX_TITLE_LINES]):
        for delimiter in ",;\t|":
            cells = next(csv.reader([line], delimiter=delimiter, skipinitialspace=True), [])
            if header := _as_header(index + 1, delimiter, cells):
                return header
    return None


def _as_header(line: int, delimiter: str, cells: list[str]) -> Header | None:
    words = [re.sub(r"\(px\)|\[px\]|[\W_]", "", cell.lower()) for cell in cells]

    def column(names: tuple[str, ...]) -> int | None:
        name = next((name for name in names if name in words), None)
        if name and words.count(name) > 1:
            raise ValueError(f"line {line}: two columns are named {name!r}")
        return words.index(name) if name else None

    # Beside corners, width and height are the image's own, as in TensorFlow's CSV.
    corners = column(_RIGHT) is not None and column(_BOTTOM) is not None
    sides = (_RIGHT, _BOTTOM) if corners else (_WIDTH, _HEIGHT)
    box = tuple(index for names in (_X, _Y, *sides) if (index := column(names)) is not None)
    image = column(_IMAGE)
    if image is None or len(box) < 4:
        return None
    extras = column(_SCORE), column(_IGNORE), column(_LABEL)
    return Header(line, delimiter, cells, image, box, corners, *extras)


class _Decimals:
    """Reads numbers with a decimal point or comma, and refuses a file that leaves it open."""

    def __init__(self, table: BoxTable, delimiter: str) -> None:
        self.table = table
        self.usual_mark = "," if delimiter == ";" else "."
        self.mark: str | None = None
        self.in_doubt: tuple[int | str | None, str] | None = None

    def __call__(self, cell: str) -> float:
        if "," in cell:
            self._see(",", cell)
            return number(cell.replace(",", "."))
        if "." in cell:
            self._see(".", cell)
        return number(cell)

    def _see(self, mark: str, cell: str) -> None:
        if self.mark is None:
            self.mark = mark
            if mark != self.usual_mark:
                self.in_doubt = self.table.place, cell
        if mark != self.mark:
            raise ValueError(
                f"{cell[:40]!r} has {mark!r} where other numbers have {self.mark!r}; "
                "use one decimal mark and no thousands separators"
            )
        if self.in_doubt and not _LIKE_THOUSANDS.fullmatch(cell):
            self.in_doubt = None

    def finish(self) -> None:
        if self.in_doubt:
            self.table.place, cell = self.in_doubt
            raise ValueError(
                f"{cell!r} may be a decimal or thousands; "
                f"write decimals with {self.usual_mark!r} and no thousands separators"
            )


def _flag(cell: str) -> bool:
    flag = _FLAGS.get(re.sub(r"[.,]0+$", "", cell.strip().lower()))
    if flag is None:
        raise ValueError(f"ignore is {cell[:40]!r}; write 1 or 0")
    return flag


def read(table: BoxTable, text: str, header: Header) -> None:
    # Through bytes, because StringIO would take four bytes a character.
    lines = io.TextIOWrapper(
        io.BytesIO(text.encode(errors="surrogateescape")), "utf-8", "surrogateescape", newline=""
    )
    body = islice(lines, header.line, None)
    # Strict, or a stray quote would swallow the rows after it.
    rows = csv.reader(body, delimiter=header.delimiter, skipinitialspace=True, strict=True)
    decimal = _Decimals(table, header.delimiter)
    columns = max(index for index, cell in enumerate(header.cells) if cell.strip()) + 1
    table.place = header.line + 1
    try:
        for row in rows:
            if row != header.cells and "".join(row).strip():
                _read_row(table, row, columns, header, decimal)
            table.place = header.line + rows.line_num + 1
    except csv.Error as error:
        raise ValueError(f"a quote is unclosed or misplaced ({error})") from error
    decimal.finish()


def _read_row(
    table: BoxTable, row: list[str], columns: int, header: Header, decimal: _Decimals
) -> None:
    if len(row) == 1 and not row[0].strip().lower().endswith(IMAGE_SUFFIXES):
        raise ValueError(f"{row[0][:40]!r} is not a row of the table; remove it")
    if "".join(row[columns:]).strip():
        raise ValueError(
            f"{len(row)} cells under {columns} headings; "
            f"put quotes around a value that holds {header.delimiter!r}"
        )
    row += [""] * (columns - len(row))
    name = row[header.image].strip()
    if not name:
        raise ValueError("the image's name is empty")
    if _SUMMARY_ROW.fullmatch(name):
        raise ValueError(f"{name!r} starts a summary, not an image's row; remove it")
    image = table.add_image(name)
    cells = [row[index].strip() for index in header.box]
    if not any(cells):
        return
    if not all(cells):
        raise ValueError(f"{header.cells[header.box[cells.index('')]]!r} is empty")
    if header.score is not None and not row[header.score].strip():
        raise ValueError("the score is empty")
    x, y, width, height = map(decimal, cells)
    table.add_box(
        image,
        (x, y, width - x, height - y) if header.corners else (x, y, width, height),
        score=None if header.score is None else decimal(row[header.score]),
        ignore=header.ignore is not None and _flag(row[header.ignore]),
        label=None if header.label is None else row[header.label].strip(),
    )
