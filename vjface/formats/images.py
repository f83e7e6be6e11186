"""The one image loader: a file, a PIL image or an array becomes an upright 8-bit picture."""

import os
import re
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import numpy as np
from PIL import Image, ImageFile

from vjface.errors import OptionError, VjfaceError
from vjface.formats.folders import CAMERA_RAW_SUFFIXES, AnyPath
from vjface.formats.tones import to_eight_bits

MAX_PIXELS = 250_000_000
# A JPEG's own grey channel decodes faster and in a fifth of the memory, but differs slightly
# from the grey of its colours. Below this size, a file and its array give identical results.
_DIRECT_GREY_PIXELS = 8_000_000

_ORIENTATION_TAG = 0x0112
_TURN_UPRIGHT = {
    2: Image.Transpose.FLIP_LEFT_RIGHT,
    3: Image.Transpose.ROTATE_180,
    4: Image.Transpose.FLIP_TOP_BOTTOM,
    5: Image.Transpose.TRANSPOSE,
    6: Image.Transpose.ROTATE_270,
    7: Image.Transpose.TRANSVERSE,
    8: Image.Transpose.ROTATE_90,
}
_TOO_LARGE = f"over the limit of {MAX_PIXELS // 10**6} megapixels; shrink or split the image"
_UNKNOWN_FORMAT = (
    "not an image that vjface can open; "
    "convert a HEIC, JPEG XL or camera raw photograph to JPEG or PNG first"
)

ImageSource = AnyPath | Image.Image | np.ndarray


def load_grey(source: ImageSource) -> np.ndarray:
    """A file, a PIL image or an array (grey, RGB or RGBA) as an upright (H, W) uint8 array."""
    is_grey = isinstance(source, np.ndarray) and source.ndim == 2 and source.dtype == np.uint8
    if is_grey and 0 < (grey := np.asarray(source)).size <= MAX_PIXELS:
        return grey
    return np.asarray(_load(source, "L"))


def load_colour(source: ImageSource) -> Image.Image:
    """The same picture as `load_grey`, as an RGB image of its own that may be drawn on."""
    picture = _load(source, "RGB")
    return picture.copy() if picture is source else picture


def image_size(path: AnyPath) -> tuple[int, int]:
    """The upright width and height of an image file, without decoding it."""
    with _opened(path) as picture:
        if picture.format == "PNG" and _may_end_with_exif(path):
            picture.load()
        # Pillow turns a TIFF upright itself.
        sideways = picture.format != "TIFF" and _orientation(picture) >= 5
        return (picture.height, picture.width) if sideways else picture.size


def _load(source: ImageSource, mode: str) -> Image.Image:
    if isinstance(source, Image.Image):
        with _named_errors(getattr(source, "filename", "") or "image"):
            _check_size(*source.size)
            return _upright(source, mode)
    if not isinstance(source, str | os.PathLike):
        return _flatten(_from_array(np.asarray(source)), mode)
    with _opened(source) as picture:
        if mode == "L" and picture.width * picture.height > _DIRECT_GREY_PIXELS:
            picture.draft("L", None)
        if _needs_low_bytes(picture):
            return _flatten(_from_array(_sixteen_bit_colour(source, picture)), mode)
        return _upright(picture, mode)


@contextmanager
def _opened(path: AnyPath) -> Iterator[ImageFile.ImageFile]:
    name = os.fspath(path)
    # Given a name, Pillow would map the file, which scrambles a turned TIFF.
    with _named_errors(name), _raised_pixel_limit, Path(name).open("rb") as file:
        if not file.peek(1):
            raise VjfaceError("the file is empty")
        picture = Image.open(file)
        # Pillow would show only a raw file's thumbnail, and would run PostScript as a program.
        is_raw = picture.format == "TIFF" and name.lower().endswith(CAMERA_RAW_SUFFIXES)
        if is_raw or picture.format == "EPS":
            raise VjfaceError(_UNKNOWN_FORMAT)
        _check_size(*picture.size)
        yield picture


@contextmanager
def _named_errors(name: str) -> Iterator[None]:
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


def _check_size(width: int, height: int) -> None:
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


_raised_pixel_limit = _RaisedPixelLimit()


def _orientation(picture: Image.Image) -> int:
    try:
        # The base method, because a PNG's own decodes the pixels.
        orientation = Image.Image.getexif(picture).get(_ORIENTATION_TAG)
    except Exception:  # Viewers show a picture with damaged EXIF data as it is stored.
        return 1
    return int(orientation) if orientation in _TURN_UPRIGHT else 1


