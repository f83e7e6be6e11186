"""Backgrounds that seem to contain the object.

They must be noticed early, as later stages learn to reject whatever is in them.
"""

from collections.abc import Iterator

import numpy as np

from vjface.cascade import Cascade
from vjface.detection.merge import ENOUGH_HITS

# While more windows than this pass, chance explains any hit.
TELLING_PASS_RATE = 1e-2
# One stage's mild suspicion may be chance too.
CONVINCING = 2
# In typical windows' evidence. A real object gathers about the second figure, or more.
_ODD, _FACE_LIKE = 1.5, 3
_MOST_NAMED = 10


def suspicions(cascade: Cascade, strongest: list[float]) -> np.ndarray:
    """From 0 to CONVINCING: how far each picture's strongest false box stands out."""
    typical = cascade.score_map.midpoint - (0 if cascade.carry else ENOUGH_HITS)
    usual = np.quantile([0, *strongest], 0.85, method="lower")
    bars = [max(factor * typical, 4 * float(usual)) for factor in (_ODD, _FACE_LIKE)]
    return np.searchsorted(bars, strongest)


def warnings(suspects: dict[str, int]) -> Iterator[str]:
    """Lines for the user, from each path's suspicions summed over the stages."""
    paths = [path for path, suspicion in suspects.items() if suspicion >= CONVINCING]
    for path in sorted(paths, key=lambda path: -suspects[path])[:_MOST_NAMED]:
        yield f"{path} seems to contain the object; if so, remove it or box the object."
    if len(paths) > _MOST_NAMED:
        yield f"So do {len(paths) - _MOST_NAMED} more pictures."
