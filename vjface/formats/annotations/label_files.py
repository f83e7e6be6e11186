"""Write one YOLO or PASCAL VOC label file an image, for a labelling tool to correct."""

import os
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from xml.etree import ElementTree

import numpy as np

from vjface.boxes import Detection, Detections
from vjface.errors import OptionError
from vjface.formats.annotations import yolo
from vjface.formats.annotations.table import reading
from vjface.formats.atomic import replacing
from vjface.terminal import printable

LABEL_SUFFIXES = {"yolo": ".txt", "voc": ".xml"}
_CLASS_LIST = "classes.txt"


class LabelFolder:
    """Label files laid out as the pictures are. One that exists is never replaced.

    A file that looks untouched may still be one that a person has checked and found right.
    """

    def __init__(
        self, folder: Path, format: str, inputs: Sequence[str], classes: Mapping[str, str]
    ) -> None:
        """`inputs` are the files and folders to be searched. `classes` has each model's class."""
        self.folder, self._format, self.classes = folder, format, classes
        self._root = _pictures_root(inputs, _absolute(folder))
        self._class_lists: dict[Path, list[str]] = {}

    def file_for(self, image: str) -> Path:
        within = _absolute(image).relative_to(self._root)
        return self.folder / within.with_suffix(LABEL_SUFFIXES[self._format])

    def check(self, images: Iterable[str]) -> None:
        """Refuse pictures that labelling tools, which pair files by stem, could not tell apart."""
        owners: dict[Path, str] = {}
        for image in images:
            file = self.file_for(image)
            other = (
                "the list of classes"
                if file.name == _CLASS_LIST
                else owners.setdefault(file, image)
            )
            if _absolute(other) != _absolute(image):
                raise OptionError(f"{other} and {image} would share {file}: rename a picture")

    def write(self, image: str, size: tuple[int, int], found: Mapping[str, Detections]) -> bool:
        """Write each model's boxes in an upright image. False if it has a label file already."""
        file = self.file_for(image)
        if file.exists():
            return False
        file.parent.mkdir(parents=True, exist_ok=True)
        objects = [
            (self.classes[model], detection)
            for model, each in found.items()
            for detection in Detections(each.boxes, each.scores, size)
        ]
        if self._format == "voc":
            _write_text(file, _voc(_absolute(image), size, objects))
        else:
            names = self._class_list(file.parent)
            _write_text(
                file, "".join(_yolo(names.index(name), each, size) for name, each in objects)
            )
        return True

    def _class_list(self, folder: Path) -> list[str]:
        """YOLO's classes, with ours added last, so that no number changes its meaning.

        Every folder of labels gets the list, as LabelImg looks only beside the label file.
        """
        if folder not in self._class_lists:
            above = [] if folder == self.folder else self._class_list(self.folder)
            known = _class_names(folder)
            names = [*(known or above)]
            names += [name for name in dict.fromkeys(self.classes.values()) if name not in names]
            if names != known or not (folder / _CLASS_LIST).exists():
                _write_text(folder / _CLASS_LIST, "".join(f"{name}\n" for name in names))
            self._class_lists[folder] = names
        return self._class_lists[folder]


def _absolute(path: str | Path) -> Path:
    """Links are not followed: a picture's place is where the user sees it."""
    return Path(os.path.abspath(path))  # noqa: PTH100


def _pictures_root(inputs: Sequence[str], labels: Path) -> Path:
    """The folder that holds all the inputs; the labels' own, if they are to lie among them."""
    folders = [path if path.is_dir() else path.parent for path in map(_absolute, inputs)]
    try:
        shared = Path(os.path.commonpath(folders))
    except ValueError:
        raise OptionError("label files need pictures that are all on one drive") from None
    above = (shared, *shared.parents)
    return next((each for each in above if each.resolve() == labels.resolve()), shared)


def _class_names(folder: Path) -> list[str]:
    """As training will read them, from classes.txt, data.yaml or the like, here or above."""
    with reading(folder) as table:
        yolo.read_classes(table, folder)
    names = table.label_of_id
    last = max(map(int, filter(str.isdecimal, names)), default=-1)
    return [names.get(str(number), str(number)) for number in range(last + 1)]


def _write_text(file: Path, text: str) -> None:
    with replacing(file) as scratch:
        scratch.write_text(text, "utf-8", "surrogateescape", newline="\n")


def _yolo(class_number: int, found: Detection, size: tuple[int, int]) -> str:
    """The centre and size as fractions, clipped to the image, as tools refuse anything beyond."""
    corners = np.array([(found.x, found.y), (found.x + found.width, found.y + found.height)])
    start, end = (corners / size).clip(0, 1)
    fractions = (*(start + end) / 2, *(end - start))
    return f"{class_number} {' '.join(f'{value:.6f}' for value in fractions)}\n"


def _voc(image: Path, size: tuple[int, int], objects: list[tuple[str, Detection]]) -> str:
    root = _add(ElementTree.Element("annotation"), folder=image.parent.name, filename=image.name)
    _add(ElementTree.SubElement(root, "size"), width=size[0], height=size[1], depth=3)
    _add(root, segmented=0)
    for name, found in objects:
        x, y, width, height = found.pixel_box
        is_cut = found.width - width >= 1 or found.height - height >= 1
        entry = ElementTree.SubElement(root, "object")
        _add(entry, name=name, pose="Unspecified", truncated=int(is_cut), difficult=0)
        # One-based and inclusive.
        corners = {"xmin": x + 1, "ymin": y + 1, "xmax": x + width, "ymax": y + height}
        _add(ElementTree.SubElement(entry, "bndbox"), **corners)
    ElementTree.indent(root)
    return ElementTree.tostring(root, encoding="unicode") + "\n"


def _add(parent: ElementTree.Element, **children: str | int) -> ElementTree.Element:
    for tag, value in children.items():
        # XML cannot hold control codes.
        ElementTree.SubElement(parent, tag).text = printable(str(value))
    return parent
