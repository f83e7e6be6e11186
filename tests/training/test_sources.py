import shutil
import struct
from dataclasses import replace

import numpy as np
import pytest
from PIL import Image

import vjface
from tests import painted
from tests.training.running import (
    QUICK,
    QUICK_SCENES,
    found_and_false,
    run,
    train,
    words_of,
)
from vjface.formats.folders import find_images


def test_takes_opencvs_vec_file_and_background_list(data, tmp_path):
    crops = [Image.open(path).crop((6, 3, 30, 15)) for path in sorted(data.glob("flags/*"))]
    samples = b"".join(b"\0" + np.asarray(crop, "<i2").tobytes() for crop in crops)
    (tmp_path / "a.vec").write_bytes(struct.pack("<iihh", len(crops), 288, 0, 0) + samples)
    (tmp_path / "neg.lst").write_text("\n".join(map(str, data.glob("backgrounds/*"))))
    options = replace(QUICK, margin=0, window=(24, 12))
    model = vjface.train(tmp_path / "a.vec", tmp_path / "neg.lst", options=options)
    assert found_and_false(model, min_score=0)[0] >= 16


@pytest.mark.parametrize(
    ("words", "status", "cause"),
    [
        ("--window 2x2", 2, "--window"),
        ("--margin nan", 2, "--margin"),
        ("--stage-detection-rate 1.5", 2, "--stage-detection-rate"),
        ("--stage-false-positive-rate 0", 2, "--stage-false-positive-rate"),
        ("--memory lots", 2, "--memory"),
        ("--memory 4MB", 2, "--memory"),
        ("--negatives 0", 2, "--negatives"),
        ("--window 60x6", 2, "--window"),
        ("-o no/such/folder/m.json", 1, "does not exist"),
        ("-o .", 2, "is a folder"),
        ("-o scenes.csv", 2, "not a model"),
        ("--features channels -o m.xml", 2, "--features haar"),
        ("--features lbp", 2, "--features"),
        ("--example flags/0.png", 2, "not both"),
        ("--faces nowhere", 1, "nowhere"),
        ("--non-faces flags", 1, "both --faces and --non-faces"),
    ],
)
def test_bad_input_is_one_line_before_any_training(data, monkeypatch, words, status, cause):
    monkeypatch.chdir(data)
    result = run(data, "--jobs", 1, "-o", "m.json", *words.split())
    assert result.exit_code == status
    assert cause in result.stderr
    assert len(result.stderr.splitlines()) == 1


@pytest.mark.parametrize(
    ("content", "cause"),
    [(None, "holds no images"), ("flat", "no negative windows"), ("cut", "a.png")],
)
def test_useless_backgrounds_are_refused(data, tmp_path, content, cause):
    (tmp_path / "bad").mkdir()
    if content == "flat":
        Image.new("L", (99, 99), 7).save(tmp_path / "bad/a.png")
    if content == "cut":
        (tmp_path / "bad/a.png").write_bytes((data / "scenes/0.png").read_bytes()[:900])
    result = run(data, "--jobs", 1, "-o", tmp_path / "m.json", non_faces=tmp_path / "bad")
    assert result.exit_code == 1
    assert cause in result.stderr.splitlines()[-1]


@pytest.mark.parametrize("number", range(10))
def test_any_damaged_background_fails_before_the_first_stage(data, tmp_path, number):
    damaged = shutil.copytree(data / "backgrounds", tmp_path / "bad") / f"{number}.png"
    damaged.write_bytes(damaged.read_bytes()[:900])
    result = run(data, "--jobs", 1, "-o", tmp_path / "m.json", non_faces=tmp_path / "bad")
    assert result.exit_code == 1
    assert len(result.stderr.splitlines()) == 1
    assert damaged.name in result.stderr


def test_arrays_give_the_model_that_their_files_give(data):
    def pixels(folder):
        return np.array([Image.open(path) for path in find_images(data / folder)])

    options = replace(QUICK, max_stages=2)
    from_arrays = vjface.train(pixels("flags"), pixels("backgrounds"), options=options)
    assert from_arrays == train(data, options=options)


def test_copies_are_counted_and_never_vouch_for_each_other(data, tmp_path):
    for number in range(20):
        shutil.copy(data / "flags/0.png", tmp_path / f"{number}.png")
    _, words = words_of(tmp_path, data / "backgrounds", options=replace(QUICK, max_stages=1))
    assert "20 objects and 0 held out" in words
    assert "original's side: 19." in words
    assert "no object could be spared" in words


def test_a_data_sets_validation_and_test_parts_are_not_learnt_from(tmp_path):
    rng = np.random.default_rng(0)
    for part, count in (("train", 5), ("valid", 7), ("test", 9)):
        for kind in ("images", "labels"):
            (tmp_path / part / kind).mkdir(parents=True)
        for number in range(count):
            picture, ((x, y, w, h),) = painted.scene(rng)
            picture.save(tmp_path / f"{part}/images/{number}.png")
            line = f"0 {(x + w / 2) / 160} {(y + h / 2) / 120} {w / 160} {h / 120}"
            (tmp_path / f"{part}/labels/{number}.txt").write_text(line)
    (tmp_path / "data.yaml").write_text(
        "train: train/images\nval: valid/images\ntest: test/images\nnames: [flag]"
    )
    model = vjface.train(scenes=tmp_path, options=replace(QUICK_SCENES, max_stages=1))
    counts = model.provenance["samples"]
    assert counts["objects"] + counts["held_out_objects"] == 5


def test_a_box_outside_its_picture_is_named_and_not_learnt(data, tmp_path):
    rows = (data / "scenes.csv").read_text() + "\nscenes/0.png,900,900,40,20"
    (tmp_path / "boxes.csv").write_text(rows)
    options = replace(QUICK_SCENES, max_stages=1)
    _, words = words_of(scenes=tmp_path / "boxes.csv", images=data, options=options)
    assert "outside the picture" in words
    assert "34 objects and 6 held out" in words


def test_a_family_that_only_runs_is_refused_in_python_too():
    with pytest.raises(vjface.OptionError, match="--features must be haar or channels"):
        vjface.TrainingOptions(features="lbp")
