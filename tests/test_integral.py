import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests import reference
from vjface import integral

seeds = st.integers(0, 2**32)


@given(seeds, st.integers(1, 70), st.integers(1, 70))
def test_entries_are_sums_above_and_to_the_left(seed, height, width):
    pixels = np.random.default_rng(seed).integers(0, 256, (height, width), dtype=np.uint8)
    expected = [
        [reference.rectangle_sum(pixels, 0, 0, x, y) for x in range(width + 1)]
        for y in range(height + 1)
    ]
    assert integral.integral_image(pixels).tolist() == expected


@pytest.mark.parametrize("width", [1, 2, 3, 4, 5, 1023, 1024, 1025, 1040, 3001])
@pytest.mark.parametrize("darkest", [0, 255])
def test_narrow_tables_are_the_wide_ones_wrapped(width, darkest):
    pixels = np.random.default_rng(0).integers(darkest, 256, (19, width), dtype=np.uint8)
    expected = np.pad(pixels, (1, 0)).cumsum(axis=0).cumsum(axis=1).astype(np.int16)
    assert np.array_equal(integral.integral_image(pixels, np.int16), expected)


def test_rectangle_sums_are_exact_after_the_table_wraps_around():
    table = integral.integral_image(np.full((3000, 3000), 255, np.uint8))
    assert table[-1, -1] < 0
    corners = table[[-1, -1, -201, -201], [-1, -301, -1, -301]]
    assert corners[:1] - corners[1:2] - corners[2:3] + corners[3:] == 200 * 300 * 255


@given(seeds, st.integers(1, 8), st.integers(1, 8), st.integers(0, 3), st.integers(0, 3))
def test_tilted_sums_hold_up_to_every_edge(seed, width, height, gap, spare):
    side = width + height + gap + spare
    pixels = np.random.default_rng(seed).integers(0, 256, (side, side), dtype=np.uint8)
    table, x, y = integral.tilted_integral_image(pixels), height + gap, gap
    total = (
        table[y, x]
        - table[y + height, x - height]
        - table[y + width, x + width]
        + table[y + width + height, x + width - height]
    )
    assert total == reference.tilted_sum(pixels, x, y, width, height)


@given(seeds, st.integers(3, 20), st.integers(3, 20), st.integers(1, 5), st.integers(1, 25))
def test_normalisers_equal_opencvs_formula(seed, width, height, step_x, step_y):
    pixels = np.random.default_rng(seed).integers(0, 256, (31, 27), dtype=np.uint8)
    pixels[:12] = 100 + pixels[:12] % 9
    factors = integral.normalisers(pixels, (width, height), (step_x, step_y), 2.5)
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
        assert integral.normalisers(pixels, window, (2, 2), 0)[0, 0] == expected
        assert integral.patch_normalisers(pixels[None], 0)[0] == expected
