"""`vjface detect`."""

import gc
import sys
from collections.abc import Generator, Iterable, Iterator, Sequence
from contextlib import ExitStack, closing, nullcontext
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import click

from vjface.batch import FILES_AHEAD, PageResults, search_file
from vjface.cli.common import (
    BUNDLED,
    Numbers,
    jobs_option,
    model_file,
    progress_bar,
    say,
    say_error,
)
from vjface.cli.detect_outputs import (
    LABEL_FORMATS,
    as_rows,
    by_model,
    check_output,
    class_name,
    open_output,
    write_labels,
)
from vjface.detector import Detector, Region, check_region
from vjface.errors import OptionError, VjfaceError
from vjface.formats.annotations.writers import FORMATS, write_detections
from vjface.formats.image_files import BatchFile, PictureFile, has_pages, name_of, read_if_piped
from vjface.formats.stamps import find_originals
from vjface.parallel import ordered_map, worker_pool
lazy from vjface.formats.annotations.label_files import LabelFolder
lazy from vjface.report.drawing import CropShape
lazy from vjface.report.pictures import PictureFiles, PictureFolder, PictureNames

_FORMAT_OF_SUFFIX = {".csv": "csv", ".json": "json"}
_FOLDER = click.Path(file_okay=False, path_type=Path)
_WIDEST_MARGIN = 10
_LARGEST_CROP = 10_000


def _crop_size(context: click.Context, option: click.Parameter, text: str | None) -> Any:
    if text is None:
        return None
    both = text if "x" in text.lower() else f"{text}x{text}"
    size = Numbers("WxH", int, "x").convert(both, option, context)
    if not 1 <= min(size) <= max(size) <= _LARGEST_CROP:
        raise click.BadParameter(f"each side must be from 1 to {_LARGEST_CROP} pixels")
    return size


@click.command("detect")
@click.argument("paths", metavar="PATH...", nargs=-1, required=True)
@click.option(
    "--model",
    "models",
    metavar="MODEL",
    multiple=True,
    default=[BUNDLED],
    help=f"A vjface JSON or OpenCV XML cascade, or '{BUNDLED}' for the bundled face model. "
    "Repeat it to run several.",
)
@click.option(
    "-o",
    "--output",
    type=click.Path(readable=False, allow_dash=True),
    default="-",
    show_default="stdout",
    help="Where to write the boxes: a file, or a folder for yolo and voc.",
)
@click.option(
    "--format",
    "format_name",
    type=click.Choice(FORMATS + LABEL_FORMATS, case_sensitive=False),
    show_default="csv or json if -o ends so, else table",
    help="How to write them. yolo and voc are a label file an image, for a labelling tool.",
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
    help="As in OpenCV, keep boxes of more than N windows. "
    "OpenCV's cascades then give OpenCV's boxes.",
)
@click.option(
    "--min-size",
    type=float,
    metavar="PX",
    show_default="the model's",
    help="Least box width. Larger is faster.",
)
@click.option(
    "--max-size", type=float, metavar="PX", show_default="the model's", help="Greatest box width."
)
@click.option(
    "--scale-factor",
    type=float,
    metavar="F",
    show_default="the model's",
    help="Ratio between the sizes searched. Larger is faster and misses more.",
)
@click.option(
    "--max-tilt",
    type=float,
    metavar="DEG",
    default=0,
    help="Also find objects turned this far either way, up to 180, and give each one's angle.",
)
@click.option(
    "--region",
    type=Numbers("X,Y,W,H", int),
    show_default="all of it",
    help="Search this part of each image. Boxes stay in the whole image's frame.",
)
@click.option("--draw", type=_FOLDER, metavar="DIR", help="Save each image with its boxes drawn.")
@click.option("--crops", type=_FOLDER, metavar="DIR", help="Save each box as an image.")
@click.option(
    "--crop-margin",
    type=float,
    metavar="F",
    default=0,
    help="A border of F times the box's size on every side of each crop.",
)
@click.option(
    "--crop-size",
    callback=_crop_size,
    metavar="PX|WxH",
    show_default="the box's",
    help="Make every crop this size, undistorted.",
)
@jobs_option
def command(
    paths: tuple[str, ...],
    models: tuple[str, ...],
    output: str,
    format_name: str | None,
    region: Region | None,
    draw: Path | None,
    crops: Path | None,
    crop_margin: float,
    crop_size: tuple[int, int] | None,
    jobs: int,
    **search_options: Any,
) -> None:
    """Find faces, or a model's objects, in images and folders.

    A file that cannot be read is named and skipped, and the exit status is then 1.

    \b
    Examples:
      vjface detect photo.jpg --draw boxed
      vjface detect photos --min-size 60 -o faces.csv
      vjface detect photos --crops avatars --crop-margin 0.4 --crop-size 256
      vjface detect scans --max-tilt 180 --crops upright
      vjface detect photos --format yolo -o labels
    """
    check_region(region)
    if not 0 <= crop_margin <= _WIDEST_MARGIN:
        raise OptionError(f"--crop-margin must be from 0 to {_WIDEST_MARGIN}, not {crop_margin:g}")
    if (crop_margin or crop_size) and not crops:
        raise OptionError("--crop-margin and --crop-size need --crops DIR")
    detectors = _load_detectors(models, search_options)
    models = tuple(detectors)
    format_name = format_name or _FORMAT_OF_SUFFIX.get(Path(output).suffix.lower(), "table")
    check_output(output, format_name, paths, models)
    folders = [
        PictureFolder(path, kind) for path, kind in ((draw, "boxes"), (crops, "crop")) if path
    ]
    inputs = _Inputs(paths, folders)
    if not (total := sum(1 for _ in inputs)):
        raise VjfaceError(f"{', '.join(paths)}: no images found")
    labels = None
    if format_name in LABEL_FORMATS:
        classes = {model: class_name(model, each.cascade) for model, each in detectors.items()}
        labels = LabelFolder(Path(output), format_name, paths, classes)
        labels.check(map(name_of, inputs))

    tally = _Tally()
    with ExitStack() as stack:
        stream = None if labels else stack.enter_context(open_output(output))
        for folder in folders:
            stack.enter_context(folder.opened())
        names = PictureNames(folders, CropShape(crop_margin, crop_size)) if folders else None
        tasks = ((source, names and names.files_for(source)) for source in inputs)
        pool = stack.enter_context(worker_pool(min(jobs, total)))
        search = partial(_search, detectors=detectors, region=region, only_first=bool(labels))
        files = _with_progress(ordered_map(pool, search, tasks, FILES_AHEAD), total)
        pages = tally.searched(stack.enter_context(closing(files)))
        if labels:
            write_labels(pages, labels, models)
        elif stream:
            write_detections(
                as_rows(pages, models, any(map(has_pages, inputs))), stream, format_name
            )
            if not tally.any_searched and output != "-":
                raise VjfaceError(f"no image could be read, so {output} was not written")
    if tally.skipped:
        if total > 1:
            say(f"Skipped {tally.skipped} of {total} files.")
        sys.exit(1)


