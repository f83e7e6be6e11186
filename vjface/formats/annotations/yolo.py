"""YOLO: one text file an image. A line is a class, then a box or an outline, in fractions."""

import os
import re
from collections.abc import Sequence
from pathlib import Path
from typing import Any

lazy import yaml

from vjface.formats.annotations.locate import find_image, folder_with_any, image_folders
from vjface.formats.annotations.shapes import Box, centred, points_bounds
from vjface.formats.annotations.table import BoxTable, numbers, reading
from vjface.formats.folders import find_images
from vjface.formats.images import image_size

LABEL_LINE = re.compile(r"\s*\d+(\.0*)?([ \t]+[-+.,\deE]+){4}")
# Boxes may run past the edge, but a larger value is in pixels.
_LARGEST_FRACTION = 2
_NAME_LISTS = ("classes.txt", "obj.names", "classes.names", "_darknet.labels")
_NAMES_LEVELS_UP = 2


def read(table: BoxTable, files: Sequence[Path], root: Path, folders: list[Path]) -> None:
    """If the files are a folder's truth, an image that has none holds no objects."""
    whole = table.path == root
    has_key_points = read_classes(table, root)
    stems = {file: file.relative_to(root).with_suffix("").as_posix() for file in files}
    table.folder = folder = folder_with_any(folders, list(stems.values())[:100]) or folders[0]
    by_stem: dict[str, list[Path]] = {}
    for path in map(Path, find_images([folder]) if whole and not table.is_detections else []):
        name = path.relative_to(folder)
        table.add_image(name.as_posix())
        by_stem.setdefault(name.with_suffix("").as_posix(), []).append(path)
    for file, stem in stems.items():
        found, *others = by_stem.get(stem, ()) or (find_image(folder, stem),)
        if not found and file.name in _NAME_LISTS:
            continue
        text = table.read_text(file)
        if others:
            raise ValueError(f"fits both {found} and {others[0]}; rename or remove one")
        if found:
            _read_labels(table, text, found, found.relative_to(folder).as_posix(), has_key_points)
        elif not whole or LABEL_LINE.match(text):
            raise ValueError(
                f"YOLO labels need their image's size, and {folder} has no image named {stem!r}; "
                "give --images"
            )


def has_image(file: Path, images: Path | None) -> bool:
    return folder_with_any(image_folders(file.parent, images), [file.stem]) is not None


def settings_file(folder: Path) -> Path | None:
    """The data.yaml of a data set's root, whatever it is called."""
    usual = (folder / name for name in ("data.yaml", "dataset.yaml", "data.yml"))
    others = (
        file
        for file in sorted(folder.glob("[!.]*.y*ml"))
        if os.access(file, os.R_OK) and file.is_file()
        if re.search(rb"(?m)^names\s*:", file.read_bytes())
    )
    return next(filter(Path.is_file, usual), None) or next(others, None)


def read_settings(file: Path) -> dict[str, Any]:
    with reading(file) as table:
        try:
            # Every value as text, so that a class may be called "no" or "007".
            settings = yaml.load(table.read_text(file), yaml.BaseLoader)
        except yaml.YAMLError as error:
            raise ValueError(f"not valid YAML: {' '.join(str(error).split())}") from error
        if not isinstance(settings, dict):
            raise ValueError("expected YOLO's settings, such as 'train' and 'names'")
    return settings


def read_classes(table: BoxTable, root: Path) -> bool:
    """From the nearest file that names them. Returns whether it declares key points."""
    place = Path(os.path.abspath(root))  # noqa: PTH100
    for folder in (place, *place.parents[:_NAMES_LEVELS_UP]):
        if file := table.settings or settings_file(folder):
            table.read_bytes(file)
            settings = read_settings(file)
            names = settings.get("names")
            if isinstance(names, list | dict):
                pairs = names.items() if isinstance(names, dict) else enumerate(names)
                table.label_of_id = {str(index): str(name) for index, name in pairs}
                return "kpt_shape" in settings
        if file := next(filter(Path.is_file, (folder / name for name in _NAME_LISTS)), None):
            # As in LabelImg and Darknet, a blank line between names takes a number too.
            lines = map(str.strip, re.split(r"\r*\n|\r", table.read_text(file).strip()))
            table.label_of_id = {str(index): name for index, name in enumerate(lines) if name}
            return False
    table.labels_are_ids = True
    return False


def _read_labels(table: BoxTable, text: str, path: Path, name: str, has_key_points: bool) -> None:
    image = table.add_image(name)
    if not text.strip():
        return
    across, down = table.sizes[image] = image_size(path)
    for line in table.filled_lines(text):
        kind, *values = numbers(line)
        (x, y, width, height), score = _box_and_score(values, has_key_points)
        box = x * across, y * down, width * across, height * down
        table.add_box(image, box, score, label=table.label_of_id.get(f"{kind:g}", f"{kind:g}"))


def _box_and_score(values: list[float], has_key_points: bool) -> tuple[Box, float | None]:
    """From a box, a box with key points, or the corners of an outline. A score may follow."""
    if len(values) < 4:
        raise ValueError(f"a YOLO box has a class and 4 numbers, not {len(values)}")
    # Each key point's third number says whether it is visible.
    flags = values[6::3] if len(values) % 3 == 1 else []
    could_be_corners = len(values) == 10 and 2 not in flags
    if has_key_points or (flags and set(flags) <= {0, 1, 2} and not could_be_corners):
        values = values[:4]
    score = values.pop() if len(values) % 2 else None
    if max(values) > _LARGEST_FRACTION:
        raise ValueError(f"YOLO boxes are fractions of the image, and {max(values):g} is not")
    return centred(*values) if len(values) == 4 else points_bounds(values), score
