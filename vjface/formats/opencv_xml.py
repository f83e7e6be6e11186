"""What reading and writing OpenCV's cascade XML have in common."""

import numpy as np

# OpenCV rejects a window whose grey levels deviate by this or less, whatever the file says.
MIN_DEVIATION = 10.0
MAX_RECTANGLES = 3
# Holds the vjface settings that XML has no place for. OpenCV does not look it up.
SETTINGS_ELEMENT = "vjfaceSettings"

_THRESHOLD_SLACK = np.float32(1e-5)


def effective_threshold(stored: float) -> float:
    """What OpenCV compares a stage's sum with, given the threshold in the file."""
    return float(np.float32(stored) - _THRESHOLD_SLACK)


def stored_threshold(threshold: float) -> float:
    """What to write so that OpenCV compares with `threshold` as a float32, as our scan does.

    Where no stored value gives exactly that, it rounds down, so that a tie still passes.
    """
    threshold = float(np.float32(threshold))
    if abs(threshold) > 512:  # The slack is lost in rounding.
        return threshold
    guess = np.float32(threshold) + _THRESHOLD_SLACK
    step = np.spacing(max(abs(guess), np.float32(abs(threshold))))
    candidates = (float(guess + np.float32(steps) * step) for steps in range(-3, 4))
    return max(stored for stored in candidates if effective_threshold(stored) <= threshold)