def _may_end_with_exif(path: AnyPath) -> bool:
    """Some programs write a PNG's EXIF data after its pixels."""
    with Path(path).open("rb") as file:
        file.seek(max(0, file.seek(0, os.SEEK_END) - (1 << 17)))
        return bool(re.search(rb"eXIf|type exif|adobe\.xmp", file.read()))


def _upright(picture: Image.Image, mode: str) -> Image.Image:
    picture.load()
    turn = _TURN_UPRIGHT.get(_orientation(picture))
    flat = _flatten(picture, mode)
    return flat if turn is None else flat.transpose(turn)


def _flatten(picture: Image.Image, mode: str) -> Image.Image:
    """Any of Pillow's modes as "L" or "RGB", with what is transparent shown over white."""
    if picture.mode[0] in "IF":
        picture = Image.fromarray(to_eight_bits(_pixels(picture)))
    elif picture.mode in ("P", "PA", "RGBa") and picture.has_transparency_data:
        picture = picture.convert("RGBA")
    elif picture.mode in ("LAB", "La"):
        picture = picture.convert("RGB" if picture.mode == "LAB" else "LA")
    flat = picture if picture.mode == mode else picture.convert(mode)
    if picture.mode in ("LA", "RGBA"):
        alpha = picture.getchannel("A")
        # An even alpha hides nothing. Screen captures often leave it all zero.
        if len(set(alpha.getextrema())) > 1:
            return Image.composite(flat, Image.new(mode, flat.size, "white"), alpha)
    return flat


def _pixels(picture: Image.Image) -> np.ndarray:
    """Like `np.asarray`, which would hold two copies of a large picture at once."""
    width, height = picture.size
    like = np.asarray(picture.crop((0, 0, width, 1)))
    pixels = np.empty((height, *like.shape[1:]), like.dtype)
    for top in range(0, height, 256):
        pixels[top : top + 256] = picture.crop((0, top, width, min(top + 256, height)))
    return pixels


def _from_array(array: np.ndarray) -> Image.Image:
    pixels = array[..., None] if array.ndim == 2 else array
    if pixels.ndim == 3 and pixels.shape[2] > 4 and pixels.shape[0] in (1, 3, 4):
        pixels = np.moveaxis(pixels, 0, 2)
    if pixels.ndim != 3 or pixels.shape[2] > 4 or not pixels.size or array.dtype.kind not in "buif":
        raise OptionError(
            "image: expected a path, a PIL image, or real numbers of shape (height, width) or "
            f"(height, width, 1 to 4 channels), not {array.dtype} of shape {array.shape}"
        )
    _check_size(pixels.shape[1], pixels.shape[0])
    has_alpha = pixels.shape[2] % 2 == 0
    picture = Image.fromarray(
        to_eight_bits(pixels[..., :3] if pixels.shape[2] > 2 else pixels[..., 0])
    )
    if has_alpha:
        picture.putalpha(Image.fromarray(to_eight_bits(pixels[..., -1])))
    return picture


def _needs_low_bytes(picture: ImageFile.ImageFile) -> bool:
    """Pillow keeps the high bytes of 16-bit colour: too little if they span few levels."""
    if picture.mode not in ("RGB", "RGBA") or not _low_byte_tiles(picture):
        return False
    used = np.flatnonzero(np.reshape(picture.histogram(), (-1, 256))[:3].sum(axis=0))
    return len(used) < 128


def _low_byte_tiles(picture: ImageFile.ImageFile) -> list:
    """Pillow's plan for decoding 16-bit colour, with the byte order swapped. Else empty."""
    tiles = []
    for tile in picture.tile:
        raw_mode, *others = tile.args if isinstance(tile.args, tuple) else (tile.args,)
        if not (match := re.fullmatch(r"(RGB[AX]?;16)([BLN])", str(raw_mode))):
            return []
        big_endian = match[2] == "B" or (match[2] == "N" and sys.byteorder == "big")
        swapped = match[1] + ("L" if big_endian else "B")
        tiles.append(tile._replace(args=(swapped, *others) if others else swapped))
    return tiles


def _sixteen_bit_colour(path: AnyPath, high_bytes: Image.Image) -> np.ndarray:
    """Decode the file again for its low bytes, and join them: (H, W, C) uint16, upright."""
    values = _pixels(_upright(high_bytes, "RGB")).astype(np.uint16)
    values <<= 8
    high_bytes.close()
    with _opened(path) as low_bytes:
        low_bytes.tile = _low_byte_tiles(low_bytes)
        values |= _pixels(_upright(low_bytes, "RGB"))
    return values
