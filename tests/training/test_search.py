from itertools import islice

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests import reference
from vjface.boosting.adaboost import boost
from vjface.cascade import Cascade, Stage
from vjface.detection.scan import Scanner
from vjface.features import haar
from vjface.training.calibration import fit_logistic
from vjface.training.scratch import scratch_space
from vjface.training.search.criteria import LEAST_ERROR, LEAST_OVERLAP
from vjface.training.search.exact import exact_search
from vjface.training.search.samples import reserve
from vjface.training.search.shortlist import ShortlistSearch
from vjface.training.search.spaces import FeatureSpace
from vjface.training.stage import threshold_keeping


@pytest.fixture
def samples_of():
    with scratch_space() as scratch:

        def samples(patches):
            window = patches.shape[:0:-1]
            return reserve(scratch, Cascade(window, (0, 0, *window), ()), len(patches)).filled(
                patches
            )

        yield samples


def noise(rng, count, shape):
    patches = rng.integers(0, 200, (count, *shape), dtype=np.uint8)
    return patches, rng.permutation(np.resize([1, -1], count)), rng.dirichlet(np.ones(count))


def error_of(stump, patches, labels, weights):
    votes = [reference.tree_vote(patch, stump) for patch in patches]
    return weights[np.sign(votes) != labels].sum()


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
    assert error_of(stump, patches, labels, weights) == pytest.approx(least)


def test_the_shortlist_comes_close_to_the_exact_search(samples_of):
    rng = np.random.default_rng(0)
    patches, labels, weights = noise(rng, 1000, (14, 14))
    patches[labels > 0, 3:8, 5:7] += 14
    samples = samples_of(patches)
    searches = (
        ShortlistSearch(samples, LEAST_ERROR, FeatureSpace((14, 14)), rng),
        exact_search(samples, LEAST_ERROR),
    )
    near, best = (
        0.5 - error_of(each(labels * weights), patches, labels, weights) for each in searches
    )
    assert 0.9 <= near / best <= 1 + 1e-9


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


@pytest.mark.parametrize("criterion", [LEAST_ERROR, LEAST_OVERLAP])
def test_a_window_scores_the_same_in_training_and_in_detection(samples_of, criterion):
    rng = np.random.default_rng(1)
    patches, labels, weights = noise(rng, 300, (8, 11))
    samples = samples_of(patches)
    search = ShortlistSearch(samples, criterion, FeatureSpace((11, 8), pairs=True), rng)

    def learn(shares):
        tree = search(labels * shares)
        return tree, samples.votes(tree)

    trees = tuple(tree for tree, _ in islice(boost(labels, weights, learn), 10))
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
