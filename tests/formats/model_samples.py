"""Small models for the tests of model files."""

from pathlib import Path

import pytest

from vjface.cascade import Cascade, Node, ScanSettings, ScoreMap, Stage, Tree
from vjface.errors import VjfaceError
from vjface.features.rectangles import Feature, Rectangle
from vjface.formats.models import load_model

VERSION_1_FILE = Path(__file__).with_name("model_version_1.json")

EDGE = Feature((Rectangle(0, 0, 6, 4, -1), Rectangle(3, 0, 3, 4, 2)))
CHECKERS = Feature((Rectangle(1, 1, 4, 4, -1), Rectangle(1, 1, 2, 2, 2), Rectangle(3, 3, 2, 2, 2)))
TILTED = Feature((Rectangle(2, 0, 2, 2, -1), Rectangle(2, 0, 1, 2, 2)), tilted=True)

# What VERSION_1_FILE holds. No field of version 1 has its default.
SAMPLE = Cascade(
    window=(6, 5),
    box=(0.5, 0.25, 5.0, 4.5),
    stages=(
        Stage((Tree((Node(EDGE, 0.1),), (-0.75, 0.75)),), -0.5, 0.995, 0.4),
        Stage(
            (
                Tree((Node(CHECKERS, -1e-3, 1, 0), Node(TILTED, 1 / 3, -1, -2)), (0.1, -0.2, 0.3)),
                Tree((Node(EDGE, 0.25, -1, 0),), (0.5, -0.5)),
            ),
            threshold=-0.125,
        ),
    ),
    carry=False,
    min_deviation=3.5,
    scan=ScanSettings(scale_factor=1.15, stride=1, fine_stride_from=3.0, padding=2, stretch=False),
    score_map=ScoreMap(midpoint=4.0, steepness=1.5, default_threshold=0.25, calibrated=True),
    mean_object=tuple(tuple(range(40 * row, 40 * row + 6)) for row in range(5)),
    provenance={"options": {"seed": 7}, "stopped": "<max stages> & no more, 完"},
)

# A tree of two nodes, then a stump, in OpenCV's old layout.
OLD_XML = """<?xml version="1.0"?>
<opencv_storage><any_name type_id="opencv-haar-classifier"><size>6 5</size><stages><_><trees>
<_>
  <_><feature><rects><_>0 0 6 4 -1.</_><_>3 0 3 4 2.</_></rects><tilted>0</tilted></feature>
    <threshold>0.05</threshold><left_node>1</left_node><right_val>0.75</right_val></_>
  <_><feature><rects><_>2 0 2 2 -1.</_><_>2 0 1 2 2.</_></rects><tilted>1</tilted></feature>
    <threshold>-1.5e-002</threshold><left_val>-1.</left_val><right_val>0.25</right_val></_>
</_>
<_><_><feature><rects><_>0 0 6 4 -1.</_><_>0 0 6 2 3.</_><_>0 0 0 0 0.</_></rects></feature>
    <threshold>3</threshold><left_val>-0.5</left_val><right_val>0.5</right_val></_></_>
</trees><stage_threshold>0.25</stage_threshold><parent>-1</parent><next>-1</next></_></stages>
</any_name></opencv_storage>
"""


def refusal(folder, content):
    """The message with which a file of this text or these bytes is refused."""
    file = folder / "refused"
    file.write_bytes(content if isinstance(content, bytes) else content.encode())
    with pytest.raises(VjfaceError) as raised:
        load_model(file)
    assert str(raised.value).startswith(f"{file}: ")
    return str(raised.value)
