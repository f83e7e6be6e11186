"""Tell the drawings and crops that vjface wrote from other pictures, and whose they are.

Each holds a stamp: a digest that stands for its source, and gives away nothing about it.
"""

import os
import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from pathlib import Path
lazy from hashlib import sha256

from PIL import Image
lazy from PIL.PngImagePlugin import PngInfo

from vjface.formats.folders import AnyPath, each_path, find_images
from vjface.formats.image_files import BatchFile, Piped

OUTPUT_NAME = re.compile(r"(?s)(?P<name>.*?)(\.page\d+)?\.(?P<kind>boxes|crop)\d*\.(jpg|png)")
_STAMP = re.compile(rb"vjface [0-9a-f]{16}")
_JPEG_APP15 = b"\xff\xef"


def stamp_for(source: BatchFile, folder: Path) -> bytes:
    """What the pictures made from `source` hold in `folder`. The two may move together."""
    if isinstance(source, Piped):
        identity = source.getvalue()
    else:
        place = os.path.realpath(source)
        with suppress(ValueError):  # On another drive.
            place = os.path.relpath(place, folder.resolve())
        identity = os.fsencode(place)
    return f"vjface {sha256(identity).hexdigest()[:16]}".encode()


def save_stamped(picture: Image.Image, path: Path, stamp: bytes) -> None:
    """Write a JPEG or PNG with no metadata but the stamp, where an editor would not keep it."""
    picture.info.clear()
    chunks = PngInfo()
    chunks.add(b"vjFC", stamp)
    segment = _JPEG_APP15 + (len(stamp) + 2).to_bytes(2) + stamp
    picture.save(path, quality=92, extra=segment, compress_level=3, pnginfo=chunks)


def read_stamp(path: Path) -> bytes | None:
    """A file's stamp, or None if vjface did not write it."""
    with suppress(OSError):
        if path.is_file():
            with path.open("rb") as file:
                match = _STAMP.search(file.read(128))
            return match[0] if match else None
    return None


def output_kind(path: str) -> str | None:
    """Either "boxes" or "crop" if vjface wrote this picture, and otherwise None."""
    match = OUTPUT_NAME.fullmatch(os.path.basename(path))  # noqa: PTH119
    return match["kind"] if match and read_stamp(Path(path)) else None


def find_originals(paths: AnyPath | Iterable[AnyPath]) -> Iterator[str]:
    """`find_images`, less vjface's drawings and crops where a folder holds anything else."""
    for path in each_path(paths):
        found = False
        for kind in (None, "crop", "boxes"):
            for image in find_images(path):
                if output_kind(image) == kind:
                    found = True
                    yield image
            if found:
                break
