"""How many held-out frontal faces the default threshold finds under awkward conditions.

    python scripts/face_split.py DATA WORK
    python scripts/benchmark_conditions.py WORK [--model MODEL]

The conditions are simulated on 60x60 crops whose face is the central 40x40. It also counts false
boxes in the held-out photographs, which set the threshold.
"""

import argparse
from pathlib import Path

import numpy as np
from PIL import Image

import vjface
from vjface.boxes import iou
from vjface.formats.annotations import read_truth
from vjface.formats.folders import find_images
from vjface.formats.images import load_grey
from vjface.training.data.backgrounds import Canvas

FACE = (10, 10, 40, 40)


def enlarged(crop):
    return np.asarray(Image.fromarray(crop[8:52, 8:52]).resize((440, 440))), (20, 20, 400, 400)


def backlit(crop):
    return np.pad(crop // 6, 20, constant_values=255), (30, 30, 40, 40)


def tilted(crop):
    picture = Image.fromarray(np.pad(crop, 15, "edge")).rotate(15, Image.BICUBIC)
    return np.asarray(picture)[15:-15, 15:-15], FACE


CONDITIONS = {
    "as cropped": lambda crop: (crop, FACE),
    "filling a 440 px frame": enlarged,
    "a tenth of the brightness": lambda crop: (crop // 10, FACE),
    "a sixth of the brightness, against white": backlit,
    "tilted by 15 degrees": tilted,
    "15% cut off by the side": lambda crop: (crop[:, 16:], (-6, 10, 40, 40)),
    "15% cut off by the bottom": lambda crop: (crop[:44], FACE),
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("work", type=Path)
    parser.add_argument("--model")
    arguments = parser.parse_args()
    detector = vjface.Detector(arguments.model)
    crops = [load_grey(path) for path in find_images(arguments.work / "held-out-faces/frontal")]
    print(f"{len(crops)} faces")
    for name, condition in CONDITIONS.items():
        overlaps = [iou(detector(grey).boxes, np.array(box)) for grey, box in map(condition, crops)]
        found = np.array([(each > 0.5).any() for each in overlaps])
        doubled = sum((each > 0.2).sum() > 1 for each in overlaps)
        print(f"{name:42}{found.mean():7.1%}  {doubled} with a second box")
        if name == "as cropped":
            darkest_first = found[np.argsort([crop[20:40, 20:40].mean() for crop in crops])]
            thirds = ", ".join(f"{part.mean():.1%}" for part in np.array_split(darkest_first, 3))
            print(f"  by thirds of brightness, darkest first: {thirds}")

    truths, false = read_truth(arguments.work / "held-out.csv"), 0
    for truth in truths:
        canvas = Canvas(load_grey(truth.path), truth.boxes, truth.ignore)
        false += canvas.clear_of_objects(detector(canvas.pixels).boxes).sum()
    print(f"{false} false boxes in {len(truths)} held-out photographs")


if __name__ == "__main__":
    main()
