"""Find a data set's annotation files under its root, and the part that each belongs to."""

import os
import re
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

from vjface.errors import VjfaceError
from vjface.formats.annotations import yolo
from vjface.formats.annotations.csv_header import find_header
from vjface.formats.annotations.locate import LABEL_FOLDERS, endings, twin
from vjface.formats.annotations.parts import is_held_out, part_named, part_position
from vjface.formats.annotations.table import listed, reading
from vjface.formats.folders import IMAGE_SUFFIXES

# A zip file's leftovers, and where Ultralytics writes its predictions.
_NOT_TRUTH = ("__MACOSX", "runs")
_PEEK_BYTES = 1 << 16


class Source(NamedTuple):
    """One table to read: a file, or a folder with its `files`, which are one an image or FDDB's.

    part: the name of its part, or "". images: their folder, if the data set states it.
    lists: each part's images, where the data set names them one by one.
    """

    path: Path
    files: tuple[Path, ...] = ()
    part: str = ""
    images: Path | None = None
    lists: tuple[tuple[str, list[str]], ...] = ()


class Layout(NamedTuple):
    """`picture_folders` are parts that hold no annotations. `only_listed`: the rest is no truth."""

    sources: list[Source]
    picture_folders: tuple[Path, ...] = ()
    only_listed: bool = False
    settings: Path | None = None


def find_layout(path: Path) -> Layout:
    """From a file, a list of images, a data.yaml, or a folder."""
    if path.suffix.lower() in (".yaml", ".yml"):
        return _declared(path) or _scan(path.parent)._replace(settings=path)
    if path.is_dir():
        settings = yolo.settings_file(path)
        return (settings and _declared(settings)) or _scan(path)
    in_image_sets = path.absolute().parent.parent.name == "ImageSets"
    if path.suffix == ".txt" and (in_image_sets or _lists_images(path)):
        root = Path(os.path.normpath(path / ("../../.." if in_image_sets else "..")))
        lists = (("", _members(path)),)
        sources = [source._replace(part="", lists=lists) for source in _scan(root).sources]
        return Layout(sources, only_listed=True)
    return Layout([Source(path)])


def _scan(root: Path) -> Layout:
    files, folders = _walk(root)
    labels = twin(root, "images", "labels")
    if not (sources := _per_image(root, files) or _tables(root, files)) and labels:
        sources = _per_image(labels, _walk(labels)[0])
    if not sources:
        raise VjfaceError(
            f"{root}: holds no VOC, YOLO, COCO, CSV or FDDB boxes; "
            "for another format, name the file"
        )
    labelled = {part_named(source.part) for source in sources}
    bare = [
        folder
        for folder in folders
        if part_position(names := folder.relative_to(root).parts) == len(names) - 1
        and part_named(folder.name) not in labelled
    ]
    return Layout(sources, tuple(bare))


def _walk(root: Path) -> tuple[list[Path], list[Path]]:
    """The files that may be annotations, and all folders. Hidden ones are passed over."""
    files, folders, seen = [], [], {root.resolve(), *root.resolve().parents}

    def refuse(error: OSError) -> None:
        raise VjfaceError(f"{error.filename}: cannot read: {error.strerror}")

    for folder, inner, names in root.walk(on_error=refuse, follow_symlinks=True):
        for name in sorted(inner):
            place = (folder / name).resolve()
            if name[0] == "." or name in _NOT_TRUTH or place in seen:
                inner.remove(name)
            else:
                seen.add(place)
                folders.append(folder / name)
        inner.sort()
        files += [
            folder / name
            for name in sorted(names)
            if name[0] != "." and name.lower().endswith((".xml", ".txt", ".json", ".csv"))
        ]
    return files, folders


def _per_image(root: Path, files: list[Path]) -> list[Source]:
    """VOC, FDDB or YOLO files, in a source for each folder of labels and each part."""
    tops = [f"{root / name}{os.sep}" for name in LABEL_FOLDERS]
    choices = (
        chosen
        for top in (*tops, "")
        if (chosen := _of_one_format([file for file in files if str(file).startswith(top)]))
    )
    by_folder = defaultdict(list)
    for file in next(choices, []):
        by_folder[os.path.dirname(file)].append(file)  # noqa: PTH120
    groups: dict[tuple[Path, str], list[Path]] = defaultdict(list)
    for folder, group in by_folder.items():
        names = Path(folder).relative_to(root).parts
        position = part_position(names)
        ends = [i + 1 for i, name in enumerate(names) if name in LABEL_FOLDERS or i == position]
        base = root.joinpath(*names[: max(ends, default=0)])
        groups[base, "" if position is None else names[position]] += group
    return [
        Source(base, tuple(group), part, lists=_lists_for(base, root))
        for (base, part), group in groups.items()
        # Not the notes and class names that lie beside the parts.
        if _of_one_format(group) or (part and not any(map(_start, group)))
    ]


def _of_one_format(files: list[Path]) -> list[Path]:
    texts = [file for file in files if file.name.lower().endswith(".txt")]
    return (
        [file for file in files if file.name.lower().endswith(".xml")]
        or [file for file in texts if file.name.endswith("ellipseList.txt")]
        or (texts if any(yolo.LABEL_LINE.match(_start(file)) for file in texts) else [])
    )


