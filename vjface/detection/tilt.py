"""Objects that are turned in the picture's plane: the scan of the picture at several angles."""

import math
from collections.abc import Iterable, Iterator

import numpy as np
from PIL import Image

from vjface.boxes import turned
from vjface.cascade import Cascade
from vjface.detection.fast.sheets import pack
from vjface.detection.merge import Finds
from vjface.detection.pyramid import Level, pyramid
from vjface.detection.scan import Scanner

# In degrees. Training turns objects by up to about half of this.
_STEP, _STEP_WITH_LOOKS = 30, 45


def view_angles(cascade: Cascade, max_tilt: float) -> list[float]:
    """The angles to scan at, in degrees counter-clockwise."""
    steps = math.ceil(max_tilt / _STEP)
    if cascade.looks:
        steps = math.ceil(max_tilt / _STEP_WITH_LOOKS - 0.5)
        max_tilt = steps * _STEP_WITH_LOOKS
    return np.linspace(-max_tilt, max_tilt, 2 * steps + 1).tolist()[max_tilt == 180 :]


def turned_hits(
    scanner: Scanner, image: np.ndarray, rising: list[float], angles: list[float], near_misses: bool
) -> Finds:
    """The hits of all angles in a uint8 image. Their boxes stay upright."""
    cascade, parts = scanner.cascade, [Finds.upright(np.empty((0, 4)), np.empty(0), np.empty(0))]
    if not rising:
        return parts[0]
    # Turning is slow, so the picture first sheds the detail that no level has.
    shrink = 2 ** max(math.floor(math.log2(rising[0]) + 1e-9), 0)
    picture, scales = Image.fromarray(image).reduce(shrink), [scale / shrink for scale in rising]
    for angle, origin, levels in _views(picture, cascade, scales, angles):
        hits = Finds.upright(*scanner.hit_boxes(pack(levels, cascade.cells), near_misses))
        x, y, width, height = hits.boxes.T
        half = (width + 1j * height) / 2
        corners = turned(x + 1j * y + half + origin, angle) + complex(*picture.size) / 2 - half
        boxes = np.column_stack([corners.real, corners.imag, width, height]) * shrink
        parts.append(hits._replace(boxes=boxes, ways=turned(hits.ways, angle)))
    return Finds(*map(np.concatenate, zip(*parts, strict=True)))


def _views(
    picture: Image.Image, cascade: Cascade, scales: list[float], angles: list[float]
) -> Iterator[tuple[float, complex, Iterable[Level]]]:
    """Each angle, and the origin, from the middle, and levels of the picture turned back by it."""
    # Corners of the mean colour leave the picture's contrast as it is.
    fill = picture.resize((1, 1), Image.Resampling.BOX).getpixel((0, 0))
    # Quarter turns share a pyramid, unless its planes tell directions apart.
    period = 90 if len(cascade.family.plane_names) == 1 else 360
    for rest in sorted({angle % period for angle in angles}):
        slanted = picture.rotate(-rest, Image.Resampling.BILINEAR, expand=True, fillcolor=fill)
        own = [angle for angle in angles if angle % period == rest]
        levels: Iterable[Level] = pyramid(np.asarray(slanted), cascade, scales)
        levels = list(levels) if len(own) > 1 else levels
        for angle in own:
            quarters = round((angle - rest) / 90) % 4
            origin = -complex(*slanted.size) / 2 * 1j**quarters
            yield angle, origin, (_turned_level(level, quarters) for level in levels)


def _turned_level(level: Level, quarters: int) -> Level:
    """The level turned clockwise about its origin."""
    planes = np.rot90(level.planes, -quarters, (1, 2))
    height, width = (side - 2 * level.padding for side in planes.shape[1:])
    return level._replace(
        planes=planes, origin=(-width * (0 < quarters < 3), -height * (quarters > 1))
    )
