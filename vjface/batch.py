"""Detect in many files, in order, on any Executor."""

from collections.abc import Generator, Iterable
from concurrent.futures import Executor
from contextlib import closing
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from vjface.boxes import Detections
from vjface.detector import Detector, Region, check_region
from vjface.errors import VjfaceError
from vjface.formats.folders import AnyPath, find_images
from vjface.formats.image_files import PictureFile, open_picture
from vjface.formats.images import as_pixels, load_page
from vjface.parallel import ordered_map

FILES_AHEAD = 256


@dataclass(frozen=True)
class FileResult:
    """The outcome for one `page`, from 1, of a file's `pages`. `size` is its upright size.

    If it could not be searched, `error` names the file and the cause, and there are no boxes.
    """

    path: str
    size: tuple[int, int]
    detections: Detections
    error: str | None = None
    page: int = 1
    pages: int = 1


def detect_files(
    paths: AnyPath | Iterable[AnyPath],
    detector: Detector | None = None,
    executor: Executor | None = None,
    *,
    region: Region | None = None,
    first_page_only: bool = False,
    ahead: int = FILES_AHEAD,
) -> Generator[FileResult]:
    """Yield a result for each page of each file, and of each picture under each folder, in order.

    The executor's workers read the files. At most `ahead` are submitted at a time, so memory
    does not grow with the batch; set it above the count of workers.
    """
    check_region(region)
    detector = detector or Detector()
    search = partial(_detect_pages, detector=detector, region=region, only_first=first_page_only)
    return _flattened(ordered_map(executor, search, find_images(paths), ahead))


def detect_file(path: str, detector: Detector, region: Region | None = None) -> FileResult:
    return _detect_pages(path, detector, region, True)[0]


def _flattened(files: Generator[list[FileResult]]) -> Generator[FileResult]:
    with closing(files):
        for pages in files:
            yield from pages


def _detect_pages(
    path: str, detector: Detector, region: Region | None, only_first: bool
) -> list[FileResult]:
    """A failure is part of the result, so that a batch can go on."""
    try:
        with open_picture(path) as file:
            pages = len(file)
            return [
                replace(_detect_page(file, page, detector, region), page=page, pages=pages)
                for page in range(1, 2 if only_first else pages + 1)
            ]
    except VjfaceError as error:
        return [_failure(path, str(error))]


def _detect_page(
    file: PictureFile, page: int, detector: Detector, region: Region | None
) -> FileResult:
    path = file.name
    try:
        picture = load_page(file, page, "L")
    except VjfaceError as error:
        return _failure(path, str(error))
    try:
        return FileResult(path, picture.size, detector(as_pixels(picture), region))
    except VjfaceError as error:
        return _failure(path, f"{path}: {error}")
    except MemoryError:
        return _failure(path, f"{path}: not enough memory to search the image")


def _failure(path: str, error: str) -> FileResult:
    return FileResult(path, (0, 0), Detections(np.empty((0, 4)), np.empty(0)), error)
