"""CSV with a header, as programs and spreadsheets save it."""

import csv
import io
import re
from itertools import islice

from vjface.formats.annotations.csv_header import Header
from vjface.formats.annotations.shapes import Box, centred, points_bounds
from vjface.formats.annotations.table import BoxTable, flag, number, refuse_angle
from vjface.formats.folders import IMAGE_SUFFIXES

_SUMMARY_ROW = re.compile(r"(grand |sub)?(totals?|sum|average|mean|count):?", re.IGNORECASE)
_LIKE_THOUSANDS = re.compile(r"\s*-?[1-9]\d{0,2}[.,]\d{3}\s*")
# pandas writes whole numbers so in a column that has gaps.
_WHOLE_DECIMAL = re.compile(r"(\d+)[.,]0+")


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
    unread = header.unread if header.label is None else []
    table.place = header.line + 1
    try:
        for row in rows:
            if "".join(row).strip() and not _repeats_header(row, header):
                _read_row(table, row, columns, header, decimal)
                for index in unread:
                    table.pass_over(header.cells[index], row[index])
            table.place = header.line + rows.line_num + 1
    except csv.Error as error:
        raise ValueError(f"a quote is unclosed or misplaced ({error})") from error
    decimal.finish()


def _repeats_header(row: list[str], header: Header) -> bool:
    """As in files that were joined, each with its own byte-order mark."""
    return row[-1] == header.cells[-1] and row[1:] == header.cells[1:]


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
    cells = [row[index].strip() for index in header.box]
    if header.page is not None and table.skips_page(name, row[header.page], any(cells)):
        return
    image = table.add_image(name)
    if header.part is not None:
        table.state_part(image, row[header.part].strip())
    if not any(cells):
        return
    if not all(cells):
        raise ValueError(f"{header.cells[header.box[cells.index('')]]!r} is empty")
    if header.score is not None and not row[header.score].strip():
        raise ValueError("the score is empty")
    box = _box(list(map(decimal, cells)), header.shape)
    if header.size and all(sides := [row[index].strip() for index in header.size]):
        box = _beside_size(table, image, box, list(map(decimal, sides)), header)
    if header.angle is not None and header.score is None:
        refuse_angle(header.cells[header.angle], decimal(row[header.angle] or "0"))
    table.add_box(
        image,
        box,
        score=None if header.score is None else decimal(row[header.score]),
        ignore=header.ignore is not None and flag(row[header.ignore]),
        label=None if header.label is None else _label(row[header.label].strip()),
        model=None if header.model is None else row[header.model].strip(),
    )


def _label(cell: str) -> str:
    whole = _WHOLE_DECIMAL.fullmatch(cell)
    return whole[1] if whole else cell


def _box(values: list[float], shape: str) -> Box:
    if shape == "outline":
        return points_bounds(values)
    x, y, width, height = values
    if shape == "corners":
        return x, y, width - x, height - y
    return centred(*values) if shape == "centre" else (x, y, width, height)


def _beside_size(table: BoxTable, image: int, box: Box, size: list[float], header: Header) -> Box:
    """A second width and height are the image's, as in TensorFlow's CSV, or the box's again."""
    x, y, *sides = box
    if header.size_in_doubt:
        if all(abs(a - b) <= 1 for a, b in zip(sides, size, strict=True)):
            return box
        if header.shape in ("sides", "centre") and sum(size) < sum(sides):
            if header.shape == "centre":
                x, y, _, _ = centred(x + sides[0] / 2, y + sides[1] / 2, *size)
            size, sides = sides, size
    table.state_size(image, *size)
    return x, y, sides[0], sides[1]
