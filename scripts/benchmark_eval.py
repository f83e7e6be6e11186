"""Time `vjface eval` on given detections, as a whole process, at two sizes of input.

    python scripts/benchmark_eval.py

The truth and detections are random, and no image is read. Runs on Linux and macOS.
"""

import argparse
import multiprocessing
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np

from vjface.boxes import Detections
from vjface.formats.annotations.writers import FORMATS, write_detections

TRUE_BOXES, DETECTIONS = 3, 10
MAX_SECONDS, MAX_MEGABYTES = 30, 1000


def write_inputs(folder: Path, images: int, format_name: str) -> None:
    """In each image, a few detections lie around the true boxes and the rest anywhere."""
    random = np.random.default_rng(0)
    shape = images, DETECTIONS
    sides = random.uniform(24, 120, (*shape, 1)).repeat(2, axis=2)
    boxes = np.concatenate([random.uniform(0, 600, (*shape, 2)), sides], axis=2)
    truth = boxes[:, :TRUE_BOXES].round(1)
    boxes[:, :TRUE_BOXES] += random.normal(0, 0.1, truth.shape).clip(-0.5, 0.5) * truth[..., 2:3]
    scores = random.normal(0, 1, shape) + 2 * (np.arange(DETECTIONS) < TRUE_BOXES)
    names = [f"images/{index // 1000:03}/{index:06}.jpg" for index in range(images)]
    with (folder / "truth.csv").open("w") as stream:
        stream.write("image,x,y,width,height\n")
        for name, rows in zip(names, truth.tolist(), strict=True):
            stream.writelines(f"{name},{','.join(map(str, row))}\n" for row in rows)
    with (folder / "found").open("w") as stream:
        results = zip(
            names, [(720, 720)] * images, map(Detections, boxes, scores, strict=True), strict=True
        )
        write_detections(results, stream, format_name)


def measure(images: int, format_name: str) -> tuple[float, float, float]:
    """Wall seconds, CPU seconds and peak megabytes."""
    with tempfile.TemporaryDirectory() as folder:
        # In its own process, because a child's peak memory starts from its parent's.
        writer = multiprocessing.Process(
            target=write_inputs, args=(Path(folder), images, format_name)
        )
        writer.start()
        writer.join()
        arguments = ["eval", "--truth", "truth.csv", "--detections", "found", "-o", "out"]
        start = time.perf_counter()
        process = subprocess.Popen(
            [sys.executable, "-m", "vjface", *arguments], cwd=folder, stdout=subprocess.DEVNULL
        )
        _, status, usage = os.wait4(process.pid, 0)
        seconds = time.perf_counter() - start
    if status:
        sys.exit("vjface eval failed")
    peak_bytes = usage.ru_maxrss * (1 if sys.platform == "darwin" else 1024)
    return seconds, usage.ru_utime + usage.ru_stime, peak_bytes / 1e6


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("--images", type=int, default=100_000, help="default: 100,000")
    parser.add_argument("--format", choices=FORMATS[1:], default="csv", help="default: csv")
    arguments = parser.parse_args()
    sizes = arguments.images // 10, arguments.images
    small, large = figures = [measure(images, arguments.format) for images in sizes]
    print(f"{'images':>8} {'detections':>11} {'wall s':>7} {'CPU s':>7} {'peak MB':>8}")
    for images, (wall, cpu, peak) in zip(sizes, figures, strict=True):
        print(f"{images:8,} {images * DETECTIONS:11,} {wall:7.1f} {cpu:7.1f} {peak:8.0f}")
    print(f"A tenth of the input takes {small[0] / large[0]:.2f} of the time.")
    if large[0] > MAX_SECONDS or large[2] > MAX_MEGABYTES:
        sys.exit(f"Over the limit of {MAX_SECONDS} s and {MAX_MEGABYTES} MB.")


if __name__ == "__main__":
    main()
