"""COCO: a data set file with its own image list, or a results list that refers to one."""

from collections import Counter, defaultdict
from typing import Any

from vjface.formats.annotations.json_values import as_real, check_upright, member, score_of, word
from vjface.formats.annotations.shapes import Box, points_bounds, turned_bounds
from vjface.formats.annotations.table import BoxTable, flag

_USED_KEYS = (
    "image_id", "file_name", "category_id", "bbox", "bbox_mode", "score", "confidence", "iscrowd",
    "ignore", "rotation", "angle", "theta",
)  # fmt: skip


def slimmed(entry: dict[str, Any]) -> dict[str, Any]:
    """A JSON object hook. Outlines and areas would take most of a large file's memory."""
    if "image_id" not in entry or not entry.get("bbox"):
        return entry
    if isinstance(attributes := entry.get("attributes"), dict):  # CVAT's
        entry = attributes | entry
    return {key: entry[key] for key in _USED_KEYS if key in entry}


def read_data_set(table: BoxTable, document: dict[str, Any]) -> None:
    images = member(document, "images", list)
    # A test part has none.
    annotations = member(document, "annotations", list) if "annotations" in document else []
    categories = member(document, "categories", list) if document.get("categories") else []
    for position, category in enumerate(categories, 1):
        table.place = f"category {position}"
        name = word(category, "name")
        if table.label_of_id.setdefault(word(category, "id"), name) != name:
            raise ValueError(f"an earlier category has the id {category['id']!r} too")
    later_pages = _read_images(table, images)
    entries = Counter(table.ids.values())
    # The boxes under each id of an image that has several.
    listings: dict[str, set[tuple[Box, str]]] = defaultdict(set)
    first_id = {index: image_id for image_id, index in reversed(table.ids.items())}
    for position, annotation in enumerate(annotations, 1):
        table.place = f"annotation {position}"
        image_id = word(annotation, "image_id")
        if image_id in later_pages:
            table.later_page_boxes += 1
            continue
        if image_id not in table.ids:
            raise ValueError(f"no image has the id {image_id!r}")
        image = table.ids[image_id]
        if entries[image] > 1:
            listings[image_id].add((_box(annotation), _label(table, annotation)))
        if image_id == first_id[image]:
            _add_box(table, image, annotation)
    table.place = None
    for image_id, image in table.ids.items():
        if entries[image] > 1 and listings[image_id] != listings[first_id[image]]:
            raise ValueError(
                f"{list(table.names)[image]!r} is listed twice, with different boxes: "
                f"as the images {first_id[image]} and {image_id}"
            )
    # Roboflow's category 0 is only a heading for the others.
    heading = table.label_of_id.get("0")
    is_heading = heading and any(each.get("supercategory") == heading for each in categories[1:])
    if is_heading and all(each.get("category_id") not in (0, "0") for each in annotations):
        del table.label_of_id["0"]


def _read_images(table: BoxTable, images: list[Any]) -> set[str]:
    """Returns the ids of the later pages of files."""
    later_pages = set()
    for position, image in enumerate(images, 1):
        table.place = f"image {position}"
        name, image_id = member(image, "file_name", str), word(image, "id")
        if table.skips_page(name, image.get("page"), 0):
            later_pages.add(image_id)
            continue
        index = table.add_image(name)
        table.state_size(index, image.get("width"), image.get("height"))
        if table.ids.setdefault(image_id, index) != index:
            raise ValueError(f"an earlier image has the id {image['id']!r} too")
    return later_pages


def read_results(table: BoxTable, results: list[Any]) -> None:
    table.labels_are_ids = True
    table.named_by_id = "file_name" not in results[0]
    for position, result in enumerate(results, 1):
        table.place = f"entry {position}"
        name = word(result, "image_id" if table.named_by_id else "file_name")
        _add_box(table, table.add_image(name), result)


def _add_box(table: BoxTable, image: int, entry: dict[str, Any]) -> None:
    ignore = any(flag(value) for key in ("iscrowd", "ignore") if (value := entry.get(key)))
    table.add_box(image, _box(entry), score_of(entry), ignore, _label(table, entry))


def _label(table: BoxTable, entry: dict[str, Any]) -> str:
    category = "" if entry.get("category_id") is None else word(entry, "category_id")
    if category and table.label_of_id and category not in table.label_of_id:
        raise ValueError(f"no category has the id {category!r}")
    return table.label_of_id.get(category, category)


def _box(entry: dict[str, Any]) -> Box:
    outlines = entry.get("segmentation")
    if isinstance(outlines, list) and outlines and not entry.get("bbox"):
        parts = (each if isinstance(each, list) else [each] for each in outlines)
        return points_bounds([as_real(value) for part in parts for value in part])
    box = member(entry, "bbox", list)
    # Detectron2's mode 1 is COCO's own.
    if len(box) != 4 or entry.get("bbox_mode", 1) != 1:
        raise ValueError("'bbox' must be four numbers: x, y, width, height")
    check_upright(entry, "angle", "theta")
    return turned_bounds(list(map(as_real, box)), as_real(entry.get("rotation") or 0.0))
