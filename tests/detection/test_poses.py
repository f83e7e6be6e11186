import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from vjface.detection.poses import Atlas, Poses

Y, X = np.indices((150, 200)) + 0.5
SMOOTH = Atlas(np.rint(0.7 * X + 0.7 * Y).astype(np.uint8))


def pose(centre, width, degrees=0):
    return Poses(np.array([centre]), np.array([width * np.exp(1j * np.radians(degrees))]))


@pytest.mark.parametrize("rough", [False, True])
def test_a_patch_at_the_pictures_own_scale_is_its_pixels(rough):
    grey = np.random.default_rng(0).integers(256, size=(40, 50), dtype=np.uint8)
    for quarters in range(4):
        place = pose(20.5 + 10.5j, 9, 90 * quarters)
        patch = Atlas(grey).patches(place, 9, (1, 1), rough)[..., 0]
        assert np.array_equal(patch, np.rot90(grey[6:15, 16:25], quarters))


@pytest.mark.parametrize("rough", [False, True])
def test_the_edge_is_repeated(rough):
    grey = np.random.default_rng(0).integers(256, size=(20, 30), dtype=np.uint8)
    patch = Atlas(grey).patches(pose(29.5 + 0.5j, 9), 9, (1, 1), rough)[..., 0]
    assert np.array_equal(patch, np.pad(grey[:5, 25:], ((4, 0), (0, 4)), "edge"))


@given(st.floats(-20, 20), st.floats(5, 70), st.floats(-180, 180))
def test_patches_lie_at_their_poses_in_every_octave(shift, width, degrees):
    place = pose(100 + shift + 75j, width, degrees)
    ticks = (np.arange(9) - 4) / 9
    points = place.centres + place.axes * (ticks + 0.5j * ticks[:, None])
    patch = SMOOTH.patches(place, 9, (1, 0.5), rough=False)[..., 0]
    assert abs(patch - 0.7 * (points.real + points.imag)).max() < 2


@given(st.lists(st.floats(-0.5, 0.5), min_size=4, max_size=4), st.floats(-180, 180))
def test_offsets_undo_a_move(offsets, degrees):
    start, offsets = pose(30 + 40j, 25, degrees), np.reshape(offsets, (4, 1))
    assert np.allclose(start.offsets_to(start.moved(offsets)), offsets)


def test_boxes_come_back():
    boxes = np.array([[3.0, 4, 20, 10]])
    assert np.allclose(Poses.of(boxes).boxes(0.5), boxes)
