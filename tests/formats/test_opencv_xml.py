import re
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.formats.model_samples import EDGE, OLD_XML, SAMPLE, refusal
from tests.formats.opencv_oracle import CASCADES, cut_to_stages, photographs
from tests.reference import random_cascade, random_lbp_cascade
from vjface.cascade import Node, ScanSettings, Stage, Tree
from vjface.classify import classify
from vjface.detector import Detector
from vjface.errors import VjfaceError
from vjface.features.rectangles import Feature
from vjface.formats.model_json import from_json, to_json
from vjface.formats.models import load_model, save_model
from vjface.formats.opencv_xml import effective_threshold, stored_threshold
from vjface.formats.opencv_xml_reader import from_xml
from vjface.formats.opencv_xml_writer import differences_in_opencv, to_xml

SAMPLE_XML = to_xml(SAMPLE, "m")
LBP = random_lbp_cascade(np.random.default_rng(0), (9, 6), [2, 3])
LBP_XML = to_xml(LBP, "m")
CARRIED = random_cascade(
    np.random.default_rng(1),
    (20, 16),
    [3, 4, 6, 6, 6],
    trees=True,
    scan=ScanSettings(scale_factor=1.3, padding=3),
    provenance={"note": 'a "long" <one> -- & more ' * 500},
)


def test_opencvs_file_is_read_with_defaults_that_suit_it():
    cascade = load_model(CASCADES["smile"])
    assert (cascade.window, cascade.box) == ((36, 18), (0, 0, 36, 18))
    assert [len(stage.trees) for stage in cascade.stages[:3]] == [11, 11, 17]
    assert (cascade.carry, cascade.min_deviation, cascade.scan.stretch) == (False, 10, False)


def test_the_default_threshold_drops_the_boxes_of_few_windows():
    grey = photographs()[0][:250, 100:350]
    usual, every = (Detector(CASCADES["eye"], min_score=least)(grey) for least in (None, 0))
    assert 0 < len(usual) < len(every)


def test_the_old_layout_numbers_leaves_in_node_order():
    tree, stump = from_xml(OLD_XML, "m").stages[0].trees
    assert [node[1:] for node in tree.nodes] == [(0.05, 1, 0), (-0.015, -1, -2)]
    assert tree.leaves == (0.75, -1, 0.25)
    assert [node.feature.tilted for node in tree.nodes] == [False, True]
    assert len(stump.nodes[0].feature.rectangles) == 2


@pytest.mark.parametrize("name", ["eye_tree_eyeglasses", "license_plate_rus_16stages"])
def test_an_import_survives_both_formats(name):
    cascade = load_model(CASCADES[name])
    assert from_json(to_json(cascade), "m") == cascade
    assert from_xml(to_xml(cascade, "m"), "m") == cascade
    assert differences_in_opencv(cascade) == []


def test_an_lbp_cascade_survives_both_formats():
    assert from_json(to_json(LBP), "m") == from_xml(LBP_XML, "m") == LBP


@pytest.mark.parametrize("carry", [True, False])
def test_an_export_comes_back_as_it_was(carry):
    cascade = replace(CARRIED, carry=carry, box=(2, 1, 16, 14))
    back = from_xml(to_xml(cascade, "m"), "m")
    assert (back, back.provenance) == (cascade, cascade.provenance)


def test_an_export_cut_short_keeps_its_settings(tmp_path):
    save_model(CARRIED, tmp_path / "m.xml")
    cut = load_model(cut_to_stages(tmp_path / "m.xml", 2, tmp_path / "cut.xml"))
    assert cut == replace(CARRIED, stages=CARRIED.stages[:2])


def test_edits_to_an_export_win_over_its_saved_settings():
    text = to_xml(CARRIED, "m")
    lowered = from_xml(re.sub("(?<=<stageThreshold>)[^<]*", "-7", text, count=1), "m")
    assert lowered.stages[0].threshold == effective_threshold(-7)
    assert lowered.stages[1:] == CARRIED.stages[1:]

    changed = from_xml(text.replace(repr(CARRIED.stages[0].trees[0].leaves[0]), "9", 1), "m")
    assert not changed.carry
    assert [len(stage.trees) for stage in changed.stages] == [3, 7, 13, 19, 25]


@pytest.mark.parametrize(
    ("pattern", "new"),
    [
        (r"(?<=<leafValues>)\S+", "0.5"),
        (r"(?<=<weakClassifiers>\n).*\n", ""),
        (r"(?s)(?<=<stages>\n).*?</weakClassifiers></_>", ""),
        (r"(?<=<width>)\d+", "70"),
        (r"(?<=<height>)\d+", "25"),
    ],
)
def test_an_edited_export_decides_as_its_xml_says(pattern, new):
    scan = replace(CARRIED.scan, refine_after=2, size_bonus=0.5, slack=1.0)
    model = replace(CARRIED, scan=scan, mean_object=((0,) * 20,) * 16)
    text, count = re.subn(pattern, new, to_xml(model, "m"), count=1)
    edited, bare = from_xml(text, "m"), from_xml(text.replace("vjfaceSettings", "other"), "m")
    windows = np.random.default_rng(0).integers(256, size=(200, *bare.window[::-1]), dtype=np.uint8)
    assert (count, edited.window) == (1, bare.window)
    assert np.array_equal(*(classify(each, windows).stages_passed for each in (edited, bare)))
    assert Detector(edited, min_score=0)(photographs()[0][:60, :90]).boxes.shape[1] == 4


