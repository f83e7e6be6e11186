"""A model described in words and a table."""

from collections import Counter
from collections.abc import Iterator
from typing import Any

import numpy as np

from vjface.cascade import Cascade, Node
from vjface.detection.cost import mean_features_per_window
from vjface.formats.model_json import compact


def summary(cascade: Cascade, reaching: np.ndarray | None = None) -> Iterator[str]:
    """Lines of text. `reaching`, from `windows_reaching`, adds what was measured on images."""
    trees = [tree for stage in cascade.stages for tree in stage.trees]
    noun = "stumps" if all(len(tree.nodes) == 1 for tree in trees) else "trees"
    yield from _stage_table(cascade, noun, reaching)
    yield ""
    facts = [*_facts(cascade, noun, reaching), *_provenance(cascade)]
    width = min(max(len(name) for name, _ in facts), 30)
    for name, text in facts:
        line = f"{name:{width}}  {text}"
        # A model from elsewhere must not send control codes to the terminal.
        yield line if line.isprintable() else ascii(line)[1:-1]


def _stage_table(cascade: Cascade, noun: str, reaching: np.ndarray | None) -> Iterator[str]:
    stages = cascade.stages
    looks = cascade.looks
    sizes = [len(stage.trees) for stage in stages] + [len(look.votes) for look in looks]
    names = [f"{number + 1}" for number in range(len(stages))]
    thresholds = [stage.threshold for stage in stages] + [look.threshold for look in looks]
    unrecorded = [_rate(None)] * len(looks)
    columns = {
        "stage": names + [f"look {number + 1}" for number in range(len(looks))],
        noun: [str(size) for size in sizes],
        "so far": [str(total) for total in np.cumsum(sizes)],
        "threshold": [f"{threshold:.4f}" for threshold in thresholds],
        "detection rate": [_rate(stage.detection_rate) for stage in stages] + unrecorded,
        "false-positive rate": [_rate(stage.false_positive_rate) for stage in stages] + unrecorded,
    }
    if reaching is not None:
        columns["windows left"] = [f"{count / reaching[0]:.2e}" for count in reaching[2:]]
    padded = [
        [cell.rjust(max(map(len, [title, *cells[-1:]]))) for cell in [title, *cells]]
        for title, cells in columns.items()
    ]
    return map("  ".join, zip(*padded, strict=True))


def _rate(rate: float | None) -> str:
    return "-" if rate is None else f"{rate:.4f}"


def _facts(cascade: Cascade, noun: str, reaching: np.ndarray | None) -> Iterator[tuple[str, str]]:
    scan, score_map = cascade.scan, cascade.score_map
    trees = [tree for stage in cascade.stages for tree in stage.trees]
    nodes = [node for tree in trees for node in tree.nodes]
    size = f"{len(cascade.stages)} stages, {len(trees)} {noun}"
    if len(nodes) > len(trees):
        size += f" with {len(nodes)} nodes"
    if tilted := sum(node.feature.tilted for node in nodes):
        size += f", {tilted} tilted features"
    yield "Size", size
    for number, look in enumerate(cascade.looks, 1):
        ferns, depth = look.questions.shape
        read = f"{look.cells}x{look.cells} cells and {look.templates[..., 0].size} templates"
        yield f"Look {number}", f"{ferns} ferns of {depth} questions, about {read}"
    yield "Features", _features(cascade, nodes)
    box = ",".join(f"{number:.4g}" for number in cascade.box)
    corrected = ", then corrected for each window" if cascade.correction else ""
    yield "Window", f"{cascade.window[0]}x{cascade.window[1]}, with the box at {box}{corrected}"
    yield "Stages", "carry the score" if cascade.carry else "are independent"
    yield "Mean stumps per window", _cost(cascade, reaching)

    fine = f" (1 from scale {scan.fine_stride_from:g})" if scan.fine_stride_from else ""
    search = f"scale factor {scan.scale_factor:g}, stride {scan.stride}{fine}"
    yield "Scan", f"{search}, padding {scan.padding}"
    if scan.min_size or scan.max_size:
        most = f"to {scan.max_size:.0f}" if scan.max_size else "up"
        where = (
            f", in a picture of {scan.picture_side**2 / 1e6:.2g} MP" if scan.picture_side else ""
        )
        yield "Sizes", f"from {scan.min_size or cascade.window[0]:.0f} {most} pixels wide{where}"
    stretched = "stretched" if scan.stretch else "not stretched"
    floor = f"; a window must deviate by more than {cascade.min_deviation:g}"
    yield "Contrast", stretched + floor * cascade.family.by_contrast
    meaning = "a calibrated probability" if score_map.calibrated else "not calibrated, only a rank"
    yield "Score", f"{meaning}; default threshold {score_map.default_threshold:.4g}"


def _features(cascade: Cascade, nodes: list[Node]) -> str:
    """The family, and the share of nodes that read each of its planes."""
    names, cell = cascade.family.plane_names, cascade.family.cell
    if len(names) == 1:
        return cascade.features
    counts = Counter(names[node.feature.plane] for node in nodes).most_common()
    shares = ", ".join(f"{name} {count / len(nodes):.0%}" for name, count in counts)
    return f"{cascade.features}, in cells of {cell} pixels: {shares}"


def _cost(cascade: Cascade, reaching: np.ndarray | None) -> str:
    if reaching is not None:
        return f"{mean_features_per_window(cascade, reaching):.2f}, over {reaching[0]:,} windows"
    recorded = cascade.provenance.get("mean_stumps_per_window")
    if recorded is None:
        return "not recorded; --images measures it"
    return f"{recorded}, on the training backgrounds"


def _provenance(cascade: Cascade) -> Iterator[tuple[str, str]]:
    for name, value in cascade.provenance.items():
        if name != "mean_stumps_per_window":
            yield name.replace("_", " ").capitalize(), _in_words(value)


def _in_words(value: Any) -> str:
    if isinstance(value, dict):
        given = {name: item for name, item in value.items() if item is not None}
        return ", ".join(f"{name}={_in_words(item)}" for name, item in given.items())
    return value if isinstance(value, str) else compact(value)
