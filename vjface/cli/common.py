"""Options, messages and progress bars that the commands share."""

import math
import os
import sys
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import click
lazy from tqdm import tqdm

from vjface.errors import OptionError
from vjface.formats.folders import AnyPath
from vjface.terminal import printable

BUNDLED = "bundled"

jobs_option = click.option(
    "--jobs",
    type=click.IntRange(min=1),
    metavar="N",
    default=os.process_cpu_count,
    show_default="one for each core",
    help="Processes to work in. The results are the same for any number.",
)


class Numbers(click.ParamType):
    """A fixed count of numbers in one option, as in `Numbers("X,Y,W,H", int)` or "WxH"."""

    def __init__(self, name: str, kind: type = float, separator: str = ",") -> None:
        self.name, self.kind, self.separator = name, kind, separator

    def get_metavar(self, param: click.Parameter, ctx: click.Context) -> str:
        return self.name

    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> Any:
        if isinstance(value, tuple):
            return value
        count = self.name.count(self.separator) + 1
        try:
            numbers = tuple(self.kind(part) for part in value.lower().split(self.separator))
            if len(numbers) == count and all(map(math.isfinite, numbers)):
                return numbers
        except ValueError, OverflowError:
            pass
        noun = "whole numbers" if self.kind is int else "numbers"
        self.fail(f"expected {count} {noun} as {self.name}, not {value!r}", param, ctx)


def model_file(name: str) -> str | None:
    """A model's name on the command line, as `load_model` and `Detector` take it."""
    return None if name == BUNDLED else name


def say(message: str) -> None:
    """Print a line on stderr, above any progress bar. A name in it cannot control the terminal."""
    message = "\n".join(map(printable, message.split("\n")))
    if bars := sys.modules.get("tqdm"):
        bars.tqdm.write(message, file=sys.stderr)
    else:
        click.echo(message, err=True)


def say_error(message: str) -> None:
    """Print a failure as one line, even if a file's name in it holds a line break."""
    say("Error: " + message.replace("\n", " "))


def progress_bar(iterable: Iterable | None = None, **options: Any) -> tqdm:
    """A tqdm bar on stderr that shows only on a terminal, and clears itself."""
    # Its monitor thread would be running when workers are forked.
    tqdm.monitor_interval = 0
    return tqdm(iterable, **{"disable": None, "leave": False, "dynamic_ncols": True, **options})


def refuse_overwriting(output: AnyPath, inputs: Iterable[AnyPath], option: str = "-o") -> None:
    """Raise OptionError if `output` is one of `inputs`, under any name."""
    if not Path(output).is_file():
        return
    for path in inputs:
        if Path(path).exists() and Path(path).samefile(output):
            raise OptionError(f"{option} {output}: would overwrite the input {path}")
