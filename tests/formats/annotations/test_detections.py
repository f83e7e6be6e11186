import csv
import io
import json
from pathlib import Path

import numpy as np
import pytest
from pycocotools.coco import COCO

from tests.formats.annotations import samples
from tests.formats.annotations.samples import write, write_set
from vjface.boxes import Detections
from vjface.errors import VjfaceError
from vjface.formats.annotations import load_truth
from vjface.formats.annotations.detections import read_detections
from vjface.formats.annotations.writers import FORMATS, write_detections

FOUND = Detections(np.array([[-1.25, 2, 30.5, 40], [5, 6, 7, 8]]), np.array([1 - 1e-12, 1 - 2e-12]))
NOTHING = FOUND[:0]
NAMES = ["=1+1.jpg", "-a.jpg", "@ b.v2.png", 'say "hi", ok; 脸.jpg', " c.jpg", "0012.jpg"]


@pytest.fixture(autouse=True)
def _in_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def written(results, format_name):
    stream = io.StringIO()
    write_detections(((name, (99, 88), found) for name, found in results), stream, format_name)
    return stream.getvalue()


def truth_of(*names, at="t.json"):
    images = [{"id": index, "file_name": name} for index, name in enumerate(names)]
    return load_truth(write(Path(at), json.dumps({"images": images, "annotations": []})))


def paired(names, truth):
    return read_detections(dict.fromkeys(names, FOUND[:1]), truth).images.tolist()


@pytest.mark.parametrize("format_name", ["csv", "json", "coco", "fddb"])
def test_what_is_written_reads_back_exactly(format_name):
    results = [("none.jpg", NOTHING), *((name, FOUND) for name in NAMES)]
    path = write(Path("found"), written(results, format_name))
    found = read_detections(path, truth_of(*NAMES, "none.jpg", "absent.jpg"))
    assert found.images.tolist() == np.repeat(range(len(NAMES)), 2).tolist()
    assert found.boxes.tolist() == FOUND.boxes.tolist() * len(NAMES)
    assert found.scores.tolist() == FOUND.scores.tolist() * len(NAMES)
    assert found.absent == 1


def test_no_name_in_our_csv_starts_a_formula():
    rows = csv.DictReader(io.StringIO(written([(name, NOTHING) for name in NAMES], "csv")))
    cells = [row["image"] for row in rows]
    assert not any(cell.startswith(("=", "+", "-", "@")) for cell in cells)
    assert list(map(Path, cells)) == list(map(Path, NAMES))


def test_the_table_keeps_close_scores_apart():
    lines = written([("a.jpg", FOUND), ("b.jpg", NOTHING)], "table").splitlines()
    assert lines[0].split() == ["image", "x", "y", "width", "height", "score"]
    assert float(lines[1].split()[-1]) > float(lines[2].split()[-1])
    assert lines[3].split() == ["b.jpg", *"-----"]


def test_pycocotools_loads_our_coco():
    loaded = COCO(write(Path("c.json"), written([("a.jpg", NOTHING), ("b.jpg", FOUND)], "coco")))
    assert [image["file_name"] for image in loaded.imgs.values()] == ["a.jpg", "b.jpg"]
    assert [each["bbox"] for each in loaded.imgToAnns[2]] == FOUND.boxes.tolist()


@pytest.mark.parametrize("format_name", FORMATS)
def test_an_image_is_written_before_the_next_is_asked_for(format_name):
    stream = io.StringIO()

    def results():
        yield "a.jpg", (9, 9), FOUND
        assert "30.5" in stream.getvalue()

    write_detections(results(), stream, format_name)


@pytest.mark.parametrize(
    "name",
    ["b/é.jpg", "set/b/é.jpg", "./set/b/é.jpg", r"D:\work\b\é.jpg", "b/é", "/x/b/e\u0301.jpg"],
)
def test_a_name_finds_its_image_however_it_is_spelled(name):
    assert paired([name], truth_of("a/é.jpg", "b/é.jpg", "é.png", at="set/t.json")) == [1]


