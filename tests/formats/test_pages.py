import numpy as np
import pytest
from PIL import Image

from tests.photographs import ASTRONAUT, is_the_astronaut
from vjface import Detector, OptionError, VjfaceError, detect_files
from vjface.formats.images import load_grey, load_pixels

FACE = Image.open(ASTRONAUT).crop((0, 0, 360, 240)).convert("L")
BLANK = Image.new("L", FACE.size)


def search(path, **options):
    return list(detect_files(path, Detector(min_size=60), **options))


@pytest.mark.parametrize("suffix", ["tif", "gif", "png", "webp", "avif"])
def test_every_page_is_searched_and_named(tmp_path, suffix):
    path = tmp_path / f"m.{suffix}"
    BLANK.save(path, save_all=True, append_images=[FACE, BLANK])
    results = search(path)
    assert [(each.page, each.pages, each.error) for each in results] == [
        (page, 3, None) for page in (1, 2, 3)
    ]
    assert [is_the_astronaut(each.detections.boxes) for each in results] == [False, True, False]
    assert [each.page for each in search(path, first_page_only=True)] == [1]


def test_the_extra_images_in_a_jpeg_are_not_pages(tmp_path):
    BLANK.save(tmp_path / "a.jpg", "MPO", save_all=True, append_images=[FACE])
    assert [len(each.detections) for each in search(tmp_path)] == [0]


def test_a_tiffs_thumbnails_are_not_pages_and_its_pages_may_differ(tmp_path):
    turned = FACE.convert("RGB").transpose(Image.Transpose.ROTATE_90)
    thumbnail = FACE.copy()
    thumbnail.encoderinfo, turned.encoderinfo = {"tiffinfo": {254: 1}}, {"tiffinfo": {274: 6}}
    BLANK.resize((9, 9)).save(tmp_path / "a.tif", append_images=[thumbnail, turned])
    assert [(each.page, each.size) for each in search(tmp_path)] == [(1, (9, 9)), (2, FACE.size)]
    assert np.array_equal(load_pixels(tmp_path / "a.tif", False, page=2), FACE)


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("kept", [0.4, 0.6])
@pytest.mark.parametrize("suffix", ["tif", "gif"])
def test_a_damaged_page_is_an_error_and_earlier_ones_count(tmp_path, suffix, kept):
    path = tmp_path / f"m.{suffix}"
    FACE.save(path, save_all=True, append_images=[FACE.rotate(90), FACE.rotate(180)])
    path.write_bytes(path.read_bytes()[: int(path.stat().st_size * kept)])
    first, second, *_ = search(path)
    assert is_the_astronaut(first.detections.boxes)
    assert second.error.startswith(f"{path}, page 2: damaged")


def test_a_gif_cut_within_a_frames_header_keeps_its_earlier_frames(tmp_path):
    FACE.save(path := tmp_path / "m.gif")
    path.write_bytes(path.read_bytes().removesuffix(b";") + b",\0\0")
    first, second = search(path)
    assert is_the_astronaut(first.detections.boxes)
    assert second.error.startswith(f"{path}, page 2: damaged")


def test_one_image_is_never_silently_the_first_of_several(tmp_path):
    BLANK.save(path := tmp_path / "m.tif", save_all=True, append_images=[FACE])
    with pytest.raises(VjfaceError, match="has 2 pages"):
        Detector()(path)
    with pytest.raises(OptionError, match="no page 3"):
        load_pixels(path, False, page=3)
    assert not load_grey(path).any()
