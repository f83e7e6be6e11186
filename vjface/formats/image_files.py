"""Open an image file with Pillow: the formats and sizes allowed, its pages, and why it fails."""

import io
import os
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import cached_property
from itertools import count
from pathlib import Path
from typing import IO

from PIL import Image, ImageFile

from vjface.errors import OptionError, VjfaceError
from vjface.formats.folders import CAMERA_RAW_SUFFIXES, AnyPath

MAX_PIXELS = 250_000_000
# Pillow knows more, and some of those start another program, as PostScript does Ghostscript.
# The first five need no further import. TGA has no signature, so it is tried last.
FORMATS = (
    "JPEG", "PNG", "GIF", "BMP", "PPM", "TIFF", "WEBP", "AVIF", "JPEG2000", "QOI", "PSD", "PCX",
    "TGA",
)  # fmt: skip
# Not JPEG, whose extra images are previews, depth and gain maps, nor PSD, whose are layers.
_FORMATS_WITH_FRAMES = ("GIF", "PNG", "WEBP", "AVIF")
_SUBFILE_TYPE_TAG = 254
_THUMBNAIL_OR_MASK = 0b101

_TOO_LARGE = f"over the limit of {MAX_PIXELS // 10**6} megapixels; shrink or split the image"
_UNKNOWN_FORMAT = (
    "not an image that vjface can open; "
    "convert a HEIC, JPEG XL or camera raw photograph to JPEG or PNG first"
)

FileSource = AnyPath | bytes | bytearray | memoryview | IO[bytes]


class Piped(io.BytesIO):
    """What came through a pipe, which can be read only once, and only by this process."""

    name: str


# A file of a batch, in a form that can be sent to a worker.
BatchFile = str | Piped


class PictureFile:
    """A seekable file whose header has been checked. Its pages are counted from 1."""

    def __init__(self, file: IO[bytes], name: str) -> None:
        self.file, self.name = file, name
        self._picture: ImageFile.ImageFile | None = self._open()

    def __len__(self) -> int:
        return len(self._frames)

    def page_name(self, number: int) -> str:
        return f"{self.name}, page {number}" if number > 1 else self.name

    @contextmanager
    def page(self, number: int) -> Iterator[ImageFile.ImageFile]:
        """A page, as Pillow has it. Any failure within the block is named after the file."""
        if number != 1 and number not in range(2, len(self) + 1):
            raise OptionError(f"{self.name}: no page {number!r}; the last is {len(self)}")
        frame = self._frames[number - 1] if number > 1 else 0
        picture = self._picture or self._open()
        # Later frames build on one another. The first is usually the only one: free its memory.
        self._picture = picture if frame else None
        with named_errors(self.page_name(number)), _raised_limit:
            if picture.format in ("TIFF", *_FORMATS_WITH_FRAMES):
                picture.seek(frame)
            check_size(*picture.size)
            yield picture

    def forget(self) -> None:
        """Have the next page decoded afresh."""
        self._picture = None

    @cached_property
    def _frames(self) -> list[int]:
        """Pillow's number for each page."""
        picture = self._picture or self._open()
        with named_errors(self.name), _raised_limit:
            if picture.format in _FORMATS_WITH_FRAMES:
                try:
                    return list(range(getattr(picture, "n_frames", 1)))
                except Exception:  # Cut short. The frames before the damage still count.
                    self.forget()
            elif picture.format != "TIFF":
                return [0]
            return list(_visit_pages(self._open()))

    def _open(self) -> ImageFile.ImageFile:
        with named_errors(self.name), _raised_limit:
            self.file.seek(0)
            if not self.file.read(1):
                raise VjfaceError("the file is empty")
            picture = Image.open(self.file, formats=FORMATS)
            # Pillow would show only a raw file's thumbnail.
            if picture.format == "TIFF" and self.name.lower().endswith(CAMERA_RAW_SUFFIXES):
                raise VjfaceError(_UNKNOWN_FORMAT)
            return picture


