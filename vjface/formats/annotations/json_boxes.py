"""vjface's JSON: a list of images, each with its list of detections."""

from typing import Any

from vjface.formats.annotations.json_values import check_upright, first_word, member, real, score_of
from vjface.formats.annotations.table import BoxTable, flag

_SIDES = ("x", "y", "width", "height")
_CLASS_KEYS = ("class", "class_name", "label", "category")
_KNOWN_KEYS = {"image", "score", "confidence", "ignore", "page", "model", *_SIDES, *_CLASS_KEYS}


def read(table: BoxTable, entries: list[Any]) -> None:
    listings: dict[tuple[int, str | None], list[Any]] = {}
    for position, entry in enumerate(entries, 1):
        table.place = f"entry {position}"
        name = member(entry, "image", str)
        # An entry may also be one row of the CSV, as pandas writes its records.
        is_row = "x" in entry
        rows = [entry] if is_row else member(entry, "detections", list)
        if table.skips_page(name, entry.get("page"), len(rows)):
            continue
        image, model = table.add_image(name), first_word(entry, "model")
        if is_row and all(entry.get(key) in (None, "") for key in _SIDES):
            continue
        if not is_row:
            table.state_size(image, entry.get("width"), entry.get("height"))
            earlier = listings.setdefault((image, model), rows)
            if earlier is not rows and earlier == rows:
                continue
        for row in rows:
            box = [real(row, key) for key in _SIDES]
            check_upright(row, "rotation", "angle", "theta")
            ignore = "ignore" in row and flag(row["ignore"])
            label = first_word(row, *_CLASS_KEYS) if len(row) > len(_SIDES) else None
            table.add_box(image, box, score_of(row), ignore, label, model)
            for key in sorted(row.keys() - _KNOWN_KEYS):
                table.pass_over(key, row[key])
