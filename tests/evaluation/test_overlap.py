import numpy as np
import pytest

from vjface.evaluation.overlap import ellipse_iou

NO_FRAME = [np.nan] * 4


def exact(ellipse, box, frame=NO_FRAME):
    return ellipse_iou(*(np.array([each], float) for each in (ellipse, box, frame)))[0]


def by_counting_points(ellipse, box, frame):
    y, x = np.mgrid[-60:160:0.25, -60:160:0.25] + 0.125
    major, minor, angle, centre_x, centre_y = ellipse
    along = (x - centre_x) * np.cos(angle) + (y - centre_y) * np.sin(angle)
    across = (x - centre_x) * np.sin(angle) - (y - centre_y) * np.cos(angle)
    oval = (along / major) ** 2 + (across / minor) ** 2 <= 1
    square, image = (
        (left <= x) & (x < left + width) & (top <= y) & (y < top + height)
        for left, top, width, height in (box, frame)
    )
    return (oval & square & image).sum() / ((oval | square) & image).sum()


@pytest.mark.parametrize("seed", range(12))
def test_the_overlap_is_that_of_the_filled_shapes_within_the_image(seed):
    rng = np.random.default_rng(seed)
    ellipse = rng.uniform((30, 10, -3, 0, 0), (50, 30, 3, 100, 100))
    box = np.append(ellipse[3:] - rng.uniform(0, 40, 2), rng.uniform(10, 60, 2)).round()
    frame = [0, 0, 100, 100]
    assert exact(ellipse, box, frame) == pytest.approx(
        by_counting_points(ellipse, box, frame), abs=2e-3
    )


@pytest.mark.parametrize(
    ("box", "expected"),
    [
        ([-20, -10, 40, 20], np.pi / 4),
        ([-1, -1, 2, 2], 4 / (200 * np.pi)),
        ([0, 0, 20, 10], 50 * np.pi / (150 * np.pi + 200)),
        ([19, 9, 5, 5], 0),
        ([0, 0, 0, 0], 0),
    ],
)
def test_boxes_around_inside_at_the_centre_and_outside(box, expected):
    assert exact([20, 10, 0, 0, 0], box) == pytest.approx(expected)


def test_a_positive_angle_points_down_and_right():
    ellipse = [40, 8, np.pi / 4, 0, 0]
    assert exact(ellipse, [10, 10, 20, 20]) > 0.1
    assert exact(ellipse, [10, -30, 20, 20]) == pytest.approx(0)
