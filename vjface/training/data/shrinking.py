"""Smaller working copies of photographs whose objects are far larger than the window.

Mining reads every picture at every stage, and would spend its time decoding a phone's.
"""

from concurrent.futures import Executor
from dataclasses import replace
from functools import partial
from pathlib import Path

from vjface.cascade import Cascade
from vjface.formats.images import load_colour
from vjface.parallel import ordered_map
from vjface.training.data.sources import Picture
from vjface.training.data.split import Split
from vjface.training.scratch import Scratch

# The smallest object keeps this many pixels for each of its window's.
_DETAIL = 1.5


def shrinkage(cascade: Cascade) -> int:
    """By how much the pictures can be shrunk."""
    return max(int((cascade.scan.min_size or 0) / cascade.box[2] / _DETAIL), 1)


def shrunk(data: Split, factor: int, scratch: Scratch, executor: Executor | None) -> Split:
    """The boxed pictures as copies that are `factor` times smaller."""
    if factor == 1:
        return data
    files = {p.name for pictures in data[:4] for p in pictures if len(p.boxes)}
    copies = {name: scratch.file(".tif") for name in sorted(files)}
    list(ordered_map(executor, partial(_copy, factor), copies.items()))

    def small(picture: Picture) -> Picture:
        if picture.name not in copies:
            return picture
        width, height = (-(-side // factor) for side in picture.size)
        image, boxes = str(copies[picture.name]), picture.boxes / factor
        return picture._replace(image=image, size=(width, height), boxes=boxes)

    objects, held_objects, pictures, held = (list(map(small, each)) for each in data[:4])
    return Split(objects, held_objects, pictures, held, data.is_boxed)


def with_sizes_scaled(cascade: Cascade, factor: float) -> Cascade:
    """The cascade for pictures that are `factor` times as large."""
    names = ("min_size", "max_size", "picture_side", "usual_size")
    sizes = {
        name: round(size * factor, 2) for name in names if (size := getattr(cascade.scan, name))
    }
    return replace(cascade, scan=replace(cascade.scan, **sizes))


def _copy(factor: int, task: tuple[str, Path]) -> None:
    source, target = task
    load_colour(source).reduce(factor).save(target)
