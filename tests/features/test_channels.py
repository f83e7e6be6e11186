import numpy as np
import pytest

from vjface.features import channels
from vjface.features.channels import BORDER, CELL, PLANES


def planes_of(grey):
    cells = np.full([(side - 2 * BORDER) // CELL for side in grey.shape[-2:]], 128, np.uint8)
    colour = np.broadcast_to(cells, grey.shape[:-2] + cells.shape)
    return channels.planes([grey, colour, colour])


@pytest.mark.parametrize(
    ("across", "down", "name"),
    [(1, 0, "upright"), (0, -1, "level"), (1, 1, "rising"), (-1, 1, "falling")],
)
def test_an_edge_shows_in_the_plane_of_its_direction_alone(across, down, name):
    y, x = np.indices((2 * BORDER + CELL,) * 2)
    cell = planes_of((128 + 2 * across * x + 2 * down * y).astype(np.uint8)).ravel()
    assert [PLANES[n] for n in range(6, 10) if cell[n]] == [f"{name} edges"]
    assert cell[PLANES.index("edges")] == (11 if across and down else 8)


def test_a_window_has_the_planes_that_it_has_within_its_level(monkeypatch):
    monkeypatch.setattr(channels, "_CELLS_A_STRIP", 1)
    grey = np.random.default_rng(0).integers(0, 256, (2 * BORDER + 160, 2 * BORDER + 40), np.uint8)
    level = planes_of(grey)
    windows = np.stack(
        [grey[CELL * y :, CELL * 3 :][: 2 * BORDER + 24, : 2 * BORDER + 20] for y in (0, 13)]
    )
    assert np.array_equal(planes_of(windows), [level[:, :6, 3:8], level[:, 13:19, 3:8]])
    inner = grey[BORDER:-BORDER, BORDER:-BORDER].reshape(40, CELL, 10, CELL)
    assert np.array_equal(level[0], inner.mean(axis=(1, 3)).astype(int))


def test_grey_and_its_rgb_copy_have_the_same_layers():
    grey = np.arange(256, dtype=np.uint8).reshape(16, 16)
    assert (
        np.abs(
            np.subtract(channels.layers(grey), channels.layers(np.dstack([grey] * 3)), dtype=int)
        ).max()
        <= 1
    )
