"""Boxed scenes made from a picture of a flat object, pasted onto backgrounds in many poses."""

import hashlib
from concurrent.futures import Executor
from functools import partial
from itertools import batched, product
from pathlib import Path

import numpy as np
from PIL import Image, ImageDraw, ImageFilter, ImageOps

from vjface.errors import VjfaceError
from vjface.formats.image_files import open_picture
from vjface.formats.images import load_colour
from vjface.parallel import ordered_map
from vjface.training.data.sources import Picture
from vjface.training.data.split import Split
from vjface.training.scratch import Scratch

SCENES, HELD_OUT_SCENES = 100, 20
# A scene has a slot of this size for each of 3x3 copies.
_SLOT, _SLOTS = 128, 3
_LARGEST_SIDE = 160
_MOST_YAW, _MOST_PITCH, _ROLL_DEVIATION = np.radians([45, 25, 6])
_BACKDROP_TOLERANCE = 90


def with_pasted(
    data: Split, examples: list[Picture], scratch: Scratch, seed: int, executor: Executor | None
) -> Split:
    """`data`, with scenes made on its backgrounds. Those that are held out stay so."""
    paste = partial(_scenes, [cut_outs(example) for example in examples])

    def scenes(pictures: list[Picture], count: int, side: int) -> list[Picture]:
        empty = [picture for picture in pictures if not len(picture.boxes)]
        tasks = [
            (empty[number * len(empty) // count], scratch.file(".jpg"), [seed, 3, side, number])
            for number in range(count if empty else 0)
        ]
        return [
            each
            for some in ordered_map(executor, paste, batched(tasks, 10, strict=False))
            for each in some
        ]

    training, held = (
        scenes(data.pictures, SCENES, 0),
        scenes(data.held_pictures, HELD_OUT_SCENES, 1),
    )
    # Beside the backgrounds, a few scenes are enough to teach what is only a part of the object.
    pictures = data.pictures + training[::5]
    return Split(
        data.objects + training, data.held_objects + held, pictures, data.held_pictures + held, True
    )


def cut_outs(example: Picture) -> list[Image.Image]:
    """RGBA pictures of the object, cut to its outline.

    Transparency is its mask. A plain backdrop may or may not be part of it, so both are given.
    """
    picture = load_colour(example.image)
    if alpha := _alpha(example.image):
        picture.putalpha(alpha)
        picture = picture.crop(alpha.point(lambda level: 255 * (level > 127)).getbbox())
    picture = ImageOps.contain(picture, (_LARGEST_SIDE, _LARGEST_SIDE), Image.Resampling.LANCZOS)
    if np.asarray(picture).std(axis=(0, 1)).max() < 2:
        raise VjfaceError(f"{example.name}: shows nothing but one colour")
    if alpha:
        return [picture]
    marked, (width, height) = picture.convert("RGBA"), picture.size
    corners = list(product((0, width - 1), (0, height - 1)))
    if np.ptp([picture.getpixel(corner) for corner in corners], axis=0).max() > 20:
        return [marked]
    for corner in corners:
        # The fill keeps the backdrop's colour, which would otherwise bleed into the outline.
        colour = np.asarray(picture)[corner[::-1]].tolist()
        ImageDraw.floodfill(marked, corner, (*colour, 0), thresh=_BACKDROP_TOLERANCE)
    outline = marked.getchannel("A").getbbox()
    return [marked.crop(outline), picture.convert("RGBA").crop(outline)]


def _alpha(image: str | np.ndarray) -> Image.Image | None:
    if isinstance(image, str):
        with open_picture(image) as file, file.page(1) as picture:
            if not picture.has_transparency_data:
                return None
            alpha = ImageOps.exif_transpose(picture).convert("RGBA").getchannel("A")
    elif image.ndim == 3 and image.shape[2] in (2, 4):
        alpha = load_colour(image[..., -1]).convert("L")
    else:
        return None
    return alpha if np.ptp(np.asarray(alpha)) > 127 else None


def _scenes(
    examples: list[list[Image.Image]], tasks: tuple[tuple[Picture, Path, list[int]], ...]
) -> list[Picture]:
    scenes, side = [], _SLOT * _SLOTS
    for background, file, seed in tasks:
        rng = np.random.default_rng(seed)
        centre = rng.random(), rng.random()
        scene, boxes = (
            ImageOps.fit(load_colour(background.image), (side, side), centering=centre),
            [],
        )
        for left, top in product(range(0, side, _SLOT), repeat=2):
            versions = examples[rng.integers(len(examples))]
            posed = _posed(_weathered(versions[rng.integers(len(versions))], rng), rng)
            x, y = (int(rng.integers(max(_SLOT - length, 0) + 1)) for length in posed.size)
            scene.paste(posed, (left + x, top + y), posed)
            boxes.append((left + x, top + y, *posed.size))
        scene.filter(ImageFilter.GaussianBlur(rng.uniform(0, 1))).save(
            file, quality=int(rng.integers(50, 95))
        )
        digest = hashlib.sha256(file.read_bytes()).digest()[:8]
        name = f"{background.name}, with the example pasted on it,"
        scenes.append(
            Picture(name, str(file), scene.size, digest).with_objects(np.array(boxes, float))
        )
    return scenes


def _weathered(example: Image.Image, rng: np.random.Generator) -> Image.Image:
    """Faded, in dim or coloured light, and perhaps partly in shadow."""
    pixels = np.asarray(example, np.float32)
    colours, alpha = pixels[..., :3], pixels[..., 3:]
    grey = colours.mean(axis=2, keepdims=True)
    colours = grey + (colours - grey) * rng.uniform(0.5, 1.05)
    colours += (rng.uniform(60, 220) - colours) * 0.5 * rng.random() ** 2
    y, x = np.indices(grey.shape, np.float32)[:2] / _LARGEST_SIDE
    shade = x * rng.normal() + y * rng.normal() > rng.normal(0, 1.5)
    colours *= 1 - shade * 0.5 * rng.random() ** 2
    colours *= rng.uniform(0.3, 1.1) * np.exp(rng.normal(0, 0.06, 3))
    return Image.fromarray(np.dstack([colours, alpha]).clip(0, 255).astype(np.uint8))


def _posed(example: Image.Image, rng: np.random.Generator) -> Image.Image:
    """Seen in perspective from a random direction and distance, and cut to its outline."""
    yaw, pitch = rng.triangular(-1, 0, 1, 2) * (_MOST_YAW, _MOST_PITCH)
    roll, (width, height) = rng.normal(0, _ROLL_DEVIATION), example.size
    # From the example's plane, about its centre, to the camera's. The last row gives the depth.
    tilt = [[np.cos(yaw), np.sin(yaw) * np.sin(pitch), 0], [0, np.cos(pitch), 0]]
    depth = np.array([np.sin(yaw), np.sin(pitch), 0]) / (4 * _LARGEST_SIDE) + (0, 0, 1)
    canvas = 2 * _LARGEST_SIDE
    placing = np.array(
        [
            [np.cos(roll), -np.sin(roll), canvas / 2],
            [np.sin(roll), np.cos(roll), canvas / 2],
            [0, 0, 1],
        ]
    )
    centring = np.array([[1, 0, -width / 2], [0, 1, -height / 2], [0, 0, 1]])
    inverse = np.linalg.inv(placing @ np.vstack([tilt, depth]) @ centring).ravel()
    coefficients = (inverse / inverse.item(8)).tolist()[:8]
    posed = example.transform(
        (canvas, canvas), Image.Transform.PERSPECTIVE, coefficients, Image.Resampling.BILINEAR
    )
    side = round(
        _SLOT * 0.75 * 2 ** -rng.uniform(0, 1.3 * (min(width, height) / max(width, height)) ** 0.5)
    )
    return ImageOps.contain(posed.crop(posed.getchannel("A").getbbox()), (side, side))
