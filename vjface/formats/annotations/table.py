"""What every reader fills: one file's images and boxes, checked as they are added."""

import csv
import hashlib
import math
import os
import posixpath
import re
from array import array
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

import numpy as np

from vjface.errors import VjfaceError
from vjface.formats.annotations.parts import is_held_out, part_named

MAX_FILE_BYTES = 2**30
MAX_COORDINATE = 1e9
NOT_UTF8 = "not UTF-8 text; save it as UTF-8 ('CSV UTF-8' in Excel)"

# What `surrogateescape` makes of bytes that are not UTF-8.
_RAW_BYTE = re.compile("[\udc80-\udcff]")
_FLAGS = dict.fromkeys(("", "0", "false", "no", "n", "none", "falsch", "faux"), False)
_FLAGS |= dict.fromkeys(("1", "true", "yes", "y", "x", "wahr", "vrai"), True)
# A fraction may run a little past 1, and VOC's corners add 1 to each side.
_FRACTION_LIMIT = 2
_VALUES_KEPT = 1000


class BoxTable:
    """Flat arrays, because a file may hold millions of boxes.

    A reader keeps `place` at what it is reading (a line number, or words) and raises ValueError
    with the cause. `reading` puts the two into one message.
    """

    def __init__(self, path: Path, is_detections: bool = False) -> None:
        self.path = path
        self.is_detections = is_detections
        self.place: int | str | None = None
        self.files: list[Path] = []
        self.digests: list[bytes] = []
        self.notes: list[str] = []
        # The first file and line with bytes that are not UTF-8.
        self.undecoded: str | None = None
        self.names: dict[str, int] = {}
        # By image, where the format has them: its stated size, its part, and its own file.
        self.sizes: dict[int, tuple[float, float]] = {}
        self.parts: dict[int, str] = {}
        self.own_files: dict[int, Path] = {}
        self.later_page_boxes = 0
        self.models: set[str] = set()
        # COCO's image ids. A results list has nothing else, and its `names` are such ids.
        self.ids: dict[str, int] = {}
        self.named_by_id = False
        # The folder of the table's files, and of its images if the reader had to find those.
        self.root = path.parent
        self.folder: Path | None = None
        self.labels: dict[str, int] = {}
        self.label_of_id: dict[str, str] = {}
        self.labels_are_ids = False
        # Under each heading that means nothing to us, some of its values.
        self.unread_columns: dict[str, set[str]] = {}
        # YOLO's data.yaml, if that is what was given.
        self.settings: Path | None = None
        self.ellipses: dict[int, Sequence[float]] = {}
        self._spellings: dict[str, int] = {}
        self._paged: set[str] = set()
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

    def state_size(self, image: int, width: object, height: object) -> None:
        """Tools write 0, nothing or a word for a size that they do not know."""
        try:
            size = float(str(width)), float(str(height))
        except ValueError:
            return
        known = all(1 <= side < MAX_COORDINATE for side in size)
        if known and self.sizes.setdefault(image, size) != size:
            raise ValueError("the image's size is not the one stated for it earlier")

    def state_part(self, image: int, name: str) -> None:
        """An image that is in two parts is held out."""
        if part_named(name) and not is_held_out(self.parts.get(image, "")):
            self.parts[image] = name

    def skips_page(self, name: str, page: object, boxes: int) -> bool:
        """Only a file's first page is scored, so the boxes of later ones are only counted.

        The scan of one page of a book may have a page number too. So a later page counts as such
        after its file's first, or in a kind of file that usually has pages.
        """
        if not (whole := re.fullmatch(r"(\d+)([.,]0+)?", str(page).strip())):
            return False
        if int(whole[1]) == 1:
            self._paged.add(name)
        is_paged = name in self._paged or name.lower().endswith((".tif", ".tiff", ".gif"))
        later = is_paged and int(whole[1]) > 1
        self.later_page_boxes += later * boxes
        return later

    def pass_over(self, heading: str, value: object) -> None:
        """Note a cell that is not read, as its column may prove to hold the classes."""
        values = self.unread_columns.setdefault(heading, set())
        if len(values) < _VALUES_KEPT:
            values.add(str(value).strip())

    def add_box(
        self,
        image: int,
        box: Sequence[float],
        score: float | None = None,
        ignore: bool = False,
        label: str | None = None,
        model: str | None = None,
    ) -> None:
        """Where one file holds the detections of several models, each `model` is a class."""
        if model and self.is_detections:
            self.models.add(model)
            label = label or model
        x, y, width, height = box
        if width < 0 or height < 0:
            raise ValueError(f"the box has a negative size, {width:g} by {height:g}")
        if not abs(x) + abs(y) + width + height < MAX_COORDINATE:
            raise ValueError(f"{x:g}, {y:g}, {width:g}, {height:g} is not a box in pixels")
        if 0 < width <= _FRACTION_LIMIT and _in_fractions(box):
            raise ValueError(
                f"the box {x:g}, {y:g}, {width:g}, {height:g} is about one pixel; "
                "give pixels, not fractions"
            )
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

    @property
    def stated_sizes(self) -> np.ndarray:
        """(I, 2) each image's width and height, NaN where the file gives none."""
        sizes = np.full((len(self.names), 2), np.nan)
        if self.sizes:
            sizes[list(self.sizes)] = list(self.sizes.values())
        return sizes

    def of_class(self, *labels: str) -> np.ndarray:
        """(N,) mask of the boxes that have one of these labels, or no label at all."""
        kinds = [self.labels[label] for label in labels]
        return np.isin(self._column(7), [-1, *kinds])

    def read_bytes(self, path: Path) -> bytes:
        """The content of one of the table's files. Later errors name that file."""
        self.path, self.place = path, None
        self.files.append(path)
        with path.open("rb") as stream:
            if os.fstat(stream.fileno()).st_size > MAX_FILE_BYTES:
                raise ValueError(f"larger than the limit of {MAX_FILE_BYTES >> 30} GiB")
            content = stream.read()
        self.digests.append(hashlib.sha256(content).digest())
        return content

    def read_text(self, path: Path) -> str:
        """Bytes that are not UTF-8 are kept as in file names, which may hold any."""
        text = self.read_bytes(path).decode("utf-8-sig", "surrogateescape")
        if not self.undecoded and not text.isascii() and (raw := _RAW_BYTE.search(text)):
            line = text.count("\n", 0, raw.start()) + 1
            self.undecoded = f"{path}: line {line}"
        return text

    def filled_lines(self, text: str) -> Iterator[str]:
        """The lines that are not blank, with `place` following them."""
        for self.place, line in enumerate(text.splitlines(), 1):
            if line := line.strip():
                yield line


