"""The training schedule: each stage's goal, what it learns from, and when to stop.

It is one frozen value, chosen from the data and saved with the model. An option sets one field.
"""

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from vjface.boosting.trees import TREES_A_BYTE
from vjface.cascade import Cascade
from vjface.training.data.mining import Mined
from vjface.training.options import TrainingOptions
from vjface.training.search.samples import bytes_a_sample

# With fewer objects than this, a held-out few say little about the odd ones to come.
FEW_OBJECTS = 2000
_PLENTY_OF_OBJECTS = 12_000
_MOST_TREES = 256
_MOST_COPIES = 100
_GUARD, _FIRST, _NEXT = 0.97, 0.15, 0.35
_SIZE_BONUS = 0.25
_STAGES_BEFORE_LOOKS, _BOLDNESS_BEFORE_LOOKS, _LEFT_FOR_LOOKS = 7, 2.15, 1e-3


class Goal(NamedTuple):
    """A stage closes at `most_trees`, or at a multiple of `batch` once its rates hold.

    Its threshold keeps `detection_rate` of the held-out objects' windows. It is lower if it would
    leave less than `least_passed` of all the windows in held-out pictures.
    """

    detection_rate: float
    false_positive_rate: float
    most_trees: int
    batch: int = 1
    least_passed: float = 0


