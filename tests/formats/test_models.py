import errno
import json
from dataclasses import fields, replace
from pathlib import Path

import numpy as np
import pytest

from tests.formats.model_samples import SAMPLE, VERSION_1_FILE, refusal
from tests.reference import random_cascade
from vjface.cascade import Cascade, ScanSettings, ScoreMap
from vjface.errors import VjfaceError
from vjface.formats import model_checks
from vjface.formats.model_json import from_json, to_json
from vjface.formats.models import load_model, save_model

STAGE = ("stages", 0)
TREE = (*STAGE, "trees", 0)
NODE = (*TREE, 0, 0)
RECTANGLE = (*NODE, 0, 0, 0)
BRANCHING_NODE = ("stages", 1, "trees", 0, 0, 1)


def edited(place, value):
    document = parent = json.loads(to_json(SAMPLE))
    for key in place[:-1]:
        parent = parent[key]
    parent[place[-1]] = value
    return json.dumps(document)


def test_a_version_1_file_opens_whole():
    cascade = load_model(VERSION_1_FILE)
    assert cascade == SAMPLE
    assert cascade.provenance == SAMPLE.provenance
    assert hash(cascade) == hash(SAMPLE)


def test_a_round_trip_is_exact():
    cascade = random_cascade(np.random.default_rng(0), (19, 11), [2, 30], trees=True)
    assert from_json(to_json(cascade), "m") == cascade


def test_numpy_numbers_and_paths_are_saved(tmp_path):
    cascade = replace(SAMPLE, window=(np.int64(6), np.int32(5)), min_deviation=np.float32(0.1))
    save_model(replace(cascade, provenance={"faces": Path("a")}), tmp_path / "m.json")
    loaded = load_model(tmp_path / "m.json")
    assert (loaded, loaded.provenance) == (cascade, {"faces": "a"})


def test_a_setting_that_an_older_file_lacks_takes_its_default():
    assert from_json(edited(("scan",), {"stride": 3}), "m").scan == ScanSettings(stride=3)


@pytest.mark.parametrize("kind", [Cascade, ScanSettings, ScoreMap])
def test_every_setting_is_checked(kind):
    group = {Cascade: (), ScanSettings: ("scan",), ScoreMap: ("score_map",)}[kind]
    for field in fields(kind):
        for value in ("text", 1e300):
            with pytest.raises(VjfaceError, match=field.name):
                from_json(edited((*group, field.name), value), "m")


@pytest.mark.parametrize(
    ("place", "value", "cause"),
    [
        (("format",), "coco", "not a vjface model"),
        (("version",), 4, "format version 4"),
        (("version",), True, "format version True"),
        (("colour",), 1, "unknown field 'colour'"),
        (("window",), [6, 100_000], "each side of the window"),
        (("window",), [6.5, 5], "each side of the window"),
        (("box",), [0, 0, 1e-9, 5], "each side of the box"),
        (("scan", "scale_factor"), 1.0000001, "scale_factor must be a number from 1.05"),
        (("scan", "stride"), 0, "stride"),
        (("scan", "padding"), 100, "padding"),
        (("score_map", "midpoint"), 0, "midpoint"),
        (("mean_object",), [[0] * 6] * 4, "5 rows of 6"),
        (("stages",), [], "count of stages"),
        (STAGE, {"trees": []}, "stage 1: lacks the field 'threshold'"),
        ((*STAGE, "trees"), [], "stage 1: has no trees"),
        ((*STAGE, "threshold"), float("nan"), "stage 1: the threshold"),
        ((*STAGE, "detection_rate"), 2, "detection_rate"),
        ((*TREE, 1), [1.0], "stage 1: tree 1: must have 2 leaves"),
        ((*TREE, 1), [1.0, float("inf")], "each leaf"),
        (NODE, [1, 2], "stage 1: trees must be a list"),
        ((*NODE, 2), 1, "child index 1"),
        ((*NODE, 2), -1, "the same node or leaf"),
        ((*BRANCHING_NODE, 2), 1, "stage 2: tree 1: child index 1"),
        ((*NODE, 0, 1), True, "tilted rectangle (0, 0, 6, 4) is outside the 6x5 window"),
        ((*RECTANGLE, 0), 1, "outside the 6x5 window"),
        ((*RECTANGLE, 1), -1, "outside the 6x5 window"),
        ((*RECTANGLE, 2), 0, "is empty"),
        ((*RECTANGLE, 3), 1.5, "whole pixels"),
        ((*RECTANGLE, 4), 0, "weight must be"),
        ((*RECTANGLE, 4), 400_000, "too large to sum in 32 bits"),
    ],
)
def test_a_fault_is_named(place, value, cause, tmp_path):
    assert cause in refusal(tmp_path, edited(place, value))


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b"", "not a model"),
        (b"\x80\x04pickle", "not a model"),
        (b"%YAML:1.0", "not a model"),
        (VERSION_1_FILE.read_bytes()[:-20], "not valid JSON"),
        (b'{"a":' + b"9" * 5000 + b"}", "JSON|not a vjface model"),
        (b'{"a":' + b"[" * 200_000, "nested more than 32 deep"),
        (edited(("provenance",), {"a": json.loads("[" * 31 + "]" * 31)}), "nested more than 32"),
        (b'{"a":[' + b"[]," * model_checks.MAX_ELEMENTS, "more than 2,000,000 elements"),
    ],
    ids=range(8),
)
def test_other_files_are_refused(content, cause, tmp_path):
    message = refusal(tmp_path, content)
    assert any(part in message for part in cause.split("|"))


def test_a_huge_file_is_refused_without_being_read(tmp_path):
    with (tmp_path / "m.json").open("wb") as file:
        file.truncate(model_checks.MAX_FILE_BYTES + 1)
    with pytest.raises(VjfaceError, match="32 MiB"):
        load_model(tmp_path / "m.json")


def test_too_many_nodes_are_refused(monkeypatch):
    monkeypatch.setattr(model_checks, "MAX_NODES", 3)
    with pytest.raises(VjfaceError, match="count of tree nodes"):
        load_model(VERSION_1_FILE)


@pytest.mark.parametrize("name", ["absent.json", "."])
def test_an_unreadable_path_is_named(name, tmp_path):
    with pytest.raises(VjfaceError, match="cannot read the model"):
        load_model(tmp_path / name)


@pytest.mark.parametrize("suffix", [".json", ".xml"])
def test_the_content_decides_even_after_a_windows_editor(suffix, tmp_path):
    save_model(SAMPLE, file := tmp_path / f"m{suffix}")
    (tmp_path / "m.txt").write_text(file.read_text(), "utf-8-sig", newline="\r\n")
    assert load_model(tmp_path / "m.txt").stages[0] == SAMPLE.stages[0]


def test_a_failed_save_keeps_the_old_model(tmp_path, monkeypatch):
    save_model(SAMPLE, file := tmp_path / "m.json")
    with pytest.raises(VjfaceError, match="count of stages"):
        save_model(replace(SAMPLE, stages=()), file)

    def fill_disk(path, content):
        path.write_text("{")
        raise OSError(errno.ENOSPC, "No space left on device")

    monkeypatch.setattr(Path, "write_bytes", fill_disk)
    with pytest.raises(VjfaceError, match="No space"):
        save_model(replace(SAMPLE, carry=True), file)
    assert list(tmp_path.iterdir()) == [file]
    assert load_model(file) == SAMPLE
