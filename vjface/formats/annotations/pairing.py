"""Which truth image a detection file means by a name, however either spells the path."""

import filecmp
import os
import posixpath
import unicodedata
from collections.abc import Callable, Iterable
from functools import cache
from pathlib import Path

from vjface.errors import VjfaceError
from vjface.formats.annotations.locate import endings
from vjface.formats.annotations.table import NOT_UTF8, BoxTable, is_utf8, listed
from vjface.formats.annotations.truth import Truth

_SEVERAL = -1


def pair_images(table: BoxTable, truth: Truth) -> list[int]:
    """For each of the table's images, its index among the truth's and then its unlabelled ones.

    An unknown or ambiguous name is an error. A name is tried as a path from the working folder,
    then as the truth's own name. Last comes a name that ends one of the truth's paths, or that
    ends with one of the truth's names.
    """
    names = list(table.names)
    if table.named_by_id:
        return _pair_ids(names, truth, table.path)
    finder = _Finder(truth)
    indices, unknown = [], []
    taken: dict[int, str] = {}
    for name in names:
        # YOLO's reader has found the images.
        index = finder.find(str(table.folder / name) if table.folder else name)
        if index is None:
            unknown.append(name)
            continue
        if index == _SEVERAL:
            raise VjfaceError(
                f"{table.path}: {name!r} fits several truth images; give more of its path"
            )
        other = taken.setdefault(index, name)
        if other != name and finder.place(other) != finder.place(name):
            raise VjfaceError(
                f"{table.path}: {other!r} and {name!r} both fit the truth's {finder.names[index]!r}"
            )
        indices.append(index)
    if table.undecoded and not all(map(is_utf8, unknown)):
        raise VjfaceError(f"{table.undecoded}: {NOT_UTF8}")
    if unknown:
        raise VjfaceError(
            f"{table.path}: not in the truth: {listed(unknown, 3)} "
            f"(the truth names its images like {truth.names[0]!r})"
        )
    return indices


def _pair_ids(ids: list[str], truth: Truth, source: Path) -> list[int]:
    """COCO results have the truth's ids, or else all have the files' stems, as Ultralytics's do."""
    if all(len(truth.ids.get(image_id, ())) == 1 for image_id in ids):
        return [truth.ids[image_id][0] for image_id in ids]
    by_stem: dict[str, list[int]] = {}
    for index, path in enumerate([*truth.paths, *truth.unlabelled]):
        # 000042.jpg has the id 42.
        for key in {path.stem, path.name, path.stem.lstrip("0") or "0"}:
            by_stem.setdefault(_composed(key), []).append(index)
    fits = [by_stem.get(_composed(image_id), []) for image_id in ids]
    if all(len(each) == 1 for each in fits):
        return [index for (index,) in fits]
    if truth.ids and not all(fits):
        fits = [truth.ids.get(image_id, []) for image_id in ids]
    image_id, fit = next(pair for pair in zip(ids, fits, strict=True) if len(pair[1]) != 1)
    how_many = "several truth images have the" if fit else "the truth has no"
    raise VjfaceError(f"{source}: {how_many} image_id {image_id!r}")


class _Finder:
    """Its look-up tables are built on first need: most files only use the first two."""

    def __init__(self, truth: Truth) -> None:
        self._paths = [*truth.paths, *truth.unlabelled]
        self.names = [*truth.names, *(path.name for path in truth.unlabelled)]
        self._real_folder = cache(os.path.realpath)
        self._table = cache(self._build_table)
        self._places = [self.place(str(path)) for path in self._paths]

    def place(self, name: str) -> str:
        """One spelling for a path from the working folder."""
        folder, file = os.path.split(name)
        return _composed(f"{self._real_folder(folder)}/{file}".replace(os.sep, "/"))

    def find(self, name: str) -> int | None:
        # FDDB's names have no extension, and it may be the format of either side.
        for spelling, trim in ((name, str), (name, _stem), (_stem(name), str)):
            index = self._table("places", trim).get(self.place(spelling))
            if index is None:
                index = self._table("names", trim).get(_composed(spelling))
            if index is None:
                index = self._by_ending(_composed(spelling), trim)
                if index not in (None, _SEVERAL) and _differ(name, self._paths[index]):
                    return None
            if index is not None:
                return index
        return None

    def _by_ending(self, name: str, trim: Callable[[str], str]) -> int | None:
        names = self._table("names", trim)
        index = next((names[ending] for ending in endings(name) if ending in names), None)
        if index == _SEVERAL:
            # Parts may use the same names, and the folders above tell them apart.
            places = self._table("endings", trim)
            return next((places[each] for each in (name, *endings(name)) if each in places), index)
        return self._table("endings", trim).get(name) if index is None else index

    def _build_table(self, kind: str, trim: Callable[[str], str]) -> dict[str, int]:
        table: dict[str, int] = {}
        spellings: Iterable[str] = self._places
        if kind == "names":
            spellings = map(_composed, self.names)
        for index, spelling in enumerate(map(trim, spellings)):
            for key in endings(spelling) if kind == "endings" else [spelling]:
                table[key] = _SEVERAL if key in table else index
        return table


def _composed(name: str) -> str:
    """macOS spells an accented letter as two characters where other systems use one."""
    return unicodedata.normalize("NFC", name)


def _stem(name: str) -> str:
    return posixpath.splitext(name)[0]


def _differ(name: str, path: Path) -> bool:
    """Both are on disk and are no copies, like train/1.jpg and test/1.jpg."""
    return Path(name).is_file() and path.is_file() and not filecmp.cmp(name, path, shallow=False)
