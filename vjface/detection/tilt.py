"""Objects that are turned in the picture's plane: the scan of the picture at several angles."""

import math
from collections.abc import Iterator

import numpy as np
from PIL import Image

from vjface.boxes import turned
from vjface.detection.doubt import doubt, doubted
from vjface.detection.fast.sheets import pack
from vjface.detection.merge import Groups, merge
from vjface.detection.pyramid import pyramid, scales, usual_size
from vjface.detection.scan import Scanner

# In degrees. Training turns objects by up to about half of this.
_STEP = 30


def find_turned_groups(
    scanner: Scanner,
    image: np.ndarray,
    scale_factor: float | None,
    min_size: float | None,
    max_size: float | None,
    near_misses: bool,
    max_tilt: float,
) -> tuple[Groups, np.ndarray]:
    """The merged hits of all angles, and each group's (N,) degrees counter-clockwise."""
    cascade, parts = scanner.cascade, [(np.empty((0, 6)), np.empty(0), np.empty(0))]
    rising = list(scales(cascade, image.shape, scale_factor, min_size, max_size))
    angles = np.linspace(-max_tilt, max_tilt, 2 * math.ceil(max_tilt / _STEP) + 1).tolist()
    angles = angles[max_tilt == 180 :]
    for angle, view in _views(image, angles) if rising else ():
        sheets = pack(pyramid(np.asarray(view), cascade, rising), cascade.cells)
        boxes, totals, progress = scanner.hit_boxes(sheets, near_misses)
        x, y, width, height = boxes.T
        centres = x + (width - view.width) / 2 + 1j * (y + (height - view.height) / 2)
        centres = turned(centres, angle) + complex(*image.shape[1::-1]) / 2
        x, y = centres.real - width / 2, centres.imag - height / 2
        way = turned(np.ones(len(x)), angle)
        boxes = np.column_stack([x, y, width, height, way.real, -way.imag])
        parts.append((boxes, totals, progress))
    boxes, totals, progress = map(np.concatenate, zip(*parts, strict=True))
    usual = usual_size(cascade, image.shape, min_size, max_size)
    groups = merge(cascade, boxes, totals, progress, usual)
    groups = groups._replace(evidence=groups.evidence / doubt(len(angles)))
    groups = doubted(groups, cascade.score_map, image.shape)
    boxes, ways = np.hsplit(groups.boxes, [4])
    across, up = ways.T
    return groups._replace(boxes=boxes), np.degrees(np.arctan2(up, across))


def _views(image: np.ndarray, angles: list[float]) -> Iterator[tuple[float, Image.Image]]:
    """The image turned back by each angle. Quarter turns share the slow part of the turning."""
    picture = Image.fromarray(image)
    # Corners of the mean colour leave the picture's contrast as it is.
    fill = picture.resize((1, 1), Image.Resampling.BOX).getpixel((0, 0))
    for rest in sorted({angle % 90 for angle in angles}):
        slanted = picture.rotate(-rest, Image.Resampling.BILINEAR, expand=True, fillcolor=fill)
        for angle in angles:
            if angle % 90 == rest:
                yield angle, slanted.rotate(round(rest - angle), expand=True)