def _in_fractions(box: Sequence[float]) -> bool:
    return box[3] > 0 and max(map(abs, box)) <= _FRACTION_LIMIT and any(each % 1 for each in box)


@contextmanager
def reading(path: Path, is_detections: bool = False) -> Iterator[BoxTable]:
    """An empty table to fill. A failure becomes one line: the file, the place and the cause."""
    table = BoxTable(path, is_detections)
    try:
        yield table
        table.path, table.place = path, None
        _check_whole(table)
    except OSError as error:
        raise VjfaceError(f"{table.path}: cannot read: {error.strerror or error}") from error
    except RecursionError as error:
        raise VjfaceError(f"{table.path}: nested too deeply") from error
    except (ValueError, OverflowError, csv.Error) as error:
        if table.undecoded and not table.names:
            raise VjfaceError(f"{table.undecoded}: {NOT_UTF8}") from error
        place = f"line {table.place}" if isinstance(table.place, int) else table.place
        raise VjfaceError(": ".join(filter(None, (str(table.path), place, str(error))))) from error


def _check_whole(table: BoxTable) -> None:
    if count := table.later_page_boxes:
        table.notes.append(f"{table.path}: left out {count:,} boxes that are not on a first page")
    if table.undecoded and not all(map(is_utf8, table.labels)):
        raise VjfaceError(f"{table.undecoded}: {NOT_UTF8}")
    sides = table.boxes[:, 2:]
    if 0 < sides.max(initial=0) <= 1:
        raise ValueError("no box is over one pixel; give pixels, not fractions")
    if len(table.models) > 1 and not table.models <= table.labels.keys():
        raise ValueError(f"holds the models {listed(sorted(table.models))}; give each its own file")
    classless = np.flatnonzero(table.of_class())
    if len(table.labels) > 1 and len(classless):
        name = list(table.names)[table.images.item(classless.item(0))]
        raise ValueError(f"a box in {name!r} has no class, though the others have several")


def repeated_rows(*columns: np.ndarray) -> np.ndarray:
    """(N,) mask of the rows that equal an earlier one, in columns of shape (N,) or (N, K)."""
    rows = np.column_stack(columns) + 0.0
    # As bytes, which sort far quicker than rows of numbers.
    keys = np.ascontiguousarray(rows).view(f"V{rows.itemsize * rows.shape[1]}")
    _, first = np.unique(keys, return_index=True)
    repeats = np.ones(len(rows), bool)
    repeats[first] = False
    return repeats


def is_utf8(text: str) -> bool:
    return not _RAW_BYTE.search(text)


def listed(names: list[str], most: int = 20) -> str:
    more = f" and {len(names) - most} more" if len(names) > most else ""
    return ", ".join(repr(name[:200]) for name in names[:most]) + more


def refuse_angle(heading: str, angle: float) -> None:
    """For truth only: in detections, as `vjface detect` writes them, the box is upright anyway."""
    if angle:
        raise ValueError(
            "the box is turned, and tools differ on the unit and the pivot; "
            f"give its outline or its upright bounds, or rename {heading!r} if it is upright"
        )


def flag(value: object) -> bool:
    """An ignore flag, however a program or a spreadsheet spells it."""
    text = str(value).strip().lower()
    found = _FLAGS.get(text if text in _FLAGS else re.sub(r"[.,]0+$", "", text))
    if found is None:
        raise ValueError(f"ignore is {str(value)[:40]!r}; write 1 or 0")
    return found


def number(text: str) -> float:
    try:
        return float(text)
    except ValueError:
        raise ValueError(f"{text[:40]!r} is not a number") from None


def numbers(line: str) -> list[float]:
    return [number(word) for word in line.split()]
