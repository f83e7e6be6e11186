"""Trainings of a second or two, on painted flags."""

import numpy as np
from click.testing import CliRunner

import vjface
from tests import painted
from vjface.boxes import iou
from vjface.cli import main
from vjface.training.progress import Notice, StageDone, Verdict

QUICK = vjface.TrainingOptions(margin=0.25, negatives=600, mirror=False, max_stages=6)
QUICK_SCENES = vjface.TrainingOptions(negatives=800, max_stages=4)


def train(data, output=None, options=QUICK, **keywords):
    return vjface.train(data / "flags", data / "backgrounds", (), output, options, **keywords)


def run(data, *words, faces="flags", non_faces="backgrounds"):
    folders = ["--faces", data / faces, "--non-faces", data / non_faces]
    return CliRunner().invoke(main, list(map(str, ["train", *folders, *words])))


def found_and_false(model, **options):
    """Of 20 new flags, how many are found, and how many other boxes there are."""
    rng, detector, found, boxes = np.random.default_rng(9), vjface.Detector(model, **options), 0, 0
    for _ in range(10):
        picture, truth = painted.scene(rng, flags=2)
        detections = detector(picture)
        found += (iou(detections.boxes[:, None], np.array(truth)) > 0.5).any(axis=0).sum()
        boxes += len(detections)
    return found, boxes - found


def words_of(*sources, **keywords):
    """The model, and all that training said."""
    events = []
    model = vjface.train(*sources, **keywords, progress=events.append)
    return model, "\n".join(e.text for e in events if isinstance(e, Notice | Verdict))


def stop_in_stage_two(event):
    if isinstance(event, StageDone) and event.number == 2:
        raise KeyboardInterrupt
