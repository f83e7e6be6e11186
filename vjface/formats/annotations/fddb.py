"""FDDB: ellipses (two radii, angle, centre, 1) or rectangles (x, y, width, height, score)."""

import math
from collections.abc import Iterable

from vjface.formats.annotations.counted import counted_rows
from vjface.formats.annotations.table import BoxTable


def read(table: BoxTable, texts: Iterable[str]) -> None:
    for image, row in counted_rows(table, texts):
        if len(row) == 5:
            table.add_box(image, row[:4], score=row[4])
        elif len(row) == 6:
            table.ellipses[len(table)] = row[:5]
            table.add_box(image, _bounding_box(*row[:5]))
        else:
            raise ValueError(f"an FDDB ellipse has 6 numbers and a rectangle 5, not {len(row)}")


def _bounding_box(
    major: float, minor: float, angle: float, x: float, y: float
) -> tuple[float, float, float, float]:
    if not (min(major, minor) >= 0.01 and math.isfinite(angle)):
        raise ValueError(f"radii {major:g}, {minor:g} at angle {angle:g} are not an ellipse")
    half_width = math.hypot(major * math.cos(angle), minor * math.sin(angle))
    half_height = math.hypot(major * math.sin(angle), minor * math.cos(angle))
    return x - half_width, y - half_height, 2 * half_width, 2 * half_height
