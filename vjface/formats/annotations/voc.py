"""PASCAL VOC: one XML file an image. Corners are one-based and inclusive."""

import math
from collections.abc import Sequence
from pathlib import Path, PureWindowsPath
from xml.etree import ElementTree

from vjface.formats.annotations.locate import find_image
from vjface.formats.annotations.shapes import Box, centred, turned_bounds
from vjface.formats.annotations.table import BoxTable, flag, number


def read(table: BoxTable, files: Sequence[Path], root: Path, folders: list[Path]) -> None:
    """`root` is the folder that holds the files, perhaps in subfolders."""
    for file in files:
        annotation = _parse(table.read_bytes(file))
        known = len(table.names)
        name = _image_name(annotation, file.relative_to(root), folders)
        image = table.add_image(name)
        if image < known:
            raise ValueError(f"{table.own_files[image]} describes {name!r} too")
        table.own_files[image] = file
        table.state_size(
            image, *(annotation.findtext(f"size/{tag}") for tag in ("width", "height"))
        )
        for position, found in enumerate(annotation.findall("object"), 1):
            table.place = f"object {position}"
            score = found.findtext("score") or found.findtext("confidence")
            table.add_box(
                image,
                _box(found),
                score=number(score) if score and table.is_detections else None,
                ignore=flag(found.findtext("difficult", "").lower().replace("unspecified", "")),
                label=found.findtext("name", "").strip(),
            )


def _parse(content: bytes) -> ElementTree.Element:
    try:
        annotation = ElementTree.fromstring(content.lstrip())
    except (ElementTree.ParseError, LookupError) as error:
        raise ValueError(f"not valid XML: {error}") from error
    if annotation.tag != "annotation":
        raise ValueError(
            f"not PASCAL VOC: the root is <{annotation.tag[:40]}>, not <annotation>; "
            "export it as VOC, COCO or YOLO"
        )
    return annotation


def _image_name(annotation: ElementTree.Element, file: Path, folders: list[Path]) -> str:
    """The picture that is named like the file, as <filename> goes stale when both are renamed."""
    own = file.with_suffix("").as_posix()
    written = PureWindowsPath(annotation.findtext("filename", "").strip())
    beside = (file.parent / written.name).as_posix()
    same_stem = written.stem == file.stem
    for folder in folders:
        for name in (beside, own) if same_stem else (own,):
            if found := find_image(folder, name):
                return (file.parent / found.name).as_posix()
    if not written.name:
        return own
    return written.as_posix() if len(written.parts) > 1 and not written.anchor else beside


def _box(found: ElementTree.Element) -> Box:
    if found.find("robndbox") is not None:  # roLabelImg's
        *box, angle = _values(found, "robndbox", ("cx", "cy", "w", "h", "angle"))
        return turned_bounds(centred(*box), math.degrees(angle))
    left, top, right, bottom = _values(found, "bndbox", ("xmin", "ymin", "xmax", "ymax"))
    degrees = found.findtext("attributes/attribute[name='rotation']/value")  # CVAT's
    box = [left - 1, top - 1, right - left + 1, bottom - top + 1]
    return turned_bounds(box, number(degrees) if degrees else 0)


def _values(found: ElementTree.Element, parent: str, tags: tuple[str, ...]) -> list[float]:
    values = []
    for tag in tags:
        text = found.findtext(f"{parent}/{tag}")
        if text is None:
            raise ValueError(f"<{parent}> has no <{tag}>")
        values.append(number(text))
    return values
