"""Find a CSV file's header, and what each of its columns means."""

import csv
import re
from typing import NamedTuple

MAX_TITLE_LINES = 50

# Headings without case, spaces or punctuation. Where a file has two, the earlier one wins.
_IMAGE = (
    "image", "imagepath", "filepath", "path", "filename", "imagename", "file", "img", "imagefile",
    "imagefilename", "imgpath", "imgname", "imageid",
)  # fmt: skip
_OPTIONAL = {
    "score": ("score", "confidence", "conf", "probability"),
    "ignore": ("ignore", "ignored", "difficult", "iscrowd"),
    "label": (
        "class", "classname", "label", "category", "labelname", "categoryname", "classid",
        "categoryid", "cls",
    ),
    "model": ("model",),
    "page": ("page",),
    "part": ("split", "subset", "set", "part"),
    "angle": ("rotation", "angle", "theta"),
}  # fmt: skip
# Pairs of headings, in which # stands for x and then y.
_STARTS = ("#", "left top", "#min", "min#", "#0", "#1", "#tl", "start#", "#start", "topleft#")
_ENDS = ("#max", "max#", "#2", "right bottom", "#br", "end#", "#end", "bottomright#", "#1")
_CENTRES = ("#center", "#centre", "center#", "centre#", "c#", "#c")
_SIDES = ("boxwidth boxheight", "boxw boxh", "width height", "w h")
_IMAGE_SIDES = ("imagewidth imageheight", "imgwidth imgheight", "imgw imgh", "imagew imageh")

Pair = tuple[int, int]


class Header(NamedTuple):
    """Which column holds what.

    shape: "sides" after the top left corner, "centre" and sides, "corners", or an "outline".
    box: the columns of those numbers.
    size: those that may hold the image's width and height. With `size_in_doubt` they may instead
    hold the box's.
    """

    line: int
    delimiter: str
    cells: list[str]
    image: int
    shape: str
    box: tuple[int, ...]
    size: Pair | None
    size_in_doubt: bool
    score: int | None
    ignore: int | None
    label: int | None
    model: int | None
    page: int | None
    part: int | None
    angle: int | None

    @property
    def unread(self) -> list[int]:
        """The columns whose headings mean nothing to us."""
        read = {self.image, *self.box, *(self.size or ())}
        read |= {getattr(self, name) for name in _OPTIONAL}
        return [i for i, cell in enumerate(self.cells) if cell.strip() and i not in read]


def find_header(text: str) -> Header | None:
    """The first line that names an image column and a box, under any title lines."""
    for index, line in enumerate(re.split(r"\r\n?|\n", text[:100_000])[:MAX_TITLE_LINES]):
        for delimiter in ",;\t|":
            cells = next(csv.reader([line], delimiter=delimiter, skipinitialspace=True), [])
            if header := _as_header(index + 1, delimiter, cells):
                return header
    return None


class _Headings:
    def __init__(self, line: int, cells: list[str]) -> None:
        self._line = line
        words = (re.sub(r"[(\[]\s*(px|pixels?)\s*[)\]]|[\W_]", "", cell.lower()) for cell in cells)
        self._words = [re.sub(r"^(bbox|bndbox|boundingbox)", "box", word) for word in words]

    def column(self, *names: str) -> int | None:
        name = next((name for name in names if name in self._words), None)
        if name and self._words.count(name) > 1:
            raise ValueError(f"line {self._line}: two columns are named {name!r}")
        return self._words.index(name) if name else None

    def pairs(self, patterns: tuple[str, ...]) -> list[Pair]:
        found = []
        for pattern in patterns:
            names = pattern.split() if " " in pattern else [pattern.replace("#", x) for x in "xy"]
            first, second = (self.column(name, f"box{name}") for name in names)
            if first is not None and second is not None and (first, second) not in found:
                found.append((first, second))
        return found


def _as_header(line: int, delimiter: str, cells: list[str]) -> Header | None:
    headings = _Headings(line, cells)
    starts, sides = headings.pairs(_STARTS), headings.pairs(_SIDES)
    outline = headings.pairs(("#0", "#1", "#2", "#3", "#4"))
    # Three points or more beside a box are its landmarks, not its corners.
    landmarks = outline if len(outline) > 2 and starts[0] not in outline else []
    ends = [
        pair for pair in headings.pairs(_ENDS) if starts and pair not in (starts[0], *landmarks)
    ]
    centres = headings.pairs(_CENTRES)
    if len(outline) == 4 and starts[0] in outline:
        shape, box = "outline", outline
    elif ends:
        # Beside xmin and ymin, x and y may be the centre.
        plain = headings.pairs(("#",))
        start = next(
            (pair for pair in starts if pair not in (ends[0], *plain, *landmarks)), starts[0]
        )
        shape, box = "corners", [start, ends[0]]
    elif sides and (starts or centres):
        shape, box = "sides" if starts else "centre", [(starts or centres)[0], sides.pop(0)]
    else:
        return None
    if (image := headings.column(*_IMAGE)) is None:
        return None
    stated = headings.pairs(_IMAGE_SIDES)
    size = next(iter(stated + sides), None)
    optional = {key: headings.column(*names) for key, names in _OPTIONAL.items()}
    columns = tuple(index for pair in box for index in pair)
    return Header(line, delimiter, cells, image, shape, columns, size, not stated, **optional)