def test_a_bare_file_name_will_do_where_it_is_unique():
    truth = truth_of("a/1.jpg", "b/1.jpg", "b/2.jpg")
    assert paired(["2.jpg"], truth) == [2]
    with pytest.raises(VjfaceError, match=r"'1\.jpg' fits several"):
        paired(["1.jpg"], truth)


@pytest.mark.parametrize("name", ["c/1.jpg", "a/1.png", "a/11.jpg"])
def test_an_unknown_image_is_named(name):
    with pytest.raises(VjfaceError, match=f"not in the truth: '{name}'"):
        paired([name], truth_of("a/1.jpg"))


def test_another_folders_image_of_the_same_name_is_not_taken_for_the_truths():
    truth = truth_of("1.jpg", at="test/t.json")
    with pytest.raises(VjfaceError, match="both fit"):
        paired(["/far/test/1.jpg", "/far/train/1.jpg"], truth)
    for folder, content in (("test", "one"), ("copy", "one"), ("train", "two")):
        write(Path(folder, "1.jpg"), content)
    assert paired(["copy/1.jpg"], truth) == [0]
    with pytest.raises(VjfaceError, match="not in the truth"):
        paired(["train/1.jpg"], truth)


def coco_results(*entries):
    results = [
        {"image_id": image, "category_id": category, "bbox": [1, 2, 3, 4], "score": -score}
        for score, (image, category) in enumerate(entries)
    ]
    return write(Path("results.json"), json.dumps(results))


def test_coco_results_use_the_truths_ids_and_keep_its_class():
    truth = load_truth(write_set(Path(), "coco"))
    found = read_detections(coco_results((5, 8), (7, 7), (6, 7)), truth)
    assert (found.images.tolist(), found.scores.tolist()) == ([2, 1], [-1, -2])
    assert not len(read_detections(coco_results((5, 8)), truth).scores)
    assert read_detections(coco_results(), truth).absent == 3
    with pytest.raises(VjfaceError, match="the truth has no image_id '9'"):
        read_detections(coco_results((9, 7)), truth)


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (samples.CSV, "need a 'score'"),
        (samples.FDDB, "holds ellipses"),
        ("image,x,y,w,h,score\na.jpg,1,2,3,4,inf", "line 2: the score is inf"),
        ("image,x,y,w,h,score\na.jpg,1,2,3,4,", "line 2: the score is empty"),
        ("", "is empty"),
    ],
)
def test_unusable_detections_say_why(text, cause):
    with pytest.raises(VjfaceError, match=cause):
        read_detections(write(Path("found.txt"), text), truth_of("a.jpg"))


@pytest.mark.parametrize("format_name", ["csv", "json", "coco", "fddb"])
def test_only_a_files_first_page_is_scored(format_name):
    pages = [
        ("a.tif", (9, 9), FOUND[:1], 1),
        ("a.tif", (5, 7), FOUND, 2),
        ("b.jpg", (9, 9), FOUND, 1),
    ]
    with Path("found").open("w") as stream:
        write_detections(pages, stream, format_name)
    found = read_detections("found", truth_of("a.tif", "b.jpg"))
    assert found.images.tolist() == [0, 1, 1]
    assert found.notes[0] == "found: left out 2 boxes that are not on a first page"
    assert load_truth("found").images.tolist() == [0, 1, 1]


def test_a_scan_of_one_page_may_have_any_page_number():
    path = write(Path("book.csv"), "image,x,y,w,h,page\np7.png,1,1,9,9,7\npiv.png,1,1,9,9,iv")
    assert len(load_truth(path).boxes) == 2


@pytest.mark.parametrize("format_name", ["csv", "json", "coco"])
def test_several_models_are_not_scored_as_one(format_name):
    models = [
        ("a.jpg", samples.SIZE, FOUND[:1], None, "face"),
        ("a.jpg", samples.SIZE, FOUND, None, "eye"),
    ]
    with Path("found").open("w") as stream:
        write_detections(models, stream, format_name)
    with pytest.raises(VjfaceError, match="models 'eye', 'face'"):
        read_detections("found", truth_of("a.jpg"))
    assert len(read_detections("found", load_truth("t.json", class_name="eye")).scores) == 2
    assert len(read_detections("found", load_truth(write_set(Path(), "coco"))).scores) == 1