def _load_detectors(models: Iterable[str], options: dict[str, Any]) -> dict[str, Detector]:
    # A model is many small objects that live to the end; collecting among them only takes time.
    gc.disable()
    try:
        detectors = {model: Detector(model_file(model), **options) for model in models}
        gc.freeze()
    finally:
        gc.enable()
    return detectors


class _Inputs:
    """The files to search. Each pass walks the folders again, so that memory stays flat."""

    def __init__(self, paths: Sequence[str], folders: Sequence[PictureFolder]) -> None:
        self._paths, self._folders = paths, folders
        self._given = {path: read_if_piped(path) for path in dict.fromkeys(paths)}

    def __iter__(self) -> Iterator[BatchFile]:
        for path in find_originals(self._paths):
            # As in `detect *.jpg --draw .`, run twice.
            if not any(folder.holds(path) for folder in self._folders):
                yield self._given.get(path, path)


def _search(
    task: tuple[BatchFile, PictureFiles | None],
    detectors: dict[str, Detector],
    region: Region | None,
    only_first: bool,
) -> list[PageResults]:
    source, pictures = task

    def save(file: PictureFile, results: PageResults) -> None:
        if pictures:
            pictures.save(file, results[0].page, by_model(results, detectors))

    pages = search_file(source, list(detectors.values()), region, only_first, save)
    if pictures and not all(results[0].error for results in pages):
        pictures.remove_stale()
    return pages


def _with_progress[Result](results: Iterator[Result], total: int) -> Generator[Result]:
    if total == 1 or not sys.stderr.isatty():
        yield from results
        return
    with progress_bar(total=total, unit="image") as bar:
        for result in results:
            # Rows printed on the same terminal must not run into the bar.
            with bar.external_write_mode() if sys.stdout.isatty() else nullcontext():
                yield result
            bar.update()


@dataclass
class _Tally:
    """Names each failure, and counts the files that had one."""

    skipped: int = 0
    any_searched: bool = False

    def searched(self, files: Iterable[list[PageResults]]) -> Iterator[PageResults]:
        for pages in files:
            self.skipped += any(results[0].error for results in pages)
            for results in pages:
                if error := results[0].error:
                    say_error(error)
                else:
                    self.any_searched = True
                    yield results