def _tables(root: Path, files: list[Path]) -> list[Source]:
    """COCO, CSV and WIDER FACE files: one for each part, or else the only one."""
    tables = [file for file in files if _is_truth_table(file)]
    # Beside them, COCO keeps captions and key points in files of the same form.
    instances = [file for file in tables if file.name.startswith("instances_")]
    by_part = defaultdict(list)
    for file in instances or tables:
        names = (*file.parent.relative_to(root).parts, file.stem)
        position = part_position(names)
        unnamed = file.stem if instances else ""
        by_part[unnamed if position is None else names[position]].append(file)
    if len(by_part) > 1:
        # What is left is the whole set over again, or something else.
        by_part.pop("", None)
    for group in by_part.values():
        if len(group) > 1:
            raise VjfaceError(f"{root}: holds {listed(list(map(str, group)))}; name the file")
    return [
        Source(file, part=part, lists=_lists_for(file.parent, root))
        for part, (file,) in by_part.items()
    ]


def _is_truth_table(file: Path) -> bool:
    text = _start(file)
    if file.suffix.lower() == ".json":
        return bool(re.search(r'"(images|annotations)"\s*:\s*\[', text))
    if file.suffix.lower() == ".csv":
        with reading(file):
            header = find_header(text)
        return header is not None and header.score is None
    return file.name.endswith("_bbx_gt.txt")


def _start(file: Path) -> str:
    """Enough to tell what a file is. A pipe is not touched, as it can be read only once."""
    if not file.is_file():
        return ""
    with reading(file), file.open("rb") as stream:
        return stream.read(_PEEK_BYTES).decode("utf-8-sig", "replace")


def _lists_images(file: Path) -> bool:
    lines = [line.strip().lower() for line in _start(file).splitlines() if line.strip()]
    return bool(lines) and all(line.endswith(IMAGE_SUFFIXES) for line in lines[:20])


def _members(file: Path) -> list[str]:
    """The images in a list, without their suffixes."""
    with reading(file) as table:
        names = [line.replace("\\", "/") for line in table.filled_lines(table.read_text(file))]
    return [
        (name.rpartition(".")[0] if name.lower().endswith(IMAGE_SUFFIXES) else name).lstrip("./")
        for name in names
    ]


def _lists_for(folder: Path, root: Path) -> tuple[tuple[str, list[str]], ...]:
    """VOC's ImageSets, or Darknet's train.txt and its like."""
    top = Path(os.path.normpath(folder / "..")) if folder.resolve().name in LABEL_FOLDERS else root
    sets = [
        file
        for file in sorted([*top.glob("ImageSets/*.txt"), *top.glob("ImageSets/Main/*.txt")])
        # Each class has lists too, with 1 or -1 after each name.
        if not re.match(r".*\S[ \t]+-?[01][ \t\r]*$", _start(file), re.MULTILINE)
    ]
    beside = sorted({*top.glob("*.txt"), *root.glob("*.txt")})
    sets += [file for file in beside if part_named(file.stem) and _lists_images(file)]
    return tuple((file.stem, _members(file)) for file in sets if part_named(file.stem))


def _declared(file: Path) -> Layout | None:
    """The parts that a data.yaml names, if any is there."""
    settings = yolo.read_settings(file)
    sources, bare, lists = [], [], []
    entries = {key: value for key, value in settings.items() if part_named(str(key)) and value}
    for key, value in sorted(entries.items(), key=lambda entry: is_held_out(entry[0])):
        # Ultralytics insists on a `val`, so sets without one repeat their `train`.
        if is_held_out(key) and value == entries.get("train"):
            continue
        for place in _places(file, settings, value):
            if not place.is_dir():
                lists.append((key, _members(place)))
                continue
            labels = twin(place, "images", "labels") or place
            found = _per_image(labels, _walk(labels)[0])
            files = tuple(each for source in found for each in source.files)
            if files:
                beside = found[0].path if labels == place and len(found) == 1 else labels
                sources.append(Source(beside, files, key, None if labels == place else place))
            else:
                bare.append(place)
    if lists:
        whole = _scan(next(_roots(file, settings))).sources
        sources += [source._replace(part="", lists=tuple(lists)) for source in whole]
    return Layout(sources, tuple(bare), bool(lists), file) if sources else None


def _roots(file: Path, settings: dict[str, Any]) -> Iterator[Path]:
    stated = file.parent / str(settings.get("path") or ".")
    return (folder for folder in (stated, file.parent) if folder.is_dir())


def _places(file: Path, settings: dict[str, Any], value: Any) -> Iterator[Path]:
    """Entries often start with folders of the machine that wrote them, and Roboflow's with ".."."""
    for entry in value if isinstance(value, list) else [value]:
        name = str(entry).replace("\\", "/").rstrip("/")
        spellings = [name.removeprefix("../"), name, *endings(name)]
        if name.endswith("/images") and part_named(name.split("/")[-2]):
            spellings.pop()  # Not the whole set's images for a part that is missing.
        places = (root / each for each in spellings for root in _roots(file, settings))
        if place := next(filter(os.path.exists, places), None):
            yield place
