"""Data sets with training, validation and test parts, as each tool lays them out."""

import json
import re
import shutil
from pathlib import Path

import pytest
from PIL import Image

from tests.formats.annotations import samples
from tests.formats.annotations.samples import SIZE, by_name, write
from vjface.errors import VjfaceError
from vjface.formats.annotations import load_truth, read_truth
from vjface.formats.annotations.parts import part_named

BOX = [20, 30, 40, 40]
LABEL = samples.yolo([BOX])
PARTS = {"train": "a", "val": "b", "test": "c"}


@pytest.fixture(autouse=True)
def _in_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def coco(name):
    images, categories = [{"id": 1, "file_name": name}], [{"id": 1, "name": "cat"}]
    boxes = [{"image_id": 1, "category_id": 1, "bbox": BOX}]
    return json.dumps({"images": images, "annotations": boxes, "categories": categories})


def voc(name):
    return samples.voc(name, [BOX], "cat")


def make(files):
    """Writes under "set". PART and NAME stand for each part and its image; None is a picture."""
    for part, name in PARTS.items():
        for path, text in files.items():
            file = Path("set", path.replace("PART", part).replace("NAME", name))
            write(file, (text or "").replace("PART", part).replace("NAME", name))
            if text is None:
                Image.new("L", SIZE).save(file)
    return Path("set")


def stems(*arguments, **options):
    truth = read_truth(*arguments, **options)
    assert all(image.path.is_file() for image in truth)
    assert all(boxes == [BOX] for boxes in by_name(truth).values())
    return "".join(sorted(image.path.stem for image in truth))


def yaml(entry, more=""):
    return more + "".join(f"{p}: {entry.replace('PART', p)}\n" for p in PARTS) + "names: [cat]\n"


ULTRALYTICS = {"images/PART/NAME.jpg": None, "labels/PART/NAME.txt": LABEL}
ROBOFLOW = {"PART/images/NAME.jpg": None, "PART/labels/NAME.txt": LABEL, "README.txt": "Cats"}
FLAT = {"images/NAME.jpg": None, "labels/NAME.txt": LABEL}
VOC = {"JPEGImages/NAME.jpg": None, "Annotations/NAME.xml": voc("NAME.jpg")}
IMAGE_SETS = {
    **VOC,
    "ImageSets/Main/PART.txt": "NAME\n",
    "ImageSets/Main/trainval.txt": "a\nb\n",
    "ImageSets/Main/train_PART.txt": "NAME -1\n",
    "ImageSets/Main/cat_train.txt": "a  1\nb -1\n",
}
CSV = "image,x,y,width,height"
SETS = {
    "Ultralytics": {**ULTRALYTICS, "classes.txt": "cat"},
    "Ultralytics, settings": {**ULTRALYTICS, "cats.yaml": yaml("images/PART", "path: ../x/set\n")},
    "Colab's paths": {**ROBOFLOW, "data.yaml": yaml("/content/cats-1/PART/images")},
    "Roboflow YOLO": {**ROBOFLOW, "data.yaml": yaml("../PART/images")},
    "only names": {**ROBOFLOW, "data.yaml": "names:\n  0: cat\n"},
    "FiftyOne YOLO": {**ULTRALYTICS, "dataset.yaml": yaml("./images/PART/")},
    "lists": {**FLAT, "PART.txt": "./images/NAME.jpg\n", "data.yaml": yaml("PART.txt")},
    "autosplit": {**FLAT, "autosplit_PART.txt": "./images/NAME.jpg\n", "classes.txt": "cat"},
    "CVAT Ultralytics": {
        **ULTRALYTICS,
        "PART.txt": "data/images/PART/NAME.jpg\n",
        "data.yaml": yaml("PART.txt", "path: .\n"),
    },
    "CVAT YOLO": {
        "obj_PART_data/NAME.jpg": None,
        "obj_PART_data/NAME.txt": LABEL,
        "PART.txt": "data/obj_PART_data/NAME.jpg\n",
        "obj.names": "cat\n",
    },
    "Darknet": {
        "obj/NAME.jpg": None,
        "obj/NAME.txt": LABEL,
        "PART.txt": "C:\\darknet\\data\\obj\\NAME.jpg\r\n",
        "obj.names": "cat\n",
    },
    "Roboflow VOC": {"PART/NAME.jpg": None, "PART/NAME.xml": voc("NAME.jpg")},
    "VOC in twin folders": {
        "images/PART/NAME.jpg": None,
        "annotations/PART/NAME.xml": voc("x.jpg"),
    },
    "ImageSets": IMAGE_SETS,
    "VOCdevkit": {f"VOC2007/{name}": text for name, text in IMAGE_SETS.items()},
    "Roboflow COCO": {
        "PART/NAME.jpg": None,
        "PART/_annotations.coco.json": coco("NAME.jpg"),
        "README.roboflow.txt": "Cats",
    },
    "COCO": {
        "PART2017/NAME.jpg": None,
        "annotations/instances_PART2017.json": coco("NAME.jpg"),
        "annotations/captions_PART2017.json": '{"images": []}',
    },
    "CVAT COCO": {
        "images/PART/NAME.jpg": None,
        "annotations/instances_PART.json": coco("NAME.jpg"),
    },
    "FiftyOne COCO": {"PART/data/NAME.jpg": None, "PART/labels.json": coco("NAME.jpg")},
    "tables": {"images/NAME.jpg": None, "PART_labels.csv": f"{CSV}\nNAME.jpg,20,30,40,40"},
    "one table": {
        "PART/NAME.jpg": None,
        "all.csv": CSV + "".join(f"\n{p}/{n}.jpg,20,30,40,40" for p, n in PARTS.items()),
    },
    "in a folder": {f"my_test_set/{name}": text for name, text in ROBOFLOW.items()}
    | {"my_test_set/classes.txt": "cat"},
}


