"""The user's pictures, found and read through once before any long work starts."""

import hashlib
import os
from collections.abc import Iterable, Sequence
from concurrent.futures import Executor
from itertools import batched
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from vjface.crops import box_in_crop
from vjface.errors import OptionError, VjfaceError
from vjface.formats.annotations import load_truth
from vjface.formats.folders import AnyPath, find_images, is_image
from vjface.formats.images import load_grey
from vjface.formats.opencv_training import read_background_list, read_vec
from vjface.parallel import ordered_map
from vjface.training.options import TrainingOptions
from vjface.training.progress import Notice, Progress, Step

# A file or folder, an array of one image or of several, or a sequence of those.
type Images = AnyPath | np.ndarray | Sequence[Any]

_NO_BOXES, _NO_FLAGS = np.empty((0, 4)), np.empty(0, bool)
_FILES_A_TASK = 64


class Picture(NamedTuple):
    """A file or an array of `size` (width, height), with (N, 4) boxes and (N,) ignore flags.

    `name` is what the user knows it by. Copies have the same `digest`, whatever their format.
    """

    name: str
    image: str | np.ndarray
    size: tuple[int, int]
    digest: bytes
    boxes: np.ndarray = _NO_BOXES
    ignore: np.ndarray = _NO_FLAGS

    @property
    def objects(self) -> np.ndarray:
        """The (N, 4) boxes that are not to be ignored."""
        return self.boxes.compress(~self.ignore, axis=0)

    def with_objects(self, boxes: np.ndarray) -> Picture:
        return self._replace(boxes=boxes, ignore=np.zeros(len(boxes), bool))


class Sources(NamedTuple):
    """What each option of `train` holds. A crop in `faces` has its object's box.

    `is_vec` says that all of the crops come from OpenCV's sample files.
    """

    faces: list[Picture]
    non_faces: list[Picture]
    scenes: list[Picture]
    validation: list[Picture]
    example: list[Picture]
    is_vec: bool

    def fingerprints(self) -> dict[str, str]:
        """A digest of each option's pictures, whatever their files are called."""
        return {
            option: hashlib.sha256(
                b"".join(p.digest + p.boxes.tobytes() + p.ignore.tobytes() for p in pictures)
            ).hexdigest()
            for option, pictures in self._asdict().items()
            if isinstance(pictures, list)
        }


class Reader(NamedTuple):
    """Decodes each picture, so that a damaged one raises VjfaceError now and not hours later."""

    options: TrainingOptions
    executor: Executor | None
    progress: Progress

    def sources(
        self,
        faces: Images,
        non_faces: Images,
        scenes: Images,
        validation: Images,
        example: Images,
        images: AnyPath | None,
    ) -> Sources:
        """`images` is the folder that the names in `scenes` and `validation` start from."""
        crops, backgrounds = self._listed(faces, "--faces"), self._listed(non_faces, "--non-faces")
        examples, truths = self._listed(example, "--example"), _each(scenes)
        if not (crops or truths or examples):
            raise OptionError(
                "no positives: give --scenes with boxed objects, --faces or --example"
            )
        if crops and examples:
            raise OptionError("give --faces or --example, not both")
        if not backgrounds and (examples or not truths):
            raise OptionError(f"no negatives: give --non-faces{'' if examples else ' or --scenes'}")
        for option, positives in (("--faces", crops), ("--example", examples)):
            if both := sorted(_files(positives) & _files(backgrounds)):
                raise VjfaceError(f"{both[0]}: is among both {option} and --non-faces")
        return Sources(
            [
                crop.with_objects(np.array([box_in_crop(crop.size[::-1], self.options.margin)]))
                for crop in self._read(crops)
            ],
            self._read(backgrounds),
            self._boxed(truths, images, "train"),
            self._boxed(_each(validation), images, "validation"),
            self._read(examples),
            bool(crops) and all(map(_is_vec, _each(faces))),
        )

    def _listed(self, given: Images, option: str) -> list[tuple[str, Any]]:
        """Each image under its name."""
        listed: list[tuple[str, Any]] = []
        for source in _each(given):
            found: Iterable[Any] = [np.asarray(source)]
            if isinstance(source, str | os.PathLike):
                found = self._images_at(os.fspath(source), option)
            for image in found:
                holder = source if _is_vec(source) else option
                name = image if isinstance(image, str) else f"{holder} image {len(listed) + 1}"
                listed.append((name, image))
        return listed

    def _images_at(self, path: str, option: str) -> list[Any]:
        if _is_vec(path):
            return list(read_vec(path, self.options.window))
        is_list = Path(path).is_file() and not is_image(path)
        found = read_background_list(path) if is_list else list(find_images(path))
        if not found:
            raise VjfaceError(f"{option} {path}: holds no images")
        return found

    def _boxed(self, files: list[Any], images: AnyPath | None, part: Any) -> list[Picture]:
        if not files:
            return []
        truth = load_truth(files, images, self.options.class_name, part)
        for note in truth.notes:
            self.progress(Notice(note))
        each = truth.by_image()
        pictures = self._read([(str(path), str(path)) for path, _, _ in each])
        return [
            picture._replace(boxes=boxes, ignore=ignore)
            for picture, (_, boxes, ignore) in zip(pictures, each, strict=True)
        ]

    def _read(self, named: list[tuple[str, Any]]) -> list[Picture]:
        pictures: list[Picture] = []
        for some in ordered_map(
            self.executor, _examine, batched(named, _FILES_A_TASK, strict=False)
        ):
            pictures += some
            self.progress(Step("Reading pictures", len(pictures), len(named)))
        return pictures


def _each(given: Images) -> list[Any]:
    if isinstance(given, np.ndarray) and given.dtype.kind not in "OU":
        is_one = given.ndim < 3 or (given.ndim == 3 and given.shape[2] <= 4)
        return [given] if is_one else list(given)
    return [given] if isinstance(given, str | os.PathLike) else list(given)


def _is_vec(source: Any) -> bool:
    is_path = isinstance(source, str | os.PathLike)
    return is_path and Path(source).suffix.lower() == ".vec" and not Path(source).is_dir()


def _files(named: list[tuple[str, Any]]) -> set[str]:
    return {os.path.abspath(image) for _, image in named if isinstance(image, str)}  # noqa: PTH100


def _examine(named: Iterable[tuple[str, Any]]) -> list[Picture]:
    pictures = []
    for name, image in named:
        grey = np.ascontiguousarray(load_grey(image))
        digest = hashlib.sha256(grey.data).digest()[:8]
        pictures.append(Picture(name, image, (grey.shape[1], len(grey)), digest))
    return pictures
