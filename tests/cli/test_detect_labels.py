"""`--format yolo` and `--format voc`."""

from dataclasses import replace
from pathlib import Path
from xml.etree import ElementTree

import numpy as np
import pytest
from PIL import Image

import vjface
from tests.cli.detecting import detect, names
from tests.photographs import ASTRONAUT
from vjface.formats.annotations import read_truth
from vjface.formats.annotations.label_files import LabelFolder

FACE = Image.open(ASTRONAUT).crop((100, 20, 400, 220))
both_formats = pytest.mark.parametrize(("format_name", "suffix"), [("yolo", "txt"), ("voc", "xml")])


@pytest.fixture(autouse=True)
def _in_folder_with_photos(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("in/day 2").mkdir(parents=True)
    FACE.save("in/a.png")
    Image.new("L", (99, 99)).save("in/b & c.v2.jpg")
    tags = Image.Exif()
    tags[0x0112] = 6
    FACE.transpose(Image.Transpose.ROTATE_90).save("in/day 2/a.png", exif=tags)


@pytest.mark.parametrize(("folder", "images"), [("labels", "in"), ("in", None)])
@pytest.mark.parametrize(("format_name", "error"), [("yolo", 0.001), ("voc", 0.5)])
def test_training_reads_back_what_was_found(format_name, error, folder, images):
    assert detect("in", "--format", format_name, "-o", folder).exit_code == 0
    truth = {each.path.as_posix(): each.boxes for each in read_truth(folder, images, "face")}
    assert sorted(truth) == ["in/a.png", "in/b & c.v2.jpg", "in/day 2/a.png"]
    assert not len(truth["in/b & c.v2.jpg"])
    expected = vjface.detect(FACE, min_size=60).boxes
    assert len(expected) == 1
    assert truth["in/a.png"] == pytest.approx(expected, abs=error)
    assert truth["in/day 2/a.png"] == pytest.approx(expected, abs=error)


@both_formats
def test_a_label_file_is_never_replaced_and_new_pictures_get_theirs(format_name, suffix):
    detect("in/a.png", "--format", format_name, "-o", "labels")
    Path(f"labels/a.{suffix}").write_text("")
    result = detect("in", "--format", format_name, "-o", "labels")
    assert (result.exit_code, Path(f"labels/a.{suffix}").read_text()) == (0, "")
    assert "kept as they were: 1" in result.stderr
    assert Path(f"labels/day 2/a.{suffix}").read_text()


@both_formats
def test_labels_among_the_pictures_lie_beside_their_own(format_name, suffix):
    detect("in/day 2/a.png", "--format", format_name, "-o", "in")
    assert list(Path("in").rglob(f"a.{suffix}")) == [Path(f"in/day 2/a.{suffix}")]


@pytest.mark.parametrize("name", ["a.jpg", "classes.png"])
def test_pictures_that_would_share_a_file_are_refused(name):
    FACE.save(f"in/{name}")
    result = detect("in", "--format", "yolo", "-o", "labels")
    assert (result.exit_code, names(".")) == (2, ["in"])
    assert f"in/{name}" in result.stderr


def test_classes_keep_their_numbers_and_each_model_names_its_own():
    bundled = vjface.load_model()
    vjface.save_model(replace(bundled, provenance={"options": {"class_name": "cat"}}), "m.json")
    vjface.save_model(bundled, "heads.json")
    Path("in/classes.txt").write_text("\ufeffdog\r\ncat", "utf-8")
    models = [f"--model={model}" for model in ("m.json", "heads.json", "bundled")]
    detect("in", *models, "--format", "yolo", "-o", "in")
    for folder in (Path("in"), Path("in/day 2")):
        assert (folder / "classes.txt").read_text() == "dog\ncat\nheads\nface\n"
        assert [line[0] for line in (folder / "a.txt").read_text().splitlines()] == list("123")


def test_a_data_sets_own_class_numbers_are_used():
    Path("data.yaml").write_text("names: {1: face, 0: dog}")
    detect("in", "--format", "yolo", "-o", "labels/train")
    assert Path("labels/train/a.txt").read_text().startswith("1 ")
    assert Path("labels/train/classes.txt").read_text() == "dog\nface\n"


def written(format_name):
    labels = LabelFolder(Path("labels"), format_name, ["in"], {"m": "<cat>"})
    found = vjface.Detections(np.array([[20.0, 30, 40, 40], [180, -10, 40, 40]]), np.ones(2))
    labels.write("in/a.png", (200, 100), {"m": found})
    return labels.file_for("in/a.png").read_text()


def test_yolo_boxes_are_fractions_within_the_image():
    assert written("yolo").splitlines() == [
        "0 0.200000 0.500000 0.200000 0.400000",
        "0 0.950000 0.150000 0.100000 0.300000",
    ]


def test_voc_corners_are_one_based_and_inclusive():
    root = ElementTree.fromstring(written("voc"))
    assert (root.findtext("filename"), root.findtext("size/width")) == ("a.png", "200")
    assert [" ".join("".join(each.itertext()).split()) for each in root.iter("object")] == [
        "<cat> Unspecified 0 0 21 31 60 70",
        "<cat> Unspecified 1 0 181 1 200 30",
    ]
