import numpy as np
import pytest

from tests.reference import random_cascade
from vjface.detection.fast.layout import Features
from vjface.detection.fast.skips import skipped
from vjface.features.corners import corner_weights
from vjface.features.rectangles import Feature, Rectangle
from vjface.report.features import pixel_weights

WINDOW = (30, 28)


@pytest.fixture(scope="module")
def features():
    (stage,) = random_cascade(np.random.default_rng(0), WINDOW, [200], trees=True).stages
    return [node.feature for tree in stage.trees for node in tree.nodes]


def test_terms_are_the_plain_corner_weights(features):
    every = [*features, Feature((Rectangle(1, 2, 3, 4, 2), Rectangle(1, 2, 3, 4, -2)))]
    corners, weights = Features.of(every).terms(WINDOW)
    for feature, at, by in zip(every, corners.T, weights.T, strict=True):
        expected = corner_weights(feature, WINDOW)
        assert sorted(zip(at[by != 0], by[by != 0], strict=True)) == sorted(expected)
        assert by[: len(expected)].tolist() == [weight for _, weight in expected]


def largest_sum(feature):
    weights = pixel_weights(feature, WINDOW)
    return max(weights.clip(0).sum(), -weights.clip(max=0).sum())


def test_the_bound_on_a_sum_is_tight_for_the_usual_shapes(features):
    assert Features.of(features).pixels_of_one_sign().tolist() == list(map(largest_sum, features))


@pytest.mark.parametrize("tilted", [False, True])
def test_the_bound_holds_for_any_rectangles(tilted):
    numbers = np.random.default_rng(0).integers([7, 0, 1, 1, -3], [12, 5, 8, 8, 4], (500, 3, 5))
    features = [Feature(tuple(map(Rectangle._make, each)), tilted) for each in numbers.tolist()]
    assert (Features.of(features).pixels_of_one_sign() >= list(map(largest_sum, features))).all()


@pytest.mark.parametrize("count", [1, 7, 8, 9, 1000])
@pytest.mark.parametrize("share", [0.3, 0.9, 1])
def test_skips_are_those_of_a_walk_along_the_row(count, share):
    rejected = np.random.default_rng(count).random(count) < share
    expected, place = np.ones(count, bool), 0
    while place < count:
        expected[place] = False
        place += 1 + rejected[place]
    assert skipped(rejected, None, count).tolist() == expected.tolist()
    some = np.flatnonzero(rejected)
    assert skipped(rejected[some], some, count).tolist() == expected[some].tolist()
