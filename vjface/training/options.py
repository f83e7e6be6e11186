"""Everything that a user can choose about a cascade."""

from dataclasses import dataclass
from typing import Literal

from vjface.cascade import MAX_WINDOW_SIDE
from vjface.errors import OptionError

MIN_WINDOW_SIDE = 6
MAX_STAGES = 100
LEAST_MEMORY = 512 << 20
# LBP cascades run, but are not trained.
FEATURES = ("haar", "channels")
LEARNERS = ("stumps", "trees", "depth2")


@dataclass(frozen=True)
class TrainingOptions:
    """Each field is the `vjface train` option of that name. None means "choose from the data"."""

    window: tuple[int, int] | None = None
    margin: float = 0.0
    context: float | None = None
    class_name: str | None = None
    negatives: int | None = None
    augment: bool = True
    mirror: bool | None = None
    stage_detection_rate: float | None = None
    stage_false_positive_rate: float | None = None
    target_false_positive_rate: float = 1e-6
    max_stages: int = 18
    search: Literal["shortlist", "exact"] = "shortlist"
    carry: bool = True
    pairs: bool | None = None
    learner: Literal["stumps", "trees", "depth2"] | None = None
    memory: int = 4 << 30
    seed: int = 0
    features: Literal["haar", "channels"] | None = None
    looks: bool = False

    def __post_init__(self) -> None:
        def require(name: str, holds: bool, what: str) -> None:
            if not holds:
                value = getattr(self, name)
                raise OptionError(f"{flag(name)} must be {what}, not {value}")

        sides = self.window or (24, 24)
        require(
            "window",
            len(sides) == 2 and all(MIN_WINDOW_SIDE <= side <= MAX_WINDOW_SIDE for side in sides),
            f"from {MIN_WINDOW_SIDE} to {MAX_WINDOW_SIDE} pixels a side",
        )
        require("margin", 0 <= self.margin <= 5, "from 0 to 5")
        require("context", self.context is None or 0 <= self.context <= 0.5, "from 0 to 0.5")
        require("negatives", self.negatives is None or self.negatives >= 20, "at least 20")
        rate = self.stage_detection_rate
        require("stage_detection_rate", rate is None or 0 < rate <= 1, "above 0 and at most 1")
        for name in ("stage_false_positive_rate", "target_false_positive_rate"):
            rate = getattr(self, name)
            require(name, rate is None or 0 < rate < 1, "between 0 and 1")
        require("max_stages", 1 <= self.max_stages <= MAX_STAGES, f"from 1 to {MAX_STAGES}")
        require("search", self.search in ("shortlist", "exact"), "shortlist or exact")
        require("learner", self.learner in (None, *LEARNERS), "stumps, trees or depth2")
        require("features", self.features in (None, *FEATURES), " or ".join(FEATURES))
        require("memory", self.memory >= LEAST_MEMORY, f"at least {LEAST_MEMORY >> 20} MB")
        require("seed", self.seed >= 0, "0 or more")
        for option, clashes in (
            ("--no-augment", not self.augment),
            ("--no-carry", not self.carry),
            ("--features channels", self.features == "channels"),
        ):
            if clashes and self.looks:
                raise OptionError(f"--looks does not go with {option}; drop one")
        for option, is_given in (
            ("--pairs", self.pairs),
            ("--features channels", self.features == "channels"),
            ("--learner depth2", self.learner == "depth2"),
        ):
            if is_given and self.search == "exact":
                raise OptionError(f"{option} leaves too much to try for --search exact; drop one")


def flag(field: str) -> str:
    """The command-line option for a field."""
    names = {"class_name": "class", "augment": "no-augment", "mirror": "no-mirror"}
    return "--" + (names | {"carry": "no-carry"}).get(field, field).replace("_", "-")
