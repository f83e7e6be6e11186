"""Each rule of docs/training.md, shown to make its difference."""

from dataclasses import replace

import numpy as np
import pytest
from PIL import Image

import vjface
from tests import painted
from tests.formats.opencv_oracle import vec_bytes
from tests.training.running import QUICK, found_and_false, train
from vjface.boxes import iou
from vjface.cascade import Stage
from vjface.detection.scan import Scanner
from vjface.training import attentional, schedule
from vjface.training.calibration import calibrated, with_places
from vjface.training.data.backgrounds import Canvas, View, paint
from vjface.training.data.geometry import empty_cascade, large_enough
from vjface.training.data.mining import Hunt, Mined, Negatives, mine
from vjface.training.data.sources import Picture
from vjface.training.data.split import hold_out
from vjface.training.data.vec_crops import typical
from vjface.training.trial import Tried


def picture(pixels, boxes=(), digest=b""):
    pixels = np.asarray(pixels)
    plain = Picture("a", pixels, pixels.shape[::-1], digest)
    return plain.with_objects(np.array(boxes, float).reshape(-1, 4))


def planned(cascade, objects, **options):
    return schedule.plan(
        vjface.TrainingOptions(**options), cascade, objects, objects // 7, objects
    )[0]


@pytest.fixture(scope="module")
def as_if_many(data):
    """A cascade on the schedule for thousands of objects."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(schedule, "FEW_OBJECTS", 0)
        return train(data, options=replace(QUICK, max_stages=9))


def test_with_many_objects_a_stage_closes_once_its_rates_hold(as_if_many):
    first = as_if_many.stages[0]
    assert len(first.trees) < 8
    assert first.false_positive_rate <= 0.15
    assert found_and_false(as_if_many)[0] >= 19


def test_neighbours_are_scored_once_few_windows_are_left(as_if_many):
    rates = np.cumprod([stage.false_positive_rate for stage in as_if_many.stages])
    assert rates[as_if_many.scan.refine_after - 1] < 1e-2


def test_the_first_stages_read_only_corners_on_the_scans_grid(cascade):
    def is_on_grid(stage):
        features = [feature for tree in stage.trees for feature in tree.features]
        return not any(n % 2 for f in features for part in f.rectangles for n in part[:4])

    assert is_on_grid(cascade.stages[0])
    assert not is_on_grid(cascade.stages[4])


def test_with_few_objects_a_stage_rejects_only_what_speed_needs(data, cascade):
    strict = train(data, options=replace(QUICK, stage_detection_rate=0.97, max_stages=1))
    assert cascade.stages[0].trees == strict.stages[0].trees
    assert cascade.stages[0].threshold < strict.stages[0].threshold - 1
    assert cascade.stages[0].false_positive_rate == pytest.approx(0.15, abs=0.02)


def test_training_stops_when_held_out_pictures_show_no_gain(data):
    model = train(data, options=replace(QUICK, max_stages=18))
    assert "no more gain" in model.provenance["stopped"]


def test_parts_of_the_object_are_learnt_as_negatives(data, cascade, monkeypatch):
    def part_against_whole(model):
        # A flag's dark square, with the light around it, looks like a smaller flag.
        rng, shares = np.random.default_rng(3), []
        eased = replace(model, stages=tuple(s._replace(threshold=-1e6) for s in model.stages))
        for _ in range(20):
            flag = painted.clutter(rng, (52, 26))
            painted.paint_flag(flag, (2, 1, 48, 24), rng)
            parts = [np.asarray(flag)[y : y + 13, x : x + 26] for x in range(26) for y in range(13)]
            whole = np.asarray(flag.resize(model.window))
            scores = Scanner(eased).score_windows(np.array([whole, *parts]))
            shares.append(scores[1:].max() / scores[0])
        return np.mean(shares)

    monkeypatch.setattr(attentional, "_MOST_PARTS", 0)
    assert part_against_whole(cascade) < part_against_whole(train(data)) - 0.1


def test_the_hardest_negatives_outscore_random_ones_and_none_is_an_object(cascade):
    rng = np.random.default_rng(0)
    scanner = Scanner(replace(cascade, stages=cascade.stages[:2]))
    scenes = [painted.scene(rng, 2) for _ in range(5)]

    def scores(hardest, boxed=True):
        pictures = [picture(pixels, boxes if boxed else ()) for pixels, boxes in scenes]
        hunt = Hunt(50, range(1), 1e9, hardest, 0.01, 0.3, False, False)
        return mine(scanner, pictures, hunt, rng, None).negatives.scores

    assert scores(True).min() > np.median(scores(False))
    assert scores(True).max() < np.median(scores(True, boxed=False))


def test_nothing_inside_an_ignored_box_is_a_negative():
    def is_clear(ignore):
        canvas = Canvas(np.zeros((99, 99)), np.array([[0.0, 0, 90, 90]]), np.array([ignore]))
        return canvas.clear_of_objects(np.array([[10.0, 10, 20, 20]])).item()

    assert is_clear(ignore=False)
    assert not is_clear(ignore=True)


@pytest.mark.parametrize("lap", range(1, 8))
def test_later_laps_distort_a_picture_and_its_boxes_alike(cascade, lap):
    pixels = np.zeros((80, 120), np.uint8)
    pixels[10:30, 20:70] = 255
    canvas = paint(View([picture(pixels, [20, 10, 50, 20])], lap, lap), cascade, may_flip=True)
    rows, columns = np.nonzero(canvas.pixels > 127)
    box = np.array([columns.min(), rows.min(), np.ptp(columns) + 1, np.ptp(rows) + 1])
    assert iou(canvas.boxes, box) > 0.95
    assert not np.array_equal(canvas.pixels, pixels)


def test_neighbouring_files_and_copies_stay_on_one_side():
    pictures = [picture(np.zeros((1, 1)), digest=(n % 1000).to_bytes(2)) for n in range(1200)]
    training, held = hold_out(pictures, 0.15, 1500, np.random.default_rng(0))
    runs = [{int.from_bytes(p.digest) // 3 for p in side} for side in (training, held)]
    assert not runs[0] & runs[1]
    assert len(held) == pytest.approx(180, abs=40)


def test_one_stray_tiny_box_neither_widens_the_sizes_nor_is_learnt():
    pictures = [picture(np.zeros((400, 400)), [[0, 0, 100, 100]] * 40 + [[0, 0, 4, 4]])]
    empty = empty_cascade(pictures, vjface.TrainingOptions(features="channels"), True, True)
    assert 60 < empty.scan.min_size < 90
    assert len(large_enough(pictures, empty)[0].objects) == 40


def test_first_stages_lose_more_and_fewer_objects_lose_less(cascade):
    def loss(objects, stage):
        return 1 - planned(cascade, objects).goal(stage).detection_rate

    assert loss(20_000, 0) > loss(20_000, 3) > loss(20_000, 6) > loss(20_000, 30) > 0.001
    assert loss(3000, 0) < 0.6 * loss(20_000, 0)


def test_only_late_stages_take_an_objects_best_place(cascade):
    many = planned(cascade, 20_000)
    assert many.places_tried(0.1) == (1, 1)
    assert min(many.places_tried(1e-5)) > 1


@pytest.mark.parametrize("objects", [50, 20_000])
@pytest.mark.parametrize(
    "option",
    [
        {"max_stages": 3},
        {"stage_detection_rate": 0.9},
        {"learner": "stumps"},
        {"pairs": False},
        {"stage_false_positive_rate": 0.2},
    ],
)
def test_an_option_changes_only_its_own_field(cascade, objects, option):
    assert planned(cascade, objects, **option) == replace(planned(cascade, objects), **option)


def test_large_windows_get_a_head_start_unless_sizes_were_learnt(cascade):
    sized = replace(cascade, scan=replace(cascade.scan, min_size=30))
    assert planned(cascade, 50).size_bonus > 0 == planned(sized, 50).size_bonus


@pytest.mark.parametrize(
    ("passed", "reaching", "rate", "reason"),
    [
        (5, 5000, 0.3, "target"),
        (99, 9, 0.3, "ran out"),
        (99, 999, 0.95, "almost nothing"),
        (99, 999, 0.3, None),
    ],
)
def test_reasons_to_stop(cascade, passed, reaching, rate, reason):
    stage = Stage(cascade.stages[0].trees * 8, 0, 1, rate)
    mined = Mined(Negatives.none(cascade), passed, 10**7, {}, np.empty(0))
    why = planned(cascade, 20_000).reason_to_stop(
        replace(cascade, stages=(stage,) * 2), mined, reaching, []
    )
    assert reason in why if reason else why is None


def least_evidence(cascade, right, wrong, is_boxed, pictures=10):
    tried = [Tried("", len(right), np.array(right, float), np.array(wrong, float))] * pictures
    score_map = calibrated(cascade, tried, is_boxed)[0].score_map
    evidence = np.geomspace(1, 1e7, 2000)
    return evidence[score_map(evidence) >= score_map.default_threshold][0]


def test_the_default_threshold_lies_well_inside_the_gap_between_right_and_wrong(cascade):
    assert 60 < least_evidence(cascade, [3000, 9000], [2, 20], is_boxed=True) < 1000


def test_few_clean_pictures_do_not_vouch_for_a_low_threshold(cascade):
    few, many = (least_evidence(cascade, [], [], False, count) for count in (5, 300))
    assert few > 3 * many


def test_opencv_gets_a_stricter_verdict_while_our_scores_stay(cascade):
    loose = replace(cascade, scan=replace(cascade.scan, slack=0))
    strict, _ = calibrated(loose, [Tried("", 0, np.empty(0), np.full(9, 26.0))] * 3, False)
    assert strict.stages[-1].threshold > loose.stages[-1].threshold + 1
    assert strict.stages[-1].threshold - strict.scan.slack == loose.stages[-1].threshold


def test_boxes_may_overlap_as_much_as_the_objects_do():
    def most_overlap(boxes):
        pictures = [picture(np.zeros((400, 400)), boxes)]
        return empty_cascade(pictures, vjface.TrainingOptions(), True, True).scan.most_overlap

    assert most_overlap([[0, 0, 100, 100], [110, 0, 100, 100]]) == 0.5
    assert most_overlap([[0, 0, 100, 100], [45, 0, 100, 100]]) == 0.75


def test_unusually_small_boxes_score_less_unless_they_are_asked_for(cascade):
    scene, _ = painted.scene(np.random.default_rng(0))
    plain = replace(cascade, scan=replace(cascade.scan, min_size=100))
    wary = replace(plain, scan=replace(plain.scan, usual_size=300))

    def best(model, zoom, **options):
        enlarged = scene.resize((160 * zoom, 120 * zoom))
        return vjface.detect(enlarged, model=model, min_score=0, **options).scores[0]

    assert best(wary, 4) < best(plain, 4) - 0.1
    assert best(wary, 4, min_size=30) == pytest.approx(best(plain, 4, min_size=30))


def test_a_vec_files_odd_samples_are_left_out(data):
    flags = [np.asarray(Image.open(path)) for path in data.glob("flags/*")] * 3
    crops = [picture(flag) for flag in flags] + [
        picture(flag[:, ::-1], digest=b"odd") for flag in flags[:9]
    ]
    kept = typical(crops)
    assert len(kept) > 100
    assert not any(crop.digest for crop in kept)


def test_a_model_from_crops_records_how_large_a_search_set_its_threshold(cascade):
    small, large = ([picture(np.zeros((side, side)))] * 5 for side in (500, 1000))
    places = [with_places(cascade, each).score_map.places for each in (small, large)]
    assert places[1] / places[0] == pytest.approx(4, rel=0.01)
    assert cascade.score_map.places


def test_with_few_objects_later_stages_mine_the_hardest_windows(data, monkeypatch):
    hunts = []

    def spy(scanner, pictures, hunt, *rest):
        hunts.append(hunt)
        return mine(scanner, pictures, hunt, *rest)

    monkeypatch.setattr(attentional, "mine", spy)
    train(data, options=replace(QUICK, max_stages=3))
    assert [hunt.hardest for hunt in hunts if not hunt.all_scores] == [False, True, True]


def test_trying_several_places_changes_only_the_late_stages(data, as_if_many, monkeypatch):
    monkeypatch.setattr(schedule, "FEW_OBJECTS", 0)
    monkeypatch.setattr(schedule.Schedule, "places_tried", lambda self, pass_rate: (1, 1))
    once = train(data, options=replace(QUICK, max_stages=9))
    assert once.stages[0] == as_if_many.stages[0]
    assert once.stages != as_if_many.stages


def test_the_usual_size_is_learnt_unless_the_objects_must_be_enlarged():
    def usual_size(sides):
        pictures = [picture(np.zeros((400, 400)), [0, 0, side, side]) for side in sides]
        options = vjface.TrainingOptions(features="channels")
        return empty_cascade(pictures, options, True, True).scan.usual_size

    assert usual_size(range(100, 141)) == 110
    assert usual_size(range(10, 21)) is None


def test_training_from_a_vec_uses_fewer_samples_and_no_mirror(data, tmp_path):
    flags = np.array([Image.open(path).crop((6, 3, 30, 15)) for path in data.glob("flags/*")] * 3)
    noisy = flags // 2 + np.random.default_rng(0).integers(20, size=flags.shape)
    (tmp_path / "a.vec").write_bytes(vec_bytes(noisy))
    options = vjface.TrainingOptions(window=(24, 12), negatives=200, max_stages=1)
    made = vjface.train(tmp_path / "a.vec", data / "backgrounds", options=options).provenance
    assert made["samples"]["objects"] + made["samples"]["held_out_objects"] == 0.85 * 120
    assert made["options"]["mirror"] is False
