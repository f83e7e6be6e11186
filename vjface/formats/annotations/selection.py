"""Read a data set's tables, and select the images of the part that is asked for."""

import os
import posixpath
from collections import Counter
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import NamedTuple

from vjface.errors import VjfaceError
from vjface.formats.annotations.layouts import Layout, Source, find_layout
from vjface.formats.annotations.locate import endings, find_image, image_folders, locate
from vjface.formats.annotations.parts import (
    Part,
    choose_parts,
    is_held_out,
    part_named,
    part_position,
)
from vjface.formats.annotations.recognise import read_table
from vjface.formats.annotations.table import NOT_UTF8, BoxTable, is_utf8, listed
from vjface.formats.folders import find_images


class Located(NamedTuple):
    """A table with each image's path and part. The part is None for an image that is left out."""

    table: BoxTable
    paths: list[Path]
    parts: list[str | None]


class Selection(NamedTuple):
    """`unlabelled` are the pictures of parts that have no truth."""

    tables: list[Located]
    unlabelled: list[Path]
    notes: list[str]


def select(root: Path, images: Path | None, part: Part | None) -> Selection:
    """What `root` holds of `part`; without one, of every labelled part."""
    layout = find_layout(root)
    wanted = choose_parts([source.part for source in layout.sources], part)
    tables = []
    for source in layout.sources:
        if source.part in wanted or source.lists:
            tables.append(_read(source, layout, images))
        elif part == "train":
            # Read only to learn which images it holds, in case that training's has them too.
            with suppress(VjfaceError):
                tables.append(_read(source, layout, images))

    unlabelled = {
        str(folder): list(map(Path, find_images(folder))) for folder in layout.picture_folders
    }
    unlabelled |= {
        str(each.table.path): each.paths
        for each in tables
        if not len(each.table) and not each.table.own_files and len(layout.sources) > 1
        if not each.table.folder
    }
    if len(tables) > 1 or unlabelled:
        _give_each_image_one_part(tables, unlabelled)
    names = {name for each in tables for name in each.parts if name is not None}
    names |= {source.part for source in layout.sources if source.part and not source.lists}
    chosen = choose_parts(names, part)
    for each in tables:
        each.parts[:] = [name if name in chosen else None for name in each.parts]
    counts = Counter(name for each in tables for name in each.parts if name is not None)
    if not counts:
        raise VjfaceError(
            f"{root}: has no {part} part with boxes, only {listed(sorted(names))}; "
            "give the folder or file of the part that you mean"
            if part and names
            else f"{root}: names no image that has annotations"
        )
    notes = [
        f"{place}: left out, as it has no labels" for place, each in unlabelled.items() if each
    ]
    if names - {""}:
        notes.insert(0, _account(root, counts, names - set(counts), part))
    kept = [each for each in tables if any(name is not None for name in each.parts)]
    return Selection(kept, [path for each in unlabelled.values() for path in each], notes)


def _account(root: Path, counts: Counter[str], others: set[str], part: Part | None) -> str:
    unsorted = "the images in no part"
    read = ", ".join(f"{name or unsorted} ({count:,} images)" for name, count in counts.items())
    note = f"{root}: read {read}"
    if others:
        note += f"; left out {', '.join(sorted(name or unsorted for name in others))}"
    if part is None and any(map(is_held_out, counts)) and "train" in map(part_named, counts):
        note += "; to score a model that learned from this set, add --part validation or test"
    return note


def _read(source: Source, layout: Layout, images: Path | None) -> Located:
    table = read_table(source, source.images or images, layout.settings)
    if table.named_by_id:
        raise VjfaceError(f"{table.path}: holds COCO results, not truth; give it to --detections")
    if not table.names:
        raise VjfaceError(f"{table.path}: names no image")
    names = list(table.names)
    if folder := table.folder:
        paths = [find_image(folder, name) or folder / name for name in names]
    else:
        subset = source.part if source.files else source.part or source.path.stem
        paths = locate(names, image_folders(table.root, source.images or images, subset))
    # Other bytes are right only where they spell a file's name, as `vjface detect` writes them.
    if table.undecoded and any(not is_utf8(str(path)) and not path.is_file() for path in paths):
        raise VjfaceError(f"{table.undecoded}: {NOT_UTF8}")
    parts = _listed_parts(source, table, paths, layout) if source.lists else None
    return Located(table, paths, parts or _own_parts(source, table))


def _own_parts(source: Source, table: BoxTable) -> list[str | None]:
    """A table in no part may hold several: in a column, or in the folders of its images."""

    @cache
    def part_of(folder: str) -> str:
        position = part_position(names := folder.split("/"))
        return "" if position is None else names[position]

    if not source.part:
        parts = [
            table.parts.get(image) or part_of(name.rpartition("/")[0])
            for name, image in table.names.items()
        ]
        kinds = set(map(part_named, set(parts)))
        if "train" in kinds and kinds & {"validation", "test"}:
            return list(parts)
    return [source.part] * len(table.names)


def _listed_parts(
    source: Source, table: BoxTable, paths: list[Path], layout: Layout
) -> list[str | None]:
    """Each image goes with the list entry that shares the longest ending with its path."""
    part_of: dict[str, str] = {}
    # Later lists win: trainval yields to train, and both to what is held out.
    for name, members in sorted(source.lists, key=lambda e: (is_held_out(e[0]), -len(e[1]))):
        for member in members:
            part_of |= dict.fromkeys([member, *endings(member)], name)
    whole = {member for _, members in source.lists for member in members}
    # Where parts have folders, they may use the same file names.
    in_folder = any(map(part_named, source.path.parts[-2:]))
    unlisted = None if layout.only_listed else source.part
    parts: list[str | None] = []
    for image, path in enumerate(paths):
        place = posixpath.splitext(table.own_files.get(image, path).absolute().as_posix())[0]
        fits = (
            e for e in endings(place) if e in part_of and ("/" in e or e in whole or not in_folder)
        )
        ending = next(fits, None)
        parts.append(unlisted if ending is None else part_of[ending])
    return parts


def _give_each_image_one_part(tables: list[Located], unlabelled: dict[str, list[Path]]) -> None:
    """An image in two parts is held out. One in an unlabelled part is no background."""
    places = [list(map(os.path.abspath, each.paths)) for each in tables]
    # A folder such as images/test is labelled after all if a table elsewhere has boxes in it.
    boxed = {
        its_places[image]
        for each, its_places in zip(tables, places, strict=True)
        for image in each.table.images.tolist()
    }
    for name, paths in list(unlabelled.items()):
        if not boxed.isdisjoint(map(os.path.abspath, paths)):
            del unlabelled[name]
    bare = {os.path.abspath(path) for paths in unlabelled.values() for path in paths}  # noqa: PTH100
    entries = [
        (not is_held_out(name), not name, position, image)
        for position, each in enumerate(tables)
        for image, name in enumerate(each.parts)
        if name is not None
    ]
    owned = set()
    for _, _, position, image in sorted(entries):
        place = places[position][image]
        # Without the pictures, equal names in two parts need not be one image.
        if place in bare or (place in owned and Path(place).is_file()):
            tables[position].parts[image] = None
        owned.add(place)