@contextmanager
def open_picture(source: FileSource) -> Iterator[PictureFile]:
    """Open a path, a file's bytes, or a binary file object, which is left open."""
    if isinstance(source, io.TextIOBase):
        raise OptionError("image: the file is open as text; open it with mode 'rb'")
    if isinstance(source, bytes | bytearray | memoryview):
        yield PictureFile(io.BytesIO(source), "image")
    elif isinstance(source, str | os.PathLike):
        name = os.fspath(source)
        # Given a name, Pillow would map the file, which scrambles a turned TIFF.
        with named_errors(name):
            file = Path(name).open("rb")  # noqa: SIM115
        with file:
            yield PictureFile(file if file.seekable() else io.BytesIO(file.read()), name)
    else:
        given = getattr(source, "name", None)
        name = given if isinstance(given, str) else "image"
        with named_errors(name):
            # As Pillow does, so that a buffer which was just written needs no rewinding.
            if hasattr(source, "seekable") and source.seekable():
                source.seek(0)
            content = source.read()
        yield PictureFile(io.BytesIO(content), name)


def read_if_piped(path: str) -> BatchFile:
    """The path, or the content of a pipe or of a stream such as /dev/stdin."""
    # The loader reports a failure.
    with suppress(OSError):
        if path.startswith(("/dev/stdin", "/dev/fd/", "/proc/self/fd/")) or Path(path).is_fifo():
            piped = Piped(Path(path).read_bytes())
            piped.name = path
            return piped
    return path


def name_of(source: BatchFile) -> str:
    return source if isinstance(source, str) else source.name


def has_pages(source: BatchFile) -> bool:
    """Whether a file has more than one page or frame. False if it cannot be read."""
    with suppress(OSError, VjfaceError):
        if isinstance(source, str):
            with Path(source).open("rb") as file:
                # Most files are JPEGs, and this is far quicker than parsing their headers.
                if file.read(2) == b"\xff\xd8":
                    return False
        with open_picture(source) as picture:
            return len(picture) > 1
    return False


def _visit_pages(picture: ImageFile.ImageFile) -> Iterator[int]:
    yield 0
    for frame in count(1):
        try:
            picture.seek(frame)
        except EOFError:
            return
        except Exception:  # A damaged page counts, so that loading it reports why.
            yield frame
            return
        if not picture.getexif().get(_SUBFILE_TYPE_TAG, 0) & _THUMBNAIL_OR_MASK:
            yield frame


@contextmanager
def named_errors(name: str) -> Iterator[None]:
    """Turn whatever loading raises into a VjfaceError that gives `name` and the cause."""
    try:
        yield
    except Exception as error:  # Pillow's decoders raise nearly every type on a damaged file.
        raise VjfaceError(f"{name}: {_cause(error)}") from error


def _cause(error: Exception) -> str:
    if isinstance(error, VjfaceError):
        return str(error)
    if isinstance(error, Image.UnidentifiedImageError):
        return _UNKNOWN_FORMAT
    if isinstance(error, Image.DecompressionBombError | Image.DecompressionBombWarning):
        return _TOO_LARGE
    if isinstance(error, MemoryError):
        return "not enough memory to load the image"
    return getattr(error, "strerror", None) or f"damaged image: {error}"


def check_size(width: int, height: int) -> None:
    """Refuse a picture of more than MAX_PIXELS."""
    if width * height > MAX_PIXELS:
        raise VjfaceError(f"{width}x{height} pixels is {_TOO_LARGE}")


class _RaisedPixelLimit:
    """Pillow's limit, which is below a phone's 200 megapixels, belongs to the whole process.

    So it is raised only while some thread is loading a file for us.
    """

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._loading = 0

    def __enter__(self) -> None:
        with self._lock:
            if not self._loading:
                self._usual, Image.MAX_IMAGE_PIXELS = Image.MAX_IMAGE_PIXELS, MAX_PIXELS
            self._loading += 1

    def __exit__(self, *_: object) -> None:
        with self._lock:
            self._loading -= 1
            if not self._loading:
                Image.MAX_IMAGE_PIXELS = self._usual


_raised_limit = _RaisedPixelLimit()
