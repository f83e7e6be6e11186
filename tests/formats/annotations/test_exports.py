"""Files as labelling tools and detectors really write them mean what their authors meant."""

import os

import pytest

from tests.formats.annotations import samples
from tests.formats.annotations.exports import (
    CAT,
    CSV,
    DOG,
    LABEL,
    boxes,
    coco,
    file,
    found,
    picture,
    results,
    voc,
)
from vjface.errors import VjfaceError
from vjface.evaluation import evaluate_images
from vjface.formats.annotations import load_truth
from vjface.formats.annotations.detections import read_detections

pytestmark = pytest.mark.usefixtures("two_pictures")


@pytest.mark.parametrize(("y", "expected"), [(80, 1), (55, 0)])
def test_an_fddb_ellipse_leans_down_and_right(y, expected):
    picture("a.jpg", (200, 200))
    detections = file(f"{CSV},score / a.jpg,80,{y},65,65,1", "d.csv")
    result = evaluate_images(file("a / 1 / 60 30 0.785 100 100 1"), detections=detections)
    assert result.average_precision == expected


@pytest.mark.parametrize(
    "text",
    [
        "image,width,height,x0,y0,x1,y1 / a.jpg,200,100,20,30,60,70",
        "image,width,height,x,y,x1,y1 / a.jpg,200,100,20,30,60,70",
        "image,width,height,xtl,ytl,xbr,ybr / a.jpg,200,100,20,30,60,70",
        "image,width,height,x1,y1,endX,endY / a.jpg,200,100,20,30,60,70",
        "image,width,height,x1,y1,x2,y2 / a.jpg,40,40,20,30,60,70",
        "image,x,y,xmin,ymin,xmax,ymax / a.jpg,40,50,20,30,60,70",
        "image,width,height,xmin,ymin,xmax,ymax / a.jpg,400,200,40,60,120,140",
        "image,width,height,x,y,w,h / a.jpg,200,100,20,30,40,40",
        "image,w,h,x,y,width,height / a.jpg,200,100,20,30,40,40",
        "image,width,height,cx,cy,w,h / a.jpg,200,100,40,50,40,40",
        "image,x_center,y_center,width,height / a.jpg,40,50,40,40",
        "image,x1,y1,x2,y2,x3,y3,x4,y4 / a.jpg,40,30,60,50,40,70,20,50",
        "image_name,bbox_x,bbox_y,bbox_width,bbox_height,image_width,image_height"
        " / a.jpg,10,15,20,20,100,50",
        f"{CSV},rotation / a.jpg,20,30,40,40,0",
        f"{CSV},x1,y1,x2,y2,x3,y3 / a.jpg,20,30,40,40,30,40,50,41,40,60",
        f"{CSV} / a.jpg,20,30,40,40 / ./a.jpg,20,30,40,40",
        "a.jpg 1 20 30 40 40 / a.jpg 1 20 30 40 40",
        "a.jpg / 1 / 20 30 40 40 / a.jpg / 1 / 20 30 40 40",
    ],
)
def test_tables_that_mean_one_box(text):
    assert boxes(file(text)) == [CAT]


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (f"{CSV} / a.jpg,0.1,0,0.2,1", "line 2: .*not fractions"),
        (f"{CSV} / a.jpg,0,0,1,1", "not fractions"),
        (f"{CSV} / b.jpg,20,30,40,40 / a.jpg,0.1,0,0.2,1.01", "line 3: .*not fractions"),
        (samples.voc("a.jpg", [[-0.9, -0.7, 1.2, 1.4]]), "not fractions"),
        (CSV + 5 * " / a.jpg,1000,1000,60,60", r"outside .*1000,1000,60,60 in 'a.jpg' \(200x100\)"),
        (f"{CSV},to_x,to_y / a.jpg,20,30,200,100,60,70", "the width and height of its picture"),
        (f"{CSV},angle / a.jpg,20,30,40,40,90", "line 2: the box is turned"),
        ('[{"image":"a.jpg","x":2,"y":3,"width":4,"height":4,"rotation":9}]', "is turned"),
        (f"{CSV} / a.jpg,20,30,40,40 / old/a.jpg,20,30,40,40", "'old/a.jpg' is listed twice"),
        (f"{CSV},class / a.jpg,1,1,9,9,cat / a.jpg,2,2,9,9,dog / b.jpg,3,3,9,9,", "has no class"),
        ("a / 1 / 9 9 0 40 50 1 / a / 1 / 9 9 0 41 50 1", "'a' is listed twice"),
        (f"{CSV} / a.jpg,20,30,40,40 / a,20,30,40,41", "a.jpg is already in"),
        ('[{"id": 1, "annotations": [], "data": {}}]', "export COCO, VOC or YOLO"),
    ],
)
def test_what_cannot_be_meant_or_is_ambiguous_is_refused(text, cause):
    with pytest.raises(VjfaceError, match=cause):
        load_truth(file(text, "a.xml" if text[0] == "<" else "t.txt"))


