import io
import json
import struct
import zlib
from types import SimpleNamespace

import cv2
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image

from tests.photographs import ASTRONAUT, is_the_astronaut
from vjface import Detector, OptionError, VjfaceError
from vjface.formats.images import image_size, load_colour, load_grey, load_pixels

COLOUR = Image.open(ASTRONAUT).crop((0, 0, 360, 240))
RGB = np.asarray(COLOUR)
GREY = np.asarray(COLOUR.convert("L"))

# How a camera stores an upright picture under each EXIF orientation.
STORED = {
    1: lambda upright: upright,
    2: np.fliplr,
    3: lambda upright: np.rot90(upright, 2),
    4: np.flipud,
    5: lambda upright: upright.swapaxes(0, 1),
    6: np.rot90,
    7: lambda upright: np.rot90(upright, 2).swapaxes(0, 1),
    8: lambda upright: np.rot90(upright, 3),
}


@pytest.fixture(scope="module")
def detector():
    return Detector(min_size=60)


def difference(first, second):
    return np.abs(np.asarray(first, float) - second).mean()


def likeness(grey):
    return np.corrcoef(grey.ravel(), GREY.ravel())[0, 1]


def exif(orientation):
    tags = Image.Exif()
    tags[0x0112] = orientation
    return tags


def png_chunk(kind, body):
    return struct.pack(">I", len(body)) + kind + body + struct.pack(">I", zlib.crc32(kind + body))


def png_header(width, height):
    header = png_chunk(b"IHDR", struct.pack(">IIBBBBB", width, height, 8, 0, 0, 0, 0))
    return b"\x89PNG\r\n\x1a\n" + header + png_chunk(b"IDAT", b"")


@pytest.mark.parametrize(
    ("suffix", "mode"),
    [
        *[(suffix, "RGB") for suffix in ("jpg", "png", "gif", "bmp", "tif", "webp", "avif", "ppm")],
        *[("png", mode) for mode in ("L", "LA", "P", "RGBA")],
        *[("tif", mode) for mode in ("CMYK", "LAB", "F", "I")],
        *[(suffix, "RGB") for suffix in ("jp2", "qoi", "pcx", "tga")],
        ("pgm", "L"),
        ("jpg", "CMYK"),
    ],
)
def test_every_format_and_mode_gives_the_same_face(tmp_path, detector, suffix, mode):
    path = tmp_path / f"picture.{suffix}"
    COLOUR.convert(mode).save(path)
    assert difference(load_grey(path), GREY) < (12 if mode == "P" else 4)
    assert is_the_astronaut(detector(path).boxes)
    assert load_colour(path).mode == "RGB"


@pytest.mark.parametrize("name", ["A.JPG", "wrong.gif", "none", "a b, c.png", "照片.png"])
def test_the_name_does_not_matter(tmp_path, name):
    COLOUR.save(tmp_path / name, "PNG")
    assert np.array_equal(load_grey(tmp_path / name), GREY)


def test_colour_pixels_are_rgb_and_such_an_array_is_not_copied():
    assert load_pixels(RGB, colour=True) is RGB
    assert np.array_equal(load_pixels(ASTRONAUT, colour=True), Image.open(ASTRONAUT))
    assert np.array_equal(load_pixels(GREY, colour=True), np.dstack([GREY] * 3))
    assert np.array_equal(load_pixels(RGB, colour=False), GREY)


def just_written(content):
    buffer = io.BytesIO()
    buffer.write(content)
    return buffer


def unseekable(content):
    return SimpleNamespace(read=io.BytesIO(content).read)


@pytest.mark.parametrize("wrap", [bytes, bytearray, memoryview, just_written, unseekable])
def test_bytes_and_file_objects_give_what_the_path_does(detector, wrap):
    found = detector(wrap(ASTRONAUT.read_bytes()))
    assert found.boxes.tolist() == detector(ASTRONAUT).boxes.tolist() != []


def test_a_file_object_stays_open_and_must_be_binary():
    with ASTRONAUT.open("rb") as file:
        assert load_grey(file).shape == (512, 512)
        assert not file.closed
    with ASTRONAUT.open() as file, pytest.raises(OptionError, match="'rb'"):
        load_grey(file)


@pytest.mark.parametrize("options", [{}, {"progressive": True}, {"restart_marker_rows": 1}])
@pytest.mark.parametrize("lost", [1, 2])
def test_a_jpeg_without_its_end_marker_is_whole(options, lost):
    COLOUR.save(file := io.BytesIO(), "JPEG", **options)
    assert np.array_equal(load_grey(file.getvalue()[:-lost]), load_grey(file))


