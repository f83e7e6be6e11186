"""Read OpenCV's Haar and LBP cascades, in the current XML layout and the old one."""

import base64
import re
import struct
from collections.abc import Callable
from dataclasses import replace
from functools import lru_cache
from itertools import pairwise
from typing import Any
from xml.etree.ElementTree import Element, ParseError, fromstring
from xml.parsers.expat import ErrorString

from vjface.cascade import Cascade, Node, ScanSettings, ScoreMap, Stage, Tree
from vjface.features.rectangles import Feature, Rectangle
from vjface.formats import model_json, opencv_xml
from vjface.formats.model_checks import (
    MAX_ELEMENTS,
    MAX_REAL,
    ModelError,
    brief,
    check_cascade,
    check_element_count,
    check_number,
    check_window,
    located,
)

# These cascades were not trained for a coarse scan, so they get the one they have in OpenCV.
IMPORTED_SCAN = ScanSettings(
    scale_factor=1.1, stride=2, fine_stride_from=2.0, padding=0, stretch=False
)
# Three windows must agree, as at minNeighbors=2. One fewer than OpenCV's default asks makes up for
# borderline windows that pass in its pyramid and not in ours.
IMPORTED_SCORE_MAP = ScoreMap(midpoint=3.0, steepness=1.0, default_threshold=0.5)

_COMMENT = re.compile(r"<!--.*?(?:-->|\Z)", re.DOTALL)
# Well past the largest tree, so that the checks get to say what is wrong with most others.
_MAX_NUMBERS = 4096


def from_xml(text: str, source_name: str, as_opencv: bool = False) -> Cascade:
    """Read and check a cascade, `as_opencv` less our settings. Errors start with `source_name`."""
    with located(source_name):
        root = _cascade_element(text)
        family = _family(root) if root.find("size") is None else None
        window, stages = _read_current(root, family == "lbp") if family else _read_old(root)
        cascade = Cascade(
            window=window,
            box=(0.0, 0.0, float(window[0]), float(window[1])),
            stages=stages,
            carry=False,
            min_deviation=opencv_xml.MIN_DEVIATION,
            scan=IMPORTED_SCAN,
            score_map=IMPORTED_SCORE_MAP,
            provenance={"imported_from": "OpenCV XML"},
            features=family or "haar",
        )
        settings = root.findtext(opencv_xml.SETTINGS_ELEMENT)
        if settings is not None and not as_opencv:
            with located(f"<{opencv_xml.SETTINGS_ELEMENT}>"):
                cascade = _with_settings(cascade, settings)
        check_cascade(cascade)
    return cascade


def _cascade_element(text: str) -> Element:
    if len(text) > MAX_ELEMENTS:
        check_element_count(text.count("<") - text.count("</") + text.count("="))
    # Many published cascades have rows of dashes in comments, which OpenCV allows and XML does not.
    text = _COMMENT.sub(lambda comment: "\n" * comment[0].count("\n"), text)
    text = text.replace("\r", "").lstrip()
    # No cascade has one, and its entities can expand a small file hugely.
    if "<!DOCTYPE" in text:
        raise ModelError("not an OpenCV cascade: it has a DOCTYPE; is it a saved web page?")
    try:
        # The parser is much faster on one line.
        root = fromstring(text.replace("\n", " "))
    except ParseError as error:
        line = text.count("\n", 0, error.position[1]) + 1
        raise ModelError(f"malformed XML: {ErrorString(error.code)}: line {line}") from None
    if root.tag != "opencv_storage" or len(root) == 0:
        raise ModelError("not an OpenCV cascade: expected one inside <opencv_storage>")
    return root[0]


def _family(root: Element) -> str:
    for name, known in (("stageType", ["BOOST"]), ("featureType", ["HAAR", "LBP"])):
        found = (_child(root, name).text or "").strip().strip('"')
        if found not in known:
            raise ModelError(f"{name} {brief(found)} is not supported, only {' or '.join(known)}")
    return found.lower()


def _read_current(root: Element, is_lbp: bool) -> tuple[tuple[int, int], tuple[Stage, ...]]:
    window = _number(root, "width"), _number(root, "height")
    check_window(window)
    features = _each(root, "features", "feature", _read_grid if is_lbp else _read_feature, 0)
    stages = _read_stages(
        root, "weakClassifiers", "stageThreshold", lambda tree: _read_tree(tree, features, is_lbp)
    )
    if all(len(tree.nodes) == 1 for stage in stages for tree in stage.trees):
        stages = tuple(
            stage._replace(trees=tuple(map(_first_leaf_left, stage.trees))) for stage in stages
        )
    return window, stages


def _read_tree(element: Element, features: tuple[Feature, ...], is_lbp: bool) -> Tree:
    numbers, size = _numbers(_child(element, "internalNodes")), 11 if is_lbp else 4
    if len(numbers) % size:
        raise ModelError(f"<internalNodes> must hold {size} numbers for each node")
    nodes = []
    for start in range(0, len(numbers), size):
        left, right, index, test = numbers[start : start + 4]
        check_number("the feature index", index, 0, len(features) - 1, True)
        if is_lbp:
            test = _code_set(numbers[start + 3 : start + size])
        nodes.append(Node(features[index], test, left, right))
    return Tree(tuple(nodes), tuple(_numbers(_child(element, "leafValues"), None, float)))


def _code_set(words: list[int]) -> int:
    try:
        return int.from_bytes(struct.pack("<8i", *words), "little")
    except struct.error:
        raise ModelError(f"a set of codes must be 32-bit integers, not {brief(words)}") from None


