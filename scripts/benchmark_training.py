"""Training speed against `opencv_traincascade`, as whole processes on one core each.

    python scripts/traincascade_peer.py DATA WORK --trainer PATH/opencv_traincascade
    python scripts/benchmark_training.py DATA WORK

Both models are measured on the same held-out windows: the faces that neither trained on, and
the windows of scenes/validation.csv's photographs. vjface is trained with one more stage at a
time, until it passes no more of those non-faces than the peer's four stages do.
"""

import argparse
import json
import subprocess
import sys
import time
from dataclasses import replace
from itertools import count
from pathlib import Path

import numpy as np

from vjface.cascade import Cascade
from vjface.detection.pipeline import image_sheets
from vjface.detection.scan import Scanner
from vjface.formats.annotations import read_truth
from vjface.formats.folders import find_images
from vjface.formats.images import load_grey
from vjface.formats.models import load_model

WINDOW = (24, 24)


def held_out_windows(data: Path, work: Path) -> tuple[np.ndarray, np.ndarray]:
    faces = np.array([load_grey(path) for path in find_images(work / "held-out")])
    rng, others = np.random.default_rng(0), []
    for truth in read_truth(data / "scenes/validation.csv"):
        # About one window in 100,000 is a face, too few to matter at these rates.
        for sheet in image_sheets(Cascade(WINDOW, (0, 0, *WINDOW), ()), load_grey(truth.path)):
            whole = np.flatnonzero(sheet.owners >= 0)
            others.append(sheet.patches(sheet.places(rng.choice(whole, len(whole) // 400)), WINDOW))
    return faces, np.concatenate(others)


def rates(model: Path, faces: np.ndarray, others: np.ndarray) -> tuple[float, float]:
    # The peer's trainer has no floor on contrast, so neither model gets one here.
    scanner = Scanner(replace(load_model(model), min_deviation=0))
    detection, false_positive = (
        np.isfinite(scanner.score_windows(windows)).mean() for windows in (faces, others)
    )
    return detection, false_positive


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("work", type=Path)
    arguments = parser.parse_args()
    data, work = arguments.data, arguments.work
    windows = held_out_windows(data, work)
    print(f"held out: {len(windows[0]):,} faces, {len(windows[1]):,} other windows")

    # The lesser of its two times, in case the peer had to share its core.
    peer_seconds = min(json.loads((work / "peer.json").read_text()).values())
    peer_rates = rates(work / "opencv/cascade.xml", *windows)
    line = "{:18}{:8.1f} s  detection rate {:.4f}  false-positive rate {:.4f}"
    print(line.format("OpenCV, 4 stages", peer_seconds, *peer_rates))

    for stages in count(3):
        options = (
            "--window 24x24 --negatives 5000 --no-augment --stage-detection-rate 0.995 "
            f"--stage-false-positive-rate 0.5 --max-stages {stages} --jobs 1"
        )
        files = ["--faces", work / "faces", "--non-faces", data / "backgrounds"]
        command = [sys.executable, "-m", "vjface", "train", *files, "-o", work / "ours.json"]
        start = time.perf_counter()
        subprocess.run([*command, *options.split()], check=True, capture_output=True)
        seconds = time.perf_counter() - start
        our_rates = rates(work / "ours.json", *windows)
        print(line.format(f"vjface, {stages} stages", seconds, *our_rates))
        if our_rates[1] <= peer_rates[1]:
            print(f"{peer_seconds / seconds:.0f}x sooner")
            return


if __name__ == "__main__":
    main()
