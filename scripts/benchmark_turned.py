"""How many held-out turned faces the default threshold finds, when placed in pictures.

    python scripts/face_split.py DATA WORK
    python scripts/benchmark_turned.py DATA WORK [--model MODEL]

Each crop is pasted at several sizes onto street pictures that the model never saw. The data's yaw
is not an angle, so the degrees are only roughly what the crops of each band show.
"""

import argparse
import csv
from pathlib import Path

import numpy as np
from PIL import Image

import vjface
from vjface.boxes import iou
from vjface.formats.folders import find_images

BANDS = {"45 to 60": (0, 0.3), "60 to 75": (0.3, 0.35), "beyond 75": (0.35, 1)}
FACE_WIDTHS, PICTURE = (32, 40, 56, 80, 112), (320, 240)


def is_found(detector, crop, width, background, rng):
    side = round(1.5 * width)
    x, y = (int(rng.integers(length - side)) for length in PICTURE)
    picture = Image.open(background).convert("L").resize(PICTURE)
    picture.paste(crop.resize((side, side), Image.BICUBIC), (x, y))
    face = np.array([x + width / 4, y + width / 4, width, width])
    return (iou(detector(picture).boxes, face) > 0.5).any()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("work", type=Path)
    parser.add_argument("--model")
    arguments = parser.parse_args()
    detector, rng = vjface.Detector(arguments.model), np.random.default_rng(0)
    with (arguments.data / "faces/index.csv").open(newline="") as file:
        yaws = {Path(row["image"]).stem: abs(float(row["yaw"])) for row in csv.DictReader(file)}
    backgrounds = list(find_images(arguments.data / "objects/stop-sign/negatives"))
    files = list(find_images(arguments.work / "held-out-faces/turned"))
    for name, (least, most) in BANDS.items():
        crops = [Image.open(file) for file in files if least <= yaws[Path(file).stem] < most]
        found = [
            is_found(detector, crop, width, rng.choice(backgrounds), rng)
            for crop in crops
            for width in FACE_WIDTHS
        ]
        print(f"about {name} degrees: {np.mean(found):.1%} of {len(crops)} faces")


if __name__ == "__main__":
    main()
