import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from vjface.features.gradients import gradient_cells

Y, X = np.indices((17, 17))


def noise(seed, count, most=256):
    return np.random.default_rng(seed).integers(most, size=(17, 17, count), dtype=np.uint8)


def cells_of(patch):
    return gradient_cells(np.expand_dims(patch, -1).astype(np.uint8))[..., 0]


@pytest.mark.parametrize(
    ("plane", "ramp"), list(enumerate([X + Y, -X - Y, Y - X, X - Y, Y, X, -X, -Y], 1))
)
def test_each_direction_has_a_plane_to_itself(plane, ramp):
    edges = cells_of(128 + 3 * ramp)[1:]
    assert edges[plane - 1].min() > 140
    assert not np.delete(edges, plane - 1, axis=0).any()


def test_brightness_is_told_from_the_middle_of_the_patch():
    light = cells_of(40 + 8 * X)[0].astype(int)
    assert np.all(np.diff(light, axis=1) > 0)
    assert abs(light[:, 1:3].mean() - 128) < 2


def test_a_flat_patch_has_no_edges():
    cells = cells_of(np.full((17, 17), 200))
    assert np.all(cells[0] == 128) and not cells[1:].any()


def test_contrast_hardly_matters():
    patch = noise(0, 1, 16)[..., 0]
    weak, strong = cells_of(patch + 100), cells_of(patch * 4)
    assert abs(weak[1:].astype(int) - strong[1:]).max() <= 4


@given(st.integers(0, 99), st.integers(1, 40))
def test_a_patch_does_not_depend_on_its_company(seed, count):
    patches = noise(seed, count)
    assert np.array_equal(gradient_cells(patches)[..., -1], cells_of(patches[..., -1]))
