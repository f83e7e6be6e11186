from dataclasses import replace

import numpy as np
import pytest
from click.testing import CliRunner
from PIL import Image

import vjface
from tests.photographs import ROOT
from tests.training.running import QUICK, found_and_false, run, train, words_of
from vjface.cli import main
from vjface.training.progress import Notice


def test_learns_painted_shapes_with_a_window_of_their_shape(cascade):
    assert cascade.window[0] / cascade.window[1] == pytest.approx(2, abs=0.1)
    found, false = found_and_false(cascade)
    assert found >= 19
    assert false <= 2
    assert cascade.provenance["options"]["seed"] == 0


def test_mirrored_copies_are_learnt_unless_switched_off(data, cascade):
    def left_minus_right(model):
        mean = np.array(model.mean_object)
        return np.abs(mean - mean[:, ::-1]).max()

    assert left_minus_right(cascade) > 100
    assert left_minus_right(train(data, options=replace(QUICK, mirror=True, max_stages=1))) < 30


def test_boxed_photographs_alone_are_enough(data, tmp_path):
    words = ["--scenes", data / "scenes.csv", "--negatives", 800, "--max-stages", 5, "--jobs", 1]
    result = CliRunner().invoke(main, list(map(str, ["train", *words, "-o", tmp_path / "m.json"])))
    assert result.exit_code == 0, result.stderr
    assert result.stdout == ""
    assert "Channel features" in result.stderr
    assert result.stderr.splitlines()[-1].startswith("Held out: found 6 of 6 objects")
    assert "false-positive rate" in result.stderr
    found, false = found_and_false(tmp_path / "m.json")
    assert found >= 19
    assert false <= 2
    assert [path.name for path in tmp_path.iterdir()] == ["m.json"]


def test_the_method_as_published_learns_only_the_crops_with_discrete_stumps(data):
    options = replace(QUICK, search="exact", carry=False, augment=False, window=(12, 6))
    model = train(data, options=options)
    assert model.provenance["schedule"]["object_windows"] == model.provenance["samples"]["objects"]
    assert all(sum(tree.leaves) == 0 for stage in model.stages for tree in stage.trees)
    assert all(s.detection_rate >= 0.995 and s.false_positive_rate <= 0.5 for s in model.stages)
    assert (
        vjface.evaluate_windows(data / "flags", data / "backgrounds", model=model, margin=0.25).auc
        > 0.9
    )


def test_independent_stages_of_the_exact_search_end_to_end(data, tmp_path):
    words = "--search exact --no-carry --window 12x6 --margin 0.25 --negatives 300 --max-stages 8"
    result = run(data, *words.split(), "--no-mirror", "--jobs", 1, "-o", tmp_path / "m.json")
    assert result.exit_code == 0, result.stderr
    model = vjface.load_model(tmp_path / "m.json")
    assert not model.carry
    assert found_and_false(model, min_size=24)[0] >= 16


def test_trees_and_pairs_learn_too(data):
    model = train(data, options=replace(QUICK, learner="trees", pairs=True, max_stages=4))
    assert sum(model.stages[0].trees[0].leaves) != 0  # real votes, where discrete ones cancel
    assert found_and_false(model)[0] >= 16


def test_stages_meet_the_rates_asked_for(data):
    options = replace(QUICK, stage_detection_rate=0.99, stage_false_positive_rate=0.05)
    model = train(data, options=replace(options, max_stages=2))
    stages = model.stages
    assert model.scan.slack == 0 < train(data, options=replace(QUICK, max_stages=2)).scan.slack
    assert all(s.detection_rate >= 0.99 and s.false_positive_rate <= 0.05 for s in stages)


def test_jobs_change_nothing_and_the_seed_does(data, cascade):
    assert train(data, jobs=2) == cascade
    assert train(data, options=replace(QUICK, seed=1, max_stages=1)).stages != cascade.stages[:1]


def notices(data, **keywords):
    return words_of(data / "flags", **keywords)[1]


def test_says_what_to_add_when_negatives_run_out(data):
    options = replace(QUICK, max_stages=30, augment=False)
    text = notices(data, non_faces=data / "backgrounds/0.png", options=options)
    assert "ran out of negatives" in text
    assert "--non-faces" in text


def test_a_held_out_picture_with_the_object_is_named_and_spares_the_threshold(data, tmp_path):
    rows = [f"{data}/backgrounds/{n}.png,,,," for n in range(4)] + [f"{data}/scenes/3.png,,,,"]
    (tmp_path / "unboxed.csv").write_text("\n".join(["image,x,y,width,height", *rows]))
    keywords = {"validation": tmp_path / "unboxed.csv", "output": tmp_path / "m.json"}
    text = notices(data, non_faces=data / "backgrounds", options=QUICK, **keywords)
    assert text.count("seems to contain") == text.count("3.png seems to contain") == 1
    assert found_and_false(tmp_path / "m.json")[0] >= 19


@pytest.mark.slow
def test_names_a_background_that_contains_a_face(shared_data):
    faces = sorted(shared_data.glob("faces/frontal/*"))[::3]
    pictures = [
        *sorted(shared_data.glob("backgrounds/*"))[::10],
        ROOT / "data/photos/astronaut.jpg",
    ]
    events = []
    options = vjface.TrainingOptions(margin=0.25, negatives=10_000, max_stages=13)
    vjface.train(faces, pictures, options=options, progress=events.append)
    (warning,) = [e.text for e in events if isinstance(e, Notice) and "seems to" in e.text]
    assert "astronaut.jpg" in warning


def test_stops_when_the_object_cannot_be_told_from_the_backgrounds(tmp_path):
    rng = np.random.default_rng(0)
    for kind, count, side in (("flags", 30, 8), ("backgrounds", 3, 100)):
        (tmp_path / kind).mkdir()
        for number, pixels in enumerate(rng.integers(0, 256, (count, side, side), np.uint8)):
            Image.fromarray(pixels).save(tmp_path / kind / f"{number}.png")
    options = replace(QUICK, margin=0, stage_detection_rate=1, stage_false_positive_rate=0.01)
    text = notices(tmp_path, non_faces=tmp_path / "backgrounds", options=options)
    assert "add more examples" in text


def test_samples_shrink_to_fit_the_memory(data):
    options = replace(QUICK, window=(120, 60), negatives=50_000, memory=512 << 20, max_stages=1)
    assert "to fit in --memory" in notices(data, non_faces=data / "backgrounds", options=options)