@pytest.mark.parametrize("options", [{}, {"restart_marker_rows": 1}])
def test_a_jpeg_that_lacks_pixels_is_refused_wherever_it_is_cut(options):
    COLOUR.resize((48, 48)).save(file := io.BytesIO(), "JPEG", **options)
    content = file.getvalue()
    for length in range(content.index(b"\xff\xda"), len(content) - 8):
        with pytest.raises(VjfaceError):
            load_grey(content[:length])


@pytest.mark.parametrize("kind", ["EPS", "ICO", "SGI", "DDS"])
def test_formats_outside_the_manual_are_not_opened(kind):
    COLOUR.save(file := io.BytesIO(), kind)
    with pytest.raises(VjfaceError, match="not an image that vjface can open"):
        load_grey(file)


@pytest.mark.parametrize("orientation", STORED)
@pytest.mark.parametrize("suffix", ["jpg", "png", "tif", "webp", "avif"])
def test_every_orientation_is_turned_upright(tmp_path, suffix, orientation):
    upright = GREY[60:124, 170:266]
    path = tmp_path / f"turned.{suffix}"
    Image.fromarray(STORED[orientation](upright)).save(path, exif=exif(orientation))
    assert image_size(path) == load_colour(path).size == (96, 64)
    assert difference(load_grey(path), upright) < 4


def test_an_open_image_is_turned_upright_and_left_as_it_was(tmp_path):
    Image.fromarray(np.rot90(RGB)).save(tmp_path / "a.jpg", exif=exif(6))
    with Image.open(tmp_path / "a.jpg") as picture:
        assert np.array_equal(load_grey(picture), load_grey(tmp_path / "a.jpg"))
        assert (picture.mode, picture.size, picture.getexif()[0x0112]) == ("RGB", (240, 360), 6)


def test_exif_after_the_pixels_of_a_png_counts(tmp_path):
    path = tmp_path / "a.png"
    Image.fromarray(np.rot90(GREY)).save(path)
    plain = path.read_bytes()
    path.write_bytes(plain[:-12] + png_chunk(b"eXIf", exif(6).tobytes()[6:]) + plain[-12:])
    assert image_size(path) == (360, 240)
    assert np.array_equal(load_grey(path), GREY)


def test_damaged_exif_leaves_the_picture_as_stored(tmp_path):
    COLOUR.save(tmp_path / "a.png", exif=b"Exif\0\0not a table of tags")
    assert np.array_equal(load_grey(tmp_path / "a.png"), GREY)


@pytest.mark.parametrize(("gain", "offset"), [(257, 0), (16, 0), (1.5, 0), (3, 61000)])
@pytest.mark.parametrize("suffix", ["png", "tif"])
@pytest.mark.parametrize("pixels", [GREY, RGB[..., ::-1]], ids=["grey", "colour"])
def test_sixteen_bit_files_keep_their_tones(tmp_path, detector, pixels, suffix, gain, offset):
    path = tmp_path / f"deep.{suffix}"
    cv2.imwrite(str(path), (pixels * float(gain) + offset).astype(np.uint16))
    assert likeness(load_grey(path)) > 0.9995
    assert is_the_astronaut(detector(path).boxes)


def test_twelve_bit_pgm_keeps_its_tones(tmp_path):
    (tmp_path / "a.pgm").write_bytes(b"P5 360 240 4095\n" + (GREY * 16.0).astype(">u2").tobytes())
    assert likeness(load_grey(tmp_path / "a.pgm")) > 0.9995


@pytest.mark.parametrize(("gain", "offset"), [(0.1, 0), (0.1, 225)], ids=["dark", "washed out"])
def test_faint_pictures_give_the_same_face(detector, gain, offset):
    assert is_the_astronaut(detector((RGB * gain + offset).astype(np.uint8)).boxes)


def test_hot_and_missing_pixels_do_not_flatten_a_picture():
    values = GREY * 0.0013
    values[0, :4] = 1e6, np.nan, np.inf, -np.inf
    assert likeness(load_grey(values)) > 0.999


@pytest.mark.parametrize(
    "array",
    [
        *[RGB.astype(kind) for kind in ("i2", ">u2", "i8", "f4")],
        RGB / 255,
        RGB * np.uint16(257),
        np.asfortranarray(RGB),
        RGB[..., ::-1].copy()[..., ::-1],
        RGB.transpose(2, 0, 1),
        np.dstack([RGB, np.full_like(GREY, 255)]),
        np.dstack([RGB, np.zeros_like(GREY)]),
        np.dstack([RGB / 255, np.ones(GREY.shape)]),
        np.dstack([GREY, np.full_like(GREY, 255)]),
        GREY[..., None],
        GREY[None],
    ],
    ids=lambda array: f"{array.dtype}{array.shape}",
)
def test_arrays_of_one_picture_load_identically(array):
    assert np.array_equal(load_grey(array), GREY)


