"""`vjface inspect` and `vjface convert`, and OpenCV's files in the other commands."""

import json
import re
import shutil
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from click.testing import CliRunner
from PIL import Image

from tests.formats.model_samples import SAMPLE, VERSION_1_FILE
from tests.formats.opencv_oracle import CASCADES, vec_bytes
from tests.photographs import ASTRONAUT, ASTRONAUT_FACE, ROOT, is_the_astronaut
from vjface.cli import main
from vjface.formats.models import load_model, save_model


@pytest.fixture(autouse=True)
def _in_folder_with_a_model(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    shutil.copy(VERSION_1_FILE, "m.json")


def vjface(*arguments, status=0):
    result = CliRunner().invoke(main, list(map(str, arguments)), catch_exceptions=False)
    assert result.exit_code == status, result.stderr
    return result


def words_of(result):
    return [" ".join(line.split()) for line in result.stdout.splitlines()]


def test_inspect_takes_the_bundled_models_name():
    assert vjface("inspect", "bundled").stdout == vjface("inspect").stdout != ""


def test_inspect_shows_stages_rates_and_cost():
    save_model(replace(SAMPLE, provenance={"mean_stumps_per_window": 1.75}), "m.json")
    lines = words_of(vjface("inspect", "m.json"))
    assert lines[1:3] == ["1 1 1 -0.5000 0.9950 0.4000", "2 2 3 -0.1250 - -"]
    assert "Mean stumps per window 1.75, on the training backgrounds" in lines
    assert "Score a calibrated probability; default threshold 0.25" in lines


def test_inspect_defaults_to_the_bundled_model():
    assert f"{len(load_model().stages)} stages" in vjface("inspect").stdout


@pytest.mark.parametrize("model", ["m.json", CASCADES["smile"]], ids=["ours", "imported"])
def test_inspect_draws_the_features(model):
    vjface("inspect", model, "-o", "features.png")
    red, _, blue = np.asarray(Image.open("features.png").convert("RGB"), int).T
    features = slice(len(red) // 4, None)
    assert (red - blue)[features].max() > 80 and (blue - red)[features].max() > 80


def test_inspect_measures_an_imported_cascade():
    text = vjface("inspect", CASCADES["license_plate_rus_16stages"], "--images", ASTRONAUT).stdout
    assert "windows left" in text and "not calibrated" in text and "not recorded" not in text


def test_a_model_detects_the_same_after_a_trip_through_xml():
    notes = vjface("convert", "bundled", "face.xml").stderr
    assert "floor on contrast" in notes and "the bundled Haar cascade" in notes
    assert vjface("convert", "face.xml", "face.json").stderr == ""
    haar = ROOT / "vjface/models/face-haar.json"
    results = [
        vjface("detect", ASTRONAUT, "--min-score", 0, "--format", "csv", *model).stdout
        for model in (["--model", name] for name in (haar, "face.xml", "face.json"))
    ]
    assert results[0] == results[1] == results[2]


def test_opencvs_file_works_in_detect_and_eval():
    model = ["--model", CASCADES["frontalface_alt2"], "--jobs", 1]
    rows = vjface("detect", ASTRONAUT, *model, "--min-neighbors", 10, "--format", "csv").stdout
    assert is_the_astronaut([row.split(",")[-5:-1] for row in rows.splitlines()[1:]])

    box = ",".join(map(str, ASTRONAUT_FACE))
    Path("truth.csv").write_text(f"image,x,y,width,height\n{ASTRONAUT},{box}\n")
    vjface("eval", *model, "--truth", "truth.csv", "-o", "out")
    metrics = json.loads(Path("out/metrics.json").read_text())
    assert metrics["haarcascade_frontalface_alt2"]["images"]["average_precision"] == 1


def test_the_manuals_program_marks_the_same_face_and_eyes_with_either_import():
    shutil.copytree(ROOT / "data/photos", "data/photos")
    page, marked = (ROOT / "docs" / "opencv.md").read_text("utf-8"), []
    (program,) = re.findall(r"```python\n(.*?)```", page, re.DOTALL)
    for package in ("cv2", "vjface"):
        names = {}
        exec(program.replace("from vjface", f"from {package}"), names)
        assert type(names["faces"]).__module__.startswith(package)
        assert is_the_astronaut([[names[side] for side in "xywh"]])
        assert names["ew"] < names["w"] / 2
        marked.append(Path("marked.png").read_bytes())
    assert marked[0] == marked[1]


def test_training_takes_opencvs_files():
    rng = np.random.default_rng(0)
    samples = rng.integers(60, size=(60, 10, 12))
    samples[:, 3:7, 2:10] += 150
    Path("pos.vec").write_bytes(vec_bytes(samples))
    Path("bg.txt").write_text(f"{ASTRONAUT}\n")
    quick = ["--max-stages", 1, "--negatives", 200, "--jobs", 1, "-o", "new.json"]
    vjface("train", "--faces", "pos.vec", "--window", "12x10", "--non-faces", "bg.txt", *quick)
    mean = np.array(load_model("new.json").mean_object)
    assert mean.shape == (10, 12) and mean[5, 6] > mean[0, 0] + 80


@pytest.mark.parametrize(
    ("arguments", "status", "cause"),
    [
        ("convert m.json m.json", 2, "would overwrite the input"),
        ("convert m.json m.yaml", 2, ".json or .xml"),
        ("convert gone.json m.xml", 1, "gone.json: cannot read"),
        ("convert m.json gone/m.xml", 1, "cannot write"),
        ("inspect m.json -o m.json", 2, "would overwrite the input"),
        ("inspect m.json -o features.txt", 2, "must end in .png"),
        ("inspect m.json --images .", 1, "no image"),
        ("inspect m.json --images gone.jpg", 1, "gone.jpg"),
    ],
)
def test_bad_input_is_one_line_and_writes_nothing(arguments, status, cause):
    (line,) = vjface(*arguments.split(), status=status).stderr.splitlines()
    assert cause in line
    assert list(Path().iterdir()) == [Path("m.json")]
    assert load_model("m.json") == SAMPLE
