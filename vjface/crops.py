"""A box cut out as a window, for training and evaluation alike."""

from math import ceil, floor

import numpy as np
from PIL import Image, ImageFilter

from vjface.cascade import Cascade
from vjface.detection.pyramid import image_layers

Box = tuple[float, float, float, float]


def box_in_crop(shape: tuple[int, ...], margin: float) -> Box:
    """Where the object is in a crop with a border of `margin` times its size on every side."""
    width, height = shape[1] / (1 + 2 * margin), shape[0] / (1 + 2 * margin)
    return width * margin, height * margin, width, height


def cut_out(
    grey: np.ndarray,
    source: Box,
    target: Box,
    size: tuple[int, int],
    blur: float = 0,
    sharp: bool = False,
    reflect: bool = False,
) -> np.ndarray:
    """A patch of `size` (width, height) that shows the image's box `source` at `target`.

    The image's edge is repeated, or reflected, where the patch runs past it. `blur` is a radius in
    its pixels.
    """
    scale_x, scale_y = source[2] / target[2], source[3] / target[3]
    left, top = source[0] - target[0] * scale_x, source[1] - target[1] * scale_y
    right, bottom = left + size[0] * scale_x, top + size[1] * scale_y
    x, y = floor(left), floor(top)
    region = grey
    for axis, places in enumerate((np.arange(y, ceil(bottom)), np.arange(x, ceil(right)))):
        lap = 2 * grey.shape[axis]
        wanted = np.minimum(places % lap, ~places % lap) if reflect else places
        region = region.take(wanted, axis=axis, mode="clip")
    enlarging = Image.Resampling.LANCZOS if sharp else Image.Resampling.BILINEAR
    # Hamming is about as sharp as the pyramid when shrinking, but blocky when enlarging.
    method = Image.Resampling.HAMMING if scale_x > 1 else enlarging
    box = (left - x, top - y, right - x, bottom - y)
    patch = Image.fromarray(region).resize(size, method, box)
    return np.asarray(patch.filter(ImageFilter.BoxBlur(blur)) if blur else patch)


def crop_window(image: np.ndarray, cascade: Cascade, margin: float) -> np.ndarray:
    """A uint8 crop as one of the cascade's windows: (planes, h, w) uint8."""
    source, sampled = box_in_crop(image.shape, margin), []
    for layer, (step, border) in zip(
        image_layers(image, cascade), cascade.family.samplings, strict=True
    ):
        x, y, width, height = (number / step for number in cascade.box)
        across, down = (side // step + 2 * border for side in cascade.window)
        sampled.append(
            cut_out(layer, source, (x + border, y + border, width, height), (across, down))
        )
    return cascade.family.planes(sampled)
