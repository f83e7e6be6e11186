"""The stand-in against `cv2.CascadeClassifier` itself."""

import pickle
import re
import tracemalloc
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import cv2
import numpy as np
import pytest

from tests.formats.opencv_oracle import CASCADES, cut_to_stages
from tests.photographs import PHOTOS
from tests.reference import random_cascade, random_channel_cascade, random_lbp_cascade
from vjface import CascadeClassifier, Detector, OptionError, VjfaceError, load_model, save_model
from vjface.boxes import iou
from vjface.detection.fast import sheets
from vjface.detection.opencv.grouping import grouped
from vjface.detection.opencv.levels import resized, to_grey
from vjface.formats import opencv_files

ASTRONAUT = cv2.imread(str(PHOTOS / "astronaut.jpg"))
HEAD = ASTRONAUT[20:221, 120:343]
# The wheels have no LBP cascades. These come with Debian's opencv-data.
LBP_FILES = sorted(Path("/usr/share/opencv4/lbpcascades").glob("*.xml"))
ARGUMENTS = [
    {},
    {"minNeighbors": 0, "scaleFactor": 1.3},
    {"minNeighbors": 1, "scaleFactor": 2, "flags": 2},
    {"minNeighbors": 2, "scaleFactor": 1.05, "minSize": (61, 30), "maxSize": (100, 120)},
    {"minNeighbors": 0, "minSize": (57, 57), "maxSize": (57, 57)},
    {"minNeighbors": 0, "minSize": (900, 900), "maxSize": (0, 5)},
]


def sorted_rows(result):
    """On several threads, OpenCV's order varies."""
    return sorted(np.column_stack(result).tolist())


def assert_as_opencv(file, image, every_arguments=ARGUMENTS):
    """Gives the count of boxes compared."""
    both, count = (CascadeClassifier(file), cv2.CascadeClassifier(str(file))), 0
    assert both[0].getOriginalWindowSize() == both[1].getOriginalWindowSize()
    for arguments in every_arguments:
        for ours, theirs in (
            [each.detectMultiScale2(image, **arguments) for each in both],
            [each.detectMultiScale3(image, **arguments, outputRejectLevels=True) for each in both],
        ):
            assert sorted_rows(ours) == sorted_rows(theirs), arguments
            for one, other in zip(ours, theirs, strict=True):
                assert (type(one), np.shape(one)) == (type(other), np.shape(other))
                assert np.asarray(one).dtype == np.asarray(other).dtype
        count += len(ours[0])
    return count


@pytest.mark.parametrize("file", [*CASCADES.values(), *LBP_FILES], ids=lambda file: file.stem)
def test_the_first_stages_of_each_standard_cascade_give_opencvs_results(file, tmp_path):
    assert assert_as_opencv(cut_to_stages(file, 4, tmp_path / "cut.xml"), HEAD[40:141, 30:163])


@pytest.mark.parametrize("name", ["frontalface_default", "eye_tree_eyeglasses", "smile"])
def test_whole_cascades_give_opencvs_results(name):
    assert assert_as_opencv(CASCADES[name], HEAD)


@pytest.mark.parametrize("kind", ["lbp", "haar"])
def test_exported_trees_give_opencvs_results(kind, tmp_path, monkeypatch):
    monkeypatch.setattr(sheets, "TILE_SIDE", 30)
    rng, file = np.random.default_rng(0), tmp_path / "m.xml"
    if kind == "lbp":
        cascade = random_lbp_cascade(rng, (15, 12), [3, 5, 9, 9])
    else:
        cascade = random_cascade(rng, (15, 12), [3, 5, 9, 9], trees=True)
    save_model(cascade, file)
    assert load_model(file) == cascade
    assert assert_as_opencv(file, HEAD[:130, :90])


@pytest.mark.parametrize("weight", ["2.3", "700."])
def test_weights_that_round_give_opencvs_results(weight, tmp_path):
    file = cut_to_stages(CASCADES["frontalface_default"], 3, tmp_path / "cut.xml")
    file.write_text(re.sub(r" 2\.</_>", f" {weight}</_>", file.read_text(), count=4))
    assert assert_as_opencv(file, HEAD[40:141, 30:163])


