"""Detect in many files, in order, on any Executor."""

from collections.abc import Generator, Iterable
from concurrent.futures import Executor
from dataclasses import dataclass
from functools import partial

import numpy as np

from vjface.boxes import Detections
from vjface.detector import Detector, Region, check_region
from vjface.errors import VjfaceError
from vjface.formats.folders import AnyPath, find_images
from vjface.formats.images import load_grey
from vjface.parallel import ordered_map

FILES_AHEAD = 256


@dataclass(frozen=True)
class FileResult:
    """One file's outcome. `size` is the upright width and height.

    If the file could not be searched, `error` names it and the cause, and there are no boxes.
    """

    path: str
    size: tuple[int, int]
    detections: Detections
    error: str | None = None


def detect_files(
    paths: AnyPath | Iterable[AnyPath],
    detector: Detector | None = None,
    executor: Executor | None = None,
    *,
    region: Region | None = None,
    ahead: int = FILES_AHEAD,
) -> Generator[FileResult]:
    """Yield a result for each file, and each picture under each folder, in order.

    The executor's workers read the files. At most `ahead` are submitted at a time, so memory
    does not grow with the batch; set it above the count of workers.
    """
    check_region(region)
    search = partial(detect_file, detector=detector or Detector(), region=region)
    return ordered_map(executor, search, find_images(paths), ahead)


def detect_file(path: str, detector: Detector, region: Region | None = None) -> FileResult:
    """Search one file. A failure is part of the result, so that a batch can go on."""
    try:
        grey = load_grey(path)
    except VjfaceError as error:
        return _failure(path, str(error))
    try:
        return FileResult(path, (grey.shape[1], grey.shape[0]), detector(grey, region))
    except VjfaceError as error:
        return _failure(path, f"{path}: {error}")
    except MemoryError:
        return _failure(path, f"{path}: not enough memory to search the image")


def _failure(path: str, error: str) -> FileResult:
    return FileResult(path, (0, 0), Detections(np.empty((0, 4)), np.empty(0)), error)
