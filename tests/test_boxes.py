import numpy as np
import pytest

from vjface import Detections

BOXES = np.array([[10.4, 9.6, 30.2, 20], [-10, 70, 30, 30], [200, 200, 9, 9]])
FOUND = Detections(BOXES, np.array([0.9, 0.8, 0.7]), (100, 80))


def test_pixel_boxes_are_integers_inside_the_image():
    assert FOUND.pixel_boxes.dtype.kind == "i"
    assert FOUND.pixel_boxes.tolist() == [[10, 10, 30, 20], [0, 70, 20, 10], [99, 79, 1, 1]]
    assert FOUND[:0].pixel_boxes.shape == (0, 4)


def test_without_a_size_pixel_boxes_are_still_never_negative():
    assert Detections(BOXES, FOUND.scores)[1].pixel_box == (0, 70, 20, 30)


@pytest.mark.parametrize("keep", [slice(1, 2), [1], FOUND.scores == 0.8])
def test_a_selection_keeps_the_size(keep):
    assert FOUND[keep].pixel_boxes.tolist() == [[0, 70, 20, 10]]


def test_iterating_or_one_index_gives_single_detections():
    _, second, third = FOUND
    assert (second, third) == (FOUND[np.int64(1)], FOUND[-1])
    assert second.box == (second.x, second.y, second.width, second.height) == (-10, 70, 30, 30)
    assert (second.score, second.pixel_box) == (0.8, (0, 70, 20, 10))
    with pytest.raises(IndexError):
        FOUND[3]
