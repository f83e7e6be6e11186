"""The user's files, found, checked and split before any long work starts."""

import hashlib
import os
from collections.abc import Iterable, Sequence
from concurrent.futures import Executor
from pathlib import Path
from typing import NamedTuple

import numpy as np

from vjface.errors import OptionError, VjfaceError
from vjface.formats.annotations import read_truth
from vjface.formats.folders import AnyPath, find_images
from vjface.formats.images import image_size
from vjface.formats.opencv_training import read_background_list
from vjface.parallel import ordered_map

_NO_BOXES, _NO_FLAGS = np.empty((0, 4)), np.empty(0, bool)
_FILES_A_TASK = 256


class Picture(NamedTuple):
    """An image file of `size` (width, height), with (N, 4) boxes and their (N,) ignore flags."""

    path: str
    size: tuple[int, int]
    checksum: bytes
    boxes: np.ndarray = _NO_BOXES
    ignore: np.ndarray = _NO_FLAGS


class Sources(NamedTuple):
    """`crops` and `vec_files` hold faces; `scenes` and `validation` are boxed photographs."""

    crops: list[Picture]
    vec_files: list[str]
    backgrounds: list[Picture]
    scenes: list[Picture]
    validation: list[Picture]

    def fingerprints(self) -> dict[str, str]:
        """A digest of what each option holds, whatever its files are called."""

        def digest(pictures: list[Picture], files: Iterable[str] = ()) -> str:
            parts = [p.checksum + p.boxes.tobytes() + p.ignore.tobytes() for p in pictures]
            return hashlib.sha256(b"".join([*parts, *map(_checksum, files)])).hexdigest()

        return {
            "faces": digest(self.crops, self.vec_files),
            "non_faces": digest(self.backgrounds),
            "scenes": digest(self.scenes),
            "validation": digest(self.validation),
        }


def gather(
    faces: Sequence[AnyPath],
    non_faces: Sequence[AnyPath],
    scenes: Sequence[AnyPath],
    validation: Sequence[AnyPath],
    images: AnyPath | None,
    class_name: str | None,
    executor: Executor | None,
) -> Sources:
    """List every input. Raises VjfaceError at the first that is missing or is not an image."""
    if not faces and not scenes:
        raise OptionError("no positives: give --faces, or --scenes with boxed objects")
    if not non_faces and not scenes:
        raise OptionError("no negatives: give --non-faces or --scenes")

    def checked(paths: list[str]) -> list[Picture]:
        tasks = [paths[i : i + _FILES_A_TASK] for i in range(0, len(paths), _FILES_A_TASK)]
        return [picture for part in ordered_map(executor, _examine, tasks) for picture in part]

    def boxed(truth_files: Sequence[AnyPath]) -> list[Picture]:
        truths = read_truth(truth_files, images, class_name) if truth_files else []
        pictures = checked([str(truth.path) for truth in truths])
        return [
            picture._replace(boxes=truth.boxes, ignore=truth.ignore)
            for picture, truth in zip(pictures, truths, strict=True)
        ]

    vec_files = [os.fspath(path) for path in faces if _is_file_of(path, ".vec")]
    folders = [path for path in faces if not _is_file_of(path, ".vec")]
    crops, backgrounds = _listed(folders, "--faces"), _listed(non_faces, "--non-faces")
    if both := sorted({*map(os.path.abspath, crops)} & {*map(os.path.abspath, backgrounds)}):
        raise VjfaceError(f"{both[0]}: is among both --faces and --non-faces")
    return Sources(
        checked(crops), vec_files, checked(backgrounds), boxed(scenes), boxed(validation)
    )


def held_out_mask(count: int, share: float, most: int, rng: np.random.Generator) -> np.ndarray:
    """A (count,) mask of about `share` of the items, and about `most` at the most.

    Items go in short runs, as neighbouring files are often near copies of each other.
    """
    run = 1 + count // 400
    runs = -(-count // run)
    chosen = rng.permutation(runs) < round(min(count * share, most) / run)
    return np.repeat(chosen, run)[:count]


def _is_file_of(path: AnyPath, suffix: str) -> bool:
    return Path(path).suffix.lower() == suffix and not Path(path).is_dir()


def _listed(paths: Sequence[AnyPath], option: str) -> list[str]:
    listed = []
    for path in paths:
        found = read_background_list(path) if _is_file_of(path, ".txt") else [*find_images(path)]
        if not found:
            raise VjfaceError(f"{option} {path}: holds no images")
        listed += found
    return listed


def _examine(paths: list[str]) -> list[Picture]:
    return [Picture(path, image_size(path), _checksum(path)) for path in paths]


def _checksum(path: str) -> bytes:
    """The length and first 16 KB tell files apart without reading a large collection whole."""
    with Path(path).open("rb") as file:
        start = file.read(1 << 14) + str(file.seek(0, os.SEEK_END)).encode()
    return hashlib.sha256(start).digest()[:8]
