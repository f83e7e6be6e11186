"""The bundled model keeps its published accuracy."""

import numpy as np
import pytest
from PIL import Image

import vjface
from tests.photographs import ROOT
from vjface.boxes import iou
from vjface.formats.annotations import read_truth
from vjface.formats.images import load_grey

PORTRAITS = [truth for truth in read_truth(ROOT / "data/boxes.csv") if len(truth.boxes)]


def as_taken(grey, x, y, side):
    return grey, (x, y)


def filling_the_frame(grey, x, y, side):
    return grey[y : y + side, x : x + side], (0, 0)


def cut_by_the_edge(grey, x, y, side):
    return grey[:, x + side // 8 :], (-side // 8, y)


def backlit(grey, x, y, side):
    return np.pad(grey // 6, ((0, 0), (0, 50)), constant_values=255), (x, y)


def tilted(grey, x, y, side):
    centre = x + side / 2, y + side / 2
    return np.asarray(Image.fromarray(grey).rotate(15, Image.BICUBIC, center=centre)), (x, y)


@pytest.mark.parametrize("portrait", PORTRAITS, ids=lambda truth: truth.path.stem)
@pytest.mark.parametrize("change", [as_taken, filling_the_frame, cut_by_the_edge, backlit, tilted])
def test_a_face_gets_one_box(portrait, change):
    x, y, side, _ = portrait.boxes[0].round().astype(int)
    grey, corner = change(load_grey(portrait.path), x, y, side)
    overlaps = iou(vjface.detect(grey).boxes, np.array([*corner, side, side]))
    assert (overlaps > 0.5).sum() == (overlaps > 0).sum() == 1


@pytest.mark.slow
def test_beats_the_paper_on_mit_cmu(shared_data):
    paper = {10: 0.761, 31: 0.884, 50: 0.914, 65: 0.92, 78: 0.921, 95: 0.929, 167: 0.939}
    result = vjface.evaluate_images(shared_data / "mit-cmu/boxes.csv", resamples=0)
    assert result.recall_at_false_positives[10] >= 0.93
    assert all(result.recall_at_false_positives[count] >= paper[count] + 0.015 for count in paper)


@pytest.mark.slow
def test_keeps_its_figure_on_fddb(shared_data):
    folder = shared_data / "fddb"
    result = vjface.evaluate_images(
        sorted(folder.glob("FDDB-fold-0[12]-ellipseList.txt")),
        images=folder / "images",
        adjust_boxes=(0, -0.08, 1, 1.3),
        resamples=0,
    )
    assert result.recall_at_false_positives[57] >= 0.84