def _read_grid(element: Element) -> Feature:
    """The file gives an LBP feature's top left cell."""
    x, y, width, height = _numbers(_child(element, "rect"), 4)
    return Feature((Rectangle(x, y, 3 * width, 3 * height, 1),))


def _first_leaf_left(stump: Tree) -> Tree:
    """In a file of stumps, OpenCV takes the first leaf as the left whatever the children say."""
    (node,) = stump.nodes
    if node.left != -1 or node.right != 0:
        return stump
    return stump._replace(nodes=(node._replace(left=0, right=-1),))


def _read_old(root: Element) -> tuple[tuple[int, int], tuple[Stage, ...]]:
    """Stages run in a line: like OpenCV, we pass over their <parent> and <next>."""
    width, height = _numbers(_child(root, "size"), 2)
    window = width, height
    check_window(window)
    return window, _read_stages(root, "trees", "stage_threshold", _read_old_tree)


def _read_old_tree(element: Element) -> Tree:
    nodes: list[Node] = []
    leaves: list[float] = []
    for node in element:
        children = []
        for side in ("left", "right"):
            if node.find(f"{side}_node") is None:
                children.append(-len(leaves))
                leaves.append(_number(node, f"{side}_val"))
            else:
                children.append(_number(node, f"{side}_node"))
        feature = _read_feature(_child(node, "feature"))
        nodes.append(Node(feature, _number(node, "threshold"), *children))
    return Tree(tuple(nodes), tuple(leaves))


def _read_stages(
    root: Element, trees_tag: str, threshold_tag: str, read_tree: Callable[[Element], Tree]
) -> tuple[Stage, ...]:
    def read_stage(element: Element) -> Stage:
        stored = _number(element, threshold_tag)
        check_number("the threshold", stored, -MAX_REAL, MAX_REAL)
        trees = _each(element, trees_tag, "tree", read_tree)
        return Stage(trees, opencv_xml.effective_threshold(stored))

    return _each(root, "stages", "stage", read_stage)


def _read_feature(element: Element) -> Feature:
    listed, tilted = _child(element, "rects"), element.find("tilted")
    check_number("the count of rectangles", len(listed), 1, opencv_xml.MAX_RECTANGLES)
    rectangles = [Rectangle(*numbers) for part in listed if (numbers := _numbers(part, 5))[4]]
    return Feature(tuple(rectangles), tilted is not None and _numbers(tilted, 1) != [0])


def _with_settings(imported: Cascade, encoded: str) -> Cascade:
    """Restore what our export put aside. Where the XML was edited since, the XML wins."""
    try:
        text = base64.b64decode(encoded).decode()
    except ValueError:
        raise ModelError("is damaged") from None
    document = model_json.parse_document(text)

    stages = list(imported.stages)
    for index, entry in enumerate(model_json.stage_entries(document)[: len(stages)]):
        saved = model_json.build(Stage, {**entry, "trees": stages[index].trees})
        check_number("a threshold", saved.threshold, -MAX_REAL, MAX_REAL)
        exported = opencv_xml.effective_threshold(opencv_xml.stored_threshold(saved.threshold))
        if exported == stages[index].threshold:
            stages[index] = saved

    cascade = model_json.cascade_from(document, tuple(stages))
    if (cascade.window, cascade.features) != (imported.window, imported.features):
        # The box, the mean object and the scan were those of another window.
        return replace(imported, provenance=cascade.provenance)
    return _without_repeats(cascade) if cascade.carry else cascade


def _without_repeats(cascade: Cascade) -> Cascade:
    """Turn stages that each repeat the one before back into a carried score.

    If they no longer do, they stay independent, without the settings that rest on that score.
    """
    stages = list(cascade.stages[:1])
    for earlier, stage in pairwise(cascade.stages):
        repeated, own = stage.trees[: len(earlier.trees)], stage.trees[len(earlier.trees) :]
        if repeated != earlier.trees or not own:
            scan = replace(cascade.scan, slack=0.0, refine_after=None, size_bonus=0.0)
            return replace(cascade, carry=False, scan=scan, score_map=IMPORTED_SCORE_MAP)
        stages.append(stage._replace(trees=own))
    return replace(cascade, stages=tuple(stages))


def _each[Item](
    parent: Element, tag: str, noun: str, read: Callable[[Element], Item], first: int = 1
) -> tuple[Item, ...]:
    """Read the items of the list `tag`. Errors name the item, counting from `first`."""
    items = []
    for number, element in enumerate(_child(parent, tag), first):
        # Not `located`, which would add a fifth to the time to load a cascade.
        try:
            items.append(read(element))
        except ModelError as error:
            raise ModelError(f"{noun} {number}: {error}") from None
    return tuple(items)


def _child(parent: Element, tag: str) -> Element:
    child = parent.find(tag)
    if child is None:
        raise ModelError(f"<{tag}> is missing")
    return child


def _number(parent: Element, tag: str) -> Any:
    return _numbers(_child(parent, tag), 1)[0]


# Most words in a cascade are the same few small numbers.
@lru_cache(maxsize=512)
def _as_number(word: str) -> float:
    """Whole numbers as int, others as float. The checks tell them apart."""
    number = float(word)
    return int(number) if number.is_integer() else number


def _numbers(
    element: Element, count: int | None = None, read: Callable[[str], float] = _as_number
) -> list[Any]:
    text = element.text or ""
    try:
        numbers = [*map(read, text.split(None, _MAX_NUMBERS))]
    except ValueError:
        raise ModelError(f"expected a few numbers, not {brief(text.strip())}") from None
    if count is not None and len(numbers) != count:
        raise ModelError(f"expected {count} number{'s' * (count > 1)}, not {brief(text.strip())}")
    return numbers
