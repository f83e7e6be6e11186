from dataclasses import replace

import numpy as np
import pytest
from PIL import Image, ImageDraw, ImageOps

import vjface
from tests import painted
from tests.training.running import QUICK, QUICK_SCENES, found_and_false, words_of
from vjface.boxes import iou
from vjface.training.data.examples import cut_outs
from vjface.training.data.sources import Picture


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    scenes = painted.write_scenes(tmp_path_factory.mktemp("shapes"), 30, aspects=(1.3, 2.8))
    return vjface.train(scenes=scenes, options=replace(QUICK_SCENES, max_stages=5))


def test_the_correction_fits_each_box_to_its_objects_shape(model):
    def mean_overlap(cascade):
        rng, detector = np.random.default_rng(5), vjface.Detector(cascade)
        scenes = [painted.scene(rng, 1, (1.3, 2.8)) for _ in range(20)]
        return np.mean([iou(detector(p).boxes, np.array(b[0])).max(initial=0) for p, b in scenes])

    assert mean_overlap(model) > max(0.8, mean_overlap(replace(model, correction=None)) + 0.03)


def test_the_learnt_sizes_have_room_to_spare_and_options_override_them(model):
    rng = np.random.default_rng(5)

    def found(width, **options):
        picture, box = painted.clutter(rng, (160, 120)), (8, 20, width, width // 2)
        painted.paint_flag(picture, box, rng)
        return (
            iou(vjface.detect(picture, model=model, **options).boxes, np.array(box)).max(initial=0)
            > 0.5
        )

    assert found(28)
    assert found(80)
    assert model.scan.max_size < 120
    assert found(144, max_size=160)
    assert not found(28, min_size=60)


def test_the_same_scene_from_a_better_camera_gives_the_same_objects(model):
    picture, boxes = painted.scene(np.random.default_rng(5), 2)
    found = vjface.detect(picture.resize((800, 600)), model=model).boxes / 5
    assert (iou(found[:, None], np.array(boxes)).max(axis=0) > 0.6).all()


def test_colour_alone_tells_the_object_from_its_twin(tmp_path):
    rng, rows = np.random.default_rng(0), ["image,x,y,width,height"]

    def scene():
        picture = painted.clutter(rng, (160, 120)).convert("RGB")
        corners = rng.permutation([(x, rng.integers(80)) for x in (10, 100)]).tolist()
        for (x, y), colour in zip(corners, [(220, 60, 60), (40, 150, 70)], strict=True):
            ImageDraw.Draw(picture).ellipse((x, y, x + 36, y + 36), colour)
        return picture, (*corners[0], 36, 36)

    for number in range(12):
        picture, box = scene()
        picture.save(tmp_path / f"{number}.png")
        rows.append(",".join(map(str, [f"{number}.png", *box])))
    (tmp_path / "boxes.csv").write_text("\n".join(rows))
    model = vjface.train(scenes=tmp_path / "boxes.csv", options=QUICK_SCENES)
    for picture, box in (scene() for _ in range(5)):
        (found,) = vjface.detect(picture, model=model).boxes
        assert iou(found, np.array(box)) > 0.7


def test_an_xml_output_chooses_haar(data, tmp_path):
    options = replace(QUICK_SCENES, max_stages=2)
    model = vjface.train(scenes=data / "scenes.csv", output=tmp_path / "m.xml", options=options)
    assert model.features == "haar"
    assert vjface.load_model(tmp_path / "m.xml").stages == model.stages


def test_boxes_around_nothing_get_a_poor_verdict(data, tmp_path):
    rows = [f"{n}.png,{x},40,30,30" for n in range(10) for x in (10, 60, 110)]
    (tmp_path / "boxes.csv").write_text("\n".join(["image,x,y,width,height", *rows]))
    options = replace(QUICK_SCENES, max_stages=3)
    _, words = words_of(scenes=tmp_path / "boxes.csv", images=data / "backgrounds", options=options)
    assert "too few to trust" in words
    assert "is poor: add more" in words or "False boxes are too many" in words


def flag_picture(mode):
    """A flag amid a border that is transparent, or black."""
    picture = Image.new("L", (120, 80))
    painted.paint_flag(picture, (10, 15, 100, 50), np.random.default_rng(0))
    picture = picture.convert(mode)
    if mode == "RGBA":
        picture.putalpha(ImageOps.expand(Image.new("L", (100, 50), 255), (10, 15)))
    return picture


def test_one_picture_is_enough_and_the_verdict_says_synthetic(data, tmp_path):
    flag_picture("RGBA").save(tmp_path / "flag.png")
    options = replace(QUICK_SCENES, negatives=1500, max_stages=5)
    model, words = words_of(
        example=tmp_path / "flag.png", non_faces=data / "backgrounds", options=options
    )
    assert "synthetic" in words.splitlines()[-1]
    assert found_and_false(model)[0] >= 16


@pytest.mark.parametrize("mode", ["RGBA", "RGB", "L"])
def test_an_example_is_cut_to_its_outline(mode):
    for cut in cut_outs(Picture("flag", np.asarray(flag_picture(mode)), (120, 80), b"")):
        assert cut.width / cut.height == pytest.approx(2, abs=0.1)


def test_grey_examples_among_coloured_backgrounds_teach_nothing_about_colour(data, tmp_path):
    rng = np.random.default_rng(0)
    backgrounds = [np.dstack([painted.clutter(rng, (160, 120)) for _ in "RGB"]) for _ in range(4)]
    options = replace(QUICK, features="channels", max_stages=2)
    model = vjface.train(data / "flags", backgrounds, options=options)
    planes = {f.plane for stage in model.stages for tree in stage.trees for f in tree.features}
    assert planes
    assert not planes & {1, 2}
