"""The same object in other light, and through other cameras."""

import numpy as np

_GAMMA_DEVIATION = 0.25
_SHADING_DEVIATION = 0.14
_NOISY_SHARE, _MOST_NOISE = 0.2, 0.35
_BLURRED_SHARE = 0.12
_PRINTED_SHARE = 0.04
_EXPOSURE_DEVIATION, _SATURATION_DEVIATION, _CAST_DEVIATION = 0.2, 0.2, 3


def relit(layers: list[np.ndarray], rng: np.random.Generator) -> list[np.ndarray]:
    """(N, H, W) float32 layers of N windows, brightness first and then any colours, as uint8."""
    brightness, *colours = layers
    light, (count, height, width) = brightness / 255, brightness.shape

    def normal(deviation: float) -> np.ndarray:
        return rng.normal(0, deviation, (count, 1, 1)).astype(np.float32)

    # Without colour, contrast is normalised, so tones can be as harsh as those of print.
    changes = (_BLURRED_SHARE, _soften), (0 if colours else _PRINTED_SHARE, _print)
    for share, change in (*changes, (_NOISY_SHARE, _add_grain)):
        chosen = rng.random(count) < share
        light[chosen] = change(light.compress(chosen, axis=0), rng)
    light **= np.exp(normal(_GAMMA_DEVIATION))
    light *= np.exp(np.linspace(-1, 1, width, dtype=np.float32) * normal(_SHADING_DEVIATION))
    down = np.linspace(-0.5, 0.5, height, dtype=np.float32).reshape(-1, 1)
    light *= np.exp(down * normal(_SHADING_DEVIATION))
    if colours:
        exposure = np.exp(normal(_EXPOSURE_DEVIATION))
        gain = exposure * np.exp(normal(_SATURATION_DEVIATION))
        colours = [(each - 128) * gain + 128 + normal(_CAST_DEVIATION) for each in colours]
        light *= 255 * exposure
    else:
        light *= 255 / light.max(axis=(1, 2), keepdims=True).clip(1)
    return [(each + 0.5).clip(0, 255).astype(np.uint8) for each in (light, *colours)]


def _soften(windows: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    return _blurred(windows, rng.random((len(windows), 1, 1), np.float32) / 3)


def _add_grain(windows: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    strength = rng.random((len(windows), 1, 1), np.float32) * _MOST_NOISE
    strength *= windows.std(axis=(1, 2), keepdims=True)
    windows += strength * rng.standard_normal(windows.shape, np.float32)
    return windows.clip(0)


def _print(windows: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Harsh, as print and ink are: edges gain, and the tones are cut off."""
    flatness, paper, ink = rng.random((3, len(windows), 1, 1), np.float32)
    windows -= flatness * _blurred(_blurred(windows.copy(), 1 / 3), 1 / 3)
    windows -= windows.mean(axis=(1, 2), keepdims=True)
    windows /= windows.std(axis=(1, 2), keepdims=True) + 1e-6
    black, white = -0.7 - 2 * ink, 1.2 * paper - 0.2
    return ((windows - black) / (white - black)).clip(0, 1)


def _blurred(windows: np.ndarray, shares: np.ndarray | float) -> np.ndarray:
    """In (N, H, W) windows, twice trade (N, 1, 1) shares of each pixel with its neighbours."""
    for lines in (windows, windows.swapaxes(1, 2)) * 2:
        flow = np.diff(lines, axis=1) * shares
        lines[:, :-1] += flow
        lines[:, 1:] -= flow
    return windows
