import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests import reference
from vjface import integral_image
from vjface.detection.fast import sums

seeds = st.integers(0, 2**32)


@given(seeds, st.integers(1, 70), st.integers(1, 70))
def test_the_fast_table_is_the_plain_one(seed, height, width):
    pixels = np.random.default_rng(seed).integers(0, 256, (height, width), dtype=np.uint8)
    assert np.array_equal(sums.wrapping_table(pixels), integral_image(pixels))


@pytest.mark.parametrize("width", [1, 2, 3, 4, 5, 1023, 1024, 1025, 1040, 3001])
@pytest.mark.parametrize("darkest", [0, 255])
def test_narrow_tables_are_the_wide_ones_wrapped(width, darkest):
    pixels = np.random.default_rng(0).integers(darkest, 256, (19, width), dtype=np.uint8)
    expected = np.pad(pixels, (1, 0)).cumsum(axis=0).cumsum(axis=1).astype(np.int16)
    assert np.array_equal(sums.wrapping_table(pixels, np.int16), expected)


def test_rectangle_sums_are_exact_after_the_table_wraps_around():
    table = sums.wrapping_table(np.full((3000, 3000), 255, np.uint8))
    assert table[-1, -1] < 0
    corners = table[[-1, -1, -201, -201], [-1, -301, -1, -301]]
    assert corners[:1] - corners[1:2] - corners[2:3] + corners[3:] == 200 * 300 * 255


@given(seeds, st.integers(3, 20), st.integers(3, 20), st.integers(1, 5), st.integers(1, 25))
def test_normalisers_equal_opencvs_formula(seed, width, height, step_x, step_y):
    pixels = np.random.default_rng(seed).integers(0, 256, (31, 27), dtype=np.uint8)
    pixels[:12] = 100 + pixels[:12] % 9
    factors = sums.normalisers(pixels, (width, height), (step_x, step_y), 2.5)
    assert factors[:, : (27 - width) // step_x + 1].tolist() == [
        [
            reference.normaliser(pixels[y : y + height, x : x + width], 2.5)
            for x in range(0, 28 - width, step_x)
        ]
        for y in range(0, 32 - height, step_y)
    ]


@pytest.mark.parametrize("window", [(24, 24), (24, 26), (25, 24), (130, 128), (256, 256)])
def test_normalisers_do_not_overflow_at_the_greatest_contrast(window):
    pixels = np.full(window[::-1], 255, np.uint8)
    for dark in (np.s_[5, 5], np.s_[:, ::2]):
        pixels[dark] = 0
        expected = reference.normaliser(pixels)
        assert sums.normalisers(pixels, window, (2, 2), 0)[0, 0] == expected
        assert sums.patch_normalisers(pixels[None], 0)[0] == expected
