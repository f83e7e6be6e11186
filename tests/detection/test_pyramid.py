from dataclasses import replace

import numpy as np
import pytest

from vjface.cascade import Cascade, ScanSettings
from vjface.detection.contrast import stretch
from vjface.detection.pyramid import pyramid, scales, size_range

CASCADE = Cascade((24, 24), (2, 2, 20, 20), (), scan=ScanSettings(padding=4, stretch=False))


@pytest.mark.parametrize("scale", [0.5, 1, 1.2, 1.74, 1.8, 2, 3.3, 9])
def test_a_levels_pixels_lie_where_its_scale_says(scale):
    ramp = np.broadcast_to(np.arange(251, dtype=np.uint8), (203, 251))
    for grey, turn in ((ramp, np.asarray), (ramp.T, np.transpose)):
        (level,) = pyramid(grey, CASCADE, [scale])
        row = turn(level.planes[0])[7]
        expected = (np.arange(round(251 / scale)) + 0.5) * scale - 0.5
        assert np.abs(row[4:-4] - expected)[1:-1].max() <= max(1, scale / 3)
        assert row[0] == row[3]


def test_scale_one_is_the_image_with_its_edge_repeated():
    grey = np.random.default_rng(0).integers(0, 256, (30, 41), dtype=np.uint8)
    (level,) = pyramid(grey, CASCADE, [1])
    assert np.array_equal(level.planes[0], np.pad(grey, 4, "edge"))


def test_sizes_run_from_the_least_to_past_the_frame():
    widths = 20 * np.array(list(scales(CASCADE, (100, 300))))
    assert widths[0] == 24
    assert widths[-1] > 100
    assert [20 * s for s in scales(CASCADE, (500, 500), 2, 30, 120)] == [30, 60, 120]


@pytest.mark.parametrize(
    ("side", "given", "expected"),
    [
        (500, (None, None), (60, 200)),
        (1000, (None, None), (60, 400)),
        (250, (None, None), (30, 200)),
        (50, (None, None), (20, 200)),
        (500, (30, 900), (30, 900)),
        (500, (300, None), (300, np.inf)),
        (500, (None, 50), (24, 50)),
    ],
)
def test_a_learnt_range_follows_the_picture_and_gives_way_to_options(side, given, expected):
    learnt = replace(CASCADE, scan=ScanSettings(min_size=60, max_size=200, picture_side=500))
    assert size_range(learnt, (side, side), *given) == expected


def test_stretch_is_one_linear_map():
    assert stretch(np.array([[10, 20, 61]], np.uint8)).tolist() == [[0, 50, 255]]
    assert stretch(np.full((1, 2), 9, np.uint8)).tolist() == [[9, 9]]
