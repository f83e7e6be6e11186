"""Notice crops that are framed unlike a model's window."""

from collections.abc import Mapping

import numpy as np

SAMPLE_SIZE = 200
MARGINS = (*(twentieths / 20 for twentieths in range(-7, 7)), 0.4, 0.5, 0.75)
# The crops must get further by this share, by this many stages, and by this many standard errors.
_LEAST_SHARE, _LEAST_STAGES, _LEAST_ERRORS = 0.25, 0.4, 3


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
    least = max(_LEAST_SHARE * before.mean(), _LEAST_STAGES, by_chance)
    return best if gains.mean() > least else None
