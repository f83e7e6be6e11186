"""A model's looks as JSON, and the limits that keep them quick to run."""

from dataclasses import fields
from typing import Any

import numpy as np

from vjface.features.gradients import PLANES
from vjface.formats.model_checks import MAX_REAL, ModelError, check_number, located
from vjface.look import Look

MAX_LOOKS, MAX_CELLS, MAX_PARTS, MAX_TEMPLATES, MAX_FERNS, MAX_DEPTH = 8, 12, 64, 4096, 8192, 8
# Sums of so many weights, or of weighted cells, still fit in 32 bits.
_MOST_WEIGHT, _MOST_SUM = 2**15, 2**30
_FIELDS = [field.name for field in fields(Look)]


def look_entry(look: Look) -> dict[str, Any]:
    """The look's fields by name."""
    return {name: getattr(look, name) for name in _FIELDS}


def read_looks(entries: Any) -> tuple[Look, ...]:
    """Checked looks, from a list of JSON objects."""
    if not isinstance(entries, list) or len(entries) > MAX_LOOKS:
        raise ModelError(f"looks must be a list of at most {MAX_LOOKS} JSON objects")
    looks = []
    for number, entry in enumerate(entries, 1):
        with located(f"look {number}"):
            looks.append(_read_look(entry))
    return tuple(looks)


def _read_look(entry: Any) -> Look:
    if not isinstance(entry, dict) or entry.keys() != set(_FIELDS):
        raise ModelError(f"must be a JSON object with the fields {', '.join(_FIELDS)}")
    cells, threshold = entry["cells"], entry["threshold"]
    check_number("cells", cells, 3, MAX_CELLS, whole=True)
    check_number("the threshold", threshold, -MAX_REAL, MAX_REAL)

    def table(name: str, shape: tuple[int | None, ...], least: int, most: int) -> np.ndarray:
        try:
            numbers = np.array(entry[name])
        except ValueError:
            numbers = np.empty(0)
        fits = numbers.ndim == len(shape) and numbers.dtype.kind == "i"
        if not fits or any(
            want not in (None, got) for want, got in zip(shape, numbers.shape, strict=True)
        ):
            wanted = " x ".join(str(length or "any") for length in shape)
            raise ModelError(f"{name} must be nested lists of {wanted} whole numbers")
        for extreme in (numbers.min(), numbers.max()):
            check_number(f"each of {name}", int(extreme), least, most, whole=True)
        return numbers.astype(np.int32)

    templates = table("templates", (None, None, None), -_MOST_WEIGHT, _MOST_WEIGHT)
    part_count, each, length = templates.shape
    side = round((length / PLANES) ** 0.5)
    if length != PLANES * side * side or side > cells:
        raise ModelError(f"each template must have {PLANES} weights for each cell of a square part")
    check_number("the count of parts", part_count, 1, MAX_PARTS)
    check_number("the count of templates", part_count * each, 1, MAX_TEMPLATES)
    count = PLANES * cells * cells
    questions = table("questions", (None, None), 0, count + part_count * each - 1)
    ferns, depth = questions.shape
    check_number("the count of ferns", ferns, 1, MAX_FERNS)
    check_number("a fern's count of questions", depth, 1, MAX_DEPTH)
    return Look(
        cells,
        table("parts", (part_count, 2), 0, cells - side),
        templates,
        questions,
        table("cuts", (ferns, depth), -_MOST_SUM, _MOST_SUM),
        table("votes", (ferns, 2**depth), -_MOST_WEIGHT, _MOST_WEIGHT),
        threshold,
        table("correction", (4, count + 1), -_MOST_SUM, _MOST_SUM),
    )