@pytest.mark.parametrize("array", [RGB / 127.5 - 1, (RGB / 255).astype("f2"), RGB - np.int16(128)])
def test_normalised_arrays_keep_their_tones(array):
    assert likeness(load_grey(array)) > 0.9995


@pytest.mark.parametrize(
    "wrong",
    [None, GREY[0], RGB[None], GREY[:0], GREY * 1j, np.zeros((9, 9, 9))],
    ids=type,
)
def test_other_arrays_are_refused_with_the_expected_shape(wrong):
    with pytest.raises(OptionError, match=r"shape \(height, width\)"):
        load_grey(wrong)


def test_what_is_transparent_is_white(tmp_path):
    alpha = np.full_like(GREY, 255)
    alpha[:, :100] = 0
    Image.fromarray(np.dstack([RGB, alpha])).save(tmp_path / "a.png")
    assert np.array_equal(load_grey(tmp_path / "a.png"), np.where(alpha, GREY, 255))


def test_a_large_jpeg_decoded_straight_to_grey_is_the_same_picture(tmp_path):
    COLOUR.resize((3600, 2400), Image.Resampling.NEAREST).save(tmp_path / "a.jpg", exif=exif(6))
    from_colour = load_colour(tmp_path / "a.jpg").convert("L")
    assert difference(from_colour, load_grey(tmp_path / "a.jpg")) < 0.5


@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [
        ("empty.jpg", b"", "is empty"),
        ("cut.jpg", ASTRONAUT.read_bytes()[:9000], "damaged"),
        ("phone.heic", b"\0\0\0\x18ftypheic" + bytes(64), "convert a HEIC"),
        ("page.jpg", b"%!PS-Adobe-3.0 EPSF-3.0\n%%BoundingBox: 0 0 9 9\n", "not an image"),
        ("large.png", png_header(16000, 16000), "limit of 250 megapixels"),
        ("vast.png", png_header(10**6, 10**6), "limit of 250 megapixels"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
@pytest.mark.filterwarnings("ignore::PIL.Image.DecompressionBombWarning")
def test_bad_files_are_named_with_the_cause(tmp_path, name, content, cause):
    (tmp_path / name).write_bytes(content)
    with pytest.raises(VjfaceError, match=f"{name}: .*{cause}"):
        load_grey(tmp_path / name)


def test_a_raw_photograph_is_not_mistaken_for_its_thumbnail(tmp_path):
    COLOUR.save(tmp_path / "a.NEF", "TIFF")
    with pytest.raises(VjfaceError, match="camera raw"):
        load_grey(tmp_path / "a.NEF")


@pytest.mark.filterwarnings("error")
def test_200_megapixels_are_allowed_and_pillows_limit_is_left_alone(tmp_path):
    usual = Image.MAX_IMAGE_PIXELS
    (tmp_path / "a.png").write_bytes(png_header(16320, 12240))
    assert image_size(tmp_path / "a.png") == (16320, 12240)
    assert usual == Image.MAX_IMAGE_PIXELS < 16320 * 12240


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("suffix", ["jpg", "png", "gif", "tif", "webp"])
@given(position=st.integers(0, 200), byte=st.integers(0, 255), length=st.integers(100, 2000))
def test_damaged_files_load_or_give_our_error(tmp_path_factory, suffix, position, byte, length):
    path = tmp_path_factory.getbasetemp() / f"damaged.{suffix}"
    COLOUR.resize((24, 16)).save(path, exif=exif(6))
    content = path.read_bytes()[:length]
    path.write_bytes(content[:position] + bytes([byte]) + content[position + 1 :])
    try:
        assert load_grey(path).dtype == np.uint8
    except VjfaceError as error:
        assert str(error).startswith(str(path))


@pytest.mark.slow
def test_published_exif_examples(shared_data):
    folder = shared_data / "image-formats" / "exif"
    upright = load_grey(folder / "Portrait_1.jpg")
    for number in range(9):
        assert difference(load_grey(folder / f"Portrait_{number}.jpg"), upright) < 5


@pytest.mark.slow
def test_pngsuite(shared_data):
    paths = sorted((shared_data / "image-formats" / "pngsuite").glob("*.png"))
    assert len(paths) == 39
    for path in paths:
        values = json.loads((path.parent / "expected" / f"{path.stem}.json").read_text())
        rgba = np.reshape(values, (-1, 4)) / (257 if path.stem.endswith("16") else 1)
        expected = rgba[:, :3] @ [0.299, 0.587, 0.114]
        opaque = rgba[:, 3] == 255
        errors = np.abs(load_grey(path).ravel() - expected)
        assert errors[opaque].max(initial=0) < 1.5, path.name
        if path.stem[4:6] in ("4a", "6a"):
            over_white = 255 + (expected - 255) * rgba[:, 3] / 255
            assert np.abs(load_grey(path).ravel() - over_white).max() < 2.5, path.name
