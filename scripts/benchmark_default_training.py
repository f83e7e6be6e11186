"""`vjface train` with default options: time, memory and accuracy on three real jobs.

    python scripts/benchmark_default_training.py DATA WORK faces --jobs 2 --jobs 1
    python scripts/benchmark_default_training.py DATA WORK cars
    python scripts/benchmark_default_training.py DATA WORK cbcl

Needs Linux and the `benchmark` extra.
"""

import argparse
import csv
from pathlib import Path

import numpy as np
from PIL import Image
from timed_training import timed_training

import vjface

JOBS = {
    "faces": "--faces {0}/faces/frontal --margin 0.25 --non-faces {0}/backgrounds",
    "cars": "--faces {0}/uiuc-cars/cars --non-faces {0}/uiuc-cars/non-cars "
    "--non-faces {0}/backgrounds",
    "cbcl": "--faces {0}/cbcl/train/face --non-faces {0}/cbcl/train/non-face",
}


def rescaled(truth: Path, folder: Path) -> Path:
    """A copy of the photographs and their boxes, each enlarged or shrunk by 0.5 to 2."""
    folder.mkdir(exist_ok=True)
    rng, scales, lines = np.random.default_rng(0), {}, ["image,x,y,width,height"]
    with truth.open(newline="") as file:
        for name, *box in list(csv.reader(file))[1:]:
            if name not in scales:
                scales[name] = 2 ** rng.uniform(-1, 1)
                picture = Image.open(truth.parent / name)
                size = [round(side * scales[name]) for side in picture.size]
                picture.resize(size, Image.BICUBIC).save(folder / Path(name).name)
            lines.append(",".join([Path(name).name, *(f"{float(n) * scales[name]}" for n in box)]))
    (folder / "boxes.csv").write_text("\n".join(lines))
    return folder / "boxes.csv"


def report(job: str, data: Path, work: Path, model: Path) -> None:
    def recall(title: str, truth: Path, count: int) -> None:
        result = vjface.evaluate_images(truth, model=model, false_positives=[count], resamples=0)
        print(f"{title}: {result.recall_at_false_positives[count]:.1%} at {count} false positives")

    if job == "faces":
        recall("MIT+CMU", data / "mit-cmu/boxes.csv", 10)
    elif job == "cars":
        recall("UIUC test", data / "uiuc-cars/boxes.csv", 5)
        recall("rescaled", rescaled(data / "uiuc-cars/boxes.csv", work / "rescaled"), 5)
    else:
        folders = data / "cbcl/test/face", data / "cbcl/test/non-face"
        print(f"CBCL test: AUC {vjface.evaluate_windows(*folders, model=model).auc:.4f}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("work", type=Path)
    parser.add_argument("job", choices=JOBS)
    parser.add_argument("--jobs", type=int, action="append")
    arguments = parser.parse_args()
    arguments.work.mkdir(parents=True, exist_ok=True)
    words = [word.format(arguments.data) for word in JOBS[arguments.job].split()]
    models = {n: arguments.work / f"{arguments.job}-{n}.json" for n in arguments.jobs or [2]}
    for jobs, model in models.items():
        seconds, megabytes = timed_training(*words, "-o", model, "--jobs", jobs)
        print(f"--jobs {jobs}: {seconds:.0f} s, {megabytes:.0f} MB", flush=True)
    if len(models) > 1:
        print("the same model each time:", len({m.read_bytes() for m in models.values()}) == 1)
    report(arguments.job, arguments.data, arguments.work, model)


if __name__ == "__main__":
    main()
