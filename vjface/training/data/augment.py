"""Faces as the scan will meet them: a little off in place, size and angle, in other light."""

import numpy as np

from vjface.cascade import Cascade

_ROTATION_DEVIATION = np.radians(8)
_ASPECT_DEVIATION = 0.03
_GAMMA_DEVIATION = 0.25
_SHADING_DEVIATION = 0.14
_NOISY_SHARE, _MOST_NOISE = 0.2, 0.35
_BLURRED_SHARE = 0.12
_PRINTED_SHARE = 0.04
_CUT_SHARE = 0.02
# A window this much smaller than the object overlaps it by well under a half.
_PART_SIZE, _PART_SIZE_REACH = 0.53, 0.12


def jittered(
    crops: np.ndarray,
    zoom: float,
    cascade: Cascade,
    mirror: bool,
    rng: np.random.Generator,
    placing: np.random.Generator,
    parts: bool = False,
) -> np.ndarray:
    """One random (N, H, W) uint8 window from the middle of each of N larger crops.

    A window's pixel spans `zoom` pixels of a crop. With `parts`, it shows only part of the object.
    `placing` draws its place and size, and `rng` all else.
    """
    count, (width, height), scan = len(crops), cascade.window, cascade.scan

    def uniform(reach: float, source: np.random.Generator = rng) -> np.ndarray:
        return source.uniform(-reach, reach, (count, 1, 1)).astype(np.float32)

    def normal(deviation: float) -> np.ndarray:
        return rng.normal(0, deviation, (count, 1, 1)).astype(np.float32)

    def axis(side: int, shape: tuple[int, int]) -> np.ndarray:
        """Pixel offsets from the window's centre. Some stop short, as at an image's edge."""
        offsets = np.arange(side, dtype=np.float32).reshape(shape) - (side - 1) / 2
        cuts = np.abs(rng.random((2, count, 1, 1), np.float32)) / _CUT_SHARE
        reach = (side - 1) / 2 - scan.padding * np.where(cuts < 1, cuts, 0)
        return np.clip(offsets, -reach[0], reach[1])

    across, down = axis(width, (1, -1)), axis(height, (-1, 1))
    # The nearest window is at most half a stride and half a scale step away.
    size = zoom * scan.scale_factor ** uniform(0.5, placing)
    if parts:
        share = _PART_SIZE + uniform(_PART_SIZE_REACH)
        size, room = zoom * share, 1 / share - 1
        across, down = across + uniform(width / 2) * room, down + uniform(height / 2) * room
    aspect = np.exp(normal(_ASPECT_DEVIATION))
    u = (across + uniform(scan.stride / 2, placing)) * size * aspect
    v = (down + uniform(scan.stride / 2, placing)) * size / aspect
    if mirror:
        u *= np.sign(uniform(1))
    # A long object's ends move far for a small turn, so it is turned less.
    angle = normal(_ROTATION_DEVIATION * min(width, height) / max(width, height))
    x = u * np.cos(angle) + (v * np.sin(angle) + (crops.shape[2] - 1) / 2)
    y = v * np.cos(angle) + (u * -np.sin(angle) + (crops.shape[1] - 1) / 2)
    light = _interpolate(crops, x, y) / 255

    blurred = light[count - int(count * _BLURRED_SHARE) :]
    _blur(blurred, np.abs(uniform(1 / 3))[: len(blurred)])
    _print(light[count // 2 :][: int(count * _PRINTED_SHARE)], rng)
    light **= np.exp(normal(_GAMMA_DEVIATION))
    light *= np.exp(across * normal(2 * _SHADING_DEVIATION / width))
    light *= np.exp(down * normal(_SHADING_DEVIATION / height))
    noisy = light[: int(count * _NOISY_SHARE)]
    strength = noisy.std(axis=(1, 2), keepdims=True) * np.abs(uniform(_MOST_NOISE)[: len(noisy)])
    noisy += strength * rng.standard_normal(noisy.shape, np.float32)
    light *= 255 / np.maximum(light.max(axis=(1, 2), keepdims=True), 1)
    return np.maximum(light + 0.5, 0).astype(np.uint8)


def _print(windows: np.ndarray, rng: np.random.Generator) -> None:
    """Make (N, H, W) windows harsh, as print and ink do: edges gain, and the tones are cut off."""
    flatness, paper, ink = rng.random((3, len(windows), 1, 1), np.float32)
    shading = windows.copy()
    for _ in range(2):
        _blur(shading, np.full((1, 1, 1), 1 / 3, np.float32))
    windows -= flatness * shading
    windows -= windows.mean(axis=(1, 2), keepdims=True)
    windows /= windows.std(axis=(1, 2), keepdims=True) + 1e-6
    black, white = -0.7 - 2 * ink, 1.2 * paper - 0.2
    np.clip((windows - black) / (white - black), 0, 1, out=windows)


def _blur(windows: np.ndarray, shares: np.ndarray) -> None:
    """In (N, H, W) windows, twice trade (N, 1, 1) shares of each pixel with its neighbours."""
    for lines in (windows, windows.swapaxes(1, 2)) * 2:
        flow = np.diff(lines, axis=1) * shares
        lines[:, :-1] += flow
        lines[:, 1:] -= flow


def _interpolate(crops: np.ndarray, x: np.ndarray, y: np.ndarray) -> np.ndarray:
    """Bilinear float32 values of each crop at its (N, H, W) points; the edge repeats."""
    count, height, width = crops.shape
    x, y = np.clip(x, 0, width - 1.001), np.clip(y, 0, height - 1.001)
    left, top = np.floor(x), np.floor(y)
    at = (top * width + left).astype(np.intp)
    at += np.arange(count)[:, None, None] * (height * width)
    x -= left
    y -= top

    def along_row(offset: int) -> np.ndarray:
        first, second = (crops.ravel()[offset + i :].take(at).astype(np.float32) for i in (0, 1))
        return first + (second - first) * x

    upper = along_row(0)
    return upper + (along_row(width) - upper) * y
