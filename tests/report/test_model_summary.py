from dataclasses import replace

import numpy as np

from tests.formats.model_samples import SAMPLE
from tests.reference import random_channel_cascade
from vjface.classify import classify
from vjface.detection.cost import windows_reaching
from vjface.report.model_summary import summary


def test_the_measured_cost_is_that_of_a_loop_over_windows():
    cascade = replace(SAMPLE, box=(0, 0, 6, 5), scan=replace(SAMPLE.scan, padding=0))
    patches = np.random.default_rng(0).integers(256, size=(60, 5, 6), dtype=np.uint8)
    patches[0] = 9
    depths = classify(cascade, np.array(patches)).stages_passed
    reaching = windows_reaching(cascade, patches)
    assert reaching.tolist() == [np.sum(depths >= depth) for depth in (-1, 0, 1, 2)]
    cost = np.mean(1 * (depths >= 0) + 3 * (depths >= 1))
    assert f"{cost:.2f}, over 60 windows" in "\n".join(summary(cascade, reaching))


def test_text_in_a_model_cannot_control_the_terminal():
    lines = summary(replace(SAMPLE, provenance={"a\n": "\x1b[2J"}))
    assert all(line.isprintable() for line in lines)


def test_a_channel_model_names_its_planes_and_sizes_and_no_floor_on_contrast():
    cascade = random_channel_cascade(np.random.default_rng(0), [1], min_size=40, max_size=90)
    plane = cascade.family.plane_names[cascade.stages[0].trees[0].nodes[0].feature.plane]
    text = "\n".join(summary(cascade))
    assert f"channels, in cells of 4 pixels: {plane} 100%" in text
    assert "from 40 to 90 pixels wide" in text
    assert "deviate" not in text
