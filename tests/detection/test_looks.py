import numpy as np
import pytest
from PIL import Image

import vjface
from tests.photographs import ASTRONAUT, ASTRONAUT_FACE, PHOTOS
from vjface.boxes import iou
from vjface.detection.cost import windows_reaching
from vjface.detection.looks import Candidates, after_looks, atlas_of, thinned
from vjface.detection.pipeline import image_sheets
from vjface.detection.poses import Poses
from vjface.detection.scan import Scanner
from vjface.formats.images import load_grey

MODEL, GREY = vjface.load_model(), load_grey(ASTRONAUT)


def candidates(poses):
    return Candidates(poses, np.zeros(len(poses.axes)), np.ones(len(poses.axes), int))


@pytest.mark.parametrize("look", MODEL.looks, ids=lambda look: len(look.votes))
def test_a_look_gives_the_plain_sums_of_whole_numbers(look):
    cells = np.random.default_rng(0).integers(256, size=(9, look.cells, look.cells))
    side = round((look.templates.shape[2] / 9) ** 0.5)
    values = cells.ravel().tolist()
    for (x, y), templates in zip(look.parts, look.templates, strict=True):
        values += (templates @ cells[:, y : y + side, x : x + side].ravel()).tolist()
    total = 0
    for questions, cuts, votes in zip(look.questions, look.cuts, look.votes, strict=True):
        answers = "".join(
            str(int(values[n] >= cut)) for n, cut in zip(questions, cuts, strict=True)
        )
        total += votes[int(answers, 2)]

    quick = look.values(cells.astype(np.uint8).reshape(-1, 1).repeat(3, axis=1))
    assert quick[:, 2].tolist() == values
    assert look.scores(quick).tolist() == [total / 256] * 3
    assert np.array_equal(look.offsets(quick)[:, 2] * 2**18, look.correction @ [*cells.flat, 1])


def test_looks_bring_scattered_hits_together_on_a_face():
    face = Poses.of(ASTRONAUT_FACE[None].repeat(40, axis=0))
    hits = face.moved(np.random.default_rng(0).normal(0, [[0.07], [0.07], [0.12], [0.2]], (4, 40)))
    found = after_looks(MODEL, atlas_of(GREY, MODEL), candidates(hits))
    assert len(found.scores) >= 36
    for before, after in zip(hits, found.poses, strict=True):
        assert after.std() < before.std() / 2.5
    assert iou(found.poses.boxes(1), ASTRONAUT_FACE).mean() > 0.8


def test_thinning_keeps_the_best_of_like_hits_and_counts_the_rest():
    poses = Poses(np.array([51, 52, 53, 90, 51, 51]) + 51j, np.array([24, 24, 24, 24, 48, 24j]))
    last = MODEL.stages[-1].threshold
    kept = thinned(MODEL, poses, last + np.array([1.0, 3, 2, 4, 5, 6]))
    assert sorted(zip(kept.scores.round(6), kept.counts, strict=True)) == [
        (3, 3),
        (4, 1),
        (5, 1),
        (6, 1),
    ]


def test_a_box_counts_the_places_that_its_windows_stand_for():
    assert [len(vjface.detect(GREY, min_neighbors=count)) for count in (20, 200)] == [1, 0]


def test_boxes_keep_to_the_sizes_that_are_asked_for():
    assert vjface.detect(GREY, min_size=115).boxes[:, 2] == pytest.approx([115])
    assert vjface.detect(GREY, max_size=85, min_size=85).boxes[:, 2] == pytest.approx([85])
    for limit in ({"min_size": 180}, {"max_size": 55}):
        assert not iou(vjface.detect(GREY, **limit).boxes, ASTRONAUT_FACE).any()


def test_the_ranks_of_windows_go_on_through_the_looks():
    boxes, totals, _ = Scanner(MODEL).hit_boxes(image_sheets(MODEL, GREY), near_misses=False)
    reaching = windows_reaching(MODEL, [GREY])[len(MODEL.stages) + 1 :]
    assert len(reaching) == len(MODEL.looks) + 1
    assert np.all(np.diff(reaching) < 0) and 0 < reaching[-1] < reaching[0] / 5 <= len(totals) / 5
    assert iou(boxes, ASTRONAUT_FACE).max() > 0.5


def test_window_evaluation_counts_only_what_passes_the_looks():
    x, y, side, _ = ASTRONAUT_FACE.tolist()
    crop = Image.fromarray(GREY).crop((x - 25, y - 25, x + side + 25, y + side + 25))
    crops = [np.asarray(crop.rotate(degrees)) for degrees in (0, 5, 180)]
    result = vjface.evaluate_windows(crops, PHOTOS / "coffee.jpg", margin=0.25)
    past_stages = windows_reaching(MODEL, [load_grey(PHOTOS / "coffee.jpg")])[len(MODEL.stages) + 1]
    assert result.accepted[0] == 2
    assert result.accepted[1] < past_stages / 10


def test_near_misses_rank_below_the_usual_boxes_and_leave_them_as_they_are():
    least = float(MODEL.score_map(np.ones(1))[0])
    usual, every = (vjface.detect(GREY, min_score=score) for score in (least, 0))
    assert len(every) > len(usual)
    assert np.array_equal(every[: len(usual)].boxes, usual.boxes)
    assert np.array_equal(every[: len(usual)].scores, usual.scores)