@pytest.mark.parametrize("layout", SETS)
def test_a_root_gives_only_the_part_that_is_asked_for(layout):
    root = make(SETS[layout])
    for path in (root, *root.glob("*.yaml")):
        found = [
            stems(path, class_name="cat", part=p) for p in ("train", "validation", "test", None)
        ]
        assert found == ["a", "b", "c", "abc"]
    assert re.search(r"read \w*train.*; left out \w*test", load_truth(root, part="train").notes[0])
    assert "--part validation" in load_truth(root).notes[0]


@pytest.mark.parametrize(
    ("layout", "path"),
    [
        ("Roboflow YOLO", "val"),
        ("Roboflow YOLO", "val/labels"),
        ("Roboflow YOLO", "val/images"),
        ("Ultralytics, settings", "labels/val"),
        ("Ultralytics", "images/val"),
        ("lists", "val.txt"),
        ("CVAT YOLO", "val.txt"),
        ("CVAT YOLO", "obj_val_data"),
        ("ImageSets", "ImageSets/Main/val.txt"),
        ("Roboflow COCO", "val"),
        ("COCO", "annotations/instances_val2017.json"),
    ],
)
def test_a_path_that_names_one_part_is_read_as_given(layout, path):
    assert stems(make(SETS[layout]) / path, class_name="cat", part="train") == "b"


@pytest.mark.parametrize(
    ("layout", "path"),
    [
        ("Ultralytics", "labels"),
        ("ImageSets", "Annotations"),
        ("lists", "labels"),
        ("COCO", "annotations"),
    ],
)
def test_the_folder_of_all_parts_labels_is_a_root_too(layout, path):
    assert stems(make(SETS[layout]) / path, part="train") == "a"


def test_a_set_without_parts_serves_as_any_part():
    assert stems(make(FLAT), part="train") == stems("set", part="validation") == "abc"
    assert load_truth("set").notes == ()


def test_a_missing_part_is_refused():
    shutil.rmtree(make(ROBOFLOW) / "val")
    with pytest.raises(VjfaceError, match="no validation part with boxes, only 'test', 'train'"):
        read_truth("set", part="validation")


@pytest.mark.parametrize(
    "files",
    [
        {**ULTRALYTICS, "data.yaml": "train: images\nval: images/val\ntest: images/test"},
        {**VOC, "ImageSets/Main/trainval.txt": "a\nb", "ImageSets/Main/val.txt": "b\nc"},
        {**VOC, "ImageSets/Main/test.txt": "b\nc"},
        {
            "NAME.jpg": None,
            "train.csv": f"{CSV}\na.jpg,20,30,40,40\nb.jpg,20,30,40,40",
            "val.csv": f"{CSV}\nb.jpg,20,30,40,40",
        },
    ],
)
def test_an_image_that_is_held_out_anywhere_is_not_learned_from(files):
    assert stems(make(files), part="train") == "a"


def test_settings_that_repeat_train_as_val_have_no_validation_part():
    root = make({**FLAT, "data.yaml": "train: images\nval: images\nnames: [cat]"})
    assert stems(root, part="train") == stems(root) == "abc"


@pytest.mark.parametrize("layout", ["Ultralytics", "Ultralytics, settings", "Roboflow YOLO"])
@pytest.mark.parametrize("keep_folder", [False, True])
def test_a_part_without_labels_is_left_out(layout, keep_folder):
    (label,) = make(SETS[layout]).rglob("c.txt")
    label.unlink()
    if not keep_folder:
        label.parent.rmdir()
    assert stems("set") == "ab"
    truth = load_truth("set")
    assert [path.name for path in truth.unlabelled] == ["c.jpg"]
    assert "test" in truth.notes[1] and "no labels" in truth.notes[1]


def test_parts_may_use_the_same_file_names():
    files = {"images/PART/a.jpg": None, "annotations/instances_PART.json": coco("a.jpg")}
    assert read_truth(make(files), part="train")[0].path == Path("set/images/train/a.jpg")
    assert stems("set") == "aaa"


@pytest.mark.parametrize(
    ("name", "part"),
    [
        ("obj_Validation_data", "validation"),
        ("TrainingSet", "train"),
        ("train_val", "train"),
        ("test-dev2017", "test"),
        ("valve", None),
        ("latest", None),
        ("restraint", None),
    ],
)
def test_the_names_of_parts(name, part):
    assert part_named(name) == part
