import csv
import io
import json
import pickle

import numpy as np
import pytest
from click.testing import CliRunner
from PIL import Image

import vjface
from tests.photographs import ASTRONAUT, ASTRONAUT_FACE
from vjface.boxes import iou
from vjface.cli import main
from vjface.errors import OptionError
from vjface.formats.models import for_opencv

ANY_ANGLE = vjface.Detector(max_tilt=180, min_size=40)
# Her face in `portrait`, which is turned about it.
FACE = np.array([62, 62, 101, 101])


def portrait(degrees):
    """Pillow turns counter-clockwise."""
    x, y = (ASTRONAUT_FACE - FACE).tolist()[:2]
    return Image.open(ASTRONAUT).crop((x, y, x + 225, y + 225)).rotate(degrees, Image.BICUBIC)


def apart(one, other):
    return abs((one - other + 180) % 360 - 180)


def run(*words):
    result = CliRunner().invoke(main, [*map(str, words), "--jobs", "1"])
    assert result.exit_code == 0, result.output
    return result.stdout


@pytest.mark.parametrize("degrees", [0, 17, 45, 90, 133, 180, -170, -75, -28])
def test_a_turned_face_gets_one_upright_box_and_its_angle_counter_clockwise(degrees):
    # Off centre in a wide frame, so that a wrong way back to the picture shows.
    frame = Image.new("RGB", (420, 260), "grey")
    frame.paste(portrait(degrees), (180, 10))
    (face,) = ANY_ANGLE(frame)
    assert iou(np.array(face.box), FACE + np.array([180, 10, 0, 0])) > 0.65
    assert apart(face.angle, degrees) < 12
    assert -180 <= face.angle <= 180


def test_faces_far_beyond_the_limit_are_left_out():
    detector = vjface.Detector(max_tilt=45, min_size=40)
    assert [len(detector(portrait(degrees))) for degrees in (-45, 45, 100, 180)] == [1, 1, 0, 0]


def test_without_tilt_there_are_no_angles():
    usual, zero = vjface.detect(ASTRONAUT), vjface.detect(ASTRONAUT, max_tilt=0)
    assert np.array_equal(usual.boxes, zero.boxes)
    assert zero.angles is None
    assert zero[0].angle == 0


def test_angles_survive_pickling_regions_and_selection():
    found = pickle.loads(pickle.dumps(ANY_ANGLE))(portrait(90), region=(20, 30, 200, 190))
    assert iou(found.boxes[0], FACE) > 0.65
    assert apart(found[found.scores > 0].angles[0], 90) < 12


@pytest.mark.parametrize("shape", [(1, 1), (24, 24), (25, 400), (400, 25), (90, 90)])
def test_an_empty_picture_of_any_shape_gives_no_angles(shape):
    assert vjface.detect(np.zeros(shape, np.uint8), max_tilt=180).angles.shape == (0,)


@pytest.mark.parametrize("degrees", [-1, 181, float("nan"), "30"])
def test_a_tilt_out_of_range_is_refused(degrees):
    with pytest.raises(OptionError, match="--max-tilt must be a number from 0 to 180"):
        vjface.Detector(max_tilt=degrees)


@pytest.mark.parametrize("name", ["csv", "json", "coco", "table"])
def test_outputs_have_the_angle_only_when_asked_and_eval_reads_them(tmp_path, name):
    picture, output, truth = tmp_path / "a.png", tmp_path / "found", tmp_path / "truth.csv"
    portrait(-60).save(picture)
    Image.new("L", (40, 40)).save(tmp_path / "b.png")
    assert "angle" not in run("detect", ASTRONAUT, "--format", name, "--max-tilt", 0)
    text = run("detect", tmp_path, "--format", name, "--max-tilt", 90, "--min-size", 40)
    angle = {
        "csv": lambda: next(csv.DictReader(io.StringIO(text)))["angle"],
        "json": lambda: json.loads(text)[0]["detections"][0]["angle"],
        "coco": lambda: json.loads(text)["annotations"][0]["angle"],
        "table": lambda: text.splitlines()[1].split()[-1],
    }[name]()
    assert apart(float(angle), -60) < 12
    output.write_text(text)
    truth.write_text("image,x,y,width,height\na.png,62,62,101,101\nb.png,,,,\n")
    source = {"model": ANY_ANGLE} if name == "table" else {"detections": output}
    assert vjface.evaluate_images(truth, resamples=0, **source).curve.recall[-1] == 1


@pytest.mark.parametrize("options", [(), ("--crop-size", "64x80", "--crop-margin", 0.3)])
def test_crops_come_out_upright(tmp_path, options):
    crops = []
    for degrees in (0, 125):
        portrait(degrees).save(picture := tmp_path / f"{degrees}.png")
        run("detect", picture, "--max-tilt", 180, "--crops", tmp_path / "crops", *options)
        crop = Image.open(tmp_path / "crops" / f"{degrees}.crop1.png")
        crops.append(np.ravel(crop.convert("L").resize((12, 12))))
    assert np.corrcoef(crops)[0, 1] > 0.8


def test_a_model_without_looks_finds_every_quarter_turn_too():
    detector = vjface.Detector(for_opencv(vjface.load_model()), max_tilt=180, min_size=80)
    for degrees in (-120, -30, 60, 150):
        frame = Image.new("RGB", (421, 263), "grey")
        frame.paste(portrait(degrees), (180, 10))
        face = detector(frame)[0]
        assert iou(np.array(face.box), FACE + np.array([180, 10, 0, 0])) > 0.65
        assert apart(face.angle, degrees) < 12
