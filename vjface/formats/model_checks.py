"""What any model must satisfy, whichever file it came from.

The limits keep the scan's integer arithmetic exact, and its time and memory bounded.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import fields
from itertools import chain
from math import prod
from reprlib import Repr
from typing import Any

from vjface.cascade import MAX_TREE_NODES, MAX_WINDOW_SIDE, Cascade, Stage, Tree
from vjface.errors import VjfaceError
from vjface.features.family import FAMILIES, Family
from vjface.features.lbp import CODES
from vjface.features.rectangles import Feature

MAX_FILE_BYTES = 32 * 2**20
MAX_NESTING = 32
# Lists, objects and keys in JSON, or elements and attributes in XML: they take the most memory.
MAX_ELEMENTS = 2_000_000
MAX_STAGES = 5_000
MAX_NODES = 200_000
MAX_RECTANGLES = 8
# Normalisation leaves out a border of one pixel.
MIN_WINDOW_SIDE = 3
# Votes and thresholds are used as float32. This is its largest, as OpenCV prints it.
MAX_REAL = 3.40282347e38
# A feature of 8-bit pixels is summed in int32.
MAX_WEIGHTED_AREA = (2**31 - 1) // 255

# The range of each numeric field of Cascade, ScanSettings and ScoreMap.
SETTING_RANGES: dict[str, tuple[float, float]] = {
    "min_deviation": (0, 128),
    "scale_factor": (1.05, 4),
    "stride": (1, 16),
    "fine_stride_from": (1, 1e6),
    "padding": (0, MAX_WINDOW_SIDE),
    "refine_after": (1, MAX_STAGES),
    "size_bonus": (0, 1e6),
    "slack": (0, 1e6),
    "min_size": (1, 1e6),
    "max_size": (1, 1e6),
    "picture_side": (1, 1e6),
    "usual_size": (1, 1e6),
    "most_overlap": (0.5, 0.95),
    "midpoint": (1e-6, 1e30),
    "steepness": (0.01, 20),
    "default_threshold": (0, 1),
    "places": (1, 1e9),
    "close_up": (1, 1e9),
}

_NUMBER = (int, float)


def brief(value: Any) -> str:
    """A bad value, cut short enough for a message."""
    shortener = Repr()
    shortener.maxlevel = 1
    return shortener.repr(value)


class ModelError(VjfaceError):
    """A fault in a model. `located` adds where it is."""


@contextmanager
def located(place: str) -> Iterator[None]:
    """Put `place`, such as a file's name or "stage 3", before the message of a ModelError."""
    try:
        yield
    except ModelError as error:
        raise ModelError(f"{place}: {error}") from None


def check_cascade(cascade: Cascade) -> None:
    """Raise ModelError unless every field has the right type and is within its limits."""
    check_window(cascade.window)
    _check_box(cascade)
    for name in ("refine_after", "size_bonus"):
        if getattr(cascade.scan, name) and not cascade.carry:
            raise ModelError(f"{name} needs a score that carries between stages")
    if cascade.looks and not (cascade.carry and cascade.features == "haar"):
        raise ModelError("looks need Haar features, and a score that carries between stages")
    for settings in (cascade, cascade.scan, cascade.score_map):
        _check_settings(settings)
    check_number("padding", cascade.scan.padding, 0, max(cascade.window))
    _check_family(cascade)
    _check_mean_object(cascade)
    if not isinstance(cascade.provenance, dict):
        raise ModelError("provenance must be a JSON object")
    _check_nesting(cascade.provenance)

    check_number("the count of stages", len(cascade.stages), 1, MAX_STAGES)
    nodes = sum(len(tree.nodes) for stage in cascade.stages for tree in stage.trees)
    check_number("the count of tree nodes", nodes, 1, MAX_NODES)
    for number, stage in enumerate(cascade.stages, 1):
        with located(f"stage {number}"):
            _check_stage(stage, cascade.cells, cascade.family)


def check_number(name: str, value: Any, least: float, most: float, whole: bool = False) -> None:
    """Raise ModelError unless `value` is a number from `least` to `most`. NaN is not."""
    if type(value) not in ((int,) if whole else _NUMBER) or not least <= value <= most:
        kind = "a whole number" if whole else "a number"
        raise ModelError(f"{name} must be {kind} from {least:g} to {most:g}, not {brief(value)}")


def check_element_count(count: int) -> None:
    """Raise ModelError if a file has too many lists, objects or elements to parse."""
    if count > MAX_ELEMENTS:
        raise ModelError(f"has more than {MAX_ELEMENTS:,} elements, the limit for a model")


def check_window(window: tuple[int, int]) -> None:
    """Raise ModelError unless the window is a width and a height that the scan can take."""
    if not isinstance(window, tuple) or len(window) != 2:
        raise ModelError("window must be a width and a height")
    for side in window:
        check_number("each side of the window", side, MIN_WINDOW_SIDE, MAX_WINDOW_SIDE, whole=True)


def _check_box(cascade: Cascade) -> None:
    if not isinstance(cascade.box, tuple) or len(cascade.box) != 4:
        raise ModelError("box must be x, y, width and height")
    for side, start, length in zip(cascade.window, cascade.box[:2], cascade.box[2:], strict=True):
        check_number("the box's corner", start, -side, side)
        check_number("each side of the box", length, side / 8, 2 * side)


def _check_settings(settings: Any) -> None:
    """Check each field of a dataclass that is a switch or a number, going by its annotation."""
    for field in fields(settings):
        value = getattr(settings, field.name)
        if field.type is bool and not isinstance(value, bool):
            raise ModelError(f"{field.name} must be true or false, not {brief(value)}")
        if field.name in SETTING_RANGES and not (value is None and field.default is None):
            whole = field.type in (int, int | None)
            check_number(field.name, value, *SETTING_RANGES[field.name], whole=whole)


