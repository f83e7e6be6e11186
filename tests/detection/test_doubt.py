import numpy as np
import pytest

import vjface
from tests.photographs import ASTRONAUT, ASTRONAUT_FACE
from vjface.boxes import iou
from vjface.cascade import ScoreMap
from vjface.detection.doubt import doubted
from vjface.detection.merge import Groups
from vjface.formats.images import load_grey

MAP = ScoreMap(midpoint=10, places=400)
PHONE = 3000, 4000


def evidence_of(boxes, evidence, shape=PHONE, score_map=MAP):
    groups = Groups(np.array(boxes, float), np.array(evidence, float), np.arange(len(boxes)))
    kept = doubted(groups, score_map, shape)
    assert (np.diff(kept.evidence) <= 0).all()
    return kept.evidence[kept.counts.argsort()].tolist()


def test_only_a_box_that_is_tiny_beside_its_picture_is_doubted():
    assert evidence_of([[0, 0, 25, 25]], [30], (500, 500)) == [30]
    tiny, large = evidence_of([[0, 0, 25, 25], [900, 900, 200, 200]], [30, 20])
    assert tiny == pytest.approx(30 / 48**0.7)
    assert large == 20
    assert evidence_of([[0, 0, 25, 25]], [30], score_map=ScoreMap()) == [30]


def test_a_sure_box_vouches_for_those_of_its_size_nearby():
    boxes = [[0, 0, 25, 25], [100, 0, 30, 30], [2000, 0, 25, 25], [0, 100, 80, 80]]
    _, near, far, other_size = evidence_of(boxes, [900, 30, 30, 12])
    assert near == 30
    assert max(far, other_size) < 10


def test_weak_boxes_do_not_vouch_for_one_another():
    assert max(evidence_of([[0, 0, 25, 25], [50, 0, 25, 25]], [30, 30])) < 10


def test_a_group_of_small_faces_is_found_in_a_large_frame():
    frame, small = np.full(PHONE, 128, np.uint8), load_grey(ASTRONAUT)[1::3, 1::3]
    frame[:171, : 3 * 171] = np.tile(small, 3)
    faces = ASTRONAUT_FACE / 3 + np.outer(range(3), [171, 0, 0, 0])
    assert (iou(vjface.detect(frame).boxes[:, None], faces).max(axis=0) > 0.5).all()


def test_a_close_up_needs_less_evidence_and_vouching_does_not_undo_that():
    boxes = np.array([[0.0, 0, 50, 50], [50, 0, 50, 50], [0, 60, 10, 10]])
    groups = Groups(boxes, np.array([3.0, 2, 1]), np.ones(3, int))
    plain = ScoreMap(places=400)
    assert doubted(groups, plain, (100, 100)).evidence.tolist() == [3, 2, 1]
    eased = doubted(groups, ScoreMap(places=400, close_up=16), (100, 100))
    assert np.allclose(eased.evidence, [3 * 4**0.7, 2 * 4**0.7, 1])
