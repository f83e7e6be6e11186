"""Where the images of a truth file are."""

import os
import unicodedata
from collections import Counter
from collections.abc import Iterable, Iterator
from pathlib import Path
from urllib.parse import unquote

from vjface.formats.folders import IMAGE_SUFFIXES

LABEL_FOLDERS = ("Annotations", "annotations", "labels")
_USUAL_FOLDERS = ("images", "JPEGImages", "originalPics", "data")
_USUAL_SUFFIXES = (
    ".jpg", ".png", ".jpeg", ".bmp", ".pgm", ".ppm", ".gif", ".tif", ".tiff", ".webp", ".avif",
)  # fmt: skip
_NAMES_TO_TRY = 20


def endings(path: str) -> Iterator[str]:
    """For a/b/c: b/c, then c."""
    while "/" in path:
        path = path.partition("/")[2]
        yield path


def twin(folder: Path, old: str, new: str) -> Path | None:
    """The folder whose path has `new` for the last `old`, as labels/val has for images/val."""
    for path in (folder, Path(os.path.abspath(folder))):  # noqa: PTH100
        for each in (path, *path.parents):
            if each.name == old:
                found = each.with_name(new) / path.relative_to(each)
                return found if found.is_dir() else None
    return None


def image_folders(beside: Path, images: Path | None, subset: str = "") -> list[Path]:
    """Folders to try, best first: the stated one, then where tools and data sets keep them.

    `subset` is the name of the annotations' file or part, which ends with that of a subfolder.
    """
    stated = images or beside
    tops = [stated] if images else [stated, Path(os.path.normpath(beside / ".."))]
    twins = [twin(beside, old, new) for old in LABEL_FOLDERS for new in _USUAL_FOLDERS]
    subsets = [subset, *subset.split("_", 1)[1:], *subset.split("_", 1)[:1]] if subset else []
    inner = [
        *(f"{folder}/{name}" for name in subsets for folder in (".", *_USUAL_FOLDERS)),
        *(f"{name}/{folder}" for name in subsets for folder in _USUAL_FOLDERS),
        *_USUAL_FOLDERS,
    ]
    others = [*([] if images else twins), *(top / name for top in tops for name in inner)]
    return [stated, *(each for each in dict.fromkeys(others) if each and each.is_dir())]


def find_image(folder: Path, name: str) -> Path | None:
    """The file of that name, which may lack its extension as in FDDB."""
    if (path := folder / name).is_file():
        return path
    if name.lower().endswith(IMAGE_SUFFIXES):
        return None
    spellings = (name + suffix for lower in _USUAL_SUFFIXES for suffix in (lower, lower.upper()))
    return next((folder / each for each in spellings if (folder / each).is_file()), None)


def folder_with_any(folders: Iterable[Path], names: list[str]) -> Path | None:
    return next((each for each in folders if any(find_image(each, name) for name in names)), None)


def locate(names: list[str], folders: list[Path]) -> list[Path]:
    """Each name's file, or where it should be. A name may be stale, if only one file fits it."""
    some = names[:: len(names) // _NAMES_TO_TRY + 1]
    folder = folder_with_any(folders, some) or folder_with_any(
        folders, [each for name in some for each in _respellings(name)]
    )
    if folder is None:
        return [folders[0] / name for name in names]
    exact = [find_image(folder, name) for name in names]
    guesses = {
        name: next(filter(None, (find_image(folder, each) for each in _respellings(name))), None)
        for name, found in zip(names, exact, strict=True)
        if not found
    }
    # A guess that is another name's own file stands, so that the two are refused as one image.
    claims = Counter(guesses.values())
    sure = {name: path for name, path in guesses.items() if claims[path] == 1}
    return [
        found or sure.get(name) or folder / name for name, found in zip(names, exact, strict=True)
    ]


def _respellings(name: str) -> list[str]:
    """Without the folders of another machine, a server's escapes, or an outdated extension.

    A pasted no-break space, or an accent as macOS spells it, becomes the usual character.
    """
    plain = unicodedata.normalize("NFKC", unquote(name)).rpartition("?d=")[2]
    spellings = list(dict.fromkeys([name, *endings(name), plain, *endings(plain)]))
    if name.lower().endswith(IMAGE_SUFFIXES):
        spellings += [each.rpartition(".")[0] for each in spellings]
    return spellings[1:]
