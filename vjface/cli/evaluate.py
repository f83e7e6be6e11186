"""`vjface eval`."""

import os
import sys
import tempfile
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from importlib.metadata import version
from itertools import chain
from pathlib import Path
from typing import Any

import click

from vjface.cli.common import (
    BUNDLED,
    Numbers,
    jobs_option,
    model_file,
    progress_bar,
    refuse_overwriting,
    say,
)
from vjface.detector import Detector
from vjface.errors import OptionError, VjfaceError
from vjface.evaluation import evaluate_images, evaluate_windows
from vjface.evaluation.conventions import Adjustment
from vjface.evaluation.images import RESAMPLES, check_options
from vjface.formats.annotations import load_truth
from vjface.formats.annotations.parts import PARTS
from vjface.formats.folders import find_images
from vjface.parallel import worker_pool
from vjface.report.evaluation import FILE_NAMES, Report
from vjface.report.tables import summary_tables

_SEARCH = ("scale_factor", "min_size", "max_size", "min_neighbors", "max_tilt")
_MATCHING = ("images", "class_name", "part", "iou", "adjust_boxes", "false_positives", "bootstrap")


@click.command("eval")
@click.option(
    "--model",
    metavar="MODEL",
    multiple=True,
    show_default="bundled, unless there are --detections",
    help="A vjface JSON or OpenCV XML cascade, or the word 'bundled'. Repeat it to compare.",
)
@click.option(
    "-o",
    "--output",
    required=True,
    metavar="DIR",
    type=click.Path(file_okay=False, path_type=Path),
    help="Folder for report.html, metrics.json and the curves.",
)
@click.option("--faces", metavar="DIR", multiple=True, help="Windows: crops of the object.")
@click.option(
    "--non-faces",
    metavar="DIR",
    multiple=True,
    help="Windows: crops of the same size, or larger images to scan.",
)
@click.option(
    "--margin",
    type=float,
    default=0.0,
    metavar="F",
    help="Each crop's border, as a fraction of the face's size. Below 0 if it cuts into the face.",
)
@click.option(
    "--truth",
    metavar="FILE",
    multiple=True,
    help="Whole images: CSV, COCO, VOC, YOLO, WIDER FACE, FDDB or info.dat; a file or a folder.",
)
@click.option(
    "--images",
    metavar="DIR",
    show_default="beside the truth",
    help="Where the truth's image names start from.",
)
@click.option("--class", "class_name", metavar="NAME", help="The class, if the truth has several.")
@click.option(
    "--part",
    type=click.Choice(PARTS),
    show_default="all that are labelled",
    help="The part to score, if the truth is a data set that has several.",
)
@click.option(
    "--detections",
    metavar="FILE",
    multiple=True,
    help="Any detector's scored boxes: CSV, JSON, COCO, FDDB, YOLO or VOC. Repeat it to compare.",
)
@click.option("--iou", default=0.5, metavar="F", help="A right detection overlaps by more.")
@click.option(
    "--adjust-boxes",
    metavar="[NAME=]DX,DY,W,H",
    multiple=True,
    help="Shift each detection by fractions of its size, and scale it. With NAME, one detector's.",
)
@click.option(
    "--false-positives",
    type=click.IntRange(0, 10**12),
    metavar="N",
    multiple=True,
    help="Also give recall at this count.",
)
@click.option(
    "--bootstrap",
    type=click.IntRange(0, 100_000),
    default=RESAMPLES,
    metavar="N",
    help="Resamples of the images for the intervals. 0 leaves them out.",
)
@click.option("--scale-factor", type=float, metavar="F", help="As in detect, for whole images.")
@click.option("--min-size", type=float, metavar="PX", help="As in detect, for whole images.")
@click.option("--max-size", type=float, metavar="PX", help="As in detect, for whole images.")
@click.option("--min-neighbors", type=int, metavar="N", help="As in detect, for whole images.")
@click.option("--max-tilt", type=float, metavar="DEG", help="As in detect, for whole images.")
@jobs_option
def command(output: Path, jobs: int, **options: Any) -> None:
    """Measure models, or any detector's boxes, and write curves and a report.

    Give --truth for whole images, --faces and --non-faces for windows, or both.

    \b
    Examples:
      vjface eval --truth boxes.csv -o out
      vjface eval --truth boxes.csv --model bundled --detections other.csv -o out
      vjface eval --model mine.json --faces faces --non-faces backgrounds -o out
    """
    faces, non_faces, given = options["faces"], options["non_faces"], options["detections"]
    models = options["model"] or ((BUNDLED,) if faces or not given else ())
    _check_usage(options, bool(models))
    names = _distinct_names([*models, *given])
    adjustments = _adjustments(options["adjust_boxes"], names, options["iou"])
    search = {key: options[key] for key in _SEARCH}
    detectors = {
        name: Detector(model_file(model), min_score=0, **search)
        for name, model in zip(names, models, strict=False)
    }
    truth = None
    inputs: list[Any] = [*models, *given]
    if options["truth"]:
        truth = load_truth(
            options["truth"], options["images"], options["class_name"], options["part"]
        )
        inputs += truth.files + truth.paths
    _prepare_output(output, inputs, [*faces, *non_faces])

    # Files first: a fault in one shows before a model has spent minutes.
    sources: dict[str, dict[str, Any]] = {
        name: {"detections": file} for name, file in zip(names[len(models) :], given, strict=True)
    }
    sources |= {name: {"model": detector} for name, detector in detectors.items()}
    report = Report(settings=_settings(options, models, names))
    with worker_pool(jobs if models else 1) as pool:
        for name, source in sources.items() if truth else ():
            with _progress(name) as progress:
                report.images[name] = evaluate_images(
                    truth or (),
                    **source,
                    iou=options["iou"],
                    adjust_boxes=adjustments[name],
                    false_positives=options["false_positives"],
                    resamples=options["bootstrap"],
                    executor=pool,
                    progress=progress,
                )
        for name, detector in detectors.items() if faces else ():
            with _progress(name) as progress:
                report.windows[name] = evaluate_windows(
                    faces,
                    non_faces,
                    model=detector.cascade,
                    margin=options["margin"],
                    executor=pool,
                    progress=progress,
                )
    report.images = {name: report.images[name] for name in names if truth}
    _finish(report, output)


