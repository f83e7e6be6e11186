"""The window, the box in it and the range of sizes that suit the user's objects."""

import math
from dataclasses import replace

import numpy as np

from vjface.boxes import area, intersection
from vjface.cascade import Cascade, ScanSettings
from vjface.errors import OptionError, VjfaceError
from vjface.features.family import FAMILIES
from vjface.training.data.sources import Picture
from vjface.training.options import MIN_WINDOW_SIDE, TrainingOptions

_HAAR_SIDE, _HAAR_CONTEXT, _HAAR_STEP = 24, 0.05, 1.3
# Cells blur a box's outline, so a channel window takes in more around it, and steps more finely.
_CHANNEL_BOX_SIDES, _CHANNEL_CONTEXT, _CHANNEL_STEP = (20, 32), 0.2, 2**0.25
# Looks move hits onto their objects and read them at twice the size, so the scan can be coarse.
_LOOKS_BOX_SIDE, _LOOKS_CONTEXT, _LOOKS_STEP = 12, 0.25, 2**0.5
# A window with a shorter side would step over its objects at a stride of two.
_COARSE_FROM = 10
# Room to spare, beyond the sizes seen. The odd wrong box must not widen the range downward.
_BELOW, _ABOVE, _ODD_SHARE = 0.75, 1.5, 0.03
_MOST_ENLARGED = 3
_MOST_COMPARED = 500


def empty_cascade(
    objects: list[Picture], options: TrainingOptions, is_boxed: bool, learn_sizes: bool
) -> Cascade:
    """A cascade without stages. `options.features` must have been chosen."""
    features = options.features or "haar"
    cell = FAMILIES[features].cell
    boxes = np.concatenate([picture.objects for picture in objects])
    _, _, widths, heights = boxes.T
    aspect, sizes = float(np.median(widths / heights)), area(boxes) ** 0.5
    least = _BELOW * float(np.quantile(sizes, _ODD_SHARE, method="higher"))

    context = options.context
    if context is None:
        context = _CHANNEL_CONTEXT if cell > 1 else _HAAR_CONTEXT
        context = _LOOKS_CONTEXT if options.looks else context
        context = context if is_boxed else min(context, options.margin)
    side = min(_HAAR_SIDE, float(np.median(sizes)) * (1 + 2 * context))
    if options.looks:
        side = _LOOKS_BOX_SIDE * (1 + 2 * context)
    if cell > 1:
        # Where the sizes to come are unknown, a smaller window finds smaller objects.
        most = _CHANNEL_BOX_SIDES[1] if learn_sizes else _HAAR_SIDE
        side = float(np.clip(least, _CHANNEL_BOX_SIDES[0], most)) * (1 + 2 * context)
    wanted = options.window or (side * aspect**0.5, side / aspect**0.5)
    window = round(wanted[0] / cell) * cell, round(wanted[1] / cell) * cell
    if min(window) < MIN_WINDOW_SIDE:
        raise VjfaceError(
            f"the objects suit a window of {window[0]}x{window[1]} pixels, but a side must be "
            f"at least {MIN_WINDOW_SIDE}; give larger crops, or --window"
        )

    box = _box_in(window, aspect, context)
    padding = round(math.sqrt(window[0] * window[1]) / 4.5 / cell) * cell
    scan = ScanSettings(_HAAR_STEP, 2 if min(window) >= _COARSE_FROM else 1, padding=padding)
    if cell > 1:
        step = round(_CHANNEL_STEP, 4)
        scan = ScanSettings(step, cell, padding=padding, stretch=False, min_size=box[2])
    if options.looks:
        scan = replace(scan, scale_factor=_LOOKS_STEP, min_size=2 * box[2])
    if learn_sizes:
        # Enlarging is slow, so it stops at the sizes seen. The correction reaches a little below.
        min_size = np.clip(box[2], least * aspect**0.5, least / _BELOW * aspect**0.5)
        min_size = max(float(min_size), box[2] / _MOST_ENLARGED)
        usual_size = round(float(np.quantile(sizes, 0.25)) * aspect**0.5, 1)
        scan = replace(
            scan,
            min_size=round(min_size, 1),
            max_size=round(max(_ABOVE * float(sizes.max()) * aspect**0.5, 2 * min_size), 1),
            picture_side=round(float(np.median([math.prod(p.size) for p in objects])) ** 0.5, 1),
            # Objects that have to be enlarged are blurred, which is handicap enough.
            usual_size=usual_size if usual_size > box[2] and options.carry else None,
            most_overlap=_most_overlap(objects),
        )
    return Cascade(window, box, (), options.carry, scan=scan, features=features)


def _most_overlap(pictures: list[Picture]) -> float:
    """Where the objects are boxed over one another, the boxes found may be too."""
    covered = []
    for picture in pictures:
        boxes = picture.objects[:_MOST_COMPARED]
        shares = intersection(np.expand_dims(boxes, 1), boxes) / area(boxes)
        np.fill_diagonal(shares, 0)
        covered += shares.max(axis=0).tolist()
    return round(float(np.clip(np.quantile(covered, 1 - _ODD_SHARE) + 0.2, 0.5, 0.8)), 2)


def _box_in(
    window: tuple[int, int], aspect: float, context: float
) -> tuple[float, float, float, float]:
    # Where their shapes differ, the box overflows the window: made-up pixels would mislead.
    width = round(max(window[0], window[1] * aspect) / (1 + 2 * context), 3)
    height = round(width / aspect, 3)
    if max(width / window[0], height / window[1]) > 2:
        raise OptionError(
            f"--window {window[0]}x{window[1]} does not suit objects that are {aspect:.2g} times "
            "as wide as tall; leave it out, or give it their shape"
        )
    return round((window[0] - width) / 2, 4), round((window[1] - height) / 2, 4), width, height


def large_enough(pictures: list[Picture], cascade: Cascade) -> list[Picture]:
    """Without the objects that are too small to be searched for, and would be blurs in a window."""
    _, _, width, height = cascade.box
    least = (_BELOW * (cascade.scan.min_size or 0)) ** 2 * height / width
    kept = [p.with_objects(p.objects.compress(area(p.objects) >= least, axis=0)) for p in pictures]
    return [picture for picture in kept if len(picture.boxes)] or pictures
