"""The upright box around each shape that labelling tools draw."""

import math
from collections.abc import Sequence

Box = tuple[float, float, float, float]


def centred(x: float, y: float, width: float, height: float) -> Box:
    return x - width / 2, y - height / 2, width, height


def points_bounds(points: Sequence[float]) -> Box:
    """From x, y, x, y and so on."""
    if len(points) < 4 or len(points) % 2 or not all(map(math.isfinite, points)):
        raise ValueError("an outline must be pairs of finite numbers")
    across, down = points[::2], points[1::2]
    return min(across), min(down), max(across) - min(across), max(down) - min(down)


def turned_bounds(box: Sequence[float], degrees: float) -> Box:
    """Of a box that is turned about its centre."""
    x, y, width, height = box
    if not degrees:
        return x, y, width, height
    if not math.isfinite(degrees):
        raise ValueError(f"{degrees} is not an angle")
    cos, sin = (abs(round(each(math.radians(degrees)), 12)) for each in (math.cos, math.sin))
    sides = width * cos + height * sin, width * sin + height * cos
    return centred(x + width / 2, y + height / 2, *sides)