@pytest.mark.parametrize(
    "shape", [(0, 0), (1, 1), (19, 300), (20, 20), (21, 22), (20, 70), (75, 20)]
)
def test_images_of_about_the_windows_size_give_opencvs_results(shape, tmp_path):
    file = cut_to_stages(CASCADES["eye"], 2, tmp_path / "cut.xml")
    noise = np.random.default_rng(0).integers(256, size=(8, *shape), dtype=np.uint8)
    count = sum(assert_as_opencv(file, image, ARGUMENTS[:2]) for image in noise)
    assert bool(count) == (min(shape) >= 20)


def test_no_image_holds_nothing_as_in_opencv():
    assert assert_as_opencv(CASCADES["eye"], None) == 0
    assert CascadeClassifier().detectMultiScale(None) == ()


def test_every_layout_of_an_image_gives_the_same_boxes():
    classifier, grey = CascadeClassifier(CASCADES["eye"]), cv2.cvtColor(HEAD, cv2.COLOR_BGR2GRAY)
    expected = classifier.detectMultiScale(HEAD, 1.2, 0)
    alpha = cv2.cvtColor(HEAD, cv2.COLOR_BGR2BGRA)
    for image in (grey, grey[..., None], np.asfortranarray(grey), alpha):
        assert np.array_equal(classifier.detectMultiScale(image, 1.2, 0), expected)
    boxes, *others = classifier.detectMultiScale3(HEAD, 1.2, 0)
    assert (boxes.tolist(), others) == (expected.tolist(), [(), ()])


def test_grey_and_resizing_are_opencvs():
    rng = np.random.default_rng(0)
    colours = rng.integers(256, size=(400, 500, 3), dtype=np.uint8)
    assert np.array_equal(to_grey(colours), cv2.cvtColor(colours, cv2.COLOR_RGB2GRAY))
    for height, width in rng.integers(3, 400, (200, 2)).tolist():
        grey = colours[:height, :width, 0]
        size = int(rng.integers(1, width + 1)), int(rng.integers(1, height + 1))
        expected = cv2.resize(grey, size, interpolation=cv2.INTER_LINEAR_EXACT)
        assert np.array_equal(resized(grey.T.astype(np.uint16), *size[::-1]), expected)


@pytest.mark.parametrize("count", [3, 40, 3000])
@pytest.mark.parametrize("min_neighbors", [1, 3])
def test_grouping_is_opencvs(count, min_neighbors):
    rng = np.random.default_rng(count)
    sides = rng.choice([20, 22, 25, 60, 66], (count, 1))
    corners = rng.integers(6 * int(count**0.5), size=(count, 2))
    hits = np.hstack([corners, sides, sides]).astype(np.int32)
    expected = cv2.groupRectangles(hits.tolist(), min_neighbors, 0.2)
    assert sorted_rows(grouped(hits, min_neighbors)[:2]) == sorted_rows(expected)


@pytest.mark.parametrize("min_neighbors", [0, 5])
def test_a_detector_with_min_neighbors_gives_opencvs_boxes_by_score(min_neighbors):
    file = CASCADES["smile"]
    found = Detector(file, min_neighbors=min_neighbors, min_size=40)(HEAD[..., ::-1])
    theirs = cv2.CascadeClassifier(str(file)).detectMultiScale(HEAD, 1.1, min_neighbors, 0, (40, 0))
    assert sorted(found.boxes.tolist()) == sorted(theirs.tolist())
    assert len(found) > 1 and (np.diff(found.scores) <= 0).all()


def test_with_no_file_the_bundled_model_honours_the_arguments():
    classifier = CascadeClassifier()
    boxes, counts = classifier.detectMultiScale2(ASTRONAUT)
    assert (boxes.dtype, counts.dtype, classifier.empty()) == (np.int32, np.int32, False)
    assert iou(boxes, Detector()(ASTRONAUT[..., ::-1]).boxes).tolist() > [0.8]
    assert len(boxes) == len(classifier.detectMultiScale(HEAD, 1.3, 5, minSize=(1, 1))) == 1
    for arguments in (
        {"minNeighbors": int(counts[0])},
        {"minSize": (0, 200)},
        {"maxSize": (5, 5)},
    ):
        assert classifier.detectMultiScale(ASTRONAUT, **arguments) == ()
    assert all(box[3] <= 50 for box in classifier.detectMultiScale(HEAD, maxSize=(300, 50)))
    assert classifier.detectMultiScale(HEAD[:0]) == ()


