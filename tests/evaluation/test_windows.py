import doctest
import tracemalloc
from functools import partial

import numpy as np
import pytest
from hypothesis import example, given
from hypothesis import strategies as st
from PIL import Image
from sklearn import metrics

from tests.photographs import ASTRONAUT, ASTRONAUT_FACE
from tests.reference import random_cascade, random_channel_cascade
from vjface.crops import crop_window
from vjface.detection.cost import scanned_ranks
from vjface.detection.scan import Scanner
from vjface.errors import OptionError, VjfaceError
from vjface.evaluation import WindowResult, curves, evaluate_windows, roc_curve
from vjface.evaluation.curves import count_reaching, roc_from_counts, roc_thresholds
from vjface.formats.images import load_grey
from vjface.formats.models import for_opencv, load_model
from vjface.parallel import worker_pool

CASCADE = random_cascade(np.random.default_rng(0), (12, 12), [2, 3, 4])
SCORES = st.lists(st.integers(-3, 3).map(float) | st.floats(-3, 3), min_size=1, max_size=40)


def curve_of(faces, others):
    faces, others = np.array(faces, float), np.array(others, float)
    thresholds = roc_thresholds(faces)
    halves = (count_reaching(half, thresholds) for half in np.array_split(others, 2))
    return roc_from_counts(faces, thresholds, sum(halves))


def for_sklearn(faces, others):
    return [1] * len(faces) + [0] * len(others), [*faces, *others]


def noise_files(folder, count, shape):
    folder.mkdir(exist_ok=True)
    rng = np.random.default_rng([count, *shape])
    paths = [folder / f"{shape[0]}-{n}.png" for n in range(count)]
    for path in paths:
        Image.fromarray(rng.integers(256, size=shape, dtype=np.uint8)).save(path)
    return paths


@given(SCORES, SCORES)
@example([1], [1])
@example([2], [1])
@example([1], [2])
def test_the_roc_agrees_with_scikit_learn(faces, others):
    curve = curve_of(faces, others)
    assert curve.auc == pytest.approx(metrics.roc_auc_score(*for_sklearn(faces, others)))
    assert curve.recall[[0, -1]].tolist() == curve.false_alarm_rate[[0, -1]].tolist() == [0, 1]
    rate, recall, _ = metrics.roc_curve(*for_sklearn(faces, others), drop_intermediate=False)
    for count in range(len(others) + 1):
        assert curve.recall_at([count]) == [recall[rate <= count / len(others)].max()]


@pytest.mark.parametrize(
    ("faces", "others", "expected"),
    [([2], [1], 0), ([1], [2], 1), ([1], [1], 0.5), ([0, 5, 6, 7], [1, 2, 3, 8], 0.25)],
)
def test_the_equal_error_rate(faces, others, expected):
    assert curve_of(faces, others).equal_error_rate == pytest.approx(expected)


def test_detection_rates_stop_where_the_negatives_run_out():
    result = WindowResult(curve_of([999.5, 998.5, 990, 0], range(1000)), (0, 0), ())
    assert result.metrics()["detection_rate_at"] == {"0.1": 0.75, "0.01": 0.75, "0.001": 0.5}


@pytest.mark.parametrize("jobs", [1, 2])
def test_crops_are_one_window_each_and_larger_images_are_scanned(tmp_path, jobs):
    scanner = Scanner(CASCADE)

    def ranks(paths):
        windows = [crop_window(load_grey(path), CASCADE, 0.25) for path in paths]
        return scanner.rank_windows(np.stack(windows)).tolist()

    faces = ranks(noise_files(tmp_path / "faces", 20, (18, 18)))
    others = ranks(noise_files(tmp_path / "others", 30, (18, 18)))
    for path in noise_files(tmp_path / "others", 2, (50, 60)):
        others += np.concatenate(list(scanned_ranks(scanner, load_grey(path)))).tolist()
    with worker_pool(jobs) as pool:
        result = evaluate_windows(
            tmp_path / "faces", tmp_path / "others", model=CASCADE, margin=0.25, executor=pool
        )
    assert result.curve.negatives == len(others) > 1000
    assert result.auc == pytest.approx(metrics.roc_auc_score(*for_sklearn(faces, others)))
    assert result.accepted == tuple(sum(rank >= 3 for rank in each) for each in (faces, others))


def test_memory_does_not_grow_with_the_windows(tmp_path):
    faces = noise_files(tmp_path / "faces", 5, (12, 12))
    background = noise_files(tmp_path / "others", 1, (300, 300))
    peaks = []
    for copies in (2, 20):
        tracemalloc.start()
        result = evaluate_windows(faces, background * copies, model=CASCADE)
        peaks.append(tracemalloc.get_traced_memory()[1])
        tracemalloc.stop()
    assert result.curve.negatives > 1_000_000
    assert peaks[1] < 1.2 * peaks[0]


