"""`vjface detect`, run in this process."""

import csv
import io
from pathlib import Path

from click.testing import CliRunner

from vjface.cli import main


def detect(*arguments):
    words = ["detect", "--jobs", "1", "--min-size", "60", *map(str, arguments)]
    return CliRunner().invoke(main, words, catch_exceptions=False)


def rows(text):
    return list(csv.reader(io.StringIO(text)))[1:]


def names(folder):
    return sorted(path.name for path in Path(folder).iterdir())
