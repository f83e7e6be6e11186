from dataclasses import replace

import numpy as np
import pytest

import vjface
from tests import painted
from tests.training.running import QUICK, found_and_false, run, train
from vjface.boxes import iou
from vjface.training.looks.templates import part_templates
from vjface.training.progress import Notice

LOOKS = replace(QUICK, looks=True, max_stages=1, negatives=400)


@pytest.fixture(scope="module")
def model(data):
    return train(data, options=LOOKS)


def test_looks_make_a_detector_of_one_coarse_stage(model):
    found, false = found_and_false(model)
    assert model.looks and found >= 18 and false <= 2
    assert found_and_false(replace(model, looks=()), min_score=0)[1] > false + 5


def test_looks_fit_boxes_closely(model):
    rng, overlaps = np.random.default_rng(3), []
    for _ in range(10):
        picture, (box,) = painted.scene(rng)
        overlaps.append(
            iou(vjface.detect(picture, model=model).boxes, np.array(box)).max(initial=0)
        )
    assert np.median(overlaps) > 0.8


def test_resuming_after_a_look_gives_the_unbroken_model(data, model, tmp_path):
    def stop_after_the_first_look(event):
        if not isinstance(event, Notice) and getattr(event, "task", "").startswith("Look 2"):
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        train(data, tmp_path / "m.json", LOOKS, progress=stop_after_the_first_look)
    assert vjface.load_model(tmp_path / "m.partial.json").looks == model.looks[:1]
    resumed = train(data, tmp_path / "m.json", LOOKS, resume=True, jobs=2)
    assert resumed == model and resumed.provenance["stopped"] == model.provenance["stopped"]


@pytest.mark.parametrize(
    "words", [["--no-carry"], ["--no-augment"], ["--features", "channels"], ["-o", "m.xml"]]
)
def test_options_that_looks_cannot_serve_are_refused(data, words, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    result = run(data, "--looks", "-o", "m.json", *words)
    assert result.exit_code == 2 and "--looks" in result.stderr and words[0] in result.stderr
    assert not list(tmp_path.iterdir())


def test_each_kind_of_part_gets_a_template():
    rng = np.random.default_rng(0)
    objects, others = rng.integers(40, size=(2, 6, 600), dtype=np.uint8)
    objects[1, :300] += 100
    objects[4, 300:] += 100
    templates = part_templates(objects, others, np.arange(6), 8, rng)
    assert {1, 4} <= set(templates.argmax(axis=1).tolist())
