"""A model in vjface against its export in OpenCV, on boxed photographs.

    python scripts/benchmark_export.py DATA/mit-cmu/boxes.csv [--model MODEL]

OpenCV searches at step 1.1, ranks by neighbour count, and reports the whole window as the box.
"""

import argparse
import tempfile
from pathlib import Path

import cv2
import numpy as np

import vjface
from vjface.boxes import Detections
from vjface.formats.annotations import read_truth
from vjface.formats.images import load_grey
from vjface.formats.models import for_opencv


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("truth")
    parser.add_argument("--model")
    arguments = parser.parse_args()
    cascade = for_opencv(vjface.load_model(arguments.model))
    with tempfile.TemporaryDirectory() as folder:
        vjface.save_model(cascade, Path(folder) / "model.xml")
        classifier = cv2.CascadeClassifier(str(Path(folder) / "model.xml"))
    found = {}
    for image in read_truth(arguments.truth):
        boxes, counts = classifier.detectMultiScale2(load_grey(image.path), 1.1, 1)
        found[image.path] = Detections(np.reshape(boxes, (-1, 4)), np.ravel(counts))

    without_context = (0, 0, *np.divide(cascade.box[2:], cascade.window))
    runs = {
        "vjface": {"model": cascade},
        "OpenCV": {"detections": found},
        "OpenCV, context cut off": {"detections": found, "adjust_boxes": without_context},
    }
    for name, options in runs.items():
        result = vjface.evaluate_images(arguments.truth, resamples=0, **options)
        print(f"{name}: {result.recall_at_false_positives[50]:.1%} at 50 false positives")


if __name__ == "__main__":
    main()
