"""Cascade training: each stage learns from what all the earlier ones let through."""

from collections.abc import Callable
from concurrent.futures import Executor
from dataclasses import dataclass, replace
from itertools import islice

import numpy as np

from vjface.cascade import Cascade, Stage, Tree
from vjface.detection.scan import Scanner
from vjface.errors import VjfaceError
from vjface.features.channels import COLOUR_PLANES
from vjface.training.calibration import provisional_map
from vjface.training.checkpoint import State
from vjface.training.data.augment import Variation
from vjface.training.data.backgrounds import LOOSE_OVERLAP, OWN_OVERLAP, lap_views
from vjface.training.data.mining import Hunt, Mined, Negatives, mine
from vjface.training.data.positives import Positives, Windows
from vjface.training.data.split import Split, count_objects
from vjface.training.data.suspects import TELLING_PASS_RATE, suspicions
from vjface.training.options import TrainingOptions
from vjface.training.progress import Progress, StageDone, Step
from vjface.training.schedule import Goal, Schedule
from vjface.training.search.criteria import LEAST_ERROR, LEAST_OVERLAP
from vjface.training.search.exact import exact_search
from vjface.training.search.lottery import Lottery
from vjface.training.search.samples import Samples
from vjface.training.search.shortlist import ShortlistSearch
from vjface.training.search.spaces import FeatureSpace
from vjface.training.stage import StageSamples, grow_stage, threshold_keeping

_PARTS_TRIED, _MOST_PARTS = 3000, 0.25
_REVIEWED_VIEWS, _SPARED_WINDOWS = 20, 40


