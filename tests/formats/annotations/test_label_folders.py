"""VOC and YOLO, with a file for each image, as labelling tools really write them."""

from pathlib import Path

import pytest

from tests.formats.annotations import samples
from tests.formats.annotations.exports import CAT, CSV, DOG, LABEL, boxes, file, picture, voc
from tests.formats.annotations.samples import SIZE
from vjface.errors import VjfaceError
from vjface.formats.annotations import load_truth

pytestmark = pytest.mark.usefixtures("two_pictures")


def test_a_turned_box_of_rolabelimg():
    turned = "<robndbox><cx>40</cx><cy>50</cy><w>60</w><h>20</h><angle>1.570796</angle></robndbox>"
    assert boxes(file(f"<annotation><object>{turned}</object></annotation>", "a.xml")) == [
        [30, 20, 20, 60]
    ]


@pytest.mark.parametrize("size", [(400, 200), (100, 50), (0, 0), ("", "")])
def test_voc_boxes_are_scaled_from_the_size_that_they_state(size):
    scale = (size[0] or 200) / 200
    assert boxes(voc(box=[each * scale for each in CAT], size=size)) == [CAT]
    notes = load_truth("a.xml").notes
    assert scale == 1 or f"200x100, but is stated to be {size[0]}x{size[1]}" in notes[0]


def test_a_stated_size_of_another_shape_is_refused():
    with pytest.raises(VjfaceError, match="200x100, but is stated to be 200x200"):
        load_truth(voc(size=(200, 200)))
    picture("a.jpg", orientation=6)
    assert boxes(voc(size=(100, 200))) == [CAT]
    with pytest.raises(VjfaceError, match=r"100x200, but is stated to be 200x100.*EXIF"):
        load_truth(voc(size=SIZE))


@pytest.mark.parametrize("stated", ["b.jpg", "a.png", "photos/a.jpg", "C:\\x\\a.JPG", "a", ""])
def test_a_voc_file_goes_with_the_picture_of_its_own_name(stated):
    voc(stated)
    assert load_truth(".").paths == [Path("a.jpg")]
    voc("b.jpg", DOG, at="b.xml")
    assert boxes(".") == [CAT, DOG]


def test_voc_in_subfolders():
    picture("JPEGImages/day1/a.jpg")
    voc("day1/a.jpg", at="Annotations/day1/a.xml")
    for path in (".", "Annotations", "Annotations/day1"):
        assert load_truth(path).paths[0].samefile("JPEGImages/day1/a.jpg")


@pytest.mark.parametrize("folder", [".ipynb_checkpoints", "__MACOSX", "x/.trash/y"])
@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("a.xml", samples.voc("a.jpg", [CAT])),
        ("a.txt", LABEL),
        ("1-ellipseList.txt", "a / 1 / 20 20 0 40 50 1"),
        ("a.csv", f"{CSV} / a.jpg,20,30,40,40"),
    ],
)
def test_hidden_folders_are_passed_over(folder, name, text):
    file(text, name)
    file(text.replace("20", "22"), f"{folder}/copy-{name}")
    assert boxes(".") == [CAT]


@pytest.mark.parametrize(
    "line",
    [
        "0 0.1 0.3 0.3 0.3 0.3 0.7 0.1 0.7",
        "0 0.1 0.3 0.3 0.3 0.2 0.7",
        "0 0.1 0.3 0.3 0.3 0.2 0.7 0.93",
        f"{LABEL} 0.93",
        f"{LABEL} 0.2 0.4 2 0 0 0",
        f"{LABEL} / {LABEL}",
    ],
)
def test_yolo_outlines_scores_and_key_points(line):
    assert boxes(file(line, "a.txt")) == [CAT]


def test_yolo_key_points_that_only_the_settings_tell_from_an_outline():
    file("names: {0: no}\nkpt_shape: [2, 2]", "data.yaml")
    file(f"{LABEL} 0.2 0.4 0.25 0.4", "a.txt")
    assert boxes("data.yaml", "no") == [CAT]


def test_a_yolo_label_that_fits_two_pictures_is_refused():
    picture("a.png")
    file(LABEL, "a.txt")
    with pytest.raises(VjfaceError, match="fits both"):
        load_truth(".")


def test_a_voc_file_copied_into_a_subfolder_does_not_count_twice():
    voc()
    voc(at="backup/a.xml")
    with pytest.raises(VjfaceError, match=r"'backup/a.jpg' is listed twice"):
        load_truth(".")


@pytest.mark.parametrize("end", ["\n", "\r\n", "\r\r\n"])
def test_a_blank_line_among_yolo_names_keeps_its_number(end):
    file(end.join(["dog", "", "cat", "hen", ""]), "classes.txt")
    assert boxes(file("2 0.2 0.5 0.2 0.4 / 3 0.7 0.5 0.2 0.4", "a.txt"), "cat") == [CAT]