def test_a_box_off_its_picture_is_named_and_one_that_only_crosses_the_edge_counts():
    path = file(f"{CSV} / a.jpg,-10,-10,40,40 / a.jpg,200,0,9,9 / b.jpg,195,0,40,40")
    truth = load_truth(path)
    assert (truth.boxes[:, 0].tolist(), truth.ignore.tolist()) == ([-10, 195], [False, True])
    assert "200,0,9,9 in 'a.jpg'" in truth.notes[0] and "195,0,40,40 in 'b.jpg'" in truth.notes[1]


def test_a_class_needs_a_column_that_is_known_to_hold_classes():
    rows = " / a.jpg,20,30,40,40,1.0 / a.jpg,120,30,40,40,2.0"
    assert boxes(file(f"{CSV},class_id{rows}"), "1") == [CAT]
    with pytest.raises(VjfaceError, match=r"no class column.*'species'"):
        load_truth(file(f"{CSV},species{rows}"), class_name="cat")


def test_json_records_have_classes_and_empty_rows_too():
    sides = ("x", "y", "width", "height")
    rows = [("a.jpg", CAT, "cat"), ("a.jpg", DOG, "dog"), ("b.jpg", [None] * 4, None)]
    records = [{"image": n, "label": c, **dict(zip(sides, b, strict=True))} for n, b, c in rows]
    assert boxes(file(records), "cat") == [CAT]


def test_an_fddb_folder_with_a_joined_list_counts_each_face_once():
    for name in ("FDDB-fold-01", "all"):
        file("a / 1 / 25 20 1.57 40 50 1", f"{name}-ellipseList.txt")
    assert len(boxes(".")) == 1


@pytest.mark.parametrize("name", ["my trip photo 1", "1 2 3 4", "2026"])
def test_a_name_in_fddb_detections_may_look_like_numbers(name):
    truth = file(f"{CSV} / b.jpg / {name}.png,20,30,40,40")
    for start in ("", "b / 0 / "):
        assert found(file(f"{start}{name} / 1 / 20 30 40 40 0.5", "d.txt"), truth) == [CAT]


def test_a_file_name_that_is_not_utf8_reads_back():
    picture(name := os.fsdecode(b"caf\xe9.jpg"))
    path = file(f"{CSV},score / {name},20,30,40,40,1")
    assert found(path, path) == [CAT]
    with pytest.raises(VjfaceError, match="line 2: not UTF-8"):
        found(path, file(f"{CSV} / café.jpg,20,30,40,40", "t.csv"))


@pytest.mark.parametrize(
    "changes",
    [
        {"cat": {"bbox": ["20", "30", "40.0", "40"], "category_id": "1", "iscrowd": "0"}},
        {"cat": {"bbox": [], "segmentation": [[20, 30, 60, 30, 30, 50], [40, 70, 41, 60, 42, 60]]}},
        {"cat": {"iscrowd": False, "ignore": "false", "attributes": {"rotation": 0.0}}},
        {"cat": {"bbox": [40, 60, 80, 80]}, "image": {"width": 400, "height": "200"}},
        {"image": {"width": 0, "height": None}},
        {"image": {"file_name": "a.png"}},
        {"image": {"file_name": "/home/me/label-studio/media/upload/4/a.jpg"}},
        {"image": {"file_name": "/data/local-files/?d=cats%2Fa.jpg"}},
    ],
)
def test_coco_as_it_is_exported(changes):
    assert boxes(coco(**changes), "cat") == [CAT]


def test_label_studios_windows_paths_find_their_pictures():
    picture("images/c.jpg")
    path = coco({"file_name": "..\\..\\media\\upload\\4\\c.jpg"})
    assert boxes(path, "cat", images="images") == boxes(path, "cat") == [CAT]


def test_a_stale_name_does_not_take_another_images_file():
    paths = load_truth(file(f"{CSV} / one/a.jpg,1,1,9,9 / two/a.jpg,2,2,9,9 / x/b.jpg")).paths
    assert [path.is_file() for path in paths] == [False, False, True]


@pytest.mark.parametrize(
    ("degrees", "bounds"), [(90.0, [30, 20, 20, 60]), (-30, [9.019, 26.34, 61.962, 47.321])]
)
def test_a_turned_box_gives_its_bounds(degrees, bounds):
    path = coco(cat={"bbox": [10, 40, 60, 20], "attributes": {"rotation": degrees}})
    assert boxes(path, "cat") == [bounds]
    turn = f"<attributes><attribute><name>rotation</name><value>{degrees}</value></attribute>"
    text = voc(box=[10, 40, 60, 20]).read_text()
    assert boxes(file(text.replace("</object>", f"{turn}</attributes></object>"), "a.xml")) == [
        bounds
    ]


def test_coco_that_lists_an_image_twice():
    images = [{"id": n, "file_name": "a.jpg"} for n in (1, 2)]
    same = [{"image_id": n, "bbox": CAT} for n in (1, 2)]
    assert boxes(coco(images=images, annotations=same)) == [CAT]
    with pytest.raises(VjfaceError, match="listed twice, with different boxes"):
        load_truth(coco(images=images, annotations=[same[0], {"image_id": 2, "bbox": DOG}]))


