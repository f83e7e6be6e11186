"""Write a cascade as XML that `cv2.CascadeClassifier` loads."""

import base64
from collections.abc import Iterator
from itertools import accumulate

import numpy as np

from vjface.cascade import Cascade, Tree
from vjface.features.lbp import CODES, cells
from vjface.features.rectangles import Feature
from vjface.formats.model_checks import MAX_NODES, ModelError, located
from vjface.formats.model_json import compact, settings_of, stage_settings
from vjface.formats.opencv_xml import (
    MAX_RECTANGLES,
    MIN_DEVIATION,
    SETTINGS_ELEMENT,
    stored_threshold,
)


def to_xml(cascade: Cascade, target_name: str) -> str:
    """XML with which OpenCV decides each window as we do. Errors start with `target_name`."""
    with located(f"{target_name}: cannot export"):
        _check_exportable(cascade)
    return "\n".join(_lines(cascade)) + "\n"


def differences_in_opencv(cascade: Cascade) -> list[str]:
    """A sentence for each thing that OpenCV will do otherwise with this cascade."""
    differences = []
    if cascade.family.by_contrast and cascade.min_deviation != MIN_DEVIATION:
        differences.append(
            f"Its floor on contrast is a deviation of {MIN_DEVIATION:g} grey levels, where this "
            f"model's is {cascade.min_deviation:g}. It rejects any window below that."
        )
    if cascade.scan.stretch:
        differences.append("It does not stretch contrast. Use cv2.normalize on dim images.")
    if cascade.scan.padding:
        differences.append("It does not pad the image, so it misses objects cut by the edge.")
    if cascade.box != (0, 0, *cascade.window):
        x, y, width, height = np.divide(cascade.box, cascade.window * 2)
        differences.append(
            f"It reports the whole window. In its box x, y, w, h, the object is at "
            f"x + {x:.3f} w, y + {y:.3f} h, and measures {width:.3f} w by {height:.3f} h."
        )
    sizes = [len(stage.trees) for stage in cascade.stages]
    if cascade.carry and len(sizes) > 1:
        differences.append(
            f"It carries no score, so each stage repeats the earlier ones: "
            f"{sum(accumulate(sizes)):,} weak classifiers in place of {sum(sizes):,}."
        )
    return differences


def _check_exportable(cascade: Cascade) -> None:
    if cascade.family.needs_colour:
        raise ModelError("OpenCV has no channel features; train with --features haar")
    if cascade.looks:
        raise ModelError("OpenCV has no looks; train without --looks")
    nodes = []
    for number, stage in enumerate(cascade.stages, 1):
        features = [node.feature for tree in stage.trees for node in tree.nodes]
        most = max(len(feature.rectangles) for feature in features)
        if most > MAX_RECTANGLES:
            raise ModelError(
                f"stage {number} has a feature of {most} rectangles, "
                f"and OpenCV's XML holds at most {MAX_RECTANGLES}"
            )
        nodes.append(len(features))
    if cascade.carry and (total := sum(accumulate(nodes))) > MAX_NODES:
        raise ModelError(
            f"repeating earlier stages for the carried score takes {total:,} tree nodes, "
            f"past the limit of {MAX_NODES:,}; train with --no-carry or fewer stages"
        )


def _lines(cascade: Cascade) -> Iterator[str]:
    indices: dict[Feature, int] = {}
    is_lbp = cascade.family.by_codes
    stages = [
        [_tree_xml(tree, indices, is_lbp) for tree in stage.trees] for stage in cascade.stages
    ]
    if cascade.carry:
        # OpenCV starts each stage from zero, so each adds up the earlier votes again.
        stages = list(accumulate(stages))

    yield '<?xml version="1.0"?>'
    yield "<opencv_storage>"
    yield '<cascade type_id="opencv-cascade-classifier">'
    yield "<stageType>BOOST</stageType>"
    yield f"<featureType>{cascade.features.upper()}</featureType>"
    yield f"<height>{cascade.window[1]}</height>"
    yield f"<width>{cascade.window[0]}</width>"
    yield f"<stageParams><maxWeakCount>{max(map(len, stages))}</maxWeakCount></stageParams>"
    yield f"<featureParams><maxCatCount>{CODES * is_lbp}</maxCatCount></featureParams>"
    yield f"<stageNum>{len(stages)}</stageNum>"
    yield "<stages>"
    for stage, trees in zip(cascade.stages, stages, strict=True):
        yield f"<_><maxWeakCount>{len(trees)}</maxWeakCount>"
        yield f"<stageThreshold>{_real(stored_threshold(stage.threshold))}</stageThreshold>"
        yield "<weakClassifiers>"
        yield from trees
        yield "</weakClassifiers></_>"
    yield "</stages>"
    yield "<features>"
    yield from map(_grid_xml if is_lbp else _feature_xml, indices)
    yield "</features>"
    yield from _settings_lines(cascade)
    yield "</cascade>"
    yield "</opencv_storage>"


def _tree_xml(tree: Tree, indices: dict[Feature, int], is_lbp: bool) -> str:
    """One weak classifier. Features that are new to `indices` are added to it."""
    nodes, leaves = tree
    if len(nodes) == 1 and nodes[0].left != 0:
        # In a file of stumps, OpenCV ignores the children and takes the first leaf as the left.
        nodes, leaves = (nodes[0]._replace(left=0, right=-1),), leaves[::-1]
    test = _words if is_lbp else _real
    numbers = " ".join(
        f"{left} {right} {indices.setdefault(feature, len(indices))} {test(threshold)}"
        for feature, threshold, left, right in nodes
    )
    votes = " ".join(map(_real, leaves))
    return f"<_><internalNodes>{numbers}</internalNodes><leafValues>{votes}</leafValues></_>"


def _feature_xml(feature: Feature) -> str:
    rectangles = "".join(
        f"<_>{x} {y} {width} {height} {_real(weight)}</_>"
        for x, y, width, height, weight in feature.rectangles
    )
    return f"<_><rects>{rectangles}</rects><tilted>{feature.tilted:d}</tilted></_>"


def _grid_xml(feature: Feature) -> str:
    return "<_><rect>{} {} {} {}</rect></_>".format(*cells(feature)[0])


def _words(code_set: float) -> str:
    words = np.frombuffer(int(code_set).to_bytes(CODES // 8, "little"), "<i4")
    return " ".join(map(str, words))


def _settings_lines(cascade: Cascade) -> Iterator[str]:
    """The JSON model less its trees. OpenCV's parser wants strings short, quoted and plain."""
    document = {**settings_of(cascade), "stages": list(map(stage_settings, cascade.stages))}
    yield f"<{SETTINGS_ELEMENT}>"
    for line in base64.encodebytes(compact(document).encode()).decode().splitlines():
        yield f'"{line}"'
    yield f"</{SETTINGS_ELEMENT}>"


def _real(value: float) -> str:
    return repr(float(value))
