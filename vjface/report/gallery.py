"""Small pictures of a detector's mistakes."""

import io
from collections import defaultdict
from pathlib import Path
from typing import NamedTuple

import numpy as np
from PIL import Image, ImageDraw

from vjface.errors import VjfaceError
from vjface.evaluation.image_result import ImageResult
from vjface.evaluation.matching import FALSE_POSITIVE
from vjface.formats.images import load_colour

GALLERY_SIZE = 24
_SIDE = 128
_CONTEXT = 2.0
_TRUE, _IGNORED, _DETECTED = "#00d26a", "#aaaaaa", "#ff4d2e"


class Mistake(NamedTuple):
    """`picture` is a JPEG of the box and its surroundings, if the image could be read."""

    name: str
    box: np.ndarray
    caption: str
    picture: bytes | None


def false_positives(result: ImageResult) -> list[Mistake]:
    """The most confident ones."""
    found = result.found
    rows = np.flatnonzero(result.outcomes == FALSE_POSITIVE)
    order = np.argsort(-found.scores.take(rows), kind="stable")
    rows = rows.take(order)[:GALLERY_SIZE]
    captions = [f"score {score:.4g}" for score in found.scores[rows]]
    return _illustrate(result, found.images[rows], found.boxes[rows], captions, _DETECTED)


def missed_faces(result: ImageResult) -> list[Mistake]:
    """Those missed at the best-F1 threshold: from the lowest score, then from the largest."""
    truth, scores = result.truth, result.truth_scores
    rows = np.flatnonzero(result.missed)
    widths = truth.boxes[rows, 2]
    order = np.lexsort((-widths, scores.take(rows)))
    rows = rows.take(order)[:GALLERY_SIZE]
    captions = [f"found at {each:.4g}" if each > -np.inf else "not found" for each in scores[rows]]
    return _illustrate(result, truth.images[rows], truth.boxes[rows], captions, _TRUE)


def _illustrate(
    result: ImageResult, images: np.ndarray, boxes: np.ndarray, captions: list[str], colour: str
) -> list[Mistake]:
    rows_in = defaultdict(list)
    for row, image in enumerate(images):
        rows_in[image].append(row)
    pictures: dict[int, bytes] = {}
    for image, rows in rows_in.items():
        if photo := _photo(result.truth.paths[image]):
            around = _boxes_around(result, image, with_detections=colour == _TRUE)
            for row in rows:
                pictures[row] = _thumbnail(photo, boxes[row], [*around, (boxes[row], colour)])
    return [
        Mistake(result.truth.names[image], boxes[row], captions[row], pictures.get(row))
        for row, image in enumerate(images)
    ]


def _photo(path: Path) -> Image.Image | None:
    try:
        return load_colour(path)
    except VjfaceError:
        # Scoring a file of detections needs no images.
        return None


def _boxes_around(
    result: ImageResult, image: int, with_detections: bool
) -> list[tuple[np.ndarray, str]]:
    """The other side's boxes, which show a near miss or a duplicate for what it is."""
    truth, found = result.truth, result.found
    if with_detections:
        least = result.best_f1["threshold"]
        confident = found.scores >= (-np.inf if least is None else least)
        return [(box, _DETECTED) for box in found.boxes[(found.images == image) & confident]]
    rows = np.flatnonzero(truth.images == image)
    return [(truth.boxes[row], _IGNORED if truth.ignore[row] else _TRUE) for row in rows]


def _thumbnail(photo: Image.Image, box: np.ndarray, drawn: list[tuple[np.ndarray, str]]) -> bytes:
    side = max(_CONTEXT * box[2:].max(), 8)
    corner, scale = box[:2] + (box[2:] - side) / 2, _SIDE / side
    start, end = (np.clip(each, 0, photo.size) for each in (corner, corner + side))
    picture = Image.new("RGB", (_SIDE, _SIDE), "#303030")
    (width, height), (x, y) = np.rint([(end - start) * scale, (start - corner) * scale]).astype(int)
    if width and height:
        picture.paste(photo.resize((width, height), box=(*start, *end)), (x, y))
    pen = ImageDraw.Draw(picture)
    for other, colour in drawn:
        # From a corner and the sides to two corners.
        corners = (other.reshape(2, 2).cumsum(axis=0) - corner) * scale
        pen.rectangle(corners.clip(-4, _SIDE + 4).ravel().tolist(), outline=colour, width=2)
    jpeg = io.BytesIO()
    picture.save(jpeg, "JPEG", quality=85, subsampling=0)
    return jpeg.getvalue()