def test_a_class_that_is_only_declared_is_said_to_be():
    with pytest.raises(VjfaceError, match="'dog' is declared but has no box"):
        load_truth(coco(annotations=[{"image_id": 1, "category_id": 1, "bbox": CAT}]), None, "dog")


@pytest.mark.parametrize("names", [("0", "1"), (0, 1)])
def test_classes_named_like_ids(names):
    assert found(results(), coco(names=names), "0") == boxes("t.json", "0") == [CAT]
    assert found(results(), "t.json", "1") == boxes("t.json", "1") == [DOG]


def test_detections_that_count_categories_from_zero():
    heading = [
        {"id": n, "name": name, "supercategory": "pets"}
        for n, name in enumerate(["pets", "cat", "dog"])
    ]
    table = file(f"{CSV},score,class / a.jpg,20,30,40,40,1,0 / a.jpg,120,30,40,40,1,1")
    file(f"{LABEL} 0.9 / 1 0.7 0.5 0.2 0.4 0.8", "runs/detect/predict/labels/a.txt")
    for changes in ({}, {"categories": heading}):
        for detections in (results(categories=(0, 1)), table, "runs/detect/predict/labels"):
            assert found(detections, coco(**changes), "cat") == [pytest.approx(CAT)]
            assert found(detections, "t.json", "dog") == [pytest.approx(DOG)]
    for categories in ((0, 2), (0,)):
        with pytest.raises(VjfaceError, match="from 0, which the truth does not declare"):
            found(results(categories=categories), coco(), "dog")


@pytest.mark.parametrize(
    ("name", "image_id"), [("000042.jpg", 42), ("a.jpg", "a"), ("a.b.jpg", "a.b")]
)
def test_results_whose_ids_are_file_stems(name, image_id):
    assert found(results(image_id), coco({"file_name": name}), "cat") == [CAT]
    assert found(results(image_id, [1]), file(f"{CSV} / {name},1,1,9,9")) == [CAT]
    assert found(results(7, file_name=name), "t.json", "cat") == [CAT]


def test_detections_in_a_part_without_labels_are_not_false():
    picture("set/images/train/a.jpg")
    picture("set/images/test/a.jpg")
    file(LABEL, "set/labels/train/a.txt")
    rows = " / /far/images/train/a.jpg,20,30,40,40,1 / set/images/test/a.jpg,9,9,40,40,2"
    result = evaluate_images("set", detections=file(f"{CSV},score{rows}"))
    assert (result.average_precision, len(result.truth.paths)) == (1, 1)
    assert result.notes == ("left out 1 detections in images that have no labels",)


def test_detections_made_on_a_resized_copy_are_scaled():
    box = {"x": 40, "y": 60, "width": 80, "height": 80, "score": 1}
    entry = {"image": "a.jpg", "width": 400, "height": 200, "detections": [box]}
    assert found(file([entry, entry]), coco(), "cat") == [CAT]


def test_detections_outside_their_pictures_are_pointed_out():
    detections = file(f"{CSV},score / a.jpg,400,60,80,80,1", "d.csv")
    notes = read_detections(detections, load_truth(coco(), class_name="cat")).notes
    assert notes == ("1 detections are outside their pictures: were those resized?",)


def test_detections_whose_classes_are_under_an_unknown_heading_are_refused():
    rows = f"{CSV},score,species / a.jpg,20,30,40,40,1,cat"
    assert found(file(rows), coco(), "cat") == [CAT]
    with pytest.raises(VjfaceError, match="'species' holds classes"):
        found(file(f"{rows} / a.jpg,120,30,40,40,2,dog"), coco(), "cat")


def test_a_coco_angle_of_unknown_unit_is_refused():
    with pytest.raises(VjfaceError, match=r"annotation 1: the box is turned.*'angle'"):
        load_truth(coco(cat={"angle": 1.57}))


@pytest.mark.parametrize("typed", ["Cat", "CAT.", "\uff43\uff41\uff54"])
def test_a_class_typed_in_two_ways_is_one(typed):
    rows = f"{CSV},score,class / a.jpg,20,30,40,40,1,cat / a.jpg,120,30,40,40,1,{typed}"
    assert boxes(file(rows)) == boxes("t.txt", "cat") == boxes("t.txt", typed) == [CAT, DOG]
    assert found("t.txt", coco(), "cat") == [CAT, DOG]


def test_single_letters_and_declared_classes_stay_apart():
    assert boxes(file(f"{CSV},class / a.jpg,20,30,40,40,A / a.jpg,120,30,40,40,a"), "A") == [CAT]
    assert boxes(coco(names=("Cat", "cat")), "Cat") == [CAT]


def test_a_pasted_no_break_space_finds_its_picture():
    picture("my cat.jpg")
    assert boxes(file(f"{CSV} / my\xa0cat.jpg,20,30,40,40")) == [CAT]
