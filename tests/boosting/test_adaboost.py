from itertools import islice

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from vjface import adaboost
from vjface.boosting.adaboost import boost, starting_weights
from vjface.boosting.stumps import Stump


def test_the_weights_on_a_worked_example():
    labels = np.array([1, 1, -1, -1])
    answers = iter([np.array([1, 1, 1, -1]), np.array([-1, 1, -1, -1]), labels])
    seen = []

    def learn(weights):
        seen.append(weights)
        says = next(answers)
        stump = Stump(0, 0.0, 1, weights[says != labels].sum())
        return stump, stump.vote * says

    votes = [stump.vote for stump, _ in islice(boost(labels, np.full(4, 0.25), learn), 3)]
    # The errors are 1/4, then 1/6. After each round, the mistakes hold half of the weight.
    assert votes[:2] == pytest.approx([np.log(3) / 2, np.log(5) / 2], abs=2e-4)
    assert seen[1] == pytest.approx([1 / 6, 1 / 6, 1 / 2, 1 / 6], abs=1e-4)
    assert seen[2] == pytest.approx([1 / 2, 1 / 10, 3 / 10, 1 / 10], abs=1e-4)
    assert np.isfinite(votes[2])


def test_starting_weights_give_each_class_half_and_favour_mistakes():
    labels = np.array([1, -1, -1, -1])
    assert starting_weights(labels, np.zeros(4)) == pytest.approx([1 / 2, 1 / 6, 1 / 6, 1 / 6])
    scores = np.array([900, 0, np.log(2), np.log(2)])
    assert starting_weights(labels, scores) == pytest.approx([0.5, 0.1, 0.2, 0.2])


@given(st.integers(0, 2**32))
def test_the_training_error_keeps_to_its_bound(seed):
    values = np.random.default_rng(seed).normal(size=(200, 3))
    sums = values.sum(axis=1)
    labels = np.where(sums > np.median(sums), 1, -1)
    strong = adaboost(values, labels, 25)
    bound = np.prod([2 * np.sqrt(stump.error * (1 - stump.error)) for stump in strong.stumps])
    assert np.exp(-labels * strong.score(values)).mean() == pytest.approx(bound, rel=1e-3)
    assert np.mean(strong.predict(values) != labels) <= bound < 0.6
