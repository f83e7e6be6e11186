"""What is learnt from, and what is held out to set thresholds and to judge the model."""

from itertools import compress
from typing import NamedTuple

import numpy as np

from vjface.errors import VjfaceError
from vjface.training.data.sources import Picture, Sources

LEAST_OBJECTS = 5
# The share that is held out, and about the most.
_OBJECTS, _BACKGROUNDS = (0.15, 1500), (0.1, 200)


class Split(NamedTuple):
    """`objects` give the positives, and `pictures` the negatives.

    If `is_boxed`, the objects are those boxed in the pictures, and not crops.
    """

    objects: list[Picture]
    held_objects: list[Picture]
    pictures: list[Picture]
    held_pictures: list[Picture]
    is_boxed: bool


def split(sources: Sources, rng: np.random.Generator) -> Split:
    """Validation pictures, if there are any, are the only ones that are held out from mining."""
    reserved = {picture.digest for picture in sources.validation}
    given = [p for p in sources.non_faces + sources.scenes if p.digest not in reserved]
    empty, boxed = [p for p in given if not len(p.objects)], [p for p in given if len(p.objects)]
    count = len(sources.faces) or count_objects(boxed)
    if count < (0 if sources.example else LEAST_OBJECTS):
        raise VjfaceError(
            f"{'--faces' if sources.faces else '--scenes'} holds {count} objects, and training "
            f"needs at least {LEAST_OBJECTS}; for a picture or two of a flat object, use --example"
        )
    held = sources.validation
    if not held:
        empty, held_empty = hold_out(empty, *_BACKGROUNDS, rng)
        boxed, held_boxed = hold_out(boxed, *(_BACKGROUNDS if sources.faces else _OBJECTS), rng)
        held = held_empty + held_boxed
    objects, held_objects = boxed, [picture for picture in held if len(picture.objects)]
    if sources.faces:
        objects, held_objects = hold_out(sources.faces, *_OBJECTS, rng)
    elif not held_objects:
        # Too few pictures to spare one, so spare some of their objects.
        singles = [
            picture.with_objects(box.reshape(1, 4))._replace(digest=picture.digest + box.tobytes())
            for picture in boxed
            for box in picture.objects
        ]
        objects, held_objects = hold_out(singles, *_OBJECTS, rng)
    return Split(objects, held_objects, empty + boxed, held, not sources.faces)


def hold_out(
    pictures: list[Picture], share: float, most: int, rng: np.random.Generator
) -> tuple[list[Picture], list[Picture]]:
    """Two sides, with about `share` on the second: at least one of four, and about `most` at most.

    Copies stay on one side. So do short runs, as neighbouring files are often near copies.
    """
    numbers = {digest: n for n, digest in enumerate(dict.fromkeys(p.digest for p in pictures))}
    run = 1 + len(numbers) // 400
    wanted = max(round(min(len(numbers) * share, most) / run), len(numbers) >= 4)
    is_held = (rng.permutation(-(-len(numbers) // run)) < wanted).tolist()
    mask = [is_held[numbers[picture.digest] // run] for picture in pictures]
    return list(compress(pictures, [not held for held in mask])), list(compress(pictures, mask))


def count_objects(pictures: list[Picture]) -> int:
    return sum(len(picture.objects) for picture in pictures)


def count_copies(pictures: list[Picture]) -> int:
    """How many repeat an earlier one, pixel for pixel."""
    return len(pictures) - len({picture.digest for picture in pictures})
