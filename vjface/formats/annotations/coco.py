"""COCO: a data set file with its own image list, or a results list that refers to one."""

from typing import Any

from vjface.formats.annotations.json_values import member, real
from vjface.formats.annotations.table import BoxTable

_USED_KEYS = ("image_id", "category_id", "bbox", "score", "iscrowd", "ignore")


def slimmed(entry: dict[str, Any]) -> dict[str, Any]:
    """A JSON object hook. Outlines and areas would take most of a large file's memory."""
    if "bbox" in entry and "image_id" in entry:
        return {key: entry[key] for key in _USED_KEYS if key in entry}
    return entry


def read_data_set(table: BoxTable, document: dict[str, Any]) -> None:
    images, annotations = (member(document, key, list) for key in ("images", "annotations"))
    categories = member(document, "categories", list) if "categories" in document else []
    for position, category in enumerate(categories, 1):
        table.place = f"category {position}"
        table.label_of_id[_id(category, "id")] = member(category, "name", str)
    for position, image in enumerate(images, 1):
        table.place = f"image {position}"
        index = table.add_image(member(image, "file_name", str))
        if table.ids.setdefault(_id(image, "id"), index) != index:
            raise ValueError(f"an earlier image has the id {image['id']!r} too")
    for position, annotation in enumerate(annotations, 1):
        table.place = f"annotation {position}"
        image_id = _id(annotation, "image_id")
        if image_id not in table.ids:
            raise ValueError(f"no image has the id {image_id!r}")
        _add_box(table, table.ids[image_id], annotation)


def read_results(table: BoxTable, results: list[Any]) -> None:
    table.named_by_id = table.labels_are_ids = True
    for position, result in enumerate(results, 1):
        table.place = f"entry {position}"
        _add_box(table, table.add_image(_id(result, "image_id")), result)


def _id(entry: Any, key: str) -> str:
    """As text, so that 7, 7.0 and "7" are one id."""
    value = member(entry, key, int, str, float)
    return str(int(value) if isinstance(value, float) and value.is_integer() else value)


def _add_box(table: BoxTable, image: int, entry: dict[str, Any]) -> None:
    box = member(entry, "bbox", list)
    if len(box) != 4 or not {*map(type, box)} <= {int, float}:
        raise ValueError("'bbox' must be four numbers: x, y, width, height")
    category = _id(entry, "category_id") if "category_id" in entry else ""
    table.add_box(
        image,
        box,
        score=real(entry, "score") if "score" in entry else None,
        ignore=any(entry.get(key) not in (None, 0, "0") for key in ("iscrowd", "ignore")),
        label=table.label_of_id.get(category, category),
    )
