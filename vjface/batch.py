"""Detect in many files, in order, on any Executor."""

from collections.abc import Callable, Generator, Iterable, Sequence
from concurrent.futures import Executor
from contextlib import ExitStack, closing
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

import numpy as np

from vjface.boxes import Detections
from vjface.detector import Detector, Region, check_region
from vjface.errors import VjfaceError
from vjface.formats.folders import AnyPath
from vjface.formats.image_files import BatchFile, PictureFile, name_of, open_picture, read_if_piped
from vjface.formats.images import as_pixels, load_page
from vjface.formats.stamps import find_originals
from vjface.parallel import calls_are_cheap, grouped, ordered_map

FILES_AHEAD = 256
# Enough work for a call on a cluster to be worth its cost: a few tenths of a second.
_GROUP_FILES = 32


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


# A page's result from each detector, or else its one failure.
PageResults = list[FileResult]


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
    search = partial(
        _search_group, detector=detector or Detector(), region=region, only_first=first_page_only
    )
    most = 1 if calls_are_cheap(executor) else max(1, min(ahead // 8, _GROUP_FILES))
    sources = map(read_if_piped, find_originals(paths))
    groups = grouped(sources, most, lambda source: Path(name_of(source)).stat().st_size)
    return _flattened(ordered_map(executor, search, groups, ahead - most + 1, weight=len))


def search_file(
    source: BatchFile,
    detectors: Sequence[Detector],
    region: Region | None,
    only_first: bool = False,
    after_page: Callable[[PictureFile, PageResults], None] | None = None,
) -> list[PageResults]:
    """Search each page. A failure is part of the result, so that a batch can go on.

    `after_page` is called for each page that was searched, while the file is still open.
    """
    pages: list[PageResults] = []
    with ExitStack() as stack:
        try:
            file = stack.enter_context(open_picture(source))
            count = len(file)
        except VjfaceError as error:
            return [[_failure(name_of(source), str(error))]]
        for page in range(1, 2 if only_first else count + 1):
            results = _search_page(file, page, detectors, region)
            pages.append([replace(result, page=page, pages=count) for result in results])
            if after_page and not results[0].error:
                after_page(file, pages[-1])
    return pages


def _search_page(
    file: PictureFile, page: int, detectors: Sequence[Detector], region: Region | None
) -> PageResults:
    modes = ["RGB" if detector.needs_colour else "L" for detector in detectors]
    pixels: dict[str, np.ndarray] = {}
    results = []
    try:
        pixels = {mode: as_pixels(load_page(file, page, mode)) for mode in set(modes)}
        for detector, mode in zip(detectors, modes, strict=True):
            image = pixels[mode]
            height, width = image.shape[:2]
            results.append(FileResult(file.name, (width, height), detector(image, region)))
    except VjfaceError as error:
        # The loader's messages name the file already.
        return [_failure(file.name, f"{file.page_name(page)}: {error}" if pixels else str(error))]
    except MemoryError:
        return [_failure(file.name, f"{file.page_name(page)}: not enough memory to search it")]
    return results


def _search_group(
    group: list[BatchFile], detector: Detector, region: Region | None, only_first: bool
) -> list[FileResult]:
    files = (search_file(source, [detector], region, only_first) for source in group)
    return [result for pages in files for (result,) in pages]


def _flattened(groups: Generator[list[FileResult]]) -> Generator[FileResult]:
    with closing(groups):
        for results in groups:
            yield from results


def _failure(path: str, error: str) -> FileResult:
    return FileResult(path, (0, 0), Detections(np.empty((0, 4)), np.empty(0)), error)