@dataclass(frozen=True)
class CascadeTrainer:
    """`room` and `held_out_room` have space for the samples of one stage."""

    data: Split
    positives: Positives
    variation: Variation | None
    schedule: Schedule
    options: TrainingOptions
    room: Samples
    held_out_room: Samples
    executor: Executor
    progress: Progress

    def run(self, state: State, after_stage: Callable[[State], None]) -> str:
        """Add stages to `state` until there is a reason to stop, and give that reason."""
        while (number := len(state.cascade.stages)) < self.schedule.max_stages:
            # Each stage has its own random streams, so a resumed run repeats an unbroken one.
            mining, windows, search = np.random.default_rng([self.options.seed, 2, number]).spawn(3)
            scanner = Scanner(state.cascade)
            mined = self._top_up_negatives(state, scanner, mining)
            reaching = int(state.reaches.sum())
            if not number and not reaching:
                raise VjfaceError(
                    "found no negative windows: the non-face images are flat, smaller than the "
                    "window, or covered by boxes"
                )
            if number and (
                why := self.schedule.reason_to_stop(state.cascade, mined, reaching, state.gaps)
            ):
                return why
            self._add_stage(state, scanner, windows, search)
            after_stage(state)
        return f"reached --max-stages {self.schedule.max_stages}"

    def _top_up_negatives(self, state: State, scanner: Scanner, rng: np.random.Generator) -> Mined:
        """Replace the rejected negatives. If new ones are scarce, the hardest rejected stay."""
        number, count = len(state.cascade.stages), self.schedule.negatives
        hunt = self._hunt(state, max(count - int(state.reaches.sum()), count // 4))
        task = f"Stage {number + 1}: mining"
        mined = mine(
            scanner,
            self.data.pictures,
            hunt,
            rng,
            self.executor,
            lambda share: self.progress(Step(task, round(100 * share), 100)),
        )
        if hunt.hardest:
            state.pass_rate = mined.passed / max(mined.scanned, 1)
        levels = suspicions(state.cascade, list(mined.strongest.values())).tolist()
        for name, level in zip(mined.strongest, levels, strict=True):
            if level:
                state.suspects[name] = state.suspects.get(name, 0) + level

        # Workers read ahead, so what mining drew from `rng` depends on their number.
        new = [
            self._parts(int(_MOST_PARTS * hunt.wanted), scanner, rng.spawn(1)[0]),
            mined.negatives,
        ]
        fresh = Negatives.joined(new)
        fresh = fresh.at(np.arange(min(len(fresh.scores), hunt.wanted)))
        kept = np.lexsort((-state.negatives.scores, ~state.reaches))[: count - len(fresh.scores)]
        state.negatives = Negatives.joined([state.negatives.at(kept), fresh])
        state.reaches = np.append(state.reaches.take(kept), np.ones(len(fresh.scores), bool))
        return mined

    def _hunt(self, state: State, wanted: int) -> Hunt:
        schedule, number = self.schedule, len(state.cascade.stages)
        hardest = schedule.mines_hardest(number)
        return Hunt(
            # The hardest of one stage are much alike, so half of the earlier ones stay.
            min(wanted, schedule.negatives // 2) if hardest else wanted,
            schedule.laps(number) if self.variation else range(1),
            schedule.most_windows(number, state.cascade),
            hardest,
            state.pass_rate,
            OWN_OVERLAP if self.data.is_boxed else LOOSE_OVERLAP,
            may_flip=bool(self.options.mirror),
            can_suspect=state.pass_rate < TELLING_PASS_RATE,
        )

    def _parts(self, most: int, scanner: Scanner, rng: np.random.Generator) -> Negatives:
        """Negatives that no background offers: parts of a crop's object that pass for the whole."""
        if self.data.is_boxed or not (self.variation and scanner.cascade.stages):
            return Negatives.none(scanner.cascade)
        parts, numbers = self.variation._replace(parts=True), self.positives.training
        made = self.positives.windows(numbers, _PARTS_TRIED, scanner, parts, rng, self.executor)
        return Negatives(made.patches[:most], made.scores[:most])

    def _add_stage(
        self, state: State, scanner: Scanner, rng: np.random.Generator, search: np.random.Generator
    ) -> None:
        schedule, positives, number = self.schedule, self.positives, len(state.cascade.stages)
        tries, held_tries = schedule.places_tried(state.pass_rate)
        objects = self._windows(positives.training, schedule.object_windows, tries, scanner, rng)
        held = self._windows(
            positives.held_out, schedule.held_out_windows, held_tries, scanner, rng
        )
        carried, count = int(self.options.carry), len(objects.scores)
        patches, scores = Negatives.joined([objects[:2], state.negatives])
        data = StageSamples(
            samples=self.room.filled(patches, self.executor),
            labels=np.repeat(np.array([1, -1], np.float32), [count, len(state.reaches)]),
            scores=scores * carried,
            reaches=np.append(np.zeros(count, bool), state.reaches),
            held_out=self.held_out_room.filled(held.patches, self.executor),
            held_out_scores=held.scores * carried,
        )
        goal, task = schedule.goal(number), f"Stage {number + 1}: boosting"
        stage, votes, held_votes = grow_stage(
            data,
            goal,
            self._search(data.samples, state.cascade, search),
            lambda trees: self.progress(Step(task, trees, goal.most_trees)),
        )
        held_scores = held.scores + held_votes
        if goal.least_passed:
            stage = self._reviewed(state, stage, goal, held_scores)
        rate = stage.false_positive_rate or 0
        capped = 0 < goal.false_positive_rate < rate
        self.progress(StageDone(number + 1, stage, capped, count, int(state.reaches.sum())))

        scores = (data.scores + votes)[count:]
        state.negatives = state.negatives._replace(scores=scores)
        state.reaches &= scores >= stage.threshold
        state.pass_rate *= rate
        cascade = replace(state.cascade, stages=(*state.cascade.stages, stage))
        has_neighbours = cascade.carry and cascade.scan.stride > cascade.family.cell
        if (
            has_neighbours
            and not cascade.scan.refine_after
            and state.pass_rate < schedule.refine_below
        ):
            # So few windows are left that a closer look at them costs little.
            cascade = replace(cascade, scan=replace(cascade.scan, refine_after=number + 1))
        state.cascade = replace(
            cascade,
            score_map=provisional_map(cascade, held_scores),
            mean_object=cascade.mean_object or _mean_window(objects.patches, cascade),
        )

    def _windows(
        self,
        numbers: np.ndarray,
        count: int,
        tries: int,
        scanner: Scanner,
        rng: np.random.Generator,
    ) -> Windows:
        made = self.positives.windows(
            numbers, count, scanner, self.variation, rng, self.executor, tries
        )
        if not len(made.scores):
            raise VjfaceError(
                "no windows of the object are left to train on: the crops are flat, "
                "or --stage-detection-rate is too low"
            )
        return made

    def _search(
        self, samples: Samples, cascade: Cascade, rng: np.random.Generator
    ) -> Callable[[np.ndarray], Tree]:
        learner, family = self.schedule.learner, cascade.family
        on_grid = self.schedule.is_on_grid(len(cascade.stages))
        grid = cascade.scan.stride // family.cell if on_grid else 1
        # Among coloured backgrounds, grey examples would teach that the object is anything grey.
        unused = COLOUR_PLANES if self.positives.are_grey else ()
        space = FeatureSpace(
            cascade.cells, self.schedule.pairs, grid, len(family.plane_names), unused
        )
        if learner == "depth2":
            return Lottery(samples, space, rng)
        criterion = LEAST_ERROR if learner == "stumps" else LEAST_OVERLAP
        if self.options.search == "exact":
            return exact_search(samples, criterion, self.executor)
        return ShortlistSearch(samples, criterion, space, rng, self.executor)

    def _reviewed(self, state: State, stage: Stage, goal: Goal, objects: np.ndarray) -> Stage:
        """The stage with its threshold eased on held-out pictures, whose gap goes into `state`.

        A few held-out objects, scored in `objects`, say little of the odd ones to come. So a stage
        rejects only as much as speed needs.
        """
        rng = np.random.default_rng(self.options.seed)
        # A mosaic of small crops is one view, and must count as one picture.
        every = self.data.held_pictures or self.data.pictures
        views = list(islice(lap_views(every, state.cascade.window, 0, rng), _REVIEWED_VIEWS))
        pictures = [picture for view in views for picture in view.pictures]
        hunt = self._hunt(state, 0)._replace(
            wanted=5 * len(views), laps=range(1), hardest=True, all_scores=True
        )
        stages = *state.cascade.stages, stage._replace(threshold=-1e9)
        scanner = Scanner(replace(state.cascade, stages=stages))
        seen = mine(scanner, pictures, hunt._replace(can_suspect=False), rng, self.executor)
        if not len(seen.negatives.scores):
            return stage
        spared = _SPARED_WINDOWS * (len(views) + count_objects(pictures))
        if goal.least_passed * seen.scanned < 2 * spared:
            # Speed is settled, so more stages must pay in accuracy: in how many deviations the
            # objects outscore the best false windows by.
            gap = (objects.mean() - seen.negatives.scores.mean()) / (objects.std() + 1e-3)
            state.gaps.append(float(gap))
        share = min(max(goal.least_passed * seen.scanned, spared) / len(seen.scores), 0.9)
        threshold = min(stage.threshold, threshold_keeping(seen.scores, share))
        rates = (float(np.mean(each >= threshold)) for each in (objects, seen.scores))
        return Stage(stage.trees, threshold, *rates)


def _mean_window(patches: np.ndarray, cascade: Cascade) -> tuple[tuple[int, ...], ...]:
    cells, cell = patches.mean(axis=0)[0].round().astype(int), cascade.family.cell
    return tuple(map(tuple, cells.repeat(cell, axis=0).repeat(cell, axis=1).tolist()))
