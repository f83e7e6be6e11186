"""Cascade training: each stage learns from what all the earlier ones let through."""

from collections.abc import Callable
from concurrent.futures import Executor
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from vjface.boosting.trees import TREES_A_BYTE
from vjface.cascade import Cascade
from vjface.detection.scan import Scanner
from vjface.errors import VjfaceError
from vjface.training.calibration import provisional_map
from vjface.training.checkpoint import State
from vjface.training.data.mining import Mined, mine
from vjface.training.data.positives import Faces, surviving_faces
from vjface.training.data.sources import Picture
from vjface.training.data.suspects import suspicions
from vjface.training.options import TrainingOptions
from vjface.training.progress import Progress, StageDone, Step
from vjface.training.search.criteria import LEAST_ERROR, LEAST_OVERLAP, Criterion
from vjface.training.search.exact import exact_search
from vjface.training.search.samples import Samples
from vjface.training.search.shortlist import ShortlistSearch
from vjface.training.search.spaces import FeatureSpace
from vjface.training.stage import StageSamples, grow_stage, stage_goal

# Mining gives up after enough windows to find this share of its negatives at the target rate.
_SHARE_AT_TARGET = 0.007
_LEAST_NEGATIVES = 50
_PARTS_TRIED, _MOST_PARTS = 3000, 0.25
_STALLED_RATE, _LONG_STAGE = 0.9, 64
_REFINE_RATE = 2e-4
_TRIES_RATE = 1.5e-3


class _Learner(NamedTuple):
    """grid_stages: those that keep to the cheapest features, as they see the most windows.

    batch: under the default schedule, stages grow by this many trees at a time.
    """

    criterion: Criterion
    grid_stages: int
    batch: int


_LEARNERS = {
    "stumps": _Learner(LEAST_ERROR, grid_stages=7, batch=1),
    "trees": _Learner(LEAST_OVERLAP, grid_stages=4, batch=TREES_A_BYTE),
}


