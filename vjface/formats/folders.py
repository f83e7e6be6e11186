"""Find the pictures among files and folders."""

import os
import re
from collections.abc import Iterable, Iterator
from pathlib import Path

CAMERA_RAW_SUFFIXES = (
    ".arw", ".cr2", ".cr3", ".dng", ".nef", ".nrw", ".orf", ".pef", ".raf", ".rw2", ".srw",
)  # fmt: skip
# Formats that we cannot open are listed too, so that such photographs are reported, not missed.
IMAGE_SUFFIXES = (
    ".jpg", ".jpeg", ".jpe", ".jfif", ".mpo", ".png", ".gif", ".bmp", ".tif", ".tiff", ".webp",
    ".avif", ".pbm", ".pgm", ".ppm", ".pnm", ".pfm", ".jp2", ".j2k", ".tga", ".pcx", ".qoi", ".psd",
    ".heic", ".heif", ".hif", ".jxl", ".jxr", ".exr", ".hdr", ".dcm", *CAMERA_RAW_SUFFIXES,
)  # fmt: skip
_IMAGE_SIGNATURE = re.compile(
    rb"\xff\xd8\xff | \x89PNG | GIF8[79]a | BM....\0\0\0\0 | II\*\0 | MM\0\* | RIFF....WEBP"
    rb"| ....ftyp(avi[fs]|hei[cx]|mif1) | P[2356]\s+(\#.*|\d+\s+\d+\s+\d)",
    re.VERBOSE | re.DOTALL,
)

AnyPath = str | os.PathLike[str]


def find_images(paths: AnyPath | Iterable[AnyPath]) -> Iterator[str]:
    """Yield each file as it was given, and the pictures under each folder in sorted order.

    In a folder, a picture is known by its suffix or its first bytes, and hidden names are left
    out. A missing path or an unreadable folder is yielded too, so that loading it reports why.
    """
    for name in each_path(paths):
        if os.path.isdir(name):  # noqa: PTH112
            yield from _walk(name)
        else:
            yield name


def each_path(paths: AnyPath | Iterable[AnyPath]) -> Iterator[str]:
    """One path or many, as strings."""
    given = [paths] if isinstance(paths, str | os.PathLike) else paths
    return (os.fspath(path) for path in given)


def _walk(top: str) -> Iterator[str]:
    # The folders above count as seen, so that a link to one of them is a loop like any other.
    seen = set(Path(top).resolve().parents)
    unfinished: list[Iterator[str]] = [iter([top])]
    while unfinished:
        path = next(unfinished[-1], None)
        if path is None:
            unfinished.pop()
        elif not os.path.isdir(path):  # noqa: PTH112
            if is_image(path):
                yield path
        elif (folder := Path(path).resolve()) not in seen:
            seen.add(folder)
            try:
                unfinished.append(_children(path))
            except OSError:
                yield path


def _children(folder: str) -> Iterator[str]:
    # Strings, because Path would respell what the user typed, such as a leading "./".
    names = sorted(os.listdir(folder))  # noqa: PTH208
    return (os.path.join(folder, name) for name in names if name[0] != ".")  # noqa: PTH118


def is_image(path: str) -> bool:
    if path.lower().endswith(IMAGE_SUFFIXES):
        # A broken link is worth reporting, but reading a named pipe would never end.
        return os.path.isfile(path) or not os.path.exists(path)  # noqa: PTH110, PTH113
    try:
        if not Path(path).is_file():
            return False
        with Path(path).open("rb") as file:
            return bool(_IMAGE_SIGNATURE.match(file.read(32)))
    except OSError:
        return False
