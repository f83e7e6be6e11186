"""The one image loader: a file, a PIL image or an array becomes an upright 8-bit picture."""

import io
import os
import re
import sys
from typing import IO, TypeIs

import numpy as np
from PIL import Image, ImageFile

from vjface.errors import OptionError, VjfaceError
from vjface.formats.image_files import (
    MAX_PIXELS,
    FileSource,
    PictureFile,
    check_size,
    named_errors,
    open_picture,
)
from vjface.formats.tones import to_eight_bits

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
_JPEG_END = b"\xff\xd9"
# Arbitrary compressed data, around each of the restart markers that a decoder may be expecting.
_JPEG_FILLER = b"".join(b"\x5a\xc3" * 16 + bytes([0xFF, 0xD0 + n % 8]) for n in range(9))

ImageSource = FileSource | Image.Image | np.ndarray


def load_pixels(source: ImageSource, colour: bool, page: int | None = 1) -> np.ndarray:
    """An image, upright, as (H, W) uint8 grey or, with `colour`, (H, W, 3) uint8 RGB.

    An array that is already so is returned uncopied; treat any result as read-only.
    `page` is a file's page or frame, from 1. None means its only one: several are refused.
    """
    if isinstance(source, np.ndarray) and source.dtype == np.uint8 and source.ndim >= 2:
        height, width, *channels = source.shape
        if channels == ([3] if colour else []) and 0 < height * width <= MAX_PIXELS:
            return np.asarray(source)
    return as_pixels(_load(source, "RGB" if colour else "L", page))


def load_grey(source: ImageSource) -> np.ndarray:
    """An image, or a file's first page, as an upright (H, W) uint8 array."""
    return load_pixels(source, colour=False)


def load_colour(source: ImageSource) -> Image.Image:
    """The same picture as `load_grey`, as an RGB image of its own that may be drawn on."""
    picture = _load(source, "RGB", 1)
    return picture.copy() if picture is source else picture


def image_size(source: FileSource) -> tuple[int, int]:
    """The upright width and height of an image file, without decoding it."""
    with open_picture(source) as file, file.page(1) as picture:
        if picture.format == "PNG" and _may_end_with_exif(file.file):
            picture.load()
        # Pillow turns a TIFF upright itself.
        sideways = picture.format != "TIFF" and _orientation(picture) >= 5
        return (picture.height, picture.width) if sideways else picture.size


def load_page(file: PictureFile, page: int, mode: str) -> Image.Image:
    """A page, upright, in mode "L" or "RGB". It may change when another page is loaded."""
    with file.page(page) as picture:
        if picture.format in ("JPEG", "MPO"):
            return _upright(_decoded_jpeg(picture, file.file, mode), mode)
        if (page > 1 and picture.format != "TIFF") or not _needs_low_bytes(picture):
            return _upright(picture, mode)
        values = as_pixels(_upright(picture, "RGB")).astype(np.uint16)
    # Decode the file again for its low bytes, and join them.
    values <<= 8
    file.forget()
    with file.page(page) as picture:
        picture.tile = _low_byte_tiles(picture)
        values |= as_pixels(_upright(picture, "RGB"))
    file.forget()
    return _flatten(_from_array(values), mode)


def _load(source: ImageSource, mode: str, page: int | None) -> Image.Image:
    if isinstance(source, Image.Image):
        with named_errors(getattr(source, "filename", "") or "image"):
            check_size(*source.size)
            return _upright(source, mode)
    if not _is_file(source):
        return _flatten(_from_array(np.asarray(source)), mode)
    with open_picture(source) as file:
        if page is None and len(file) > 1:
            raise VjfaceError(
                f"{file.name}: has {len(file)} pages or frames; "
                "search them all with detect_files, or pass a PIL image that is at one of them"
            )
        return load_page(file, 1 if page is None else page, mode)


def _is_file(source: object) -> TypeIs[FileSource]:
    is_path_or_bytes = isinstance(source, str | os.PathLike | bytes | bytearray | memoryview)
    return is_path_or_bytes or hasattr(source, "read")


def _decoded_jpeg(picture: Image.Image, file: IO[bytes], mode: str) -> Image.Image:
    """Decode a JPEG, also one that lacks only its end marker, as some cameras leave it."""

    def decoded(picture: Image.Image) -> Image.Image:
        if mode == "L" and picture.width * picture.height > _DIRECT_GREY_PIXELS:
            picture.draft("L", None)
        picture.load()
        return picture

    try:
        return decoded(picture)
    except OSError:
        file.seek(0)
        content = file.read().removesuffix(b"\xff")
        ended, filled = (
            decoded(Image.open(io.BytesIO(content + tail + _JPEG_END), formats=["JPEG"]))
            for tail in (b"", _JPEG_FILLER)
        )
        # If every pixel is there, the decoder takes nothing from what follows.
        if ended.tobytes() != filled.tobytes():
            raise
        return ended


def _orientation(picture: Image.Image) -> int:
    try:
        # The base method, because a PNG's own decodes the pixels.
        orientation = Image.Image.getexif(picture).get(_ORIENTATION_TAG)
    except Exception:  # Viewers show a picture with damaged EXIF data as it is stored.
        return 1
    return int(orientation) if orientation in _TURN_UPRIGHT else 1


def _may_end_with_exif(file: IO[bytes]) -> bool:
    """Some programs write a PNG's EXIF data after its pixels."""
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
        picture = Image.fromarray(to_eight_bits(as_pixels(picture)))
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


def as_pixels(picture: Image.Image) -> np.ndarray:
    """Like `np.asarray`, which would hold two copies of a large picture at once."""
    width, height = picture.size
    if width * height <= _DIRECT_GREY_PIXELS:
        return np.asarray(picture)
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
            "image: expected a file, a PIL image, or real numbers of shape (height, width) or "
            f"(height, width, 1 to 4 channels), not {array.dtype} of shape {array.shape}"
        )
    check_size(pixels.shape[1], pixels.shape[0])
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
