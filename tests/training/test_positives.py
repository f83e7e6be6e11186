from dataclasses import replace

import numpy as np
import pytest

from tests import reference
from vjface.cascade import Cascade, ScanSettings
from vjface.detection.refine import corrected
from vjface.detection.scan import Scanner
from vjface.training.data.augment import Variation, varied
from vjface.training.data.lighting import relit
from vjface.training.data.positives import Positives, load_positives
from vjface.training.data.sources import Picture
from vjface.training.data.split import Split
from vjface.training.options import TrainingOptions
from vjface.training.scratch import scratch_space

EMPTY = Cascade((24, 24), (6, 6, 12, 12), (), scan=ScanSettings(padding=4))


def windows(crops, look=0, place=1, variation=Variation()):  # noqa: B008
    sides, generator = np.full((len(crops), 2), 12.0), np.random.default_rng
    patches, offsets = varied(crops, sides, 1, EMPTY, variation, generator(look), generator(place))
    return patches[:, 0].astype(float), offsets


def squares(count):
    return np.pad(np.full((count, 1, 12, 12), 200, np.uint8), [(0, 0), (0, 0), (14, 14), (14, 14)])


def test_more_tries_give_each_object_its_better_place():
    cascade = reference.random_cascade(np.random.default_rng(0), (12, 12), [30])
    scanner = Scanner(replace(cascade, stages=(cascade.stages[0]._replace(threshold=-1e6),)))
    with scratch_space() as scratch:
        crops, sides = scratch.zeros((200, 1, 18, 18), np.uint8), scratch.zeros((200, 2), float)
        crops.array[:], sides.array[:] = np.random.default_rng(0).integers(0, 256, crops.shape), 12
        positives = Positives(crops, sides, 1, np.arange(200), np.arange(0))
        settings = positives.training, 200, scanner, Variation()
        once = positives.windows(*settings, np.random.default_rng(1), None).scores
        patches, best, _ = positives.windows(*settings, np.random.default_rng(1), None, tries=4)
    assert (best >= once).all()
    assert np.mean(best > once) == pytest.approx(3 / 4, abs=0.1)
    assert scanner.score_windows(patches).tolist() == best.tolist()


def test_another_place_shows_an_object_in_the_same_light():
    crops = np.full((100, 1, 40, 40), 120, np.uint8)
    assert np.median(np.abs(windows(crops, 0, 1)[0] - windows(crops, 0, 2)[0])) == 0
    assert np.median(np.abs(windows(crops, 0, 1)[0] - windows(crops, 3, 1)[0])) > 5


def test_without_variation_a_window_is_the_middle_of_its_crop():
    crops = np.random.default_rng(0).integers(0, 256, (5, 1, 40, 40), np.uint8)
    patches, offsets = windows(crops, variation=None)
    assert (patches == crops[:, 0, 8:32, 8:32]).all()
    assert not offsets.any()


def test_offsets_lead_from_a_windows_box_to_its_object():
    patches, offsets = windows(squares(300), variation=Variation(reach=3))
    x, y, width, height = corrected(np.tile(np.array(EMPTY.box, float), (300, 1)), offsets).T
    inside = patches > 100
    areas, middles = inside.sum(axis=(1, 2)), np.arange(24) + 0.5
    assert np.median(abs(inside.sum(axis=1) @ middles / areas - x - width / 2)) < 0.3
    assert np.median(abs(inside.sum(axis=2) @ middles / areas - y - height / 2)) < 0.3
    assert np.median(abs(np.log(areas / width / height))) < 0.1
    assert x.std() > 1


def test_a_few_windows_stop_short_as_at_a_pictures_edge():
    stripes = np.tile(np.repeat(np.array([40, 220] * 10, np.uint8), 2), (3000, 1, 40, 1))
    patches, _ = windows(stripes)
    is_cut = np.ptp(patches[:, 12, :4], axis=1) < 12
    assert 0 < is_cut.mean() < 0.05


def test_about_half_of_the_corners_are_repainted():
    crops = np.full((200, 1, 40, 40), 250, np.uint8)
    patches, _ = windows(crops, variation=Variation(new_corners=True))
    assert 0.3 < np.mean(patches[:, 0, 0] < 0.5 * patches[:, 12, 12]) < 0.6


def test_a_small_crop_keeps_its_fine_detail():
    stripes = np.tile(np.array([60, 60, 190, 190], np.uint8), (24, 6))
    crop = Picture("a", stripes, (24, 24), b"").with_objects(np.array([[0.0, 0, 24, 24]]))
    empty, rng = (
        Cascade((24, 24), (0, 0, 24, 24), (), scan=ScanSettings(stretch=False)),
        np.random.default_rng(0),
    )

    def contrast(is_boxed):
        with scratch_space() as scratch:
            data = Split([crop], [], [], [], is_boxed)
            positives = load_positives(data, empty, TrainingOptions(), scratch, None)
            made = positives.windows(
                positives.training, 500, Scanner(empty), Variation(), rng, None
            )
        return np.median(made.patches.std(axis=(1, 2, 3)) / made.patches.mean(axis=(1, 2, 3)))

    assert contrast(is_boxed=False) > 1.05 * contrast(is_boxed=True)


def test_objects_are_turned_by_a_few_degrees():
    crops = np.zeros((500, 1, 40, 40), np.uint8)
    crops[:, :, 20:] = 200
    patches, _ = windows(crops)
    heights = (patches > patches.mean(axis=(1, 2), keepdims=True)).sum(axis=1)
    slopes = (heights[:, 19] - heights[:, 4]) / 15
    assert 5 < np.degrees(np.arctan(slopes)).std() < 12


def test_some_windows_are_grainy_some_soft_and_some_harsh():
    rng = np.random.default_rng(0)

    def lit(row):
        (layer,) = relit([np.tile(np.array(row, np.float32), (3000, len(row), 1))], rng)
        return layer.astype(float)

    edges = lit([60] * 12 + [180] * 12)
    is_grainy = abs(np.diff(edges[:, :, 2], 2)).mean(axis=1) > 3
    assert 0.1 < is_grainy.mean() < 0.3
    smooth = edges[~is_grainy].mean(axis=1)
    is_soft = smooth[:, 11] > 1.3 * smooth[:, 8]
    assert 0.05 < is_soft.mean() < 0.2
    ramps = lit(np.linspace(100, 200, 24))
    is_harsh = ramps[:, :, 0].mean(axis=1) < 0.1 * ramps[:, :, -1].mean(axis=1)
    assert 0.003 < is_harsh.mean() < 0.06