@given(st.floats(width=32, allow_nan=False, allow_infinity=False) | st.floats(-1e-4, 1e-4))
def test_opencv_compares_with_our_threshold_or_a_hair_below(threshold):
    ours = float(np.float32(threshold))
    assert 0 <= ours - effective_threshold(stored_threshold(threshold)) <= 3e-7 * (abs(ours) + 1e-5)


def test_comments_that_only_opencv_allows_are_read():
    text = "<!-------- licence -- 2002 -------->\n" + OLD_XML.replace(
        "<size>", "<!-- <x> --><size>"
    )
    assert from_xml(text, "m") == from_xml(OLD_XML, "m")


@pytest.mark.parametrize(
    ("text", "old", "new", "cause"),
    [
        (SAMPLE_XML, "HAAR", "LBP", "feature 0: <rect> is missing"),
        (SAMPLE_XML, "HAAR", "HOG", "featureType 'HOG' is not supported"),
        (SAMPLE_XML, "</stages>", "", "malformed XML: mismatched tag: line"),
        (SAMPLE_XML, "opencv_storage", "annotation", "not an OpenCV cascade"),
        (SAMPLE_XML, "<opencv_storage>", '<!DOCTYPE a [<!ENTITY b "c">]><a>', "DOCTYPE"),
        (SAMPLE_XML, "<stages>", "<a>" * 100_000, "malformed XML"),
        (SAMPLE_XML, "<stages>", "<a/>" * 2_000_000, "more than 2,000,000 elements"),
        (SAMPLE_XML, "<width>6</width>", "", "<width> is missing"),
        (SAMPLE_XML, "<width>6", "<width>1000000", "each side of the window"),
        (SAMPLE_XML, "0 -1 0 0.1", "0 -1 3 0.1", "stage 1: tree 1: the feature index"),
        (SAMPLE_XML, "0 -1 0 0.1", "0 -1 -1 0.1", "the feature index"),
        (SAMPLE_XML, "0 -1 0 0.1", "0 -5 0 0.1", "child index -5"),
        (SAMPLE_XML, "0 -1 0 0.1", "0 -1 0", "4 numbers"),
        (SAMPLE_XML, "0 -1 0 0.1", "0 -1 0 .Nan", "numbers, not '0 -1 0 .Nan'"),
        (SAMPLE_XML, "-0.75 0.75", "-0.75", "must have 2 leaves"),
        (SAMPLE_XML, "3 0 3 4 2.0", "4 0 3 4 2.", "tree 1: rectangle (4, 0, 3, 4) is outside"),
        (SAMPLE_XML, "2 0 2 2 -1.", "1 0 2 2 -1.", "stage 2: tree 1: tilted rectangle"),
        (SAMPLE_XML, "3 0 3 4 2.0", "3 0 3 4 2e9", "weight must be"),
        (SAMPLE_XML, "<_>3 3 2 2 2.0</_>", "<_>3 3 2 2 2.</_>" * 2, "count of rectangles"),
        (SAMPLE_XML, '"eyJ', '"', "<vjfaceSettings>"),
        (LBP_XML, "</internalNodes>", " 5</internalNodes>", "11 numbers"),
        (LBP_XML, "</internalNodes>", ".5</internalNodes>", "32-bit integers"),
        (LBP_XML, "<rect>", "<rect>9", "is outside the 9x6 window"),
        (OLD_XML, "<left_node>1", "<left_node>7", "child index 7"),
        (OLD_XML, "<size>6 5", "<size>6", "expected 2 numbers"),
    ],
    ids=lambda value: value[:12],
)
def test_a_fault_is_named(text, old, new, cause, tmp_path):
    assert old in text
    assert cause in refusal(tmp_path, text.replace(old, new))


def test_what_xml_cannot_hold_is_refused_by_name(tmp_path):
    stump = Tree((Node(Feature(EDGE.rectangles * 2), 0.0),), (0.0, 1.0))
    with pytest.raises(VjfaceError, match="stage 1 has a feature of 4 rectangles"):
        save_model(replace(SAMPLE, stages=(Stage((stump,), 0.5),)), tmp_path / "m.xml")
    with pytest.raises(VjfaceError, match="carried score takes 500,500 tree nodes"):
        save_model(replace(SAMPLE, stages=SAMPLE.stages[:1] * 1000, carry=True), tmp_path / "m.xml")
    assert list(tmp_path.iterdir()) == []
