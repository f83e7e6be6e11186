from itertools import product

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests import reference
from vjface import OptionError, feature_values, haar_features
from vjface.features import corners, haar
from vjface.integral import integral_image
from vjface.training.search.rows import row_sums
from vjface.training.search.spaces import FeatureSpace


def test_the_papers_window_has_162336_features():
    assert len(haar_features((24, 24))) == 162_336


@given(st.integers(3, 9), st.integers(3, 9))
def test_the_pool_lists_what_nested_loops_do(width, height):
    cells = [(2, 1), (1, 2), (3, 1), (1, 3), (2, 2)]
    expected = [
        [shape, x, y, w, h, 0, 0]
        for shape, (across, down) in enumerate(cells)
        for w, h, y, x in product(range(1, 10), range(1, 10), range(height), range(width))
        if x + across * w <= width and y + down * h <= height
    ]
    pool = haar.FeaturePool((width, height))
    rows = pool[np.arange(len(pool))]
    assert rows.tolist() == expected


def test_shapes_cost_the_papers_look_ups():
    features = [haar.to_feature((shape, 1, 1, 2, 2, 0, 0)) for shape in range(5)]
    assert [len(corners.corner_weights(f, (24, 24))) for f in features] == [6, 6, 8, 8, 9]


def test_sums_of_every_shape_equal_sums_of_pixels_and_differences_ignore_brightness():
    rng = np.random.default_rng(0)
    patch = rng.integers(0, 200, (9, 11), dtype=np.uint8)
    patches = patch, patch + 50
    tables = np.column_stack([integral_image(p).ravel() for p in patches])
    for shape in range(len(haar.SHAPES)):
        rows = rng.integers([0, 0, 0, 1, 1, -3, -3], [1, 8, 8, 4, 4, 4, 4], (200, 7))
        rows[:, haar.SHAPE] = shape
        rows[:, haar.DX :] *= shape == haar.PAIR
        rows = FeatureSpace((11, 9)).allowed(rows)
        expected = [
            [
                sum(r.weight * reference.rectangle_sum(p, *r[:4]) for r in rectangles)
                for p in patches
            ]
            for rectangles, *_ in map(haar.to_feature, rows)
        ]
        assert len(rows) > 10
        assert row_sums(rows, tables, (11, 9)).tolist() == expected
        assert all(dark == light for dark, light in expected) == (shape != haar.SINGLE)


def test_features_are_picked_by_number_slice_list_and_mask():
    features = haar_features((6, 5))
    every = list(features)
    assert len(set(every)) == len(features)
    assert (features[7], features[np.int64(-1)]) == (every[7], every[-1])
    assert list(features[::-7][2:]) == every[::-7][2:]
    assert list(features[[3, 1]]) == [every[3], every[1]]
    assert list(features[np.arange(len(every)) < 2]) == every[:2]
    with pytest.raises(IndexError):
        features[len(every)]


def test_values_equal_pixel_by_pixel_sums_and_ignore_light():
    windows = np.random.default_rng(0).integers(0, 100, (3, 7, 9), dtype=np.uint8)
    features = haar_features((9, 7))[::11]
    values = feature_values(windows, features)
    assert values.tolist() == [[reference.feature_value(w, f) for f in features] for w in windows]
    assert feature_values(windows / 99 + 0.3, features) == pytest.approx(values, abs=1e-6)
    assert not feature_values(np.full((1, 7, 9), 0.1), features).any()


def test_windows_that_are_too_small_for_a_feature_are_refused():
    with pytest.raises(OptionError, match="inside the 19x19"):
        feature_values(np.zeros((1, 19, 19)), haar_features((24, 24))[-1:])


@given(st.lists(st.integers(-12, 12).filter(bool), min_size=2, max_size=9))
def test_weighted_sum_takes_any_weights_and_leaves_its_input_alone(weights):
    arrays = np.random.default_rng(0).integers(-99, 99, (len(weights), 5))
    before = arrays.copy()
    assert np.array_equal(corners.weighted_sum(zip(arrays, weights, strict=True)), weights @ before)
    assert np.array_equal(arrays, before)


def test_narrow_features_are_those_that_no_image_can_overflow():
    pool = haar.FeaturePool((30, 30))
    rows = pool[np.random.default_rng(0).integers(len(pool), size=500)]
    expected = []
    for feature in map(haar.to_feature, rows):
        weights = np.zeros((30, 30))
        for x, y, width, height, weight in feature.rectangles:
            weights[y : y + height, x : x + width] += weight
        expected.append(255 * weights.clip(0).sum() < 2**15)
    assert 0 < sum(expected) < 500
    assert FeatureSpace((30, 30)).allowed(rows).tolist() == rows[expected].tolist()
