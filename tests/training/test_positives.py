from dataclasses import replace

import numpy as np
import pytest

from tests import reference
from vjface.detection.scan import Scanner
from vjface.training.data.augment import jittered
from vjface.training.data.positives import Faces, surviving_faces
from vjface.training.options import TrainingOptions
from vjface.training.scratch import scratch_space


@pytest.fixture
def cascade():
    cascade = reference.random_cascade(np.random.default_rng(0), (12, 12), [30])
    return replace(cascade, stages=(cascade.stages[0]._replace(threshold=-1e6),))


def test_more_tries_give_each_face_its_better_place(cascade):
    with scratch_space() as scratch:
        crops = scratch.zeros((200, 18, 18), np.uint8)
        crops.array[:] = np.random.default_rng(0).integers(0, 256, crops.shape)
        faces, scanner = Faces(crops, 1, np.arange(200), np.arange(0)), Scanner(cascade)
        settings = faces, faces.training, 200, scanner, TrainingOptions()
        _, once = surviving_faces(*settings, np.random.default_rng(1), None)
        patches, best = surviving_faces(*settings, np.random.default_rng(1), None, tries=4)
    assert (best >= once).all()
    assert np.mean(best > once) == pytest.approx(3 / 4, abs=0.1)
    assert scanner.score_windows(patches).tolist() == best.tolist()


def test_another_place_shows_a_face_in_the_same_light(cascade):
    crops = np.full((100, 18, 18), 120, np.uint8)
    generator = np.random.default_rng

    def windows(look, place):
        return jittered(crops, 1, cascade, True, generator(look), generator(place)).astype(float)

    assert np.median(np.abs(windows(0, 1) - windows(0, 2))) == 0
    assert np.median(np.abs(windows(0, 1) - windows(3, 1))) > 5
