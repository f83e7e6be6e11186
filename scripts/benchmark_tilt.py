"""`--max-tilt 180` on pictures turned by random angles: faces found, and time against upright.

python scripts/benchmark_tilt.py DATA/mit-cmu/boxes.csv WORK
"""

import argparse
import time
from pathlib import Path

import numpy as np
from PIL import Image

import vjface
from vjface.boxes import turned
from vjface.formats.annotations import read_truth


def write_turned(truth: Path, work: Path) -> list[Path]:
    """Turned copies of the pictures, and their boxes in WORK/boxes.csv."""
    rng, files, lines = np.random.default_rng(0), [], ["image,x,y,width,height"]
    for number, each in enumerate(read_truth(truth)):
        picture, angle = Image.open(each.path).convert("L"), rng.uniform(-180, 180)
        copy = picture.rotate(angle, Image.Resampling.BICUBIC, expand=True)
        files.append(work / f"{number}.png")
        copy.save(files[-1])
        lines += [] if len(each.boxes) else [f"{number}.png,,,,"]
        for x, y, width, height in each.boxes:
            centre = complex(x + width / 2, y + height / 2) - complex(*picture.size) / 2
            corner = turned(centre, angle) + complex(copy.width - width, copy.height - height) / 2
            lines.append(f"{number}.png,{corner.real},{corner.imag},{width},{height}")
    (work / "boxes.csv").write_text("\n".join(lines))
    return files


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("truth", type=Path)
    parser.add_argument("work", type=Path)
    arguments = parser.parse_args()
    arguments.work.mkdir(parents=True, exist_ok=True)
    images = {
        file: Image.open(file).copy() for file in write_turned(arguments.truth, arguments.work)
    }
    for max_tilt in (0, 180):
        detector, start = vjface.Detector(max_tilt=max_tilt, min_score=0.1), time.process_time()
        found = {file: detector(image) for file, image in images.items()}
        seconds = time.process_time() - start
        result = vjface.evaluate_images(arguments.work / "boxes.csv", detections=found, resamples=0)
        recall = result.recall_at_false_positives[10]
        print(f"--max-tilt {max_tilt}: {recall:.1%} at 10 false positives, in {seconds:.1f} s")


if __name__ == "__main__":
    main()