def test_a_model_that_reads_colour_gets_it_as_rgb(tmp_path):
    cascade = random_channel_cascade(np.random.default_rng(0), [2, 9])
    save_model(cascade, tmp_path / "m.json")
    found = CascadeClassifier(tmp_path / "m.json").detectMultiScale(HEAD, 1.2, 1)
    expected = Detector(cascade, min_neighbors=1)(HEAD[..., ::-1]).pixel_boxes
    assert len(expected) and np.array_equal(found, expected)


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ({"image": HEAD / 255}, "uint8"),
        ({"image": HEAD[..., :2]}, "grey, BGR or BGRA"),
        ({"scaleFactor": 1}, "scaleFactor"),
        ({"scaleFactor": float("nan")}, "scaleFactor"),
        ({"minNeighbors": 2.5}, "minNeighbors"),
        ({"minSize": 30}, "minSize"),
        ({"maxSize": ("a", "b")}, "maxSize"),
    ],
)
def test_a_bad_argument_is_named(arguments, cause):
    with pytest.raises(OptionError, match=cause):
        CascadeClassifier().detectMultiScale(**{"image": HEAD} | arguments)


def test_load_replaces_the_model_or_raises_with_the_path(tmp_path):
    classifier = CascadeClassifier()
    pickle.dumps(classifier)
    assert classifier.load(CASCADES["smile"]) is True
    with pytest.raises(VjfaceError, match=re.escape(str(tmp_path / "mine.xml"))):
        classifier.load(tmp_path / "mine.xml")
    assert pickle.loads(pickle.dumps(classifier)).getOriginalWindowSize() == (36, 18)


@pytest.mark.parametrize("folder", ["", "gone/data/", "C:\\opencv\\data\\"])
def test_a_missing_standard_file_is_found_by_its_name(folder):
    assert load_model(folder + "haarcascade_smile.xml") == load_model(CASCADES["smile"])
    assert {file.name for file in [*CASCADES.values(), *LBP_FILES]} <= opencv_files.STANDARD_NAMES


def test_a_file_that_is_there_wins_over_the_standard_one(tmp_path):
    file = cut_to_stages(CASCADES["smile"], 1, tmp_path / "haarcascade_smile.xml")
    assert len(load_model(file).stages) == 1


def test_a_standard_file_that_is_nowhere_says_how_to_get_it(tmp_path, monkeypatch):
    monkeypatch.setattr(opencv_files, "_PREFIXES", ())
    monkeypatch.setattr(opencv_files.PathFinder, "find_spec", lambda *arguments: None)
    monkeypatch.chdir(tmp_path)
    with pytest.raises(VjfaceError, match="apt install opencv-data"):
        CascadeClassifier("lbpcascade_frontalface.xml")
    with pytest.raises(VjfaceError, match="pip install --no-deps --target opencv4") as raised:
        CascadeClassifier("haarcascade_smile.xml")
    advised = Path(str(raised.value).split()[-1])
    advised.parent.mkdir(parents=True)
    CASCADES["smile"].copy(advised)
    assert CascadeClassifier("haarcascade_smile.xml").getOriginalWindowSize() == (36, 18)


def test_threads_share_one_object():
    classifier = CascadeClassifier(CASCADES["eye"])
    regions = [HEAD[start:, start // 2 :] for start in range(0, 160, 10)]
    with ThreadPoolExecutor(4) as pool:
        found = list(pool.map(lambda region: classifier.detectMultiScale(region, 1.2, 0), regions))
    alone = CascadeClassifier(CASCADES["eye"])
    for boxes, region in zip(found, regions, strict=True):
        assert np.array_equal(boxes, alone.detectMultiScale(region, 1.2, 0))


def test_memory_stays_flat():
    classifier = CascadeClassifier(CASCADES["eye"])

    def held_after(rounds):
        for number in range(rounds):
            classifier.detectMultiScale(HEAD[60 : 100 + number % 10, 60:110])
        return tracemalloc.get_traced_memory()[0]

    tracemalloc.start()
    try:
        assert -held_after(30) + held_after(150) < 30_000
    finally:
        tracemalloc.stop()
