"""Boxes drawn on a picture, and cut out of it."""

from typing import NamedTuple

import numpy as np
from PIL import Image, ImageDraw, ImageFont

from vjface.boxes import Detections, to_pixels, turned
from vjface.formats.image_files import check_size
from vjface.terminal import printable

_COLOURS = ((0, 255, 90), (255, 210, 0), (0, 220, 255), (255, 130, 220))
_TICKED_OUTLINE = np.array([-0.75j, -1j, 1 - 1j, 1 + 1j, -1 + 1j, -1 - 1j, -1j])


class CropShape(NamedTuple):
    """A border on every side, as a fraction of the box; and a crop's width and height, if fixed."""

    margin: float = 0
    size: tuple[int, int] | None = None


_BARE = CropShape()


def draw_detections(
    picture: Image.Image, found: Detections, name: str = "", colour_number: int = 0
) -> None:
    """Outline each box on an RGB picture, in place, under its score. The best ends up on top.

    A box with an angle is drawn turned, with a tick on the side that is the object's top.
    """
    colour = _COLOURS[colour_number % len(_COLOURS)]
    canvas = ImageDraw.Draw(picture)
    for each in found[::-1]:
        x, y, width, height = each.box
        # Thick enough to see when a large picture is shrunk to a screen, but not over a small face.
        line = max(1, round(min(max(picture.size) / 250, width / 16)))
        label = f"{printable(name)} {each.score:.2f}".lstrip()
        if found.angles is None:
            canvas.rectangle((x, y, x + width - 1, y + height - 1), outline=colour, width=line)
        else:
            path = _TICKED_OUTLINE.real * width + _TICKED_OUTLINE.imag * height * 1j
            path = turned(path / 2, each.angle) + complex(x + width / 2, y + height / 2)
            canvas.line(path.view(float).tolist(), colour, line, joint="curve")
            highest = path[path.imag.argmin()]
            x, y, label = highest.real, highest.imag, f"{label} {round(each.angle)}°"

        font = ImageFont.load_default(max(10, 7 * line))
        label_width, label_height = font.getbbox(label)[2:]
        left = max(min(x, picture.width - label_width - 2 * line), 0)
        top = max(y - label_height - line, 0)
        backing = (left, top, left + label_width + 2 * line, top + label_height + line)
        canvas.rectangle(backing, fill=colour)
        canvas.text((left + line, top), label, fill="black", font=font)


def crop_box(
    picture: Image.Image, box: np.ndarray, shape: CropShape = _BARE, angle: float = 0
) -> Image.Image:
    """Cut out an x, y, width, height box. A bare one stops at the picture's edge.

    With a margin or a size the box stays in the middle, and the picture's edge is repeated as
    needed. A size of other proportions than the box's takes in more of the picture.
    The same holds with the object's `angle`, in degrees counter-clockwise, which is undone.
    """
    if shape == _BARE and not angle:
        x, y, width, height = to_pixels(box, picture.size).tolist()
        return picture.crop((x, y, x + width, y + height))
    corner, sides = np.split(box, 2)
    wanted = sides * (1 + 2 * shape.margin)
    size = np.array(shape.size or np.rint(wanted).clip(1), int)
    check_size(*size.tolist())
    step = (wanted / size).max() if shape.size else 1
    if angle:
        # A square that holds the crop at any angle, and the pixels that interpolation reads.
        outer = size + 2 * np.ceil((np.hypot(*size) - size) / 2 + 2).astype(int)
        square = _resampled(picture, corner + (sides - outer * step) / 2, step, outer)
        left, top = ((outer - size) // 2).tolist()
        upright = square.rotate(-angle, Image.Resampling.BICUBIC)
        return upright.crop((left, top, square.width - left, square.height - top))
    origin = corner + (sides - size * step) / 2
    # On whole pixels, a crop that is not resized is not blurred either.
    return _resampled(picture, origin if shape.size else np.rint(origin), step, size)


def _resampled(
    picture: Image.Image, origin: np.ndarray, step: float, size: np.ndarray
) -> Image.Image:
    """`size` pixels, `step` apart in the picture from `origin`. Both are (2,): across and down."""
    limit = np.array(picture.size)
    # Only the part inside the picture is resized, so a wide border costs no memory.
    first = np.rint(-origin / step).clip(0, size - 1).astype(int)
    last = np.rint((limit - origin) / step).clip(first + 1, size).astype(int)
    left, top = (origin + first * step).clip(0, limit - 1)
    right, bottom = (origin + last * step).clip((left, top), limit).clip(1)
    width, height = (last - first).tolist()
    inside = picture.resize((width, height), Image.Resampling.LANCZOS, (left, top, right, bottom))
    across, down = zip(first, size - last, strict=True)
    pixels = np.asarray(inside)
    return Image.fromarray(np.pad(pixels, [down, across, (0, 0)][: pixels.ndim], "edge"))
