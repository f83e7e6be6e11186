import json
import pickle
import random
from dataclasses import replace

import numpy as np
import pytest

from tests.formats.model_samples import SAMPLE, refusal
from tests.formats.test_model_fuzz import damaged
from vjface import Detector, load_model, save_model
from vjface.errors import VjfaceError
from vjface.formats.look_json import read_looks
from vjface.formats.model_json import from_json, to_json

ENTRY = {
    "cells": 3,
    "parts": [[0, 0], [2, 1]],
    "templates": [[list(range(9))], [list(range(-9, 0))]],
    "questions": [[0, 82], [81, 5]],
    "cuts": [[100, -50], [3000, 20]],
    "votes": [[1, 2, 3, 4], [50, -6, 7, 8]],
    "threshold": -0.5,
    "correction": [[step] * 82 for step in (-2, -1, 1, 2)],
}
MODEL = replace(SAMPLE, carry=True, looks=read_looks([ENTRY]))


def test_looks_are_saved_pickled_and_compared_whole(tmp_path):
    save_model(MODEL, tmp_path / "m.json")
    assert json.loads((tmp_path / "m.json").read_text())["looks"] == [ENTRY]
    assert load_model(tmp_path / "m.json") == pickle.loads(pickle.dumps(MODEL)) == MODEL
    assert replace(MODEL, looks=read_looks([ENTRY | {"cuts": [[0, 0], [0, 0]]}])) != MODEL


def test_a_file_of_version_2_opens_whole():
    document = json.loads(to_json(SAMPLE)) | {"version": 2}
    assert "looks" not in document
    assert from_json(json.dumps(document), "m") == SAMPLE


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"cells": 99}, "cells must be a whole number from 3 to 12"),
        ({"parts": [[0, 0], [3, 0]]}, "each of parts must be a whole number from 0 to 2"),
        ({"parts": [[0, 0]]}, "parts must be nested lists of 2 x 2 whole numbers"),
        ({"templates": [[[1] * 10]] * 2}, "9 weights for each cell of a square part"),
        ({"questions": [[0, 83], [0, 0]]}, "each of questions must be a whole number from 0 to 82"),
        ({"questions": [[0] * 9]}, "a fern's count of questions"),
        ({"cuts": [[0.5, 1], [1, 1]]}, "cuts must be nested lists"),
        ({"votes": [[1, 2, 3, 4], [1]]}, "votes must be nested lists of 2 x 4"),
        ({"threshold": None}, "the threshold must be a number"),
        ({"depth": 2}, "must be a JSON object with the fields cells, parts"),
    ],
)
def test_a_faulty_look_is_refused_by_name(tmp_path, change, message):
    document = json.loads(to_json(MODEL)) | {"looks": [ENTRY, ENTRY | change]}
    said = refusal(tmp_path, json.dumps(document))
    assert "look 2: " in said and message in said


def test_only_the_bundled_model_has_a_companion_for_opencv(tmp_path):
    bundled = load_model()
    save_model(bundled, tmp_path / "face.xml")
    assert len(load_model(tmp_path / "face.xml").stages) > bundled.depth
    for other in (MODEL, replace(bundled, looks=bundled.looks[:2])):
        with pytest.raises(VjfaceError, match="OpenCV has no looks"):
            save_model(other, tmp_path / "other.xml")


@pytest.mark.filterwarnings("error")
def test_damaged_looks_run_or_are_refused():
    chance, ran = random.Random(0), 0
    noise = np.random.default_rng(0).integers(256, size=(9, 11), dtype=np.uint8)
    before, _, looks = to_json(MODEL).partition('"looks"')
    for _ in range(300):
        try:
            cascade = from_json(f'{before}"looks"{damaged(looks, chance)}', "m")
        except VjfaceError:
            continue
        found = Detector(cascade, min_score=0)(noise)
        assert np.isfinite(found.boxes).all() and np.all((found.scores >= 0) & (found.scores <= 1))
        ran += len(found) > 0
    assert ran > 10
