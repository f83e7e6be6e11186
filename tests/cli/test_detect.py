import csv
import json
import os
import shutil
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

import vjface
from tests.cli.detecting import detect, names, rows
from tests.photographs import ASTRONAUT, PHOTOS, is_the_astronaut


@pytest.fixture(autouse=True)
def _in_folder_with_photo(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("in").mkdir()
    shutil.copy(ASTRONAUT, "in/a.jpg")


def test_csv_has_the_path_as_given_and_a_row_for_an_image_without_faces():
    Image.new("L", (99, 99)).save("平, b.png")
    result = detect("./in", "平, b.png", "--format", "csv")
    face, flat = rows(result.stdout)
    assert (result.exit_code, result.stderr) == (0, "")
    assert face[0] == "./in/a.jpg"
    assert is_the_astronaut([face[1:5]])
    assert flat == ["平, b.png", "", "", "", "", ""]


@pytest.mark.parametrize("format_name", ["table", "csv", "json", "coco", "fddb"])
def test_output_is_the_same_for_any_jobs(format_name):
    one, two = (detect(PHOTOS, "--format", format_name, "--jobs", jobs) for jobs in (1, 2))
    assert "grace_hopper" in one.stdout
    assert one.stdout == two.stdout


def test_the_suffix_chooses_the_format_unless_told():
    assert detect("in", "-o", "out.JSON").stdout == ""
    assert json.loads(Path("out.JSON").read_text())[0]["image"] == "in/a.jpg"
    detect("in", "-o", "out.json", "--format", "coco")
    assert "annotations" in json.loads(Path("out.json").read_text())


def test_options_reach_the_detector():
    options = ["--min-score", 0, "--max-size", 120, "--scale-factor", 1.1, "--min-neighbors", 1]
    written = rows(detect("in", *options, "--region", "9,9,400,300", "--format", "csv").stdout)
    detector = vjface.Detector(
        min_size=60, max_size=120, scale_factor=1.1, min_neighbors=1, min_score=0
    )
    found = detector(ASTRONAUT, (9, 9, 400, 300))
    expected = np.column_stack([found.boxes, found.scores])
    assert np.array([row[1:] for row in written], float) == pytest.approx(expected, abs=0.01)


@pytest.mark.parametrize("jobs", [1, 2])
def test_unreadable_files_are_named_and_the_rest_are_processed(jobs):
    Path("in/0.heic").write_bytes(b"\0\0\0\x18ftypheic")
    result = detect("missing.jpg", "in", "-o", "out.csv", "--jobs", jobs)
    missing, heic, summary = result.stderr.splitlines()
    assert result.exit_code == 1
    assert "missing.jpg: No such file" in missing
    assert "in/0.heic" in heic and "convert" in heic
    assert summary == "Skipped 2 of 3 files."
    assert [row[0] for row in rows(Path("out.csv").read_text())] == ["in/a.jpg"]


def test_a_mistyped_input_does_not_replace_earlier_results():
    Path("out.csv").write_text("earlier")
    assert detect("mistyped", "-o", "out.csv").exit_code == 1
    assert Path("out.csv").read_text() == "earlier"


@pytest.mark.parametrize(
    ("arguments", "status", "named"),
    [
        (["in", "--region", "1,2,3"], 2, "--region"),
        (["in", "--region", "1,2,0,5"], 2, "--region"),
        (["in", "--scale-factor", "1"], 2, "--scale-factor"),
        (["in", "--min-score", "nan"], 2, "--min-score"),
        (["in", "--max-size", "30"], 2, "--max-size"),
        (["in", "--jobs", "0"], 2, "--jobs"),
        (["in", "--colour"], 2, "--colour"),
        (["in", "-o", "boxed.png"], 2, "--draw"),
        (["in", "-o", "folder/"], 2, "-o"),
        (["in", "--draw", "in/a.jpg"], 2, "--draw"),
        (["in", "--draw", "in/a.jpg/sub"], 1, "in/a.jpg/sub"),
        (["in", "-o", "nowhere/out.csv"], 1, "nowhere/out.csv"),
        (["in", "--model", "in/a.jpg"], 1, "not a model"),
        (["in", "--model", "missing.json", "--model", "bundled"], 1, "missing.json"),
        (["in", "-o", "empty"], 2, "-o"),
        (["in", "--format", "yolo"], 2, "-o DIR"),
        (["in", "--format", "voc", "-o", "in/a.jpg"], 2, "-o DIR"),
        (["in", "--crop-size", "64"], 2, "--crops"),
        (["in", "--crops", "o", "--crop-size", "0x9"], 2, "--crop-size"),
        (["in", "--crops", "o", "--crop-size", "wide"], 2, "--crop-size"),
        (["in", "--crops", "o", "--crop-margin", "nan"], 2, "--crop-margin"),
        (["empty"], 1, "empty: no images"),
        (["line\nbreak.jpg"], 1, "break.jpg"),
    ],
)
def test_bad_input_gets_one_line(arguments, status, named):
    Path("empty").mkdir()
    result = detect(*arguments)
    (line,) = result.stderr.splitlines()
    assert result.exit_code == status
    assert named in line


@pytest.mark.parametrize("output", ["in/a.jpg", "in/../in/a.jpg", "link.csv", "model.json"])
def test_results_never_overwrite_an_input(output):
    Path("link.csv").symlink_to("in/a.jpg")
    vjface.save_model(vjface.load_model(), "model.json")
    before = Path(output).read_bytes()
    result = detect("in", "--model", "model.json", "-o", output)
    assert result.exit_code == 2
    assert "overwrite" in result.stderr
    assert Path(output).read_bytes() == before


def test_results_go_through_a_link_or_a_named_pipe():
    Path("link.csv").symlink_to("real.csv")
    detect("in", "-o", "link.csv")
    os.mkfifo("pipe.csv")
    with ThreadPoolExecutor() as threads:
        piped = threads.submit(detect, "in", "-o", "pipe.csv")
        assert Path("pipe.csv").read_text() == Path("real.csv").read_text() != ""
    assert piped.result().exit_code == 0


def test_results_keep_a_files_permissions():
    Path("o.csv").touch(0o600)
    detect("in", "-o", "o.csv")
    assert Path("o.csv").stat().st_mode & 0o777 == 0o600
    assert len(rows(Path("o.csv").read_text())) == 1


def test_a_read_only_file_is_refused(monkeypatch):
    Path("o.csv").write_text("earlier")
    Path("o.csv").chmod(0o444)
    if os.geteuid() == 0:  # Root may write anything.
        monkeypatch.setattr(os, "access", lambda path, mode: mode != os.W_OK)
    result = detect("in", "-o", "o.csv")
    assert (result.exit_code, Path("o.csv").read_text()) == (1, "earlier")
    assert "o.csv: cannot write: the file is read-only" in result.stderr


def test_a_name_in_a_message_cannot_control_the_terminal():
    Path("in/\x1b[31m\x9b\rred 照.jpg").touch()
    assert "in/\\x1b[31m\\x9b\\rred 照.jpg: the file is empty" in detect("in").stderr


def test_every_model_runs_and_each_row_names_its_own():
    vjface.save_model(vjface.load_model(), "m.json")
    models = ["--model", "m.json", "--model", "bundled"]
    header, first, second = detect("in", *models, "--format", "csv").stdout.splitlines()
    alone = detect("in", "--format", "csv").stdout.splitlines()
    assert header == f"{alone[0]},model" == "image,x,y,width,height,score,model"
    assert [first, second] == [f"{alone[1]},m.json", f"{alone[1]},bundled"]
    entries = json.loads(detect("in", *models, "--format", "json").stdout)
    assert [entry["model"] for entry in entries] == ["m.json", "bundled"]
    coco = json.loads(detect("in", *models, "--format", "coco").stdout)
    assert coco["categories"] == [{"id": 1, "name": "m.json"}, {"id": 2, "name": "bundled"}]
    assert [(box["image_id"], box["category_id"]) for box in coco["annotations"]] == [
        (1, 1),
        (1, 2),
    ]
    table = detect("in", *models, "--crops", "o", "--draw", "o").stdout.splitlines()
    assert [line.split()[-1] for line in table] == ["model", "m.json", "bundled"]
    assert names("o") == ["a.boxes.jpg", "a.crop1.jpg", "a.crop2.jpg"]


def test_pages_are_named_in_every_format_when_an_input_has_them():
    face = Image.open(ASTRONAUT)
    Image.new("RGB", face.size).save("in/m.tif", append_images=[face])
    header, *lines = csv.reader(detect("in", "--format", "csv").stdout.splitlines())
    assert header[5:] == ["score", "page"]
    assert [(row[0], bool(row[1]), row[6]) for row in lines] == [
        ("in/a.jpg", True, "1"),
        ("in/m.tif", False, "1"),
        ("in/m.tif", True, "2"),
    ]
    entries = json.loads(detect("in/m.tif", "--format", "json").stdout)
    images = json.loads(detect("in/m.tif", "--format", "coco").stdout)["images"]
    assert [each["page"] for each in entries] == [each["page"] for each in images] == [1, 2]
    assert [line.split()[-1] for line in detect("in/m.tif").stdout.splitlines()] == [
        "page",
        "1",
        "2",
    ]
    assert detect("in/m.tif", "--format", "fddb").stdout.startswith("in/m\n0\nin/m.page2\n1\n")
