"""Split the face data by photograph, so that models are chosen on faces they have never seen.

    python scripts/face_split.py DATA WORK

Writes WORK/frontal and WORK/turned (crops to train on), WORK/turned-again (copies, with which the
few turned faces count twice, and profiles three times), WORK/held-out-faces (the other crops),
WORK/scenes.csv and WORK/held-out.csv.
"""

import csv
import random
import shutil
import sys
from pathlib import Path

import numpy as np
from PIL import Image

HELD_OUT_PHOTOGRAPHS = 400
# As in the data's own validation.csv: a face under the least size scanned counts neither way.
LEAST_WIDTH = 22
PROFILE_YAW = 0.32


def read(path: Path) -> list[dict[str, str]]:
    with path.open(newline="") as file:
        return list(csv.DictReader(file))


def write(path: Path, rows: list[dict[str, str]], scenes: Path) -> None:
    with path.open("w", newline="") as file:
        writer = csv.DictWriter(file, ["image", "x", "y", "width", "height", "ignore"])
        writer.writeheader()
        writer.writerows(row | {"image": scenes / row["image"]} for row in rows)


def centred_on_head(crop: Path, yaw: float) -> Image.Image:
    """A turned face's crop is centred on its eyes and mouth, but people box the whole head."""
    pixels = np.asarray(Image.open(crop))
    shift = round(np.clip(-14 * yaw, -5, 5))
    padded = np.pad(pixels, ((0, 0), (5, 5)), "symmetric")
    return Image.fromarray(padded[:, 5 + shift :][:, : pixels.shape[1]])


def split(data: Path, work: Path) -> None:
    scenes = (data / "scenes").resolve()
    rows = read(scenes / "train.csv")
    photographs = sorted({Path(row["image"]).stem for row in rows})
    held_out = set(random.Random(0).sample(photographs, HELD_OUT_PHOTOGRAPHS))

    (work / "turned-again").mkdir(parents=True, exist_ok=True)
    for crop in read(data / "faces/index.csv"):
        folder = work / "held-out-faces" if crop["photo"] in held_out else work
        (folder / crop["image"]).parent.mkdir(parents=True, exist_ok=True)
        source, target = data / "faces" / crop["image"], folder / crop["image"]
        if source.parent.name == "turned":
            centred = centred_on_head(source, float(crop["yaw"]))
            centred.save(target.with_suffix(".png"))
            copies = 2 if abs(float(crop["yaw"])) >= PROFILE_YAW else 1
            for copy in range(copies if folder == work else 0):
                centred.save(work / "turned-again" / f"{target.stem}-{copy}.png")
        else:
            shutil.copyfile(source, target)

    write(work / "scenes.csv", [r for r in rows if Path(r["image"]).stem not in held_out], scenes)
    unseen = [
        row | {"ignore": str(int(float(row["width"]) < LEAST_WIDTH)) if row["width"] else ""}
        for row in rows
        if Path(row["image"]).stem in held_out
    ]
    write(work / "held-out.csv", unseen + read(scenes / "validation.csv"), scenes)


if __name__ == "__main__":
    split(Path(sys.argv[1]), Path(sys.argv[2]))
