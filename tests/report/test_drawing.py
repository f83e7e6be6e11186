import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image

from vjface import Detections
from vjface.report.drawing import CropShape, crop_box, draw_detections


def test_an_outline_lies_on_the_boxs_own_edge_pixels():
    picture = Image.new("RGB", (100, 100))
    draw_detections(picture, Detections(np.array([[20.0, 30, 50, 40]]), np.array([0.9])))
    painted = np.asarray(picture).any(axis=2)
    assert np.flatnonzero(painted[50]).tolist() == [20, 69]
    assert np.flatnonzero(painted[:, 65]).tolist() == [30, 69]


@pytest.mark.parametrize(
    ("box", "size"),
    [((10.4, 10, 30, 20), (30, 20)), ((-10, 90, 30, 30), (20, 10)), ((200, 200, 9, 9), (1, 1))],
)
def test_a_crop_stays_inside_the_picture(box, size):
    crop = crop_box(Image.new("L", (100, 100), 7), np.array(box))
    assert (crop.size, crop.getextrema()) == (size, (7, 7))


def square_in(size, box):
    picture = Image.new("L", size, 50)
    picture.paste(250, (box[0], box[1], box[0] + box[2], box[1] + box[3]))
    return picture


@pytest.mark.parametrize(
    ("shape", "size", "square"),
    [
        (CropShape(0.25), (60, 60), (10, 10, 50, 50)),
        (CropShape(0.5, (160, 160)), (160, 160), (40, 40, 120, 120)),
        (CropShape(0, (60, 20)), (60, 20), (20, 0, 40, 20)),
        (CropShape(0.5, (40, 100)), (40, 100), (10, 40, 30, 60)),
    ],
)
@pytest.mark.parametrize("box", [(100, 80, 40, 40), (4, 156, 40, 40)], ids=["inside", "corner"])
def test_a_crop_has_its_margin_and_size_and_is_undistorted(box, shape, size, square):
    crop = crop_box(square_in((300, 200), box), np.array(box, float), shape)
    assert crop.size == size
    assert crop.point(lambda level: level > 150).getbbox() == square


def test_a_margin_alone_copies_the_pixels():
    pixels = np.random.default_rng(0).integers(0, 255, (99, 99, 3), np.uint8)
    crop = crop_box(Image.fromarray(pixels), np.array([30.2, 39.9, 20, 20]), CropShape(0.5))
    assert np.array_equal(crop, pixels[30:70, 20:60])


@given(
    st.tuples(*[st.floats(-50, 80)] * 2, *[st.floats(1, 90)] * 2),
    st.floats(0, 10),
    st.tuples(st.integers(1, 99), st.integers(1, 99)),
)
def test_any_box_gives_a_crop_of_the_size(box, margin, size):
    crop = crop_box(Image.new("L", (40, 30), 7), np.array(box), CropShape(margin, size))
    assert (crop.size, crop.getextrema()) == (size, (7, 7))
