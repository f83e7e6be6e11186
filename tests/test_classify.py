import numpy as np
import pytest

from tests import reference
from vjface.classify import classify


@pytest.mark.parametrize("carry", [True, False])
def test_verdicts_equal_those_of_pixel_by_pixel_sums(carry):
    rng = np.random.default_rng(0)
    cascade = reference.random_cascade(rng, (13, 9), [2, 3, 4], carry, trees=True)
    windows = rng.integers(0, 256, (60, 9, 13), dtype=np.uint8)
    windows[0] = 7
    passed, totals = classify(cascade, windows)
    assert set(passed) == {-1, 0, 1, 2, 3}
    for window, count, total in list(zip(windows, passed, totals, strict=True))[1:]:
        votes = [sum(reference.tree_vote(window, t) for t in s.trees) for s in cascade.stages]
        scores = np.cumsum(votes) if carry else np.array(votes)
        assert count == np.argmax([*(scores < 0), True])
        assert total == sum(votes[: count + 1])
