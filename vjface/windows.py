"""Crops and background windows, for training and evaluation alike."""

from collections.abc import Iterable, Iterator
from math import ceil, floor

import numpy as np
from PIL import Image

from vjface.cascade import Cascade
from vjface.detection.pyramid import stretch
from vjface.detection.scan import Scanner
from vjface.detection.search import image_sheets

Box = tuple[float, float, float, float]


def box_in_crop(shape: tuple[int, ...], margin: float) -> Box:
    """Where the object is in a crop with a border of `margin` times its size on every side."""
    width, height = shape[1] / (1 + 2 * margin), shape[0] / (1 + 2 * margin)
    return width * margin, height * margin, width, height


def cut_out(grey: np.ndarray, source: Box, target: Box, size: tuple[int, int]) -> np.ndarray:
    """A patch of `size` (width, height) that shows the image's box `source` at `target`.

    The image's edge is repeated where the patch runs past it.
    """
    scale_x, scale_y = source[2] / target[2], source[3] / target[3]
    left, top = source[0] - target[0] * scale_x, source[1] - target[1] * scale_y
    right, bottom = left + size[0] * scale_x, top + size[1] * scale_y
    x, y = floor(left), floor(top)
    region = grey.take(np.arange(y, ceil(bottom)), axis=0, mode="clip")
    region = region.take(np.arange(x, ceil(right)), axis=1, mode="clip")
    # Hamming is about as sharp as the pyramid when shrinking, but blocky when enlarging.
    method = Image.Resampling.HAMMING if scale_x > 1 else Image.Resampling.BILINEAR
    box = (left - x, top - y, right - x, bottom - y)
    return np.asarray(Image.fromarray(region).resize(size, method, box))


def crop_window(grey: np.ndarray, cascade: Cascade, margin: float) -> np.ndarray:
    """An (H, W) uint8 crop as one of the cascade's windows."""
    grey = stretch(grey) if cascade.scan.stretch else grey
    return cut_out(grey, box_in_crop(grey.shape, margin), cascade.box, cascade.window)


def scanned_ranks(scanner: Scanner, grey: np.ndarray) -> Iterator[np.ndarray]:
    """The rank of every window that detection visits in an image, a bounded (N,) at a time."""
    return map(scanner.rank_sheet, image_sheets(scanner.cascade, grey))


def windows_reaching(cascade: Cascade, images: Iterable[np.ndarray]) -> np.ndarray:
    """(stages + 2,) counts over (H, W) uint8 images.

    They are all the windows scanned, those that reach each stage, and those that are accepted.
    """
    scanner = Scanner(cascade)
    ending = np.zeros(len(cascade.stages) + 2, np.int64)
    for grey in images:
        for ranks in scanned_ranks(scanner, grey):
            ending += np.bincount((ranks + 1).astype(np.intp), minlength=len(ending))
    return np.cumsum(ending[::-1])[::-1]


def mean_features_per_window(cascade: Cascade, reaching: np.ndarray) -> float:
    """The cost of a scan in Haar features summed, from the counts of `windows_reaching`."""
    features = [sum(len(tree.features) for tree in stage.trees) for stage in cascade.stages]
    return float(reaching[1:-1] @ features / max(reaching[0], 1))
