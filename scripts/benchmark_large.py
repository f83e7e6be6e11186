"""The bundled model in 12-megapixel pictures: false boxes, and small faces that are still found.

    python scripts/benchmark_large.py DATA

The pictures are tiled from enlarged photographs without people, which the model never saw.
"""

import argparse
from dataclasses import replace
from itertools import product
from pathlib import Path

import numpy as np
from PIL import Image

import vjface
from vjface.boxes import iou
from vjface.formats.annotations import read_truth
from vjface.formats.folders import find_images

SIZE, PICTURES, GROUP = (4000, 3000), 30, 5
FOLDERS = "stop-sign/negatives", "signs/images", "plates/images", "rocks/images"


def tiled(files: list[str], zoom: float, rng: np.random.Generator) -> Image.Image:
    picture, tile = Image.new("L", SIZE), (round(640 * zoom), round(400 * zoom))
    for corner in product(*(range(0, side, step) for side, step in zip(SIZE, tile, strict=True))):
        picture.paste(Image.open(rng.choice(files)).resize(tile, Image.BICUBIC), corner)
    return picture


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    data, rng = parser.parse_args().data, np.random.default_rng(0)
    files = list(find_images([data / "objects" / folder for folder in FOLDERS]))
    pictures = [tiled(files, zoom, rng) for zoom in np.geomspace(1, 6, PICTURES)]
    groups = [each for each in read_truth(data / "mit-cmu/boxes.csv") if len(each.boxes) >= GROUP]
    model = vjface.load_model(None)
    plain = replace(model, score_map=replace(model.score_map, places=None))
    for name, cascade in (("bundled", model), ("without score_map.places", plain)):
        detector, found = vjface.Detector(cascade), 0
        false = sum(len(detector(picture)) for picture in pictures)
        for group, picture in zip(groups, map(Image.Image.copy, pictures), strict=False):
            picture.paste(Image.open(group.path))
            found += (iou(detector(picture).boxes[:, None], group.boxes) > 0.5).any(axis=0).sum()
        faces = sum(len(group.boxes) for group in groups[:PICTURES])
        print(f"{name}: {false} false boxes in {PICTURES}; {found} of {faces} pasted faces found")


if __name__ == "__main__":
    main()