def _finish(report: Report, output: Path) -> None:
    report.write(output)
    click.echo("\n\n".join(map(str, summary_tables(report.metrics()))))
    for note in report.notes():
        say(note)
    say(f"Wrote {output / 'report.html'}, with the curves and metrics.json beside it.")
    if any(result.skipped for result in report.windows.values()):
        sys.exit(1)


def _flags() -> dict[str | None, str]:
    return {parameter.name: parameter.opts[-1] for parameter in command.params}


def _check_usage(options: dict[str, Any], has_models: bool) -> None:
    if bool(options["faces"]) != bool(options["non_faces"]):
        raise OptionError("--faces and --non-faces go together")
    if not options["faces"] and not options["truth"]:
        raise OptionError("give --truth FILE, or --faces DIR and --non-faces DIR")
    source = click.get_current_context().get_parameter_source
    for keys, needed, present in (
        (("margin",), "--faces", options["faces"]),
        (("detections", *_MATCHING, *_SEARCH), "--truth", options["truth"]),
        (_SEARCH, "--model", has_models),
    ):
        for key in keys:
            if not present and source(key) is click.core.ParameterSource.COMMANDLINE:
                raise OptionError(f"{_flags()[key]} has no effect without {needed}")


def _distinct_names(files: Sequence[str]) -> list[str]:
    """Each file's stem. Equal ones take their suffix or folder, and last a number."""
    paths = [Path(os.fsencode(file).decode(errors="replace")).absolute() for file in files]
    names = [path.stem for path in paths]
    for longer in ("{0.name}", "{0.parent.name}/{0.stem}"):
        for shared in [name for name, count in Counter(names).items() if count > 1]:
            group = {i: longer.format(paths[i]) for i, name in enumerate(names) if name == shared}
            if len(set(group.values())) > 1:
                names = [group.get(i, name) for i, name in enumerate(names)]
    distinct: list[str] = []
    for name in names:
        spellings = chain([name], (f"{name}-{n}" for n in range(2, len(names) + 2)))
        distinct.append(next(each for each in spellings if each not in distinct))
    return distinct


def _adjustments(
    texts: Sequence[str], names: list[str], iou: float
) -> dict[str, Adjustment | None]:
    chosen: dict[str, Adjustment] = {}
    for text in texts:
        name, _, values = text.rpartition("=")
        if name and name not in names:
            raise OptionError(f"--adjust-boxes {text}: the names are {', '.join(names)}")
        option = next(each for each in command.params if each.name == "adjust_boxes")
        chosen[name] = Numbers("DX,DY,W,H").convert(values, option, None)
    adjustments = {name: chosen.get(name, chosen.get("")) for name in names}
    for adjustment in adjustments.values():
        check_options(iou, adjustment)
    return adjustments


def _prepare_output(output: Path, inputs: list[Any], folders: list[str]) -> None:
    """Before the long work: the report can be written, and replaces no input."""
    for folder in folders:
        if output.resolve().is_relative_to(Path(folder).resolve()):
            raise OptionError(f"-o {output}: inside {folder}, where the plots would become samples")
    # Outputs are renamed into place, which reaches an input only by its name or through a link.
    at_risk = [
        path
        for path in chain(inputs, find_images(folders))
        if str(path).lower().endswith(FILE_NAMES) or Path(path).is_symlink()
    ]
    for name in FILE_NAMES:
        refuse_overwriting(output / name, at_risk)
        if (output / name).is_dir():
            raise OptionError(f"-o {output}: {output / name} is a folder")
    try:
        output.mkdir(parents=True, exist_ok=True)
        tempfile.TemporaryFile(dir=output).close()
    except OSError as error:
        raise VjfaceError(f"-o {output}: cannot write: {error.strerror}") from error


def _settings(options: dict[str, Any], models: Sequence[str], names: list[str]) -> dict[str, str]:
    files = [*models, *options["detections"]]
    settings = {f"detector {name}": file for name, file in zip(names, files, strict=True)}
    keys = ["faces", "non_faces", "margin"] if options["faces"] else []
    keys += ["truth", *_MATCHING, *_SEARCH] if options["truth"] else []
    for key in keys:
        value = options[key]
        if value not in (None, ()):
            values = value if isinstance(value, tuple) else [value]
            settings[_flags()[key]] = "; ".join(map(str, values))
    return settings | {"vjface": version("vjface")}


@contextmanager
def _progress(name: str) -> Iterator[Callable[[int, int], None]]:
    with progress_bar(desc=name, unit="file", delay=0.5) as bar:

        def advance(done: int, total: int) -> None:
            bar.total = total
            bar.update(done - bar.n)

        yield advance
