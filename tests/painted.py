"""Painted objects that a cascade learns in a second."""

import numpy as np
from PIL import Image, ImageDraw


def clutter(rng, size):
    picture = Image.fromarray(rng.integers(60, 200, (size[1] // 4, size[0] // 4), dtype=np.uint8))
    return picture.resize(size, Image.BILINEAR)


def paint_flag(picture, box, rng):
    """A light 2:1 flag with a dark square on its left: it differs from its mirror image."""
    x, y, width, height = box
    draw = ImageDraw.Draw(picture)
    draw.rectangle((x, y, x + width - 1, y + height - 1), int(rng.integers(180, 256)))
    square = (x + width * 0.1, y + height * 0.2, x + width * 0.4, y + height * 0.8)
    draw.rectangle(square, int(rng.integers(0, 80)))


def scene(rng, flags=1, aspects=(2, 2)):
    picture, boxes = clutter(rng, (160, 120)), []
    for number in range(flags):
        height = int(rng.integers(16, 30))
        width = round(height * rng.uniform(*aspects))
        x, y = int(rng.integers(160 - width)), int(rng.integers(60 - height)) + 60 * number
        boxes.append((x, y, width, height))
        paint_flag(picture, boxes[-1], rng)
    return picture, boxes


def write_data(folder):
    """flags/ (crops of 24x12 with a margin of 0.25), backgrounds/ and scenes.csv."""
    rng = np.random.default_rng(0)
    for name in ("flags", "backgrounds"):
        (folder / name).mkdir()
    for number in range(40):
        crop = clutter(rng, (36, 18))
        paint_flag(crop, (6, 3, 24, 12), rng)
        crop.save(folder / f"flags/{number}.png")
    for number in range(10):
        clutter(rng, (160, 120)).save(folder / f"backgrounds/{number}.png")
    write_scenes(folder, 20)
    return folder


def write_scenes(folder, count, zoom=1, aspects=(2, 2)):
    """scenes/, with two flags in each picture, and the path of its scenes.csv."""
    (folder / "scenes").mkdir()
    rng, lines = np.random.default_rng(1), ["image,x,y,width,height"]
    for number in range(count):
        picture, boxes = scene(rng, 2, aspects)
        picture.resize((160 * zoom, 120 * zoom)).save(folder / f"scenes/{number}.png")
        lines += [f"scenes/{number}.png,{','.join(str(n * zoom) for n in box)}" for box in boxes]
    (folder / "scenes.csv").write_text("\n".join(lines))
    return folder / "scenes.csv"
