"""Objects as looks will meet them: small or sharp, partly hidden, and some way from the hit."""

import io
from concurrent.futures import Executor
from functools import partial
from itertools import batched
from typing import NamedTuple

import numpy as np
from PIL import Image, ImageFilter

from vjface.cascade import Cascade
from vjface.crops import cut_out
from vjface.detection.looks import Candidates, after_looks, cells_at
from vjface.detection.poses import Atlas, Poses
from vjface.detection.pyramid import image_layers
from vjface.formats.images import load_pixels
from vjface.parallel import ordered_map
from vjface.training.data.lighting import relit
from vjface.training.data.sources import Picture
from vjface.training.scratch import Scratch, SharedArray

# The side of a square of the object's area, in a frame that is twice as large each way.
_SIDE = 40
_SMALLEST = 0.42
_A_BLOCK, _A_TASK, _HITS_A_FRAME = 32, 2048, 2
# Deviations of a hit from its object, in the terms of `Poses.moved`.
_MISSES = np.array([[0.08], [0.08], [0.14], [np.radians(15)]])
_ASPECT_DEVIATION = 0.05
_HIDDEN_SHARE, _CUT_SHARE, _SHARPENED_SHARE, _JPEG_SHARE = 0.2, 0.05, 0.25, 0.4


class Shown(NamedTuple):
    """The (cells, N) uint8 that a look reads at N hits, and the (4, N) offsets to their objects.

    `scores` (N,) are those so far, from the least that the stages pass.
    """

    cells: np.ndarray
    offsets: np.ndarray
    scores: np.ndarray


def cut_frames(
    pictures: list[Picture], cascade: Cascade, scratch: Scratch, executor: Executor | None
) -> SharedArray:
    """(N, H, W) uint8: each object in the middle of its surroundings."""
    root = cascade.box_shape**0.5
    size = 2 * round(_SIDE / root), 2 * round(_SIDE * root)
    frames = scratch.zeros((sum(len(each.objects) for each in pictures), *size[::-1]), np.uint8)
    tasks, start = batched(pictures, 64, strict=False), 0
    for some in ordered_map(executor, partial(_cut, cascade, size), tasks):
        frames.array[start : start + len(some)] = some
        start += len(some)
    return frames


def show(
    frames: SharedArray,
    count: int,
    cascade: Cascade,
    cells: int,
    mirror: bool,
    rng: np.random.Generator,
    executor: Executor | None,
) -> Shown:
    """Make `count` hits, on each frame as often. Gives those that pass the looks so far."""
    count = -(-count // _HITS_A_FRAME)
    chosen = rng.permutation(np.resize(rng.permutation(frames.shape[0]), count))
    tasks = [(chosen[i : i + _A_TASK], int(rng.integers(2**63))) for i in range(0, count, _A_TASK)]
    parts = ordered_map(executor, partial(_show, frames, cascade, cells, mirror), tasks)
    return Shown(*map(np.hstack, zip(*(block for part in parts for block in part), strict=True)))


def _cut(cascade: Cascade, size: tuple[int, int], pictures: tuple[Picture, ...]) -> np.ndarray:
    frames, target = [], (size[0] / 4, size[1] / 4, size[0] / 2, size[1] / 2)
    for picture in pictures:
        grey, *_ = image_layers(load_pixels(picture.image, cascade.family.needs_colour), cascade)
        for x, y, across, down in picture.objects.tolist():
            width = (across * down / cascade.box_shape) ** 0.5
            height = width * cascade.box_shape
            source = x + (across - width) / 2, y + (down - height) / 2, width, height
            # Streaks from a repeated edge would give a crop away.
            frames.append(cut_out(grey, source, target, size, sharp=True, reflect=True))
    return np.array(frames, np.uint8).reshape(-1, *size[::-1])


def _show(
    frames: SharedArray, cascade: Cascade, cells: int, mirror: bool, task: tuple[np.ndarray, int]
) -> list[Shown]:
    numbers, seed = task
    rng, shown = np.random.default_rng(seed), []
    for start in range(0, len(numbers), _A_BLOCK):
        some = frames.array.take(numbers[start : start + _A_BLOCK], axis=0)
        column, truth = _photographed(
            some[..., ::-1] if mirror and rng.random() < 0.5 else some, rng
        )
        atlas, count = Atlas(column), _HITS_A_FRAME * len(some)
        truth = truth.at(np.arange(count) % len(some))
        poses = truth.moved(rng.normal(0, _MISSES, (4, count)))
        # The counts carry each hit's number through the looks.
        poses, scores, kept = after_looks(
            cascade, atlas, Candidates(poses, np.zeros(count), np.arange(count))
        )
        if len(kept):
            read = np.hstack(list(cells_at(cascade, atlas, poses, cells)))
            shown.append(Shown(read, poses.offsets_to(truth.at(kept)).astype(np.float32), scores))
    return shown


def _photographed(frames: np.ndarray, rng: np.random.Generator) -> tuple[np.ndarray, Poses]:
    """(N, H, W) frames one above another, as some camera took them, and where the objects are."""
    count, height, width = frames.shape
    scale, aspect = min(rng.uniform(_SMALLEST, 1.2), 1), np.exp(rng.normal(0, _ASPECT_DEVIATION))
    across, down = round(width * scale * aspect), round(height * scale / aspect)
    column = Image.fromarray(_obstructed(frames, rng).reshape(-1, width))
    column = column.resize((across, count * down), Image.Resampling.BICUBIC)
    if rng.random() < _SHARPENED_SHARE:
        gain = int(rng.integers(30, 250))
        column = column.filter(ImageFilter.UnsharpMask(rng.uniform(0.7, 3), gain, threshold=0))
    (pixels,) = relit([np.asarray(column, np.float32).reshape(count, down, across)], rng)
    column = Image.fromarray(pixels.reshape(-1, across))
    if rng.random() < _JPEG_SHARE:
        column.save(file := io.BytesIO(), "JPEG", quality=int(rng.integers(35, 90)))
        column = Image.open(file)
    centres = across / 2 + 1j * down * (np.arange(count) + 0.5)
    return np.asarray(column), Poses(centres, np.full(count, width * scale / 2 + 0j))


def _obstructed(frames: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Some with a disc of another's surroundings before them, and some cut by a picture's edge."""
    frames, (count, height, width) = frames.copy(), frames.shape
    y, x = np.ogrid[-1 : 1 : height * 1j, -1 : 1 : width * 1j]
    for frame in frames:
        lot = rng.random()
        if lot < _HIDDEN_SHARE:
            radius, way = rng.uniform(0.15, 0.6), np.exp(2j * np.pi * rng.random())
            inside = radius - abs(x + 1j * y - way * (radius + rng.uniform(0, 0.35)))
            other = np.roll(frames[rng.integers(count)], (height // 2, width // 2), (0, 1))
            frame[:] = frame + (inside * 20).clip(0, 1) * (other.astype(float) - frame)
        elif lot > 1 - _CUT_SHARE:
            lines = np.rot90(frame, int(rng.integers(4)))
            edge = int(len(lines) * rng.uniform(0.2, 0.35))
            lines[:edge] = lines[edge]
    return frames
