"""Small files in the working folder, as labelling tools and detectors write them."""

import json
import os
from pathlib import Path

from PIL import Image

from tests.formats.annotations import samples
from tests.formats.annotations.samples import SIZE, write
from vjface.formats.annotations import load_truth
from vjface.formats.annotations.detections import read_detections

CAT, DOG = [20, 30, 40, 40], [120, 30, 40, 40]
CSV = "image,x,y,width,height"
LABEL = "0 0.2 0.5 0.2 0.4"


def picture(name, size=SIZE, orientation=1):
    exif = Image.Exif()
    exif[0x0112] = orientation
    Image.new("L", size).save(write(Path(name), ""), exif=exif)


def file(text, name="t.txt"):
    """A " / " is a line break."""
    text = text if isinstance(text, str) else json.dumps(text)
    return write(Path(name), os.fsencode(text.replace(" / ", "\n")))


def boxes(path, class_name=None, **options):
    truth = load_truth(path, class_name=class_name, **options)
    assert all(each.is_file() for each in truth.paths)
    return truth.boxes[~truth.ignore].round(3).tolist()


def coco(image=(), cat=(), names=("cat", "dog"), **changes):
    document = {
        "images": [{"id": 1, "file_name": "a.jpg", **dict(image)}],
        "categories": [{"id": n, "name": name} for n, name in enumerate(names, 1)],
        "annotations": [
            {"image_id": 1, "category_id": 1, "bbox": CAT, **dict(cat)},
            {"image_id": 1, "category_id": 2, "bbox": DOG},
        ],
    }
    return file(document | changes, "t.json")


def results(image_id=1, categories=(1, 2), **more):
    pairs = zip(categories, (CAT, DOG), strict=False)
    entries = [
        {"image_id": image_id, "category_id": category, "bbox": box, "score": 1, **more}
        for category, box in pairs
    ]
    return file(entries, "r.json")


def found(detections, truth, class_name=None):
    return read_detections(detections, load_truth(truth, class_name=class_name)).boxes.tolist()


def voc(name="a.jpg", box=CAT, size=None, at="a.xml"):
    stated = "<size><width>{}</width><height>{}</height></size>".format(*size) if size else ""
    return file(samples.voc(name, [box], "cat").replace("<object>", f"{stated}<object>"), at)
