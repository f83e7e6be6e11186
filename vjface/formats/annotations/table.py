"""What every reader fills: one file's images and boxes, checked as they are added."""

import csv
import math
import os
import posixpath
from array import array
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

import numpy as np

from vjface.errors import VjfaceError

MAX_FILE_BYTES = 2**30
MAX_COORDINATE = 1e9


class BoxTable:
    """Flat arrays, because a file may hold millions of boxes.

    A reader keeps `place` at what it is reading (a line number, or words) and raises ValueError
    with the cause. `reading` puts the two into one message.
    """

    def __init__(self, path: Path) -> None:
        self.path = path
        self.place: int | str | None = None
        self.files: list[Path] = []
        self.names: dict[str, int] = {}
        # COCO's image ids. A results list has nothing else, and its `names` are such ids.
        self.ids: dict[str, int] = {}
        self.named_by_id = False
        # The folder of the table's files, and of its images if the reader had to find those.
        self.root = path.parent
        self.folder: Path | None = None
        self.labels: dict[str, int] = {}
        self.label_of_id: dict[str, str] = {}
        self.ellipses: dict[int, Sequence[float]] = {}
        self._spellings: dict[str, int] = {}
        self._rows = array("d")

    def __len__(self) -> int:
        return len(self._rows) // 8

    def add_image(self, name: str) -> int:
        """The index of an image, which is added if it is new."""
        index = self._spellings.get(name)
        if index is None:
            if not name or b"\0" in os.fsencode(name):
                raise ValueError(f"{name!r} is not an image's name")
            clean = posixpath.normpath(name.replace("\\", "/"))
            index = self._spellings[name] = self.names.setdefault(clean, len(self.names))
        return index

    def add_box(
        self,
        image: int,
        box: Sequence[float],
        score: float | None = None,
        ignore: bool = False,
        label: str | None = None,
    ) -> None:
        x, y, width, height = box
        if width < 0 or height < 0:
            raise ValueError(f"the box has a negative size, {width:g} by {height:g}")
        if not abs(x) + abs(y) + width + height < MAX_COORDINATE:
            raise ValueError(f"{x:g}, {y:g}, {width:g}, {height:g} is not a box in pixels")
        if score is None:
            score = math.nan
        elif not math.isfinite(score):
            raise ValueError(f"the score is {score}; it must be finite")
        kind = self.labels.setdefault(label, len(self.labels)) if label else -1
        self._rows.extend((x, y, width, height, score, image, ignore, kind))

    def _column(self, which: int | slice) -> np.ndarray:
        return np.frombuffer(self._rows).reshape(-1, 8)[:, which]

    @property
    def boxes(self) -> np.ndarray:
        return self._column(slice(4))

    @property
    def scores(self) -> np.ndarray:
        """(N,), NaN where the file gives none."""
        return self._column(4)

    @property
    def images(self) -> np.ndarray:
        """(N,) indices into `names`."""
        return self._column(5).astype(np.intp)

    @property
    def ignore(self) -> np.ndarray:
        return self._column(6).astype(bool)

    def of_class(self, label: str | None) -> np.ndarray:
        """(N,) mask of the boxes that have this label, or no label at all."""
        return np.isin(self._column(7), (-1, self.labels.get(label or "", -1)))

    def read_bytes(self, path: Path) -> bytes:
        """The content of one of the table's files. Later errors name that file."""
        self.path, self.place = path, None
        self.files.append(path)
        with path.open("rb") as stream:
            if os.fstat(stream.fileno()).st_size > MAX_FILE_BYTES:
                raise ValueError(f"larger than the limit of {MAX_FILE_BYTES >> 30} GiB")
            return stream.read()

    def read_text(self, path: Path) -> str:
        return self.read_bytes(path).decode("utf-8-sig")

    def filled_lines(self, text: str) -> Iterator[str]:
        """The lines that are not blank, with `place` following them."""
        for self.place, line in enumerate(text.splitlines(), 1):
            if line := line.strip():
                yield line


@contextmanager
def reading(path: Path) -> Iterator[BoxTable]:
    """An empty table to fill. A failure becomes one line: the file, the place and the cause."""
    table = BoxTable(path)
    try:
        yield table
    except OSError as error:
        raise VjfaceError(f"{table.path}: cannot read: {error.strerror or error}") from error
    except UnicodeDecodeError as error:
        line = error.object.count(b"\n", 0, error.start) + 1
        raise VjfaceError(
            f"{table.path}: line {line}: not UTF-8 text; save it as UTF-8 ('CSV UTF-8' in Excel)"
        ) from error
    except RecursionError as error:
        raise VjfaceError(f"{table.path}: nested too deeply") from error
    except (ValueError, OverflowError, csv.Error) as error:
        place = f"line {table.place}" if isinstance(table.place, int) else table.place
        raise VjfaceError(": ".join(filter(None, (str(table.path), place, str(error))))) from error
    table.path = path
    if len(table) and 0 < table.boxes[:, 2:].max() < 1:
        raise VjfaceError(f"{path}: every box is under one pixel; give pixels, not fractions")


def number(text: str) -> float:
    try:
        return float(text)
    except ValueError:
        raise ValueError(f"{text[:40]!r} is not a number") from None


def numbers(line: str) -> list[float]:
    return [number(word) for word in line.split()]
