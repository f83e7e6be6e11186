from itertools import combinations

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from vjface.boosting.trees import best_cuts


@given(st.integers(0, 2**32), st.integers(4, 10))
def test_best_cuts_have_the_least_overlap(seed, bins):
    rng = np.random.default_rng(seed)
    histogram = rng.random((2, bins)) * (rng.random((2, bins)) < 0.7)

    def overlap(cuts):
        steps = np.split(histogram, cuts, axis=1)
        return sum(np.sqrt(np.prod(step.sum(axis=1) + 1e-5)) for step in steps)

    least, cuts = best_cuts(histogram)
    assert least == pytest.approx(min(map(overlap, combinations(range(1, bins), 3))))
    assert least == pytest.approx(overlap(cuts))
