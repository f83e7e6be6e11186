"""vjface's own model file. docs/model-format.md describes it.

Settings are written by name, straight from the dataclasses of cascade.py. One that a file lacks
takes its default. A new one needs a range in model_checks.py.
"""

import json
from dataclasses import asdict
from typing import Any

import numpy as np

from vjface.cascade import Cascade, Node, ScanSettings, ScoreMap, Stage, Tree
from vjface.features.rectangles import Feature, Rectangle
from vjface.formats.look_json import look_entry, read_looks
from vjface.formats.model_checks import (
    MAX_NESTING,
    ModelError,
    brief,
    check_cascade,
    check_element_count,
    located,
)

FORMAT = "vjface-cascade"
# Earlier versions lack only fields that have defaults, so they read as they are.
VERSION = 3


def to_json(cascade: Cascade) -> str:
    """The model as text, with one setting, tree or look a line. Numbers read back exactly."""
    settings = [f'"{name}":{compact(value)}' for name, value in settings_of(cascade).items()]
    stages = ",\n".join(map(_stage_json, cascade.stages))
    lists = [f'"stages":[\n{stages}\n]']
    if looks := ",\n".join(compact(look_entry(look)) for look in cascade.looks):
        lists.append(f'"looks":[\n{looks}\n]')
    return "{\n" + ",\n".join([*settings, *lists]) + "\n}\n"


def from_json(text: str, source_name: str) -> Cascade:
    """Read and check a model. Errors start with `source_name`."""
    with located(source_name):
        document = parse_document(text)
        stages = []
        for number, stage in enumerate(stage_entries(document), 1):
            with located(f"stage {number}"):
                trees = _read_trees(stage.get("trees"))
                stages.append(build(Stage, {**stage, "trees": trees}))
        cascade = cascade_from(document, tuple(stages))
        check_cascade(cascade)
    return cascade


def compact(value: Any) -> str:
    """One line of ASCII JSON."""
    return json.dumps(value, separators=(",", ":"), default=_plain)


def settings_of(cascade: Cascade) -> dict[str, Any]:
    """The document without its stages and looks."""
    lists = "stages", "looks"
    settings = {name: value for name, value in vars(cascade).items() if name not in lists}
    groups = {"scan": asdict(cascade.scan), "score_map": asdict(cascade.score_map)}
    return {"format": FORMAT, "version": VERSION, **settings, **groups}


def stage_settings(stage: Stage) -> dict[str, Any]:
    """A stage's entry without its trees."""
    return {name: value for name, value in stage._asdict().items() if name != "trees"}


def parse_document(text: str) -> dict[str, Any]:
    """Parse JSON text, and check that it is a model of a version that we read."""
    check_element_count(sum(map(text.count, "[{:")))
    try:
        document = json.loads(text)
    except RecursionError:
        raise ModelError(f"nested more than {MAX_NESTING} deep") from None
    except ValueError as error:
        raise ModelError(f"not valid JSON: {error}") from None
    if not isinstance(document, dict) or document.pop("format", None) != FORMAT:
        raise ModelError(f'not a vjface model: it lacks "format": "{FORMAT}"')
    version = document.pop("version", None)
    if type(version) is not int or not 1 <= version <= VERSION:
        raise ModelError(
            f"the model has format version {brief(version)}, and this vjface reads 1 to {VERSION}"
        )
    return document


def stage_entries(document: dict[str, Any]) -> list[dict[str, Any]]:
    """The document's stages, still as JSON objects."""
    stages = document.get("stages")
    if not isinstance(stages, list) or not all(isinstance(stage, dict) for stage in stages):
        raise ModelError("stages must be a list of JSON objects")
    return stages


def cascade_from(document: dict[str, Any], stages: tuple[Stage, ...]) -> Cascade:
    """An unchecked cascade with the document's settings."""
    values = {name: _frozen(value) for name, value in document.items()}
    for name, kind in (("scan", ScanSettings), ("score_map", ScoreMap)):
        with located(name):
            values[name] = build(kind, document.get(name, {}))
    return build(
        Cascade, {**values, "stages": stages, "looks": read_looks(document.get("looks", []))}
    )


def build(kind: type, values: Any) -> Any:
    """Make a dataclass or named tuple from a JSON object with the same field names."""
    if not isinstance(values, dict):
        raise ModelError("must be a JSON object")
    for name in values:
        if name not in kind.__annotations__:
            raise ModelError(f"unknown field {brief(name)}; was it made by a newer vjface?")
    try:
        return kind(**values)
    except TypeError as error:
        raise ModelError(f"lacks the field{str(error).rpartition(':')[2]}") from None


def _stage_json(stage: Stage) -> str:
    trees = ",\n".join(map(compact, stage.trees))
    return f'{compact(stage_settings(stage))[:-1]},"trees":[\n{trees}]}}'


def _read_trees(trees: Any) -> tuple[Tree, ...]:
    try:
        return tuple([Tree(_read_nodes(nodes), (*leaves,)) for nodes, leaves in trees])
    except TypeError, ValueError:
        raise ModelError(
            "trees must be a list of [nodes, leaves], and each node "
            "[[rectangles, tilted, plane], threshold, left, right]"
        ) from None


def _read_nodes(entries: Any) -> tuple[Node, ...]:
    nodes: list[Node] = []
    last = None
    for entry, threshold, left, right in entries:
        # A repeated feature is built, and later checked, only once.
        if not nodes or entry != last:
            rectangles, tilted, *plane = last = entry
            feature = Feature(tuple(map(Rectangle._make, rectangles)), tilted, *plane)
        nodes.append(Node(feature, threshold, left, right))
    return tuple(nodes)


def _frozen(value: Any) -> Any:
    """A list, or a list of lists, as tuples."""
    if not isinstance(value, list):
        return value
    return tuple(tuple(item) if isinstance(item, list) else item for item in value)


def _plain(value: Any) -> Any:
    """NumPy values as Python's own; anything else, such as a path in the provenance, as text."""
    return value.tolist() if isinstance(value, np.generic | np.ndarray) else str(value)
