"""Objects as the scan will meet them: a little off in place, size and angle."""

from typing import NamedTuple

import numpy as np

from vjface.cascade import Cascade
from vjface.training.data.lighting import relit
from vjface.training.data.vec_crops import repaint_corners

_ASPECT_DEVIATION = 0.03
_CUT_SHARE = 0.02
# A window this much smaller than the object overlaps it by well under a half.
_PART_SIZE, _PART_SIZE_REACH = 0.53, 0.12


class Variation(NamedTuple):
    """mirror: half of the windows are mirrored.

    reach: 1 is half a stride and half a scale step, the furthest that the nearest window can be.
    parts: windows show only a part of the object.
    new_corners: some have their corners repainted.
    turn: the deviation of their angles, in degrees.
    """

    mirror: bool = True
    reach: float = 1
    parts: bool = False
    new_corners: bool = False
    turn: float = 8


def varied(
    crops: np.ndarray,
    sides: np.ndarray,
    zoom: float,
    cascade: Cascade,
    variation: Variation | None,
    rng: np.random.Generator,
    placing: np.random.Generator,
) -> tuple[np.ndarray, np.ndarray]:
    """One random window from the middle of each crop, and its offsets, as in `Positives`.

    `placing` draws its place and size, and `rng` all else.
    """
    count, (width, height), scan = len(crops), cascade.window, cascade.scan
    mirror, reach, parts, new_corners, turn = variation or Variation(False, reach=0)

    def uniform(most: float, source: np.random.Generator = rng) -> np.ndarray:
        return source.uniform(-most, most, (count, 1, 1)).astype(np.float32)

    def normal(deviation: float) -> np.ndarray:
        return rng.normal(0, deviation if variation else 0, (count, 1, 1)).astype(np.float32)

    size = zoom * scan.scale_factor ** uniform(reach / 2, placing)
    dx, dy = uniform(reach * scan.stride / 2, placing), uniform(reach * scan.stride / 2, placing)
    if parts:
        share = _PART_SIZE + uniform(_PART_SIZE_REACH)
        size, room = zoom * share, 1 / share - 1
        dx, dy = dx + uniform(width / 2) * room, dy + uniform(height / 2) * room
    aspect = np.exp(normal(_ASPECT_DEVIATION))
    size_x, size_y = size * aspect, size / aspect
    flip = np.sign(uniform(1)) if mirror else 1
    # A long object's ends move far for a small turn, so it is turned less.
    angle = normal(np.radians(turn) * min(width, height) / max(width, height))
    cos, sin = np.cos(angle), np.sin(angle)
    # A few windows stop short on a side, as at an image's edge.
    cuts = rng.random((4, count, 1, 1), np.float32) / _CUT_SHARE
    left, right, top, bottom = np.where(cuts < bool(variation), scan.padding * cuts, -1e6)

    layers = []
    for number, (step, border) in enumerate(cascade.family.samplings):
        across, down = (_centred(side // step + 2 * border) * step for side in cascade.window)
        across = across.clip(left - (width - 1) / 2, (width - 1) / 2 - right)
        down = down.reshape(-1, 1).clip(top - (height - 1) / 2, (height - 1) / 2 - bottom)
        u, v = (across + dx) * size_x * flip, (down + dy) * size_y
        x = u * cos + (v * sin + (crops.shape[3] - 1) / 2)
        y = v * cos + (u * -sin + (crops.shape[2] - 1) / 2)
        layers.append(_interpolate(crops, number, x, y))
    if new_corners:
        repaint_corners(layers[0], rng)
    layers = relit(layers, rng) if variation else [each.round().astype(np.uint8) for each in layers]

    shifts, scales = (np.hstack(pair).reshape(count, 2) for pair in ((dx, dy), (size_x, size_y)))
    offsets = -shifts / cascade.box[2:], np.log(sides / scales / cascade.box[2:])
    return cascade.family.planes(layers), np.hstack(offsets)


def _centred(count: int) -> np.ndarray:
    return np.arange(count, dtype=np.float32) - (count - 1) / 2


def _interpolate(crops: np.ndarray, layer: int, x: np.ndarray, y: np.ndarray) -> np.ndarray:
    """Bilinear float32 values of a layer of each crop at its (N, H, W) points; the edge repeats."""
    count, depth, height, width = crops.shape
    x, y = x.clip(0, width - 1.0001), y.clip(0, height - 1.0001)
    left, top = np.floor(x), np.floor(y)
    at = (top * width + left).astype(np.intp)
    at += (np.arange(count).reshape(-1, 1, 1) * depth + layer) * (height * width)
    x -= left
    y -= top

    def along_row(offset: int) -> np.ndarray:
        first, second = (crops.ravel()[offset + i :].take(at).astype(np.float32) for i in (0, 1))
        return first + (second - first) * x

    upper = along_row(0)
    return upper + (along_row(width) - upper) * y
