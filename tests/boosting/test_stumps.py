import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests import reference
from vjface import OptionError, best_stump


@given(st.integers(0, 2**32), st.integers(1, 30), st.integers(1, 12), st.booleans())
def test_the_stump_has_the_least_error_even_with_ties(seed, count, distinct, whole):
    rng = np.random.default_rng(seed)
    labels, weights = rng.choice([1, -1], count), rng.dirichlet(np.ones(count))
    steps = rng.integers(distinct, size=(count, 3))
    # Neighbouring floats leave no room for a threshold between them.
    values = (255 - steps).astype(np.uint8) if whole else (1 + steps * 2.0**-23).astype(np.float32)
    stump = best_stump(values, labels, 5 * weights)
    least = min(reference.least_stump_error(column, labels > 0, weights) for column in values.T)
    assert stump.error == pytest.approx(least, abs=1e-12)
    assert weights[stump.predict(values) != labels].sum() == pytest.approx(least, abs=1e-12)


def test_the_feature_is_a_column_of_all_the_values():
    values = np.zeros((4, 200_000))
    values[:2, 150_000] = 1
    assert best_stump(values, [1, 1, -1, -1]) == (150_000, 0.5, 1, 0)


@pytest.mark.parametrize(
    ("values", "labels", "cause"),
    [
        ([1, 2], [1, -1], "N, K"),
        ([[1], [2]], [1, 0], "label"),
        ([[1], [np.nan]], [1, -1], "finite"),
    ],
)
def test_bad_arrays_are_refused(values, labels, cause):
    with pytest.raises(OptionError, match=cause):
        best_stump(values, labels)
