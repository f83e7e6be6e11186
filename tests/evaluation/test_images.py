import itertools
import sys

import numpy as np
import pytest
from pycocotools.coco import COCO
from pycocotools.cocoeval import COCOeval

from tests.formats.annotations.samples import write, write_set
from tests.photographs import ROOT, run_process
from vjface.boxes import Detections, adjust
from vjface.errors import OptionError, VjfaceError
from vjface.evaluation import evaluate_images, overlap

FACE, OTHER, FAR = [0, 0, 10, 10], [50, 50, 10, 10], [200, 200, 10, 10]


@pytest.fixture
def score(tmp_path):
    """Takes {name: boxes, each with an optional ignore} and {name: boxes, each with a score}."""

    def run(truth, found, **options):
        rows = (
            ",".join(map(str, [name, *box]))
            for name, each in truth.items()
            for box in each or [[""]]
        )
        path = write(tmp_path / "t.csv", "\n".join(["image,x,y,width,height,ignore", *rows]))
        tables = {name: np.reshape(each, (-1, 5)) for name, each in found.items()}
        detections = {name: Detections(each[:, :4], each[:, 4]) for name, each in tables.items()}
        return evaluate_images(path, detections=detections, **{"resamples": 0, **options})

    return run


def counts(result):
    return result.curve.true_positives.tolist(), result.curve.false_positives.tolist()


def random_set(seed, images=30, tied=False):
    """Crowded boxes, with duplicates, near misses, images without faces and without detections."""
    rng = np.random.default_rng(seed)
    truth, found = {}, {}
    for name in map(str, range(images)):
        boxes = rng.uniform((0, 0, 20, 20), (60, 60, 40, 40), (rng.integers(5), 4))
        near = boxes.repeat(rng.integers(3, size=len(boxes)), axis=0)
        near += rng.normal(0, 3, near.shape)
        guesses = np.vstack([near, rng.uniform(10, 60, (rng.integers(3), 4))])
        scores = rng.normal(size=len(guesses))
        truth[name] = boxes.tolist()
        found[name] = np.column_stack([guesses, scores.round() if tied else scores]).tolist()
    return truth, found


def coco_average_precision(truth, found, threshold):
    """With its recall points at every possible recall, COCO's mean is the envelope's area."""

    def data_set(images):
        rows = [(int(name), row) for name, each in images.items() for row in each]
        coco = COCO()
        coco.dataset = {
            "images": [{"id": int(name)} for name in truth],
            "categories": [{"id": 1}],
            "annotations": [
                {"id": n, "image_id": image, "bbox": row[:4], "score": row[-1]}
                | {"category_id": 1, "iscrowd": 0, "area": 1}
                for n, (image, row) in enumerate(rows, 1)
            ],
        }
        coco.createIndex()
        return coco

    total = sum(map(len, truth.values()))
    scorer = COCOeval(data_set(truth), data_set(found), "bbox")
    # COCO accepts an overlap equal to the threshold.
    scorer.params.iouThrs = np.array([threshold + 1e-9])
    scorer.params.recThrs = (np.arange(total) + 0.5) / total
    scorer.evaluate()
    scorer.accumulate()
    return scorer.eval["precision"][0, :, 0, 0, -1].mean()


@pytest.mark.parametrize(("seed", "threshold"), list(itertools.product(range(4), (0.3, 0.5))))
def test_average_precision_agrees_with_pycocotools(score, seed, threshold, monkeypatch):
    monkeypatch.setattr(overlap, "_PAIRS_AT_ONCE", 37)
    truth, found = random_set(seed)
    truth["30"], found["30"] = [FACE], [[0, 0, 10, 5, 9], [0, 0, 10, 10, 8], [0, 0, 10, 10, 7]]
    expected = coco_average_precision(truth, found, threshold)
    assert 0.05 < expected < 0.9
    assert score(truth, found, iou=threshold).average_precision == pytest.approx(expected)


def test_tied_scores_agree_with_pycocotools_given_the_false_positives_first(score):
    truth = {"0": [], "1": [FACE, OTHER, [90, 0, 9, 9]]}
    found = {"0": [[*FAR, 2], [*FAR, 1]], "1": [[*FACE, 2], [*FAR, 1], [*OTHER, 1]]}
    result = score(truth, found)
    assert counts(result) == ([0, 1, 2], [0, 1, 3])
    assert result.average_precision == pytest.approx(coco_average_precision(truth, found, 0.5))


@pytest.mark.parametrize("seed", range(3))
def test_the_order_of_the_files_changes_nothing(score, seed):
    sets = random_set(seed, tied=True)
    backwards = ({name: each[::-1] for name, each in reversed(part.items())} for part in sets)
    assert score(*sets, resamples=20).metrics() == score(*backwards, resamples=20).metrics()


@pytest.mark.parametrize("shift", [0, 0.1, 0.7, 1234.3])
def test_an_overlap_of_exactly_a_half_is_wrong(score, shift):
    truth = {"a": [[shift, shift, 10.2, 10.2]]}
    assert counts(score(truth, {"a": [[shift, shift, 10.2, 5.1, 1]]})) == ([0, 0], [0, 1])
    assert counts(score(truth, {"a": [[shift, shift, 10.2, 5.11, 1]]})) == ([0, 1], [0, 0])


def test_a_detection_takes_the_best_box_that_is_still_free(score):
    result = score({"a": [FACE, [2, 0, 10, 10]]}, {"a": [[*FACE, 3], [*FACE, 2], [*FACE, 1]]})
    assert result.outcomes.tolist() == [0, 1, -1]