@dataclass(frozen=True)
class CascadeTrainer:
    """`counts` are the face windows, held-out face windows and negatives of each stage."""

    faces: Faces
    pictures: list[Picture]
    counts: tuple[int, int, int]
    room: Samples
    held_out_room: Samples
    options: TrainingOptions
    executor: Executor
    progress: Progress

    def run(self, state: State, after_stage: Callable[[State], None]) -> str:
        """Add stages to `state` until there is a reason to stop, and give that reason."""
        while len(state.cascade.stages) < self.options.max_stages:
            if reason := _stalled(state.cascade) or self._add_stage(state):
                return reason
            after_stage(state)
        return f"reached --max-stages {self.options.max_stages}"

    def _add_stage(self, state: State) -> str | None:
        options, number = self.options, len(state.cascade.stages)
        # Each stage has its own random streams, so a resumed run repeats an unbroken one.
        mining_rng, face_rng, search_rng = np.random.default_rng([options.seed, 2, number]).spawn(3)
        scanner = Scanner(state.cascade)

        mined = self._top_up_negatives(state, scanner, mining_rng)
        levels = suspicions(state.cascade, list(mined.strongest.values())).tolist()
        for path, level in zip(mined.strongest, levels, strict=True):
            if level:
                state.suspects[path] = state.suspects.get(path, 0) + level
        if reason := self._reason_to_stop(state, mined):
            return reason

        tries, held_tries = _tries(state.cascade, options)
        faces, face_scores = self._faces(
            self.faces.training, self.counts[0], tries, scanner, face_rng
        )
        held_out, held_scores = self._faces(
            self.faces.held_out, self.counts[1], held_tries, scanner, face_rng
        )

        carried = 1 if options.carry else 0
        data = StageSamples(
            samples=self.room.filled(np.concatenate([faces, state.negatives]), self.executor),
            labels=np.repeat(np.array([1, -1], np.float32), [len(faces), len(state.negatives)]),
            scores=np.concatenate([face_scores, state.scores]) * carried,
            reaches=np.concatenate([np.zeros(len(faces), bool), state.reaches]),
            held_out=self.held_out_room.filled(held_out, self.executor),
            held_out_scores=held_scores * carried,
        )
        criterion, grid_stages, batch = _LEARNERS[options.learner]
        goal = stage_goal(
            options, number, len(self.faces.training), len(self.faces.held_out), batch
        )
        grid = state.cascade.scan.stride if number < grid_stages else 1
        space = FeatureSpace(state.cascade.window, options.pairs, grid)
        search = (
            exact_search(data.samples, criterion, self.executor)
            if options.search == "exact"
            else ShortlistSearch(data.samples, criterion, space, search_rng, self.executor)
        )
        task = f"Stage {number + 1}: boosting"
        stage, votes, held_votes = grow_stage(
            data,
            goal,
            search,
            on_round=lambda trees: self.progress(Step(task, trees, goal.most_trees)),
        )

        capped = (stage.false_positive_rate or 0) > goal.false_positive_rate
        self.progress(StageDone(number + 1, stage, capped, len(faces), int(state.reaches.sum())))
        cascade = replace(state.cascade, stages=(*state.cascade.stages, stage))
        state.cascade = replace(
            cascade,
            scan=replace(cascade.scan, refine_after=_refine_after(cascade)),
            score_map=provisional_map(cascade, held_scores + held_votes),
            mean_object=cascade.mean_object or _mean_window(faces),
        )
        state.scores = state.scores * carried + votes[len(faces) :]
        state.reaches &= state.scores >= stage.threshold
        return None

    def _faces(
        self,
        numbers: np.ndarray,
        count: int,
        tries: int,
        scanner: Scanner,
        rng: np.random.Generator,
    ) -> tuple[np.ndarray, np.ndarray]:
        patches, scores = surviving_faces(
            self.faces, numbers, count, scanner, self.options, rng, self.executor, tries=tries
        )
        if not len(patches):
            raise VjfaceError(
                "no face windows are left to train on: the crops are flat, "
                "or --stage-detection-rate is too low"
            )
        return patches, scores

    def _parts(
        self, most: int, scanner: Scanner, rng: np.random.Generator
    ) -> tuple[np.ndarray, np.ndarray]:
        """Negatives that no background offers: parts of the object that pass for the whole."""
        faces, numbers = self.faces, self.faces.training
        patches, scores = surviving_faces(
            faces, numbers, _PARTS_TRIED, scanner, self.options, rng, self.executor, parts=True
        )
        return patches[:most], scores[:most]

    def _top_up_negatives(self, state: State, scanner: Scanner, rng: np.random.Generator) -> Mined:
        """Replace the rejected negatives. If new ones are scarce, the hardest rejected stay."""
        count = self.counts[2]
        wanted = max(count - int(state.reaches.sum()), count // 4)
        task = f"Stage {len(state.cascade.stages) + 1}: mining"
        mined = mine(
            scanner,
            self.pictures,
            wanted,
            max(_SHARE_AT_TARGET * count, 30) / self.options.target_false_positive_rate,
            self.options,
            rng,
            self.executor,
            on_view=lambda share: self.progress(Step(task, round(100 * share), 100)),
        )
        patches, scores = mined.patches, mined.scores
        if self.options.augment and state.cascade.stages:
            # Workers read ahead, so what mining drew from `rng` depends on their number.
            parts, part_scores = self._parts(int(_MOST_PARTS * wanted), scanner, rng.spawn(1)[0])
            patches = np.concatenate([parts, patches])[:wanted]
            scores = np.concatenate([part_scores, scores])[:wanted]
        kept = np.lexsort((-state.scores, ~state.reaches))[: count - len(scores)]
        state.negatives = np.concatenate([state.negatives[kept], patches])
        state.scores = np.concatenate([state.scores[kept], scores])
        state.reaches = np.concatenate([state.reaches[kept], np.ones(len(scores), bool)])
        return mined

    def _reason_to_stop(self, state: State, mined: Mined) -> str | None:
        target = self.options.target_false_positive_rate
        if not state.cascade.stages:
            if not len(mined.scores):
                raise VjfaceError(
                    "found no negative windows: the non-face images are flat, smaller than the "
                    "window, or covered by boxes"
                )
            return None
        passed = f"{mined.passed:,} of {mined.scanned:,} background windows passed"
        if max(mined.passed, 1) <= target * mined.scanned:
            return f"reached the target false-positive rate of {target:g} ({passed})"
        if state.reaches.sum() < min(_LEAST_NEGATIVES, self.counts[2] // 4):
            return (
                f"ran out of negatives ({passed}); for fewer false boxes, add more or larger "
                "photographs without the object to --non-faces"
            )
        return None


def _stalled(cascade: Cascade) -> str | None:
    """Two long stages in a row that reject almost nothing will be followed by more."""
    recent = cascade.stages[-2:]
    if len(recent) == 2 and all(
        (stage.false_positive_rate or 0) > _STALLED_RATE and len(stage.trees) >= _LONG_STAGE
        for stage in recent
    ):
        return "new stages reject almost nothing; to do better, add more examples of the object"
    return None


def _tries(cascade: Cascade, options: TrainingOptions) -> tuple[int, int]:
    """Of how many places on a training face, and on a held-out one, a stage takes the best.

    The scan meets a face at several, and one is enough. The first stages cannot tell which.
    """
    is_late = cascade.pass_rate < _TRIES_RATE
    return (4, 2) if is_late and options.augment and options.uses_default_schedule else (1, 1)


def _refine_after(cascade: Cascade) -> int | None:
    """The count of stages after which so few windows are left that a closer look costs little."""
    rates = np.cumprod([stage.false_positive_rate or 0 for stage in cascade.stages])
    is_ready = cascade.carry and rates[-1] < _REFINE_RATE
    return int(np.argmax(rates < _REFINE_RATE)) + 1 if is_ready else None


def _mean_window(patches: np.ndarray) -> tuple[tuple[int, ...], ...]:
    return tuple(map(tuple, patches.mean(axis=0).round().astype(int).tolist()))