@dataclass(frozen=True)
class Schedule:
    """The first seven fields are the options of that name. docs/training.md explains the rest."""

    learner: str
    pairs: bool
    negatives: int
    max_stages: int
    target_false_positive_rate: float
    stage_detection_rate: float | None
    stage_false_positive_rate: float | None
    object_windows: int
    held_out_windows: int
    few_objects: bool
    boldness: float
    least_loss: float
    size_bonus: float
    tries: tuple[int, int]
    tries_below: float = 1.5e-3
    refine_below: float = 2e-4
    looks_below: float = 0
    patience: int = 2
    turn: float = 8

    def goal(self, number: int) -> Goal:
        """The goal of stage `number`, counted from 0."""
        # Several windows cover each object and only one must survive, so the first stages, which
        # take most of detection's time, may lose more of them.
        loss = (0.03 * 0.74**number if number else 0.055) * self.boldness
        goal = Goal(
            detection_rate=self.stage_detection_rate or 1 - max(loss, self.least_loss),
            false_positive_rate=0.4 if number else 0.15,
            most_trees=min(8 * round(1.35**number), _MOST_TREES),
            batch=TREES_A_BYTE if self.learner == "trees" else 1,
        )
        if self.few_objects:
            # Rates are soon met on a few objects, and prove little: every stage grows to its cap.
            goal = goal._replace(
                false_positive_rate=0,
                most_trees=min(8 * round(1.6**number), _MOST_TREES // 2),
                detection_rate=self.stage_detection_rate or _GUARD,
                least_passed=0 if self.stage_detection_rate else _FIRST * _NEXT**number,
            )
        if rate := self.stage_false_positive_rate:
            goal = goal._replace(false_positive_rate=rate, most_trees=_MOST_TREES, least_passed=0)
        return goal

    def is_on_grid(self, number: int) -> bool:
        """The first stages keep to the cheapest features, as they see the most windows.

        Before looks, the box has too few pixels to spare any.
        """
        return not self.looks_below and number < (7 if self.learner == "stumps" else 4)

    def places_tried(self, pass_rate: float) -> tuple[int, int]:
        """Of how many places on a training object, and on a held-out one, a stage takes the best.

        The scan meets an object at several, and one is enough. The first stages cannot tell which.
        """
        return self.tries if pass_rate < self.tries_below else (1, 1)

    def mines_hardest(self, number: int) -> bool:
        """Loose thresholds pass mostly easy windows, from which a stage would learn nothing."""
        return self.few_objects and number > 0

    def laps(self, number: int) -> range:
        """The variations of the backgrounds that stage `number` may mine."""
        return range(number // 2, number // 2 + 2) if self.mines_hardest(number) else range(12)

    def most_windows(self, number: int, cascade: Cascade) -> float:
        """Mining gives up after this many, by when a few negatives would be found at the target."""
        if self.mines_hardest(number):
            return 1e6 * min(2**number, 60) / cascade.family.cell**1.5
        return max(0.007 * self.negatives, 30) / self.target_false_positive_rate

    def reason_to_stop(
        self, cascade: Cascade, mined: Mined, reaching: int, gaps: list[float]
    ) -> str | None:
        """Asked once a stage's negatives are mined, of which `reaching` pass every stage so far.

        `gaps` say, after each stage, how far held-out objects stood out from held-out pictures.
        """
        target = self.target_false_positive_rate
        passed = f"{mined.passed:,} of {mined.scanned:,} background windows passed"
        if max(mined.passed, 1) <= target * mined.scanned:
            return f"reached the target false-positive rate of {target:g} ({passed})"
        if mined.passed < self.looks_below * mined.scanned:
            return f"few enough windows are left for the looks ({passed})"
        if reaching < min(50, self.negatives // 4):
            return (
                f"ran out of negatives ({passed}); for fewer false boxes, add more or larger "
                "photographs without the object to --non-faces"
            )
        if (
            len(gaps) > self.patience
            and max(gaps[-self.patience :]) < max(gaps[: -self.patience]) * 1.04 + 0.05
        ):
            return "the held-out pictures show no more gain"
        # Two long stages in a row that reject almost nothing will be followed by more.
        stalled = [
            len(s.trees) >= 64 and (s.false_positive_rate or 0) > 0.9 for s in cascade.stages
        ]
        if stalled[-2:] == [True, True] and not self.few_objects:
            return "new stages reject almost nothing; to do better, add more examples of the object"
        return None


def plan(
    options: TrainingOptions, cascade: Cascade, objects: int, held_out: int, distinct: int
) -> tuple[Schedule, float]:
    """The schedule for this many objects, and the share of its usual samples that fit in memory.

    `distinct` counts the real objects behind them all.
    """
    # Channel trees meet any rates within a few rounds, however many the objects.
    few = (distinct < FEW_OBJECTS or cascade.family.cell > 1) and options.carry and options.augment
    few = few and not options.looks
    learner = "stumps"
    if cascade.family.cell > 1 or (few and options.search != "exact"):
        learner = "depth2"
    elif options.search != "exact" and options.carry and options.augment:
        learner = "trees"
    negatives = options.negatives or (8000 if few else int(np.clip(10 * objects, 5000, 30000)))
    counts = np.array([objects, held_out, negatives])
    if options.augment:
        wanted = (
            (negatives * 5 // 8, negatives // 5) if few else (negatives * 4 // 3, negatives // 2)
        )
        counts[:2] = [
            min(max(n, most), n * _MOST_COPIES)
            for n, most in zip((objects, held_out), wanted, strict=True)
        ]
    share = min(options.memory / 2 / (counts.sum() * bytes_a_sample(cascade)), 1)
    object_windows, held_out_windows, negatives = (max(int(n * share), 1) for n in counts.tolist())
    schedule = Schedule(
        learner=options.learner or learner,
        pairs=learner == "trees" if options.pairs is None else options.pairs,
        negatives=negatives,
        max_stages=options.max_stages,
        target_false_positive_rate=options.target_false_positive_rate,
        # An independent stage starts from nothing, and so must grow until the paper's rates hold.
        stage_detection_rate=options.stage_detection_rate or (None if options.carry else 0.995),
        stage_false_positive_rate=options.stage_false_positive_rate
        or (None if options.carry else 0.5),
        object_windows=object_windows,
        held_out_windows=held_out_windows,
        few_objects=few,
        # What looks odd among a few objects may well be common.
        boldness=round(float(np.clip((objects / _PLENTY_OF_OBJECTS) ** 0.5, 0.25, 1)), 4),
        # One odd object among a few held out would hold every threshold down, unless it is shed.
        least_loss=round(min(max(0.002, 0.16 / held_out), 0.02), 5),
        size_bonus=_SIZE_BONUS if options.carry and not cascade.scan.min_size else 0,
        tries=(4, 2) if options.augment and options.carry and not few else (1, 1),
    )
    if options.looks:
        # The stages only pick out candidates, of which each object needs one, and not a good one.
        schedule = replace(
            schedule,
            max_stages=min(options.max_stages, _STAGES_BEFORE_LOOKS),
            looks_below=_LEFT_FOR_LOOKS,
            boldness=_BOLDNESS_BEFORE_LOOKS * schedule.boldness,
            size_bonus=0 if cascade.scan.max_size else _SIZE_BONUS,
            tries=(1, 1),
            refine_below=0,
            turn=2 * schedule.turn,
        )
    return schedule, share