def _check_family(cascade: Cascade) -> None:
    if not isinstance(cascade.features, str) or cascade.features not in FAMILIES:
        raise ModelError(f"features must be {' or '.join(FAMILIES)}, not {brief(cascade.features)}")
    cell, scan = cascade.family.cell, cascade.scan
    if any(pixels % cell for pixels in (*cascade.window, scan.stride, scan.padding)):
        raise ModelError(f"window, stride and padding must be whole cells of {cell} pixels")
    if scan.min_size is not None:
        check_number("min_size", scan.min_size, cascade.box[2] / 4, scan.max_size or 1e6)
    if (rows := cascade.correction) is not None:
        length = len(cascade.family.plane_names) * prod(cascade.cells) + 1
        is_table = isinstance(rows, tuple) and len(rows) == 4
        if not (is_table and all(isinstance(row, tuple) and len(row) == length for row in rows)):
            raise ModelError(f"correction must be 4 rows of {length} weights")
        for weight in chain(*rows):
            check_number("each weight of the correction", weight, -1e6, 1e6)


def _check_mean_object(cascade: Cascade) -> None:
    rows, (width, height) = cascade.mean_object, cascade.window
    if rows is None:
        return
    if not (
        isinstance(rows, tuple)
        and len(rows) == height
        and all(isinstance(row, tuple) and len(row) == width for row in rows)
        and all(type(level) is int and 0 <= level <= 255 for row in rows for level in row)
    ):
        raise ModelError(f"mean_object must be {height} rows of {width} grey levels, 0 to 255")


def _check_nesting(value: Any, depth: int = 2) -> None:
    if isinstance(value, dict | list | tuple):
        if depth > MAX_NESTING:
            raise ModelError(f"nested more than {MAX_NESTING} deep")
        for item in value.values() if isinstance(value, dict) else value:
            _check_nesting(item, depth + 1)


def _check_stage(stage: Stage, window: tuple[int, int], family: Family) -> None:
    check_number("the threshold", stage.threshold, -MAX_REAL, MAX_REAL)
    for name in ("detection_rate", "false_positive_rate"):
        if getattr(stage, name) is not None:
            check_number(name, getattr(stage, name), 0, 1)
    if not stage.trees:
        raise ModelError("has no trees")
    for number, tree in enumerate(stage.trees, 1):
        # Not `located`, which would double the time to load a model.
        try:
            _check_tree(tree, window, family)
        except ModelError as error:
            raise ModelError(f"tree {number}: {error}") from None


def _check_tree(tree: Tree, window: tuple[int, int], family: Family) -> None:
    count, last_plane = len(tree.nodes), len(family.plane_names) - 1
    check_number("the count of nodes", count, 1, MAX_TREE_NODES)
    if len(tree.leaves) != count + 1:
        raise ModelError(f"must have {count + 1} leaves, not {len(tree.leaves)}")
    for vote in tree.leaves:
        check_number("each leaf", vote, -MAX_REAL, MAX_REAL)

    children = set()
    for index, (feature, threshold, left, right) in enumerate(tree.nodes):
        if family.by_codes:
            check_number("the set of codes", threshold, 0, 2**CODES - 1, whole=True)
        else:
            check_number("the threshold", threshold, -MAX_REAL, MAX_REAL)
        if not index or feature is not tree.nodes[index - 1].feature:
            check_feature(feature, window)
            if family.by_codes:
                _check_grid(feature)
            check_number("the plane", feature.plane, 0, last_plane, True)
            if last_plane and feature.tilted:
                raise ModelError("only Haar features can be tilted")
        for child in (left, right):
            if type(child) is not int or not (-count <= child <= 0 or index < child < count):
                raise ModelError(f"child index {brief(child)} is neither a leaf nor a later node")
            children.add(child)
    if len(children) != 2 * count:
        raise ModelError("two branches lead to the same node or leaf")


def _check_grid(feature: Feature) -> None:
    (_, _, width, height, weight), *others = feature.rectangles
    if others or feature.tilted or weight != 1 or width % 3 or height % 3:
        raise ModelError("an LBP feature must be one upright rectangle of 3x3 cells and weight 1")


def check_feature(feature: Feature, window: tuple[int, int]) -> None:
    """Raise ModelError unless the feature lies in the window and can be summed exactly."""
    rectangles, tilted, _ = feature
    if type(tilted) is not bool:
        raise ModelError(f"tilted must be true or false, not {brief(tilted)}")
    check_number("the count of rectangles", len(rectangles), 1, MAX_RECTANGLES)

    weighted_area = 0.0
    for x, y, width, height, weight in rectangles:
        if not type(x) is type(y) is type(width) is type(height) is int:
            raise ModelError(f"rectangle {brief((x, y, width, height))} must be whole pixels")
        left, bottom = (x - height, y + width + height) if tilted else (x, y + height)
        if width < 1 or height < 1:
            raise ModelError(f"rectangle {brief((x, y, width, height))} is empty")
        if left < 0 or y < 0 or x + width > window[0] or bottom > window[1]:
            raise ModelError(
                f"{'tilted ' * tilted}rectangle {brief((x, y, width, height))} is outside "
                f"the {window[0]}x{window[1]} window"
            )
        if type(weight) not in _NUMBER or not 0 < abs(weight) <= MAX_WEIGHTED_AREA:
            raise ModelError(
                f"a rectangle's weight must be a small number but not 0, not {brief(weight)}"
            )
        weighted_area += abs(weight) * width * height * (2 if tilted else 1)
    if weighted_area > MAX_WEIGHTED_AREA:
        raise ModelError("a feature's weights are too large to sum in 32 bits")
