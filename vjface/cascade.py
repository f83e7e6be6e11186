"""The frozen model: features in small trees, trees in stages, stages in a line."""

from dataclasses import dataclass, field
from math import prod
from typing import Any, NamedTuple

import numpy as np
lazy from numpy.typing import ArrayLike

from vjface.features.family import FAMILIES, Family
from vjface.features.rectangles import Feature
from vjface.look import Look

MAX_TREE_NODES = 8
# Keeps a window's sum of squared grey levels within 32 bits.
MAX_WINDOW_SIDE = 256
BONUS_OCTAVES = 3
VOTE_STEP = 2.0**-12


class Node(NamedTuple):
    """Go `left` when the normalised feature is below `threshold`; a tie goes `right`.

    A child above 0 is a later node of the same tree. Any other is the leaf at minus that index.
    For an LBP feature, `threshold` is the set of codes that go left; see `lbp.members`.
    """

    feature: Feature
    threshold: float
    left: int = 0
    right: int = -1


class Tree(NamedTuple):
    """A weak classifier: n nodes and n + 1 leaf votes. A stump has one node."""

    nodes: tuple[Node, ...]
    leaves: tuple[float, ...]

    @property
    def features(self) -> set[Feature]:
        """Nodes may share a feature, which is then summed only once."""
        return {node.feature for node in self.nodes}


class Stage(NamedTuple):
    """Rejects a window whose summed votes are below `threshold`; a tie passes.

    The rates are the shares of faces and non-faces reaching the stage that passed it in
    training, where they are known.
    """

    trees: tuple[Tree, ...]
    threshold: float
    detection_rate: float | None = None
    false_positive_rate: float | None = None


@dataclass(frozen=True)
class ScanSettings:
    """How a model expects whole images to be searched."""

    scale_factor: float = 1.2
    stride: int = 2
    # Levels shrunk by at least this much are scanned at every pixel, as OpenCV does from 2.
    fine_stride_from: float | None = None
    # Repeated edge pixels around each level, so that objects cut by the edge are found.
    padding: int = 0
    stretch: bool = True
    # Windows that miss the last threshold by no more than this still count, as weak evidence.
    slack: float = 0.0
    # Windows that pass this many stages have their diagonal neighbours scored too.
    refine_after: int | None = None
    # A window's score starts this much higher for each doubling of its size, up to BONUS_OCTAVES.
    size_bonus: float = 0.0
    # The box widths that are searched by default, in a picture of `picture_side` squared pixels.
    min_size: float | None = None
    max_size: float | None = None
    picture_side: float | None = None
    # In a search from that `min_size`, boxes narrower than this have less evidence.
    usual_size: float | None = None
    # A box is dropped when it shares more than this part of the smaller with a stronger one.
    most_overlap: float = 0.5


@dataclass(frozen=True)
class ScoreMap:
    """Merged evidence e to a score: 1 / (1 + (midpoint / e) ** steepness)."""

    midpoint: float = 1.0
    steepness: float = 1.0
    default_threshold: float = 0.5
    calibrated: bool = False
    # How many of its smallest boxes the pictures that set the threshold hold; see `doubt.py`.
    places: float | None = None
    # A box of which a picture holds fewer than this is a close-up, and needs less evidence.
    close_up: float | None = None

    def __call__(self, evidence: np.ndarray) -> np.ndarray:
        """(N,) evidence above 0 to (N,) scores between 0 and 1."""
        return 1 / (1 + (self.midpoint / evidence) ** self.steepness)


@dataclass(frozen=True)
class Cascade:
    """A trained detector. Node thresholds, weights and leaves are used as float32, as in OpenCV.

    window: width and height in pixels.
    box: the object's x, y, width and height in the window; the rest is context.
    carry: each stage adds its votes to the score so far, and does not start from zero.
    min_deviation: windows whose grey levels deviate by this or less are rejected.
    mean_object: the mean training window, as rows of grey levels.
    features: the name of their family.
    correction: four rows of weights that move a hit's box onto its object; see `refine.py`.
    looks: late stages that read each hit afresh from the picture; see `look.py`.
    provenance: how the model was made, as JSON values. It has no effect on detection.
    """

    window: tuple[int, int]
    box: tuple[float, float, float, float]
    stages: tuple[Stage, ...]
    carry: bool = True
    min_deviation: float = 2.0
    scan: ScanSettings = ScanSettings()
    score_map: ScoreMap = ScoreMap()
    mean_object: tuple[tuple[int, ...], ...] | None = None
    provenance: dict[str, Any] = field(default_factory=dict, compare=False)
    features: str = "haar"
    correction: tuple[tuple[float, ...], ...] | None = None
    looks: tuple[Look, ...] = ()

    @property
    def family(self) -> Family:
        return FAMILIES[self.features]

    @property
    def cells(self) -> tuple[int, int]:
        """The window's width and height in its family's cells."""
        return self.window[0] // self.family.cell, self.window[1] // self.family.cell

    @property
    def depth(self) -> int:
        """The count of stages and looks."""
        return len(self.stages) + len(self.looks)

    @property
    def box_shape(self) -> float:
        """The box's height over its width."""
        return self.box[3] / self.box[2]

    @property
    def is_opencvs(self) -> bool:
        """Whether OpenCV trained it. No model of ours has that scan."""
        return not self.carry and self.scan.fine_stride_from is not None

    def patches(self, windows: np.ndarray) -> np.ndarray:
        """N windows' uint8 cells as (N, planes, h, w). Grey pixels may come as (N, H, W)."""
        return windows.reshape(len(windows), len(self.family.plane_names), *self.cells[::-1])

    @property
    def pass_rate(self) -> float:
        """The share of background windows that passed every stage in training, or 0 if unknown."""
        return prod(stage.false_positive_rate or 0 for stage in self.stages)


def rounded(votes: ArrayLike) -> np.ndarray:
    """Votes on a grid that is coarse enough for their float32 sums to be exact."""
    steps = np.asarray(votes) / VOTE_STEP
    return steps.round() * VOTE_STEP
