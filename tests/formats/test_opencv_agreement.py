"""Imported and exported cascades against OpenCV itself."""

import re
from dataclasses import replace

import cv2
import numpy as np
import pytest

from tests.formats.model_samples import SAMPLE
from tests.formats.opencv_oracle import (
    CASCADES,
    borderline_windows,
    cut_to_stages,
    has_contrast,
    opencv_accepts,
    photo_windows,
    photographs,
    shared_boxes,
)
from tests.reference import random_cascade
from vjface.boxes import Detections
from vjface.cascade import Node, Stage, Tree
from vjface.detection.scan import Scanner
from vjface.detector import Detector
from vjface.evaluation import evaluate_images
from vjface.formats.annotations import read_truth
from vjface.formats.folders import find_images
from vjface.formats.images import load_grey
from vjface.formats.models import for_opencv, load_model, save_model

every_cascade = pytest.mark.parametrize("name", CASCADES)
quick_and_full = pytest.mark.parametrize(
    "count", [400, pytest.param(20_000, marks=pytest.mark.slow)]
)


@pytest.fixture
def rng():
    return np.random.default_rng(0)


def assert_same_verdicts(cascade, file, patches):
    ours = Scanner(cascade).rank_windows(patches) >= len(cascade.stages)
    assert ours.any() and not ours.all()
    assert np.count_nonzero(ours != opencv_accepts(file, patches)) == 0


def exported(cascade, folder):
    save_model(cascade, folder / "exported.xml")
    return folder / "exported.xml"


def test_the_wheel_has_all_the_cascades():
    assert len(CASCADES) == 17


@every_cascade
@quick_and_full
def test_first_stages_decide_as_in_opencv(name, count, rng, tmp_path):
    file = cut_to_stages(CASCADES[name], 3, tmp_path / "cut.xml")
    cascade = load_model(file)
    assert len(cascade.stages) == 3
    assert_same_verdicts(cascade, file, photo_windows(cascade.window, 3 * count, rng))


@every_cascade
@quick_and_full
def test_whole_cascades_decide_borderline_windows_as_in_opencv(name, count, rng):
    cascade = load_model(CASCADES[name])
    assert_same_verdicts(cascade, CASCADES[name], borderline_windows(Scanner(cascade), count, rng))


@pytest.mark.parametrize("carry", [True, False])
@pytest.mark.parametrize("trees", [True, False])
def test_exports_decide_as_we_do(carry, trees, rng, tmp_path):
    cascade = random_cascade(rng, (18, 12), [3, 5, 9], carry, trees)
    patches = photo_windows(cascade.window, 3000, rng)
    assert_same_verdicts(cascade, exported(cascade, tmp_path), patches[has_contrast(patches)])


@quick_and_full
def test_the_exported_face_model_decides_as_we_do(count, rng, tmp_path):
    whole = for_opencv(load_model())
    for cascade in (replace(whole, stages=whole.stages[:2]), whole):
        near = borderline_windows(Scanner(cascade), count, rng)
        patches = np.concatenate([near, photo_windows(cascade.window, count, rng)])
        assert_same_verdicts(cascade, exported(cascade, tmp_path), patches[has_contrast(patches)])


@pytest.mark.parametrize("vote", [1e-7, 1e-5, 0.3, 3.1, 300.7])
@pytest.mark.parametrize("children", [(0, -1), (-1, 0)])
@pytest.mark.parametrize("sign", [1, -1])
def test_a_sum_on_the_threshold_passes_after_export(vote, children, sign, rng, tmp_path):
    feature = SAMPLE.stages[0].trees[0].nodes[0].feature
    stump = Tree((Node(feature, 0.0, *children),), (sign * vote - vote / 100, sign * vote))
    cascade = replace(SAMPLE, stages=(Stage((stump,), sign * vote),))
    patches = rng.integers(256, size=(50, 5, 6), dtype=np.uint8)
    assert_same_verdicts(cascade, exported(cascade, tmp_path), patches)


def test_children_are_ignored_in_a_file_of_stumps_as_in_opencv(rng, tmp_path):
    file = cut_to_stages(CASCADES["eye"], 1, tmp_path / "cut.xml")
    file.write_text(file.read_text().replace(" 0 -1 ", " -1 0 "))
    assert_same_verdicts(load_model(file), file, photo_windows((20, 20), 400, rng))


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("number", ["2e6", "-2e6", "1e31", "-3.40282347e+38"])
@pytest.mark.parametrize("before", [r"<leafValues>\s*", r"<internalNodes>\s*0 -1 0 "])
def test_huge_numbers_decide_as_in_opencv(before, number, rng, tmp_path):
    file = cut_to_stages(CASCADES["frontalface_default"], 2, tmp_path / "cut.xml")
    file.write_text(re.sub(rf"({before})[^\s<]+", rf"\g<1>{number}", file.read_text(), count=1))
    cascade = load_model(file)
    assert_same_verdicts(cascade, file, photo_windows((24, 24), 400, rng))
    assert load_model(exported(cascade, tmp_path)) == cascade
    assert np.isfinite(Detector(cascade, min_score=0)(photographs()[0][:80, :80]).scores).all()


@pytest.mark.parametrize("name", ["frontalface_default", "frontalface_alt2"])
def test_we_find_opencvs_boxes_in_the_samples(name):
    small = [np.ascontiguousarray(grey[::2, ::2]) for grey in photographs()]
    given, found = shared_boxes(CASCADES[name], Detector(CASCADES[name]), small)
    assert found == given >= 2


@pytest.mark.slow
@pytest.mark.parametrize("name", ["frontalface_default", "frontalface_alt2"])
def test_we_find_opencvs_boxes_in_photographs(name, shared_data):
    images = map(load_grey, list(find_images(shared_data / "fddb" / "images"))[::2])
    given, found = shared_boxes(CASCADES[name], Detector(CASCADES[name]), images)
    assert found >= 0.95 * given > 300


def recall_in_opencv(file, truth, **options):
    classifier, detections = cv2.CascadeClassifier(str(file)), {}
    for image in read_truth(truth):
        boxes, counts = classifier.detectMultiScale2(
            load_grey(image.path), 1.1, 1, minSize=(24, 24)
        )
        detections[image.path] = Detections(np.reshape(boxes, (-1, 4)), np.ravel(counts))
    result = evaluate_images(truth, detections=detections, resamples=0, **options)
    return result.recall_at_false_positives


@pytest.mark.slow
@pytest.mark.parametrize("name", ["frontalface_default", "frontalface_alt2"])
def test_imports_score_as_well_as_in_opencv(name, shared_data):
    truth = shared_data / "mit-cmu" / "boxes.csv"
    ours = evaluate_images(truth, model=CASCADES[name], resamples=0).recall_at_false_positives
    theirs = recall_in_opencv(CASCADES[name], truth)
    assert [count for count in (10, 50, 167) if ours[count] < theirs[count] - 0.01] == []


@pytest.mark.slow
def test_the_exported_face_model_scores_nearly_as_well_once_its_context_is_cut(
    shared_data, tmp_path
):
    truth, cascade = shared_data / "mit-cmu" / "boxes.csv", for_opencv(load_model())
    ours = evaluate_images(truth, resamples=0).recall_at_false_positives
    share = cascade.box[2] / cascade.window[0]
    theirs = recall_in_opencv(exported(cascade, tmp_path), truth, adjust_boxes=(0, 0, share, share))
    assert theirs[50] >= ours[50] - 0.04
