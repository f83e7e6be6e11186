"""Notice crops that are framed unlike a model's window."""

from collections.abc import Mapping

import numpy as np

SAMPLE_SIZE = 200
MARGINS = (-0.25, -0.2, -0.15, -0.1, -0.05, 0.0, 0.05, 0.1, 0.15, 0.2, 0.25, 0.3, 0.4, 0.5, 0.75)
# The crops must get this much further, as a share of the stages, and by this many standard errors.
_LEAST_GAIN, _LEAST_ERRORS = 0.1, 3


def suggest_margin(ranks: Mapping[float, np.ndarray], current: float, stages: int) -> float | None:
    """The margin at which a sample of crops gets furthest in the cascade, if that is much further.

    `ranks` holds the sample's (N,) ranks at each margin, and at the `current` one.
    """
    before = ranks[current].clip(max=stages)
    if len(before) < 2:
        return None
    best = max(ranks, key=lambda margin: ranks[margin].mean())
    gains = ranks[best].clip(max=stages) - before
    by_chance = _LEAST_ERRORS * gains.std(ddof=1) / len(gains) ** 0.5
    return best if gains.mean() > max(_LEAST_GAIN * stages, by_chance) else None
