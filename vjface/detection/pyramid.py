"""The image at every size that is scanned."""

import math
from collections.abc import Iterable, Iterator
from typing import NamedTuple

import numpy as np

from vjface.cascade import Cascade
from vjface.detection.contrast import stretch
from vjface.detection.fast.resampling import Octaves


class Level(NamedTuple):
    """(planes, h, w) uint8 cells, `padding` included, to be scanned at every `stride` cells.

    `scale` is the size of one of its cells in the image. `origin` is the x and y, in cells, of the
    first one inside the padding.
    """

    planes: np.ndarray
    scale: float
    padding: int
    stride: int
    origin: tuple[int, int] = (0, 0)


def size_range(
    cascade: Cascade, shape: tuple[int, ...], least: float | None, most: float | None
) -> tuple[float, float]:
    """The box widths to search an image of `shape` for. What is not given is the model's.

    A range that was learnt holds both in pixels and as a share of the picture.
    """
    scan, window = cascade.scan, cascade.window[0]
    ratio = math.sqrt(shape[0] * shape[1]) / scan.picture_side if scan.picture_side else 1
    usual_least = scan.min_size or window
    usual_least = max(usual_least * min(ratio, 1), min(usual_least, cascade.box[2]))
    usual_most = (scan.max_size or math.inf) * max(ratio, 1)
    if least is None:
        least = usual_least if (most or math.inf) >= usual_least else min(window, most or window)
    return least, most or (usual_most if least < usual_most else math.inf)


def usual_size(
    cascade: Cascade, shape: tuple[int, ...], least: float | None, most: float | None
) -> float:
    """The box width under which hits count less, or 0."""
    scan = cascade.scan
    if not (scan.usual_size and scan.min_size):
        return 0
    # Whoever asks for smaller objects expects them, so this follows the least size down.
    least, _ = size_range(cascade, shape, least, most)
    return scan.usual_size * min(least / scan.min_size, 1)


def scales(
    cascade: Cascade,
    shape: tuple[int, ...],
    scale_factor: float | None = None,
    min_size: float | None = None,
    max_size: float | None = None,
) -> Iterator[float]:
    """How much to shrink an image of `shape` for boxes from `min_size` to `max_size` wide."""
    (width, height), (_, _, box_width, box_height) = cascade.window, cascade.box
    least, most = size_range(cascade, shape, min_size, max_size)
    if shape[1] < min(least, width) or shape[0] < min(least * height / width, height):
        return
    # An object may overflow the frame, by one side's padding.
    padding = cascade.scan.padding
    largest = min(
        shape[1] / max(width - 2 * padding, box_width - padding, 1),
        shape[0] / max(height - 2 * padding, box_height - padding, 1),
        most / box_width,
    )
    scale = least / box_width
    while scale <= largest * (1 + 1e-9):
        yield scale
        scale *= scale_factor or cascade.scan.scale_factor


def image_layers(image: np.ndarray, cascade: Cascade) -> list[np.ndarray]:
    """A uint8 image as the (H, W) layers that the model reads, stretched if it asks for that."""
    first, *others = cascade.family.layers(image)
    return [stretch(first) if cascade.scan.stretch else first, *others]


def image_octaves(image: np.ndarray, cascade: Cascade) -> list[Octaves]:
    """The `image_layers`, ready to be shrunk."""
    return list(map(Octaves, image_layers(image, cascade)))


def pyramid(
    image: np.ndarray,
    cascade: Cascade,
    rising_scales: Iterable[float],
    layers: list[Octaves] | None = None,
) -> Iterator[Level]:
    """Yield a uint8 image shrunk by each scale and padded, as the planes of the model's family.

    `layers` are its `image_octaves`, if the caller needs them too.
    """
    family, settings = cascade.family, cascade.scan
    layers = layers or image_octaves(image, cascade)
    for scale in rising_scales:
        cells = [round(side / (scale * family.cell)) for side in image.shape[:2]]
        sampled = [
            layer.sampled(
                scale * step,
                [count * family.cell // step for count in cells],
                settings.padding // step + border,
            )
            for layer, (step, border) in zip(layers, family.samplings, strict=True)
        ]
        is_fine = scale >= (settings.fine_stride_from or math.inf)
        stride = 1 if is_fine else settings.stride // family.cell
        padding = settings.padding // family.cell
        yield Level(family.planes(sampled), scale * family.cell, padding, stride)
