"""`--draw` and `--crops`."""

import shutil
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

from tests.cli.detecting import detect, names, rows
from tests.photographs import ASTRONAUT

ONE = Image.open(ASTRONAUT).crop((120, 20, 340, 220))
TWO = Image.fromarray(np.hstack([ONE, ONE]))


@pytest.fixture(autouse=True)
def _in_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def save(picture, name, **options):
    Path(name).parent.mkdir(parents=True, exist_ok=True)
    picture.save(name, **options)


def contents(folder):
    return {name: Path(folder, name).read_bytes() for name in names(folder)}


def searched(*arguments):
    result = detect(*arguments, "--format", "csv")
    assert result.exit_code == 0, result.stderr
    return [row[0] for row in rows(result.stdout)]


@pytest.mark.parametrize("suffix", ["png", "jpg"])
def test_another_pictures_files_are_kept_and_a_repeat_changes_nothing(suffix):
    paths = [f"x/p.{suffix}", f"y/p.{suffix}", f"z/y/p.{suffix}"]
    earlier = {}
    for picture, path in zip([TWO, ONE, ONE], paths, strict=True):
        save(picture, path)
        detect(path, "--draw", "o", "--crops", "o")
        assert contents("o").items() > earlier.items()
        earlier = contents("o")
    stems = "p-y-2.boxes p-y-2.crop1 p-y.boxes p-y.crop1 p.boxes p.crop1 p.crop2"
    assert names("o") == [f"{stem}.{suffix}" for stem in stems.split()]
    detect(*reversed(paths), "--draw", "o", "--crops", "o", "--jobs", 2)
    assert contents("o") == earlier


def test_a_pictures_earlier_crops_all_go():
    save(TWO, "p.png")
    detect("p.png", "--crops", "o")
    save(ONE, "p.png")
    detect("p.png", "--crops", "o")
    assert names("o") == ["p.crop1.png"]
    detect("p.png", "--crops", "o", "--min-size", 190)
    assert names("o") == []


def test_a_picture_keeps_its_longer_name_when_the_stem_is_free():
    save(Image.new("L", (99, 99)), "x/p.png")
    save(ONE, "y/p.png")
    detect("x", "y", "--crops", "o")
    detect("y", "--crops", "o")
    assert names("o") == ["p-y.crop1.png"]


def test_a_project_may_move():
    save(ONE, "here/in/p.png")
    detect("here/in", "--crops", "here/o")
    shutil.move("here", "there")
    detect("there/in", "--crops", "there/o")
    assert names("there/o") == ["p.crop1.png"]


def test_a_users_picture_with_one_of_our_names_is_searched_and_kept():
    save(ONE, "in/p.png")
    save(ONE, "in/p.crop2.png")
    before = contents("in")
    assert searched("in", "--crops", "in") == ["in/p.crop2.png", "in/p.png"]
    assert contents("in").items() > before.items()


def test_our_own_pictures_are_not_searched_unless_asked_for():
    save(ONE, "in/p.png")
    assert searched("in", "--crops", "in/c", "--crop-margin", 0.5) == ["in/p.png"]
    assert searched("in", "--draw", "in") == searched("in", "--draw", "in") == ["in/p.png"]
    assert searched("in/p.boxes.png", "in/p.png", "--draw", "in") == ["in/p.png"]
    assert names("in") == ["c", "p.boxes.png", "p.png"]
    assert searched("in/p.boxes.png") == ["in/p.boxes.png"]
    for _ in range(2):
        assert searched("in/c", "--draw", "in/c/d") == ["in/c/p.crop1.png"]


def test_names_differ_in_more_than_case_and_fit_a_file_system():
    paths = ["a/x.png", "b/X.png", "b/x.bmp", "b/x-b.png", "a/x.page2.png", "照" * 80 + ".png"]
    for path in paths:
        save(Image.new("L", (9, 9)), path)
    detect(*paths, "--draw", "o")
    stems = ["X-b", "x-b-2", "x-b-b", "x-page2", "x", "照" * 66]
    assert names("o") == [f"{stem}.boxes.png" for stem in stems]


@pytest.mark.parametrize("suffix", ["webp", "avif", "gif", "tif", "bmp", "jp2"])
def test_any_format_is_drawn_and_cropped(suffix):
    save(ONE, f"p.{suffix}")
    assert detect(f"p.{suffix}", "--draw", "o", "--crops", "o").exit_code == 0
    assert names("o") == ["p.boxes.png", "p.crop1.png"]


@pytest.mark.parametrize("suffix", ["webp", "gif", "tif", "png"])
def test_pages_are_named_and_drawn_each_by_itself(suffix):
    changed = ONE.copy()
    changed.paste(0, (0, 0, 9, 9))
    save(ONE, f"m.{suffix}", append_images=[changed, changed.rotate(180)], save_all=True)
    detect(f"m.{suffix}", "--draw", "d", "--crops", "c", "--crop-margin", 0.2)
    assert names("d") == [f"m.page{page}.boxes.png" for page in (1, 2, 3)]
    assert names("c") == ["m.page1.crop1.png", "m.page2.crop1.png"]
    crop = np.asarray(Image.open("c/m.page2.crop1.png"))
    assert not (crop == (0, 255, 90)).all(axis=2).any()


@pytest.mark.parametrize(("suffix", "copies"), [("png", 0), ("tif", 1)])
def test_boxes_drawings_and_crops_are_upright(suffix, copies):
    tags = Image.Exif()
    tags[0x0112] = 6
    turned = ONE.transpose(Image.Transpose.ROTATE_90)
    save(turned, f"in/turned.{suffix}", exif=tags, append_images=[turned] * copies)
    save(ONE, "in/upright.png")
    result = detect("in", "--draw", "o", "--crops", "o", "--format", "csv")
    assert len({tuple(row[1:6]) for row in rows(result.stdout)}) == 1
    for ending in ("boxes.png", "crop1.png"):
        pictures = [Image.open(path).tobytes() for path in Path("o").glob(f"*.{ending}")]
        assert pictures == [pictures[0]] * (2 + copies)


@pytest.mark.parametrize("suffix", ["jpg", "png"])
def test_pictures_carry_none_of_their_sources_metadata(suffix):
    tags = Image.Exif()
    tags[0x013B] = "secret"
    save(ONE, f"secret.{suffix}", exif=tags, comment="secret", icc_profile=b"secret")
    detect(f"secret.{suffix}", "--draw", "o", "--crops", "o")
    assert [b"secret" in content for content in contents("o").values()] == [False, False]
    assert not any("icc_profile" in Image.open(path).info for path in Path("o").iterdir())


@pytest.mark.parametrize(("given", "size"), [("64", (64, 64)), ("48X64", (48, 64))])
def test_crops_have_the_size_asked_for(given, size):
    save(TWO, "p.png")
    detect("p.png", "--crops", "o", "--crop-size", given, "--crop-margin", 0.3)
    assert [Image.open(path).size for path in Path("o").iterdir()] == [size, size]
