"""`vjface detect`."""

import gc
import io
import sys
from collections.abc import Generator, Iterable, Iterator
from concurrent.futures import Executor
from contextlib import closing, contextmanager, nullcontext
from functools import partial
from itertools import chain, filterfalse
from pathlib import Path
from typing import Any, TextIO

import click

from vjface.batch import FILES_AHEAD, FileResult, detect_file, detect_files
from vjface.cli.common import (
    BUNDLED,
    Numbers,
    jobs_option,
    model_file,
    progress_bar,
    refuse_overwriting,
    say,
    say_error,
)
from vjface.detector import Detector, Region, check_region
from vjface.errors import OptionError, VjfaceError
from vjface.formats.annotations.writers import FORMATS, Result, write_detections
from vjface.formats.atomic import replacing
from vjface.formats.folders import IMAGE_SUFFIXES, find_images
from vjface.parallel import ordered_map, worker_pool
from vjface.report.pictures import PictureFolders, with_unique_names

_FORMAT_OF_SUFFIX = {".csv": "csv", ".json": "json"}
_FOLDER = click.Path(file_okay=False, path_type=Path)


@click.command("detect")
@click.argument("paths", metavar="PATH...", nargs=-1, required=True)
@click.option(
    "--model",
    metavar="MODEL",
    default=BUNDLED,
    help=f"A vjface JSON or OpenCV XML cascade, or '{BUNDLED}' for the bundled face model.",
)
@click.option(
    "-o",
    "--output",
    type=click.Path(dir_okay=False, readable=False, allow_dash=True),
    default="-",
    show_default="stdout",
    help="Where to write the boxes.",
)
@click.option(
    "--format",
    "format_name",
    type=click.Choice(FORMATS, case_sensitive=False),
    show_default="csv or json if -o ends so, else table",
    help="How to write them.",
)
@click.option(
    "--min-score",
    type=float,
    metavar="P",
    show_default="the model's",
    help="Least score, from 0 to 1. Lower finds more, with more false boxes.",
)
@click.option(
    "--min-neighbors",
    type=int,
    metavar="N",
    show_default="off",
    help="As in OpenCV, keep boxes of more than N windows. Replaces the model's least score.",
)
@click.option(
    "--min-size",
    type=float,
    metavar="PX",
    show_default="the window's",
    help="Least box width. Larger is faster.",
)
@click.option(
    "--max-size", type=float, metavar="PX", show_default="no limit", help="Greatest box width."
)
@click.option(
    "--scale-factor",
    type=float,
    metavar="F",
    show_default="the model's",
    help="Ratio between the sizes searched. Larger is faster and misses more.",
)
@click.option(
    "--region",
    type=Numbers("X,Y,W,H", int),
    show_default="all of it",
    help="Search this part of each image. Boxes stay in the whole image's frame.",
)
@click.option("--draw", type=_FOLDER, metavar="DIR", help="Save each image with its boxes drawn.")
@click.option("--crops", type=_FOLDER, metavar="DIR", help="Save each box as an image.")
@jobs_option
def command(
    paths: tuple[str, ...],
    model: str,
    output: str,
    format_name: str | None,
    region: Region | None,
    draw: Path | None,
    crops: Path | None,
    jobs: int,
    **search_options: Any,
) -> None:
    """Find faces, or a model's objects, in images and folders.

    A file that cannot be read is named and skipped, and the exit status is then 1.

    \b
    Examples:
      vjface detect photo.jpg --draw boxed
      vjface detect photos --min-size 60 -o faces.csv
    """
    check_region(region)
    # The model is many small objects that live to the end; collecting among them only takes time.
    gc.disable()
    try:
        detector = Detector(model_file(model), **search_options)
        gc.freeze()
    finally:
        gc.enable()
    folders = PictureFolders(draw, crops) if draw or crops else None
    total = _check_inputs(paths, model, output, folders)
    for folder in filter(None, (draw, crops)):
        folder.mkdir(parents=True, exist_ok=True)
    format_name = format_name or _FORMAT_OF_SUFFIX.get(Path(output).suffix.lower(), "table")

    tally = _Tally()
    with (
        _open_output(output) as stream,
        worker_pool(min(jobs, total)) as pool,
        closing(_with_progress(_results(paths, detector, region, folders, pool), total)) as results,
    ):
        write_detections(tally.readable(results), stream, format_name)
        if tally.skipped == total and output != "-":
            raise VjfaceError(f"no image could be read, so {output} was not written")
    if tally.skipped:
        if total > 1:
            say(f"Skipped {tally.skipped} of {total} files.")
        sys.exit(1)


def _check_inputs(
    paths: tuple[str, ...], model: str, output: str, folders: PictureFolders | None
) -> int:
    """Count the images, and refuse before any work if an output could replace an input."""
    if output != "-":
        if not output or output.endswith(("/", "\\")):
            raise OptionError(f"-o {output!r}: expected the name of a file, not of a folder")
        refuse_overwriting(output, chain([model], find_images(paths)))
        if output.lower().endswith(IMAGE_SUFFIXES):
            raise OptionError(f"-o {output}: this option writes text; for pictures use --draw DIR")
    total = 0
    for path in find_images(paths):
        total += 1
        if folders and folders.might_write(path):
            raise OptionError(
                f"--draw or --crops could overwrite the input {path}; "
                "choose a folder outside the inputs, or remove the earlier results"
            )
    if not total:
        raise VjfaceError(f"{', '.join(paths)}: no images found")
    return total


@contextmanager
def _open_output(output: str) -> Iterator[TextIO]:
    # A name that is not valid UTF-8 is written as the bytes that it has on disk.
    text: dict[str, Any] = {"encoding": "utf-8", "errors": "surrogateescape"}
    if output == "-":
        if isinstance(sys.stdout, io.TextIOWrapper):
            sys.stdout.reconfigure(**text)
        yield sys.stdout
        return
    with replacing(output) as scratch, scratch.open("w", newline="", **text) as file:
        yield file


def _results(
    paths: tuple[str, ...],
    detector: Detector,
    region: Region | None,
    folders: PictureFolders | None,
    pool: Executor,
) -> Iterator[FileResult]:
    if not folders:
        return detect_files(paths, detector, pool, region=region)
    # The walk may come upon pictures that this run has just written.
    inputs = filterfalse(folders.might_write, find_images(paths))
    task = partial(_detect_and_save, detector=detector, region=region, folders=folders)
    return ordered_map(pool, task, with_unique_names(inputs), FILES_AHEAD)


def _detect_and_save(
    path_and_name: tuple[str, str],
    detector: Detector,
    region: Region | None,
    folders: PictureFolders,
) -> FileResult:
    path, name = path_and_name
    result = detect_file(path, detector, region)
    if not result.error:
        folders.save(path, name, result.detections)
    return result


def _with_progress(results: Iterator[FileResult], total: int) -> Generator[FileResult]:
    if total == 1 or not sys.stderr.isatty():
        yield from results
        return
    with progress_bar(total=total, unit="image") as bar:
        for result in results:
            # Rows printed on the same terminal must not run into the bar.
            with bar.external_write_mode() if sys.stdout.isatty() else nullcontext():
                yield result
            bar.update()


class _Tally:
    """Counts the files that were skipped."""

    skipped = 0

    def readable(self, results: Iterable[FileResult]) -> Iterator[Result]:
        for result in results:
            if result.error:
                self.skipped += 1
                say_error(result.error)
            else:
                yield result.path, result.size, result.detections
