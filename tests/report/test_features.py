import numpy as np
import pytest
from PIL import Image

from tests.reference import (
    random_cascade,
    random_channel_cascade,
    random_lbp_cascade,
    rectangle_sum,
    tilted_sum,
)
from vjface.cascade import Node, Tree
from vjface.features.rectangles import Feature, Rectangle
from vjface.report.features import _favoured_by, pixel_weights, save_features


@pytest.mark.parametrize("seed", range(3))
def test_the_drawn_weights_give_the_features_sum(seed):
    rng = np.random.default_rng(seed)
    patch = rng.integers(256, size=(11, 14))
    (stage,) = random_cascade(rng, (14, 11), [20], trees=True).stages
    for feature in (node.feature for tree in stage.trees for node in tree.nodes):
        total = tilted_sum if feature.tilted else rectangle_sum
        expected = sum(part.weight * total(patch, *part[:4]) for part in feature.rectangles)
        assert (pixel_weights(feature, (14, 11)) * patch).sum() == expected


def test_a_channel_feature_is_drawn_over_its_cells_pixels(tmp_path):
    cascade = random_channel_cascade(np.random.default_rng(0), [2])
    tree = Tree((Node(Feature((Rectangle(2, 1, 1, 2, 1),), plane=3), 0.1),), (-1, 1))
    expected = np.zeros((24, 32))
    expected[4:12, 8:12] = 1
    assert np.array_equal(_favoured_by(tree, cascade), expected)
    save_features(cascade, tmp_path / "features.png")
    with Image.open(tmp_path / "features.png") as picture:
        assert picture.width > 500


def test_an_lbp_feature_is_drawn_as_the_cells_that_it_wants_light():
    cascade = random_lbp_cascade(np.random.default_rng(0), (3, 3), [1])
    light_top_left = sum(1 << code for code in range(128, 256))
    tree = Tree((Node(Feature((Rectangle(0, 0, 3, 3, 1),)), light_top_left),), (1, -1))
    assert np.sign(_favoured_by(tree, cascade)).tolist() == [[1, 0, 0], [0, -1, 0], [0, 0, 0]]
