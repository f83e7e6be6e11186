from itertools import combinations, islice

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests import reference
from vjface import haar
from vjface.cascade import Cascade, Stage
from vjface.detection.scan import Scanner
from vjface.training.adaboost import boost_stumps, starting_weights
from vjface.training.calibration import fit_logistic
from vjface.training.samples import reserve
from vjface.training.scratch import scratch_space
from vjface.training.search import exact_search
from vjface.training.shortlist import ShortlistSearch
from vjface.training.space import FeatureSpace
from vjface.training.stages import threshold_keeping
from vjface.training.stumps import LEAST_ERROR, Stump, best_threshold
from vjface.training.trees import LEAST_OVERLAP, best_cuts, boost_trees


@pytest.fixture
def samples_of():
    with scratch_space() as scratch:
        yield lambda patches: reserve(scratch, patches.shape[:0:-1], len(patches)).filled(patches)


def noise(rng, count, shape):
    patches = rng.integers(0, 200, (count, *shape), dtype=np.uint8)
    return patches, rng.permutation(np.resize([1, -1], count)), rng.dirichlet(np.ones(count))


def error_of(stump, values, labels, weights):
    says = np.where(values < np.float32(stump[0]), -stump[1], stump[1])
    return weights[says != labels].sum()


@given(st.integers(0, 2**32), st.integers(2, 30), st.integers(1, 12))
def test_best_threshold_has_the_least_error_even_with_ties(seed, count, distinct):
    rng = np.random.default_rng(seed)
    _, labels, weights = noise(rng, count, (1, 1))
    # Neighbouring floats leave no room for a threshold between them.
    values = (1 + rng.integers(distinct, size=count) * 2.0**-23).astype(np.float32)
    stump = best_threshold(values, labels * weights)
    least = reference.least_stump_error(values, labels > 0, weights)
    assert 0.5 - stump[2] == pytest.approx(least, abs=1e-12)
    assert error_of(stump, values, labels, weights) == pytest.approx(least, abs=1e-12)


@pytest.mark.parametrize("seed", range(3))
def test_exact_search_finds_the_least_error_of_any_feature(samples_of, seed):
    patches, labels, weights = noise(np.random.default_rng(seed), 50, (5, 6))
    pool = haar.FeaturePool((6, 5))
    least = min(
        reference.least_stump_error(
            np.array([reference.feature_value(patch, feature) for patch in patches]),
            labels > 0,
            weights,
        )
        for feature in map(haar.to_feature, pool[np.arange(len(pool))])
    )
    stump = exact_search(samples_of(patches), LEAST_ERROR)(labels * weights)
    values = np.array([reference.feature_value(patch, stump.feature) for patch in patches])
    assert error_of(stump[1:], values, labels, weights) == pytest.approx(least)


def test_the_shortlist_comes_close_to_the_exact_search(samples_of):
    rng = np.random.default_rng(0)
    patches, labels, weights = noise(rng, 1000, (14, 14))
    patches[labels > 0, 3:8, 5:7] += 14
    samples = samples_of(patches)
    edge = ShortlistSearch(samples, LEAST_ERROR, FeatureSpace((14, 14)), rng)(labels * weights).edge
    assert 0.9 <= edge / exact_search(samples, LEAST_ERROR)(labels * weights).edge <= 1 + 1e-9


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


@pytest.mark.parametrize("exact", [False, True])
def test_one_tree_finds_an_edge_of_either_sign(samples_of, exact):
    rng = np.random.default_rng(0)
    patches, labels, _ = noise(rng, 600, (6, 6))
    patches //= 4
    is_left = rng.random(len(labels)) < 0.5
    patches[(labels > 0) & is_left, :, :3] += 150
    patches[(labels > 0) & ~is_left, :, 3:] += 150
    samples = samples_of(patches)
    search = ShortlistSearch(samples, LEAST_OVERLAP, FeatureSpace((6, 6)), rng)
    tree = (exact_search(samples, LEAST_OVERLAP) if exact else search)(labels / len(labels))
    votes = [reference.tree_vote(patch, tree) for patch in patches]
    assert len(tree.features) == 1
    assert np.mean(np.sign(votes) == labels) > 0.99


def test_adaboosts_weights_on_a_worked_example():
    labels = np.array([1, 1, -1, -1])
    answers = iter([np.array([1, 1, 1, -1]), np.array([-1, 1, -1, -1]), labels])
    seen, says = [], []

    def search(signed):
        seen.append(np.abs(signed))
        says.append(next(answers))
        return Stump(None, 0.0, 1, 0.5 - np.abs(signed)[says[-1] != labels].sum())

    rounds = boost_stumps(labels, np.full(4, 0.25), search, lambda t: t.leaves[1] * says[-1])
    votes = [tree.leaves[1] for tree in islice(rounds, 3)]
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


@pytest.mark.parametrize(
    ("boost", "criterion"), [(boost_stumps, LEAST_ERROR), (boost_trees, LEAST_OVERLAP)]
)
def test_a_window_scores_the_same_in_training_and_in_detection(samples_of, boost, criterion):
    rng = np.random.default_rng(1)
    patches, labels, weights = noise(rng, 300, (8, 11))
    samples = samples_of(patches)
    search = ShortlistSearch(samples, criterion, FeatureSpace((11, 8), pairs=True), rng)
    trees = tuple(islice(boost(labels, weights, search, samples.votes), 10))
    in_training = sum(samples.votes(tree).astype(float) for tree in trees)
    scanner = Scanner(Cascade((11, 8), (0, 0, 11, 8), (Stage(trees, -1e6),)))
    assert scanner.score_windows(patches).tolist() == in_training.tolist()
    assert weights[np.sign(in_training) != labels].sum() < 0.25


@given(st.lists(st.floats(-500, 500), min_size=1), st.floats(0.01, 1))
def test_a_threshold_keeps_its_share(scores, share):
    assert np.mean(np.array(scores) >= threshold_keeping(np.array(scores), share)) >= share - 1e-9


def test_the_logistic_fit_recovers_a_known_curve():
    rng = np.random.default_rng(0)
    inputs = rng.normal(size=20_000)
    right = rng.random(len(inputs)) < 1 / (1 + np.exp(1 - 2 * inputs))
    assert fit_logistic(inputs[right], inputs[~right]) == pytest.approx((-1, 2), abs=0.08)
