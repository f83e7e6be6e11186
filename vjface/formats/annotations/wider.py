"""WIDER FACE: x, y, width, height, then blur, expression, light, invalid, occlusion, pose."""

from collections.abc import Iterable

from vjface.formats.annotations.counted import counted_rows
from vjface.formats.annotations.table import BoxTable

COLUMNS = (4, 10)
_INVALID = 7


def read(table: BoxTable, texts: Iterable[str]) -> None:
    for image, row in counted_rows(table, texts):
        if len(row) not in COLUMNS:
            raise ValueError(f"a WIDER FACE box has 10 numbers, not {len(row)}")
        x, y, width, height = row[:4]
        invalid = len(row) > _INVALID and row[_INVALID] != 0
        # A box with a negative side becomes empty, and so ignored: one must not block the set.
        table.add_box(image, (x, y, max(width, 0), max(height, 0)), ignore=invalid)
