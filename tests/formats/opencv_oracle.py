"""OpenCV's own answers, and windows that put a cascade to the test."""

import struct
from functools import cache
from pathlib import Path
from xml.etree import ElementTree

import cv2
import numpy as np

from tests.photographs import PHOTOS
from vjface.boxes import iou
from vjface.formats.images import load_grey

CASCADES = {
    file.stem.removeprefix("haarcascade_"): file
    for file in sorted(Path(cv2.data.haarcascades).glob("*.xml"))
}


@cache
def photographs():
    return [load_grey(file) for file in sorted(PHOTOS.glob("*.jpg"))]


def cut_to_stages(source, count, target):
    """Copy an XML cascade with only its first stages, without our reader or writer."""
    document = ElementTree.parse(source)
    del document.getroot()[0].find("stages")[count:]
    document.write(target, xml_declaration=True)
    return target


def vec_bytes(samples, count=None):
    header = struct.pack("<iihh", count or len(samples), samples[0].size, 0, 0)
    return header + b"".join(b"\0" + sample.astype("<i2").tobytes() for sample in samples)


def opencv_accepts(file, patches):
    """(N,) verdicts. An image of the window's size is one window."""
    classifier = cv2.CascadeClassifier(str(file))
    return np.array([len(classifier.detectMultiScale(p, 2, minNeighbors=0)) > 0 for p in patches])


def has_contrast(patches):
    return patches[:, 1:-1, 1:-1].std(axis=(1, 2)) > 10


def photo_windows(window, count, rng):
    """(count, H, W) windows from the sample photographs, at several sizes."""
    patches = []
    for grey in photographs():
        for step in (1, 3, 5):
            views = np.lib.stride_tricks.sliding_window_view(grey[::step, ::step], window[::-1])
            patches.append(views[tuple(rng.integers(views.shape[:2], size=(count // 8, 2)).T)])
    return rng.permutation(np.concatenate(patches))[:count]


def borderline_windows(scanner, count, rng):
    """Windows around the point where the whole cascade starts to accept.

    Photographs give almost none, so breed one that passes, then add more and more noise to it.
    """
    window = scanner.cascade.window
    tries = (_bred(scanner, photo_windows(window, 2000, rng), rng) for _ in range(20))
    accepted = next(patch for patch in tries if patch is not None)
    strengths = np.geomspace(0.2, 40, count)[:, None, None]
    return _as_grey(accepted + rng.normal(size=(count, *window[::-1])) * strengths)


def _bred(scanner, brood, rng):
    """A window that passes every stage, or None if the brood gets stuck."""
    record, stuck = -np.inf, 0
    while stuck < 150:
        ranks = scanner.rank_windows(brood)
        best = brood[np.argsort(-ranks, kind="stable")[:8]]
        if ranks.max() >= len(scanner.cascade.stages):
            return best[0]
        record, stuck = ranks.max(), 0 if ranks.max() > record else stuck + 1
        brood = np.concatenate([best, _with_blots(best.repeat(12, axis=0), rng)])
    return None


def _with_blots(patches, rng):
    count, height, width = patches.shape
    side = int(rng.integers(1, 5))
    blots = rng.normal(0, 12, (count, height // side + 1, width // side + 1))
    blots *= rng.random(blots.shape) < 0.15
    return _as_grey(patches + blots.repeat(side, 1).repeat(side, 2)[:, :height, :width])


def _as_grey(values):
    return values.round().clip(0, 255).astype(np.uint8)


def shared_boxes(file, detector, images):
    """How many boxes OpenCV gives at minNeighbors=5, and how many of them the detector finds."""
    classifier = cv2.CascadeClassifier(str(file))
    given = found = 0
    for grey in images:
        theirs = np.reshape(classifier.detectMultiScale(grey, 1.1, 5), (-1, 1, 4))
        given += len(theirs)
        found += int((iou(theirs, detector(grey).boxes) > 0.6).any(axis=1).sum())
    return given, found