def test_empty_missing_and_wholly_unreadable_folders_are_named(tmp_path):
    faces, others = noise_files(tmp_path / "faces", 2, (12, 12)), tmp_path / "others"
    with pytest.raises(VjfaceError, match=r"--non-faces .*others: not found"):
        evaluate_windows(faces, others, model=CASCADE)
    others.mkdir()
    with pytest.raises(VjfaceError, match="others: holds no images"):
        evaluate_windows(faces, others, model=CASCADE)
    (others / "bad.png").write_text("not a picture")
    with pytest.raises(VjfaceError, match=r"bad\.png"):
        evaluate_windows(faces, others, model=CASCADE)


@given(SCORES, SCORES, st.sampled_from([(1, -1), (1, 0), (True, False), (1.0, -1.0)]))
def test_the_roc_of_plain_arrays(faces, others, labels):
    curve = roc_curve([labels[0]] * len(faces) + [labels[1]] * len(others), faces + others)
    assert curve.auc == pytest.approx(metrics.roc_auc_score(*for_sklearn(faces, others)))


def test_the_rocs_example_runs():
    assert doctest.testmod(curves) == (0, 3)


@pytest.mark.parametrize(
    ("labels", "scores"),
    [
        ([1, 1], [1, 2]),
        ([1, 2], [1, 2]),
        ([1, 0, -1], [1, 2, 3]),
        ([1, 0], [1]),
        ([1, 0], [1, np.nan]),
    ],
)
def test_an_roc_needs_two_classes_and_a_score_for_each_label(labels, scores):
    with pytest.raises(OptionError):
        roc_curve(labels, scores)


def test_arrays_give_what_their_files_give(tmp_path):
    faces = noise_files(tmp_path / "faces", 9, (18, 18))
    others = noise_files(tmp_path / "others", 9, (12, 12)) + noise_files(tmp_path, 1, (40, 50))
    expected = evaluate_windows(faces, others, model=CASCADE).metrics()
    stack, mixed = np.stack([*map(load_grey, faces)]), [others[0], *map(load_grey, others[1:])]
    assert evaluate_windows(stack, mixed, model=CASCADE).metrics() == expected
    assert evaluate_windows(stack / 255, iter(mixed), model=CASCADE).metrics() == expected
    for unusable in (stack[0], stack[:0], [stack[0], np.zeros(5)]):
        with pytest.raises(OptionError):
            evaluate_windows(unusable, mixed, model=CASCADE)


def test_a_model_that_reads_colour_gets_it(tmp_path):
    cascade = random_channel_cascade(np.random.default_rng(0), [4, 4])
    scanner = Scanner(cascade)
    faces = noise_files(tmp_path / "faces", 20, (24, 32, 3))
    others = noise_files(tmp_path / "others", 1, (60, 70, 3))
    crops, (photo,) = ([np.asarray(Image.open(path)) for path in each] for each in (faces, others))
    ranks = scanner.rank_windows(np.stack([crop_window(each, cascade, 0) for each in crops]))
    scanned = np.concatenate(list(scanned_ranks(scanner, photo)))
    expected = curve_of(ranks, scanned)
    for sides in ((faces, others), (np.stack(crops), [photo])):
        curve = evaluate_windows(*sides, model=cascade).curve
        assert (curve.thresholds.tolist(), curve.auc) == (
            expected.thresholds.tolist(),
            expected.auc,
        )


@pytest.mark.parametrize(("border", "how"), [(-0.17, "tightly"), (0.5, "loosely")])
def test_crops_framed_unlike_the_window_get_the_margin_to_pass(border, how):
    photo, (x, y, side, _) = Image.open(ASTRONAUT).convert("L"), ASTRONAUT_FACE
    edges = np.array([x, y, x + side, y + side]) + np.array([-1, -1, 1, 1]) * border * side
    faces = np.stack([photo.resize((40, 40), box=(*edges + n,)) for n in np.linspace(-2, 2, 20)])
    others = faces[:, ::-1]
    # Looks read so far around the box that no margin mends a crop that cuts into the face.
    model = for_opencv(load_model()) if border < 0 else None
    result = evaluate_windows(faces, others, model=model)
    assert result.suggested_margin * border > 0
    assert how in result.notes[0] and f"--margin {result.suggested_margin}" in result.notes[0]
    mended = evaluate_windows(faces, others, model=model, margin=result.suggested_margin)
    assert mended.accepted[0] > result.accepted[0] and mended.notes == ()


def test_crops_that_no_margin_helps_are_pointed_out_too():
    noise = np.random.default_rng(0).integers(256, size=(30, 24, 24), dtype=np.uint8)
    (note,) = evaluate_windows(noise[:20], noise[20:]).notes
    assert "accepts few of the crops" in note and "--margin" in note


@pytest.mark.slow
def test_cbcls_tight_crops_get_a_margin_that_helps(shared_data):
    faces, folder = (shared_data / "cbcl" / "test" / name for name in ("face", "non-face"))
    others = sorted(folder.iterdir())[::20]
    assert "score whole images" in evaluate_windows(faces, others).notes[0]
    evaluate = partial(evaluate_windows, faces, others, model=for_opencv(load_model()))
    result = evaluate()
    assert "more tightly" in result.notes[0]
    assert evaluate(margin=result.suggested_margin).auc > result.auc + 0.1
