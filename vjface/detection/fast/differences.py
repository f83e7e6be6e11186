"""A feature's sums along a run of windows, in about half as many passes as it has corners.

Neighbouring windows share their partial sums. Two rectangles side by side, for example, are one
difference down the table, then two differences across the result: three passes for six corners.
"""

from functools import lru_cache
from typing import NamedTuple

from vjface.features.corners import heaviest_first

# (corner, weight) pairs.
type Terms = tuple[tuple[int, int], ...]

# A place is y times this plus x, so that a shift to the left does not pass for one to the right.
_ROW = 1024


class Recipe(NamedTuple):
    """Add up the terms. Then, for each (y, x) shift in turn, subtract the sums that far on."""

    terms: Terms
    shifts: list[tuple[int, int]]


@lru_cache(maxsize=4096)
def factored(terms: Terms, row: int, step: int) -> Recipe:
    """Corners are numbered `row` to a row. Windows are `step` apart, and shifts count in those."""
    weights = {corner // row * _ROW + corner % row: weight for corner, weight in terms}
    shifts = []
    while len(weights) > 2:
        first, *others = sorted(weights)
        for place in others:
            y, x = divmod(place - first + _ROW // 2, _ROW)
            x -= _ROW // 2
            if y % step == x % step == 0 and (quotient := _divided(weights, place - first)):
                shifts.append((y // step, x // step))
                weights = quotient
                break
        else:
            break
    rest = [(place // _ROW * row + place % _ROW, weight) for place, weight in weights.items()]
    return Recipe(tuple(sorted(rest, key=lambda term: heaviest_first(term[1]))), shifts[::-1])


def _divided(weights: dict[int, int], shift: int) -> dict[int, int] | None:
    """Fewer weights that, less themselves at `shift`, are these. None if there are none."""
    rest = dict(weights)
    quotient: dict[int, int] = {}
    while rest and len(quotient) < len(weights) - 1:
        place = min(rest)
        quotient[place] = rest.pop(place)
        if left := rest.pop(place + shift, 0) + quotient[place]:
            rest[place + shift] = left
    return None if rest else quotient
