import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests import reference
from vjface import OptionError, integral_image, rectangle_sum
from vjface.detection.fast.sums import wrapping_tilted_table
from vjface.integral import tilted_integral_image, tilted_sum

seeds = st.integers(0, 2**32)


@given(seeds, st.integers(1, 20), st.integers(1, 20))
def test_a_rectangles_sum_is_that_of_its_pixels(seed, height, width):
    rng = np.random.default_rng(seed)
    pixels = rng.integers(0, 256, (height, width), dtype=np.uint8)
    x, y = rng.integers(width), rng.integers(height)
    box = x, y, rng.integers(width - x + 1), rng.integers(height - y + 1)
    assert rectangle_sum(integral_image(pixels), *box) == reference.rectangle_sum(pixels, *box)


@pytest.mark.parametrize("value", [np.uint8(255), np.int32(-(2**31)), np.uint64(2**64 - 1), 0.25])
def test_sums_never_wrap(value):
    table = integral_image(np.full((300, 300), value))
    assert rectangle_sum(table, 0, 0, 300, 300) == np.array(value).item() * 90_000


def test_colours_are_summed_apart():
    assert rectangle_sum(integral_image(np.full((4, 5, 3), [1, 2, 3])), 1, 1, 2, 3).tolist() == [
        6,
        12,
        18,
    ]


@pytest.mark.parametrize("box", [(-1, 0, 2, 2), (0, 0, 5, 2), (2, 2, -1, 1), (0, 3, 1, 2)])
def test_a_rectangle_outside_the_image_is_refused(box):
    with pytest.raises(OptionError, match="inside the 4x4"):
        rectangle_sum(integral_image(np.ones((4, 4))), *box)


@given(seeds, st.integers(1, 8), st.integers(1, 8), st.integers(0, 3), st.integers(0, 3))
def test_tilted_sums_hold_up_to_every_edge(seed, width, height, gap, spare):
    side = width + height + gap + spare
    pixels = np.random.default_rng(seed).integers(0, 256, (side, side), dtype=np.uint8)
    box = height + gap, gap, width, height
    expected = reference.tilted_sum(pixels, *box)
    assert tilted_sum(tilted_integral_image(pixels), *box) == expected
    assert tilted_sum(wrapping_tilted_table(pixels), *box) == expected