def test_ignored_boxes_drop_any_number_of_detections_but_yield_to_counted_ones(score):
    truth = {"a": [[*FACE, 1], [1, 0, 10, 10], [*OTHER, 1]]}
    found = [[*FACE, 5], [*FACE, 4], [*OTHER, 3], [*OTHER, 2], [50, 50, 4, 4, 1]]
    result = score(truth, {"a": found})
    assert counts(result) == ([0, 1, 1], [0, 0, 1])
    assert result.average_precision == 1


def test_the_figures_of_a_worked_example(score):
    truth = {"a": [FACE, [50, 50, 40, 40]], "b": [], "c": [FACE, OTHER]}
    found = {"a": [[*FACE, 9], [50, 50, 40, 40, 7]], "b": [[*FAR, 8], *[[*FAR, 1]] * 10]}
    result = score(truth, found, false_positives=[1])
    assert result.average_precision == pytest.approx((1 + 2 / 3) / 4)
    assert [result.recall_at_false_positives[count] for count in (0, 1, 10)] == [0.25, 0.5, 0.5]
    assert (result.best_f1["threshold"], result.best_f1["f1"]) == (7, pytest.approx(4 / 7))
    sizes = [(band["min_width"], band["recall"]) for band in result.recall_by_size]
    assert sizes == [(0, 1 / 3), (32, 1)]
    assert result.notes[0].startswith("9 detections repeat")
    assert result.notes[1].startswith("1 of the truth's 3 images are absent")
    expected = {"threshold": None, "recall": 0.5, "precision": 2 / 13, "false_positives": 11}
    assert result.at_default_threshold.items() > expected.items()


def test_no_detections_score_zero_and_no_truth_is_refused(score):
    metrics = score({"a": [FACE]}, {}, resamples=5).metrics()
    assert metrics["average_precision"] == coco_average_precision({"0": [FACE]}, {}, 0.5) == 0
    assert set(metrics["recall_at_false_positives"].values()) == {0}
    assert metrics["best_f1"]["threshold"] is None
    with pytest.raises(VjfaceError, match="recall is undefined"):
        score({"a": [], "b": [[*FACE, 1]]}, {"a": [[*FACE, 1]]})


def test_intervals_are_those_of_scoring_each_resample_in_full(score):
    truth, found = random_set(0, images=10, tied=True)
    draws = np.random.default_rng(0)
    figures = []
    for _ in range(30):
        drawn = draws.integers(10, size=10)
        copy = score(
            *({f"{n}": part[f"{i}"] for n, i in enumerate(drawn)} for part in (truth, found))
        )
        figures.append([copy.average_precision, *copy.recall_at_false_positives.values()])
    expected = np.quantile(figures, [0.025, 0.975], axis=0).T
    assert score(truth, found, resamples=30).intervals == pytest.approx(expected)


def test_near_misses_get_the_adjustment_that_mends_them(score):
    boxes = np.array([[100.0 * n, 50, 30 + n, 40 + n] for n in range(12)])
    found = {"a": np.column_stack([adjust(boxes, 0, 0.1, 0.8, 0.5), np.ones(12)])}
    result = score({"a": boxes.tolist()}, found)
    assert result.average_precision == 0
    assert result.suggestion == ((0, -0.2, 1.25, 2), 12)
    assert "--adjust-boxes 0,-0.2,1.25,2" in result.notes[0]
    mended = score({"a": boxes.tolist()}, found, adjust_boxes=result.suggestion.adjust_boxes)
    assert (mended.average_precision, mended.suggestion) == (1, None)


def test_boxes_that_are_only_noisy_get_no_suggestion(score):
    boxes = np.array([[100.0 * n, 50, 40, 40] for n in range(300)])
    noisy = boxes + np.random.default_rng(0).normal(0, 6, boxes.shape) * (1, 1, 0, 0)
    result = score({"a": boxes.tolist()}, {"a": np.column_stack([noisy, np.ones(300)])})
    assert result.average_precision < 0.9
    assert result.suggestion is None


def test_ellipses_are_cut_to_their_image_and_it_is_said_when_they_cannot_be(tmp_path):
    write_set(tmp_path, "csv")
    truth = write(tmp_path / "ellipses.txt", "a\n1\n30 30 0 0 0 1\n")
    found = {"a.jpg": Detections(np.array([[0, 0, 30, 30]]), np.ones(1))}
    assert evaluate_images(truth, detections=found).average_precision == 1
    (tmp_path / "a.jpg").unlink()
    uncut = evaluate_images(truth, detections=found)
    assert uncut.average_precision == 0
    assert "not cut" in uncut.notes[0]


@pytest.mark.parametrize(
    "options", [{"iou": 50}, {"iou": np.nan}, {"adjust_boxes": (0, 0, 0, 1)}, {"model": "m.json"}]
)
def test_bad_options(score, options):
    with pytest.raises(OptionError):
        score({"a": [FACE]}, {}, **options)


def test_evaluating_from_python_prints_nothing_and_does_not_plot():
    program = (
        "import sys; from vjface.evaluation import evaluate_images\n"
        "assert evaluate_images(sys.argv[1]).average_precision > 0.5\n"
        "assert not {'matplotlib', 'click', 'tqdm'} & set(sys.modules)"
    )
    done = run_process([sys.executable, "-c", program, ROOT / "data" / "boxes.csv"])
    assert (done.returncode, done.stdout, done.stderr) == (0, "", "")
