"""`vjface train` with default options on six sets of objects, beside dlib's HOG trainer.

    python scripts/benchmark_objects.py DATA/objects WORK
    python scripts/benchmark_objects.py DATA/objects WORK --features haar --seeds 1

Figures are means over the seeds; time and memory of training are the largest. Detection reads and
searches each test picture on one core, the two detectors in turn. Models that are already in WORK
are not trained again. Needs Linux and the `benchmark` extra.
"""

import argparse
import json
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path

import dlib
import numpy as np
from peer_detections import DLIB_LEAST_SCORE, by_score
from PIL import Image
from timed_training import timed_training

import vjface
from vjface.formats.annotations import read_truth

BOXED = ("cells", "signs", "plates", "cards", "rocks")
STOP_SIGNS = {
    "stop-vec": ("--faces", "positives.vec"),
    "stop-picture": ("--example", "picture.jpg"),
}

type Detect = Callable[[Path], vjface.Detections]


def dlib_detector(truth: Path, model: Path) -> Detect | None:
    """Trained with the help that dlib needs: boxes of one shape, and small objects enlarged."""
    pictures = read_truth(truth)
    _, _, widths, heights = np.concatenate([picture.boxes for picture in pictures]).T
    sizes, shape = np.sqrt(widths * heights), np.median(widths / heights) ** np.array([0.5, -0.5])
    side = np.clip(0.75 * np.median(sizes), 40, 80)
    zoom = np.clip(side / np.quantile(sizes, 0.02, method="higher"), 1, 2.5)

    def enlarged(path: Path) -> np.ndarray:
        picture = Image.open(path).convert("RGB")
        return np.array(picture.resize([round(n * zoom) for n in picture.size], Image.BILINEAR))

    def recut(box: np.ndarray) -> dlib.rectangle:
        centre, half = box[:2] + box[2:] / 2, np.sqrt(box[2:].prod()) * shape / 2
        return dlib.rectangle(
            *(np.append(centre - half, centre + half) * zoom).astype(int).tolist()
        )

    if not model.exists():
        options = dlib.simple_object_detector_training_options()
        options.C, options.add_left_right_image_flips, options.num_threads = 5, True, 2
        options.detection_window_size = int(side**2)
        boxes = [list(map(recut, picture.boxes)) for picture in pictures]
        try:
            images = [enlarged(picture.path) for picture in pictures]
            dlib.train_simple_object_detector(images, boxes, options).save(str(model))
        except RuntimeError:  # Its windows cannot match some of the boxes.
            return None
    detector = dlib.fhog_object_detector(str(model))

    def detect(path: Path) -> vjface.Detections:
        found, scores, _ = detector.run(enlarged(path), 0, DLIB_LEAST_SCORE)
        boxes = np.array([(r.left(), r.top(), r.width(), r.height()) for r in found])
        return by_score(boxes / zoom, scores)

    return detect


def trained(words: list[object], model: Path) -> list[float]:
    """The seconds and MB that the model took."""
    record = model.with_suffix(".cost")
    if not record.exists():
        record.write_text(json.dumps(timed_training(*words, "--jobs", 2, "-o", model)))
    return json.loads(record.read_text())


def milliseconds(detectors: list[Detect], files: list[Path]) -> np.ndarray:
    seconds = np.zeros(len(detectors))
    for file in files:
        for number, detect in enumerate(detectors):
            start = time.perf_counter()
            detect(file)
            seconds[number] += time.perf_counter() - start
    return 1000 * seconds / len(files)


def measure(name: str, arguments: argparse.Namespace) -> dict[str, float]:
    folder, work = arguments.data / (name if name in BOXED else "stop-sign"), arguments.work
    words, peer = ["--scenes", folder / "train.csv"], None
    if name in STOP_SIGNS:
        option, file = STOP_SIGNS[name]
        words = [option, folder / file, "--non-faces", folder / "negatives"]
    if arguments.features:
        words += ["--features", arguments.features]
    elif name in BOXED:
        peer = dlib_detector(folder / "train.csv", work / f"{name}.svm")

    seeds = range(arguments.seeds)
    models = [work / f"{name}-{arguments.features or 'default'}-{seed}.json" for seed in seeds]
    costs = np.max([trained([*words, "--seed", seed], models[seed]) for seed in seeds], axis=0)
    evaluate = partial(vjface.evaluate_images, folder / "test.csv", resamples=0)
    results = [evaluate(model=model) for model in models]
    precisions = [100 * result.average_precision for result in results]
    files = [picture.path for picture in read_truth(folder / "test.csv")]
    times = milliseconds([*map(vjface.Detector, models), *filter(None, [peer])], files)
    row = {
        "AP": np.mean(precisions),
        "least AP": min(precisions),
        "F1": np.mean([100 * result.at_default_threshold["f1"] for result in results]),
        "train s": costs[0],
        "MB": costs[1],
        "ms": times[: len(models)].mean(),
    }
    if peer:
        found = evaluate(detections={file: peer(file) for file in files})
        row |= {"dlib AP": 100 * found.average_precision, "dlib ms": times[-1]}
    return row


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("work", type=Path)
    parser.add_argument("--set", action="append", choices=[*BOXED, *STOP_SIGNS])
    parser.add_argument("--seeds", type=int, default=3)
    parser.add_argument("--features", choices=["haar", "channels"])
    arguments = parser.parse_args()
    arguments.work.mkdir(parents=True, exist_ok=True)
    rows = {}
    for name in arguments.set or [*BOXED, *([] if arguments.features else STOP_SIGNS)]:
        rows[name] = measure(name, arguments)
        print(f"{name:13}", *(f"{key} {n:.1f} " for key, n in rows[name].items()), flush=True)
    if boxed := [row["AP"] for name, row in rows.items() if name in BOXED]:
        print(f"mean AP of {len(boxed)} boxed sets: {np.mean(boxed):.1f}")
    if pairs := [(row["ms"], row["dlib ms"]) for row in rows.values() if "dlib ms" in row]:
        ours, dlibs = np.sum(pairs, axis=0)
        print(f"detection is {dlibs / ours:.2f}x as fast as dlib's over {len(pairs)} sets")


if __name__ == "__main__":
    main()
