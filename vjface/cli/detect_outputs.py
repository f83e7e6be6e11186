"""Where the boxes of `vjface detect` go: rows in one file, or a label file for each image."""

import io
import sys
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from itertools import chain
from pathlib import Path
from typing import Any, TextIO

from vjface.batch import PageResults
from vjface.boxes import Detections
from vjface.cascade import Cascade
from vjface.cli.common import BUNDLED, refuse_overwriting, say
from vjface.errors import OptionError
from vjface.formats.annotations.writers import Result
from vjface.formats.atomic import open_descriptor, replacing
from vjface.formats.folders import IMAGE_SUFFIXES, find_images
from vjface.terminal import printable
lazy from vjface.formats.annotations.label_files import LabelFolder

LABEL_FORMATS = ("yolo", "voc")


def check_output(
    output: str, format_name: str, paths: Sequence[str], models: Sequence[str]
) -> None:
    """Refuse, before any work, an output that cannot hold the results or would replace an input."""
    if format_name in LABEL_FORMATS:
        if output in ("-", "") or Path(output).is_file():
            raise OptionError(f"--format {format_name} writes a file for each image: give -o DIR")
        return
    if format_name == "fddb" and len(models) > 1:
        raise OptionError("--format fddb cannot say which model found a box: use csv or json")
    if output == "-":
        return
    if not output or output.endswith(("/", "\\")) or Path(output).is_dir():
        raise OptionError(f"-o {output!r}: expected the name of a file, not of a folder")
    refuse_overwriting(output, chain(models, find_images(paths)))
    if output.lower().endswith(IMAGE_SUFFIXES):
        raise OptionError(f"-o {output}: this option writes text; for pictures use --draw DIR")


@contextmanager
def open_output(output: str) -> Iterator[TextIO]:
    # A name that is not valid UTF-8 is written as the bytes that it has on disk.
    text: dict[str, Any] = {"encoding": "utf-8", "errors": "surrogateescape"}
    if output == "-":
        if isinstance(sys.stdout, io.TextIOWrapper):
            sys.stdout.reconfigure(**text)
        yield sys.stdout
    elif (descriptor := open_descriptor(output)) is not None:
        with open(descriptor, "w", newline="", closefd=False, **text) as file:
            yield file
    else:
        with replacing(output) as scratch, scratch.open("w", newline="", **text) as file:
            yield file


def as_rows(pages: Iterable[PageResults], models: Sequence[str], paged: bool) -> Iterator[Result]:
    """What the writers take. The page and the model are named only where they can differ."""
    for results in pages:
        for model, each in zip(models, results, strict=True):
            page = each.page if paged else None
            yield Result(each.path, each.size, each.detections, page, model if models[1:] else None)


def by_model(results: PageResults, models: Iterable[str]) -> Mapping[str, Detections]:
    return {model: each.detections for model, each in zip(models, results, strict=True)}


def class_name(model: str, cascade: Cascade) -> str:
    """What a label file calls the objects that this model finds."""
    options = cascade.provenance.get("options")
    trained_on = options.get("class_name") if isinstance(options, dict) else None
    fallback = "face" if model == BUNDLED else Path(model).stem
    return printable(fallback if trained_on in (None, "") else str(trained_on)).strip()


def write_labels(pages: Iterable[PageResults], labels: LabelFolder, models: Sequence[str]) -> None:
    """Write the label files that do not exist yet, and say what was done."""
    written = kept = 0
    for results in pages:
        first = results[0]
        if first.pages > 1:
            say(f"{first.path}: a label file describes only the first of its {first.pages} pages.")
        is_new = labels.write(first.path, first.size, by_model(results, models))
        written, kept = written + is_new, kept + (not is_new)
    if written:
        classes = ", ".join(dict.fromkeys(labels.classes.values()))
        say(f"Label files written in {labels.folder}: {written}, with the class {classes}.")
    if kept:
        say(f"Label files kept as they were: {kept}. Delete one to have it written again.")
