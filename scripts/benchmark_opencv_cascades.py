"""Compare `vjface.CascadeClassifier` with OpenCV 4's: the same arguments, one thread each.

Needs the `benchmark` extra, and for the five LBP cascades Debian's `opencv-data`. Give it
photographs of people. Times are CPU times, the best of a few alternating passes.

    python scripts/benchmark_opencv_cascades.py DATA/fddb/images
    python scripts/benchmark_opencv_cascades.py DATA/fddb/images --part speed --cascade smile
"""

import argparse
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path

import cv2
import numpy as np
import psutil

import vjface
from vjface.formats.folders import find_images
from vjface.formats.opencv_files import STANDARD_NAMES, found_path

FRAME = (640, 480)
CLASSES = (cv2.CascadeClassifier, vjface.CascadeClassifier)
FACES, EYES = "haarcascade_frontalface_default.xml", "haarcascade_eye.xml"


def both(name: str) -> list:
    """OpenCV's classifier and ours."""
    return [kind(str(found_path(Path(name)))) for kind in CLASSES]


def milliseconds(calls: list[Callable], inputs: list, passes: int) -> np.ndarray:
    """The mean time of each call on an input."""
    best = np.full((len(calls), len(inputs)), np.inf)
    for _ in range(passes):
        for column, argument in enumerate(inputs):
            for row, call in enumerate(calls):
                start = time.process_time()
                call(argument)
                best[row, column] = min(best[row, column], time.process_time() - start)
    return 1000 * best.mean(axis=1)


def compared(times: np.ndarray, as_cost: bool = False) -> str:
    theirs, ours = times
    ratio = f"{ours / theirs:4.1f}x as long" if as_cost else f"{theirs / ours:5.2f}x as fast"
    return f"{theirs:7.2f} {ours:7.2f} {ratio}"


def frame_of(image: np.ndarray) -> np.ndarray:
    """The top of a picture, scaled to fill a grey frame."""
    scale = max(FRAME[0] / image.shape[1], FRAME[1] / image.shape[0])
    grey = cv2.resize(cv2.cvtColor(image, cv2.COLOR_BGR2GRAY), None, fx=scale, fy=scale)
    return grey[: FRAME[1], : FRAME[0]].copy()


def boxes(names: list[str], images: list[np.ndarray]) -> None:
    """Random arguments on BGR pictures of random sizes. Prints every call that differs."""
    rng, same, calls, count = np.random.default_rng(0), 0, 0, 0
    for name in names:
        classifiers = both(name)
        for _ in range(25):
            image = images[rng.integers(len(images))]
            scale = rng.uniform(60, 480) / max(image.shape)
            image = cv2.resize(image, None, fx=scale, fy=scale)
            least, most = int(rng.choice([0, 0, 24, 30, 60])), int(rng.choice([0, 0, 0, 80, 200]))
            arguments = {
                "scaleFactor": float(rng.choice([1.05, 1.1, 1.1, 1.2, 1.3, 1.5])),
                "minNeighbors": int(rng.choice([0, 0, 1, 2, 3, 5])),
                "minSize": (least, least),
                "maxSize": (most, most),
            }
            theirs, ours = (each.detectMultiScale2(image, **arguments) for each in classifiers)
            is_same = all(map(np.array_equal, theirs, ours, strict=True))
            same, calls, count = same + is_same, calls + 1, count + len(theirs[0])
            if not is_same:
                print(f"  differs: {name} {image.shape} {arguments}\n{theirs}\n{ours}")
    print(f"Same boxes, order and counts in {same} of {calls} calls, with {count:,} boxes")


def speed(names: list[str], images: list[np.ndarray]) -> None:
    """Default arguments on whole frames, and loading."""
    frames = [frame_of(image) for image in images[:: -(-len(images) // 5)]]
    print(f"{'ms in OpenCV, then in vjface':44} {'a 640x480 frame':>30} {'loading':>31}")
    for name in names:
        searching = milliseconds([each.detectMultiScale for each in both(name)], frames, 2)
        loading = milliseconds(list(CLASSES), [str(found_path(Path(name)))], 6)
        print(f"{name:44} {compared(searching)}   {compared(loading, as_cost=True)}", flush=True)


def faces_then_eyes(faces: object, eyes: object, frame: np.ndarray) -> list:
    found = faces.detectMultiScale(frame, 1.1, 5)
    return [eyes.detectMultiScale(frame[y : y + h, x : x + w]) for x, y, w, h in found]


def regions(_: list[str], images: list[np.ndarray]) -> None:
    """The usual program, and its small calls alone: the faces that it finds, resized."""
    frames, faces, eyes = list(map(frame_of, images[:12])), both(FACES), both(EYES)
    programs = [partial(faces_then_eyes, *pair) for pair in zip(faces, eyes, strict=True)]
    print(f"{'Faces, then eyes in each':44} {compared(milliseconds(programs, frames, 2))}")
    crops = [
        frame[y : y + height, x : x + width]
        for frame in frames
        for x, y, width, height in faces[0].detectMultiScale(frame, 1.1, 5)
    ]
    for side in (100, 40):
        small = [cv2.resize(crop, (side, side), interpolation=cv2.INTER_AREA) for crop in crops]
        for name, classifiers in (("eye", eyes), ("frontalface_default", faces)):
            times = milliseconds([each.detectMultiScale for each in classifiers], small, 5)
            title = f"{len(small)} faces of {side} px, {name}"
            print(f"{title:44} {compared(times, as_cost=side < 100)}")


def memory(_: list[str], images: list[np.ndarray]) -> None:
    """Small frames of changing size, which fill the caches fastest."""
    classifier, rng = vjface.CascadeClassifier(EYES), np.random.default_rng(0)
    held = []
    for number in range(1, 10_001):
        size = rng.integers(24, 80, 2).tolist()
        classifier.detectMultiScale(cv2.resize(images[number % len(images)], size))
        if number % 2000 == 0:
            held.append(f"{psutil.Process().memory_info().rss / 2**20:.0f}")
    print(f"MiB after each 2,000 of 10,000 frames: {', '.join(held)}")


PARTS = {part.__name__: part for part in (boxes, speed, regions, memory)}


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("images", nargs="+", help="images, or folders of them; 40 are used")
    parser.add_argument("--part", action="append", choices=PARTS, help="default: all")
    parser.add_argument("--cascade", action="append", help="part of a name; default: all 22")
    arguments = parser.parse_args()

    cv2.setNumThreads(1)
    files = list(find_images(arguments.images))
    images = [cv2.imread(file) for file in files[:: -(-len(files) // 40)]]
    # One of the standard files has two spellings.
    names = sorted(name for name in STANDARD_NAMES if "licence" not in name)
    names = [name for name in names if any(word in name for word in arguments.cascade or [""])]
    print(f"{len(images)} pictures, OpenCV {cv2.__version__}")
    for part in arguments.part or PARTS:
        PARTS[part](names, images)


if __name__ == "__main__":
    main()
