"""Objects that are turned in the picture's plane: the scan of the picture at several angles."""

import math

import numpy as np
from PIL import Image

from vjface.boxes import turned
from vjface.detection.fast.sheets import pack
from vjface.detection.merge import Groups, merge
from vjface.detection.pyramid import pyramid, scales, usual_size
from vjface.detection.scan import Scanner

STEP = 30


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
    steps = math.ceil(max_tilt / STEP)
    for angle in np.linspace(-max_tilt, max_tilt, 2 * steps + 1)[int(max_tilt == 180) :]:
        view = Image.fromarray(image).rotate(-angle, Image.Resampling.BILINEAR, expand=True)
        for sheet in pack(pyramid(np.asarray(view), cascade, rising), cascade.cells):
            hits = scanner.scan(sheet, near_misses)
            x, y, width, height = scanner.boxes(sheet, hits.places).T
            centres = x + (width - view.width) / 2 + 1j * (y + (height - view.height) / 2)
            centres = turned(centres, angle) + complex(*image.shape[1::-1]) / 2
            x, y = centres.real - width / 2, centres.imag - height / 2
            way = turned(np.ones(len(x)), angle)
            boxes = np.column_stack([x, y, width, height, way.real, -way.imag])
            parts.append((boxes, hits.totals, hits.progress))
    boxes, totals, progress = map(np.concatenate, zip(*parts, strict=True))
    usual = usual_size(cascade, image.shape, min_size, max_size)
    groups = merge(cascade, boxes, totals, progress, usual)
    boxes, (across, up) = groups.boxes[:, :4], groups.boxes[:, 4:].T
    return groups._replace(boxes=boxes), np.degrees(np.arctan2(up, across))
