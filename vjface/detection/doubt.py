"""Evidence that suits the size of the search.

False hits grow with the count of windows, and objects do not. So in a larger search than the
threshold was set for, a box needs more evidence, unless a sure one nearby vouches for it.
A close-up has few places to be by chance, and needs less.
"""

import numpy as np

from vjface.boxes import area
from vjface.cascade import ScoreMap
from vjface.detection.merge import Groups

# False boxes fall with about the inverse of this power of the evidence that is asked for.
_POWER = 0.7
# A group's members lie within this many box sides of one another, and within twice their size.
_REACH = 10
_MOST_VOUCHING, _MOST_CLOSE = 1000, 8


def doubt(times_as_large: np.ndarray | float) -> np.ndarray:
    """What evidence is divided by, in a search that is so many times as large as usual."""
    return np.maximum(times_as_large, 1) ** _POWER


def doubted(groups: Groups, score_map: ScoreMap, shape: tuple[int, ...]) -> Groups:
    """Merged groups, with less evidence for those that are tiny beside an image of `shape`."""
    if not score_map.places:
        return groups
    areas = area(groups.boxes)
    places = shape[0] * shape[1] / areas
    divisors = doubt(places / score_map.places)
    if score_map.close_up:
        divisors /= doubt(np.minimum(score_map.close_up / places, _MOST_CLOSE))
    if (divisors == 1).all():
        return groups
    evidence, reaches = groups.evidence / divisors, _REACH * areas**0.5
    is_doubted = divisors > 1
    is_sure = (score_map(evidence) >= min(score_map.default_threshold, 0.5)) & is_doubted.any()
    x, y, width, height, *_ = groups.boxes.T
    centres, is_vouched = x + width / 2 + 1j * (y + height / 2), np.zeros(len(areas), bool)
    for number in np.flatnonzero(is_sure)[:_MOST_VOUCHING].tolist():
        is_near = abs(centres - centres.item(number)) < reaches
        is_near &= abs(np.log2(areas / areas.item(number))) < 2
        is_near[number] = False
        is_vouched |= is_near
    evidence = np.where(is_vouched & is_doubted, groups.evidence, evidence)
    order = np.argsort(-evidence, kind="stable")
    return Groups(*(each.take(order, axis=0) for each in (groups.boxes, evidence, groups.counts)))
