import pickle
import sys
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from PIL import Image

import vjface
from tests.photographs import ASTRONAUT, PHOTOS, is_the_astronaut, run_process
from vjface import Detector, OptionError
from vjface.formats.images import load_grey


def same(first, second):
    return np.array_equal(first.boxes, second.boxes) and np.array_equal(first.scores, second.scores)


def test_a_path_an_image_and_an_array_give_the_same_result_silently(capsys):
    found = vjface.detect(ASTRONAUT)
    assert is_the_astronaut(found.boxes)
    with Image.open(ASTRONAUT) as picture:
        for source in (str(ASTRONAUT), picture, np.asarray(picture)):
            assert same(vjface.detect(source), found)
    assert capsys.readouterr() == ("", "")


@pytest.mark.parametrize("shape", [(1, 1), (10, 10, 3), (5, 900), (900, 5), (200, 200)])
@pytest.mark.parametrize("value", [np.uint8(0), np.uint16(700), 0.3, np.nan])
def test_tiny_and_flat_images_have_no_faces(shape, value):
    found = vjface.detect(np.full(shape, value))
    assert (found.boxes.shape, found.scores.shape) == ((0, 4), (0,))


def test_a_lower_least_score_only_adds_boxes_at_the_end():
    everything = vjface.detect(ASTRONAUT, min_score=0)
    assert np.all(np.diff(everything.scores) <= 0)
    assert same(vjface.detect(ASTRONAUT, min_score=everything.scores[0]), everything[:1])


def test_min_neighbors_only_removes_boxes():
    assert Detector(min_neighbors=0).min_score == Detector().min_score > 0
    assert same(vjface.detect(ASTRONAUT, min_neighbors=3), vjface.detect(ASTRONAUT))
    assert not len(vjface.detect(ASTRONAUT, min_neighbors=10_000))


@pytest.mark.parametrize("patch", [np.s_[0, 0], np.s_[-90:, :90]])
@pytest.mark.parametrize(("floor", "odd"), [(0, 255), (248, 0)])
def test_a_lamp_or_a_speck_does_not_hide_a_faint_face(patch, floor, odd):
    faint = load_grey(ASTRONAUT) // 48 + floor
    faint[patch] = odd
    assert is_the_astronaut(vjface.detect(faint).boxes)


def test_a_small_lit_face_in_the_dark_is_found():
    night = np.random.default_rng(0).integers(0, 6, (1000, 1000), dtype=np.uint8)
    night[40:190, 150:300] = load_grey(ASTRONAUT)[40:190, 150:300]
    assert is_the_astronaut(vjface.detect(night).boxes)


def test_boxes_can_be_cut_out_of_the_image():
    cut = load_grey(ASTRONAUT)[:, 190:]
    found = vjface.detect(cut)
    assert (found.size, found.boxes[0, 0] < 0, found.pixel_boxes[0, 0]) == ((322, 512), True, 0)


def test_sizes_bound_the_boxes():
    assert is_the_astronaut(vjface.detect(ASTRONAUT, min_size=80, max_size=130).boxes)
    assert np.all(vjface.detect(ASTRONAUT, min_size=200, min_score=0).boxes[:, 2] >= 199)
    assert np.all(vjface.detect(ASTRONAUT, max_size=50, min_score=0).boxes[:, 2] <= 51)


@pytest.mark.parametrize("region", [(120, 30, 200, 200), (-50, -50, 400, 300), (99, 9, 999, 999)])
def test_a_region_gives_boxes_in_the_whole_frame(region):
    assert is_the_astronaut(vjface.detect(ASTRONAUT, region=region).boxes)


def test_a_region_hides_the_rest():
    assert not len(vjface.detect(ASTRONAUT, region=(330, 0, 180, 200)))


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("scale_factor", 1),
        ("scale_factor", np.nan),
        ("min_size", 1),
        ("min_size", (30, 30)),
        ("max_size", 10),
        ("min_score", 50),
        ("min_neighbors", -1),
        ("region", (1, 2, 3)),
        ("region", (0, 0, 0, 9)),
        ("region", (600, 0, 50, 50)),
        ("region", (-99, 0, 50, 50)),
    ],
)
def test_bad_options_are_named(name, value):
    with pytest.raises(OptionError, match=name.replace("_", "-")):
        vjface.detect(ASTRONAUT, **{name: value})


def test_enlarging_past_the_pixel_limit_is_refused():
    with pytest.raises(OptionError, match=r"--min-size 5 .* 250 megapixels"):
        vjface.detect(np.zeros((8000, 8000), np.uint8), min_size=5)


def test_a_detector_is_immutable_and_picklable():
    detector = Detector(scale_factor=1.3, min_score=0)
    with pytest.raises(AttributeError):
        detector.min_score = 1
    assert same(pickle.loads(pickle.dumps(detector))(ASTRONAUT), detector(ASTRONAUT))


def test_threads_can_share_a_detector():
    detector = Detector(min_score=0)
    images = [load_grey(path) for path in sorted(PHOTOS.iterdir())] * 2
    with ThreadPoolExecutor(4) as threads:
        assert all(map(same, threads.map(detector, images), map(detector, images), strict=True))


def test_every_public_name_exists():
    assert all(callable(getattr(vjface, name)) for name in vjface.__all__)
    assert not hasattr(vjface, "nothing")


def test_detecting_imports_nothing_heavy():
    result = run_process([sys.executable, "-X", "importtime", "-m", "vjface", "detect", ASTRONAUT])
    assert result.returncode == 0
    assert " vjface.detector" in result.stderr
    for heavy in ("matplotlib", "tqdm", "vjface.training", "vjface.evaluation"):
        assert f" {heavy}" not in result.stderr
