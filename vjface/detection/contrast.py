"""An image's grey levels spread out, so that a dim picture clears the floor on contrast."""

import numpy as np

_SAMPLED_PIXELS = 1 << 12
# Most pixels get this many levels between them, if that spreads them by no more than the gain.
_LEAST_LEVELS, _MOST_GAIN = 80, 8


def stretch(grey: np.ndarray) -> np.ndarray:
    """Map the darkest pixel of an (H, W) uint8 image to 0 and the lightest to 255.

    The map is linear, unless a few pixels far from the rest, such as a lamp at night, would leave
    the rest flat. Those are then squeezed, but not cut off: they may be the object.
    """
    darkest, lightest = int(grey.min()), int(grey.max())
    span = lightest - darkest
    if not span:
        return grey
    low, high = _usual_levels(grey)
    low, high = max(low, darkest), min(high, lightest)
    wanted = min(_LEAST_LEVELS, _MOST_GAIN * (high - low))
    if wanted > 255 * (high - low) / span:
        start = (255 - wanted) * (low - darkest) / (span - (high - low))
        knots = {low: start, high: start + wanted} | {darkest: 0.0, lightest: 255.0}
    elif span < 255:
        knots = {darkest: 0, lightest: 255}
    else:
        return grey
    before, after = zip(*sorted(knots.items()), strict=True)
    levels = np.interp(np.arange(256), before, after).round().astype(np.uint8)
    return np.frombuffer(grey.tobytes().translate(levels.tobytes()), np.uint8).reshape(grey.shape)


def _usual_levels(grey: np.ndarray) -> tuple[float, float]:
    """The range of nine pixels in ten, widened by half of itself each way."""
    step = int((grey.size / _SAMPLED_PIXELS) ** 0.5) | 1
    sample = grey[::step, ::step].flatten()
    sample.sort(kind="stable")
    low, high = float(sample[len(sample) // 20]), float(sample[-1 - len(sample) // 20])
    return low - (high - low) / 2, high + (high - low) / 2
