import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from vjface.boxes import area, intersection
from vjface.detection.merge import joined, uncovered


def merge(boxes, evidence):
    return uncovered(joined(boxes, evidence), 0.5)


def test_neighbours_become_their_weighted_mean_and_a_covered_box_goes():
    boxes = np.array([[0, 0, 40, 40], [4, 0, 40, 40], [10, 10, 12, 12], [90, 0, 40, 40]], float)
    groups = merge(boxes, np.array([3.0, 1, 2, 5]))
    assert groups.boxes.tolist() == [[90, 0, 40, 40], [1, 0, 40, 40]]
    assert groups.evidence.tolist() == [5, 4]
    assert groups.counts.tolist() == [1, 2]


@given(st.integers(0, 2**32), st.integers(0, 250))
def test_groups_never_cover_each_other_and_order_does_not_matter(seed, count):
    rng = np.random.default_rng(seed)
    boxes = np.hstack([rng.uniform(0, 200, (count, 2)), rng.uniform(10, 70, (count, 1)) * [1, 1]])
    evidence, order = rng.integers(1, 4, count).astype(float), rng.permutation(count)
    merged = merge(boxes, evidence).boxes
    assert np.array_equal(merged, merge(boxes[order], evidence[order]).boxes)
    smaller = np.minimum(area(merged)[:, None], area(merged))
    assert (np.triu(intersection(merged[:, None], merged) / smaller, 1) <= 0.5).all()


@given(st.integers(0, 2**32), st.integers(1, 400))
def test_a_crowd_merges_as_a_few_boxes_do(seed, count):
    rng = np.random.default_rng(seed)
    sides = 2 ** rng.uniform(3, 7, (count, 1)) * rng.uniform(0.6, 1.4, (count, 2))
    boxes, evidence = np.hstack([rng.uniform(-50, 200, (count, 2)), sides]), rng.random(count)
    plain = merge(boxes, evidence)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("vjface.detection.merge._CROWD", 0)
        patch.setattr("vjface.detection.fast.crowds._FIRST_BATCH", 16)
        assert all(map(np.array_equal, merge(boxes, evidence), plain, strict=True))
