"""What a few thousand small photographs lack as backgrounds: smoothness, and round things."""

from math import prod

import numpy as np
from PIL import Image

from vjface.training.data.backgrounds import Canvas

_ENLARGED_SHARE, _MOST_ENLARGED = 0.25, 4
_BADGED_SHARE, _PIXELS_A_BADGE = 0.3, 15_000
_RADII, _MOST_SPOKES = (10, 45), 10


def cluttered(canvas: Canvas, rng: np.random.Generator) -> Canvas:
    """A grey canvas, perhaps enlarged, and perhaps with badges on it."""
    if rng.random() < _ENLARGED_SHARE:
        canvas = _enlarged(canvas, _MOST_ENLARGED ** rng.random(), rng)
    if rng.random() < _BADGED_SHARE and min(canvas.pixels.shape) > 2 * max(_RADII):
        pixels = canvas.pixels.copy()
        for _ in range(pixels.size // _PIXELS_A_BADGE):
            _paint_badge(pixels, canvas, rng)
        canvas = canvas._replace(pixels=pixels)
    return canvas


def _enlarged(canvas: Canvas, zoom: float, rng: np.random.Generator) -> Canvas:
    """A part at about the size of the whole: as smooth as a large photograph."""
    pixels, boxes, ignore = canvas.part(prod(canvas.pixels.shape) / zoom**2 + 1, rng)
    size = round(pixels.shape[1] * zoom), round(pixels.shape[0] * zoom)
    picture = Image.fromarray(pixels).resize(size, Image.Resampling.BICUBIC)
    return Canvas(np.asarray(picture), boxes * zoom, ignore)


def _paint_badge(pixels: np.ndarray, canvas: Canvas, rng: np.random.Generator) -> None:
    """A rim around a part of the picture, plain or as in a kaleidoscope: a wheel, sign or logo."""
    radius = int(np.exp(rng.uniform(*np.log(_RADII))))
    side = 2 * radius
    (top, left), (y, x) = rng.integers(np.subtract(pixels.shape, side), size=(2, 2)).tolist()
    if not canvas.clear_of_objects(np.array([[x, y, side, side]]), overlap=0).all():
        return
    down, across = np.ogrid[-1 : 1 : side * 1j, -1 : 1 : side * 1j]
    points = across * max(rng.uniform(0.6, 1.4), 1) + 1j * down
    distances, turns = abs(points), np.angle(points)
    if rng.random() < 0.5:
        wedge = np.pi / rng.integers(2, _MOST_SPOKES + 1)
        turns = abs((turns + rng.random()) % (2 * wedge) - wedge) + rng.uniform(0, 2 * np.pi)
    source = distances.clip(max=1) * np.exp(1j * turns) * (radius - 1) + radius * (1 + 1j)
    badge = canvas.pixels[y + source.imag.astype(int), x + source.real.astype(int)].astype(float)
    badge += (badge - badge.mean()) * rng.uniform(0, 2) + rng.normal(0, 30)
    part = pixels[top : top + side, left : left + side]
    for edge, outside in ((rng.uniform(0.55, 1), 255 * rng.random() ** 2), (1, part)):
        badge += ((distances - edge) * radius + 1).clip(0, 1) * (outside - badge)
    part[:] = badge.clip(0, 255)
