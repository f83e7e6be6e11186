"""Looks added to a finished cascade, each learning from what all before it lets through."""

from collections.abc import Callable
from concurrent.futures import Executor
from dataclasses import replace

import numpy as np

from vjface.cascade import Cascade
from vjface.detection.scan import Scanner
from vjface.features.gradients import PLANES
from vjface.training.calibration import provisional_map
from vjface.training.data.backgrounds import LOOSE_OVERLAP, OWN_OVERLAP
from vjface.training.data.split import Split
from vjface.training.looks.frames import cut_frames, show
from vjface.training.looks.learning import Design, learn_look, scores_after
from vjface.training.looks.mining import mine_hits
from vjface.training.options import TrainingOptions
from vjface.training.progress import Notice, Progress, Step
from vjface.training.scratch import Scratch

# The first sees the most hits, and so is the smallest.
DESIGNS = (
    Design(cells=6, part_side=3, part_step=1, templates=8, ferns=256, passed=0.27, samples=3),
    Design(cells=8, part_side=4, part_step=2, templates=32, ferns=400, passed=0.17, samples=3),
    Design(cells=10, part_side=4, part_step=2, templates=64, ferns=1800, passed=0.2, samples=4),
)
# Fewer would be learnt by heart.
_SAMPLES_A_FERN, _SAMPLES_A_TEMPLATE, _LEAST_SAMPLES = 100, 500, 200
_HELD_OUT_HITS, _EASE = 4000, 0.6


def with_looks(
    cascade: Cascade,
    data: Split,
    negatives: int,
    options: TrainingOptions,
    scratch: Scratch,
    executor: Executor | None,
    progress: Progress,
    after_look: Callable[[Cascade], None],
) -> Cascade:
    """The cascade with the looks that it lacks. Their samples grow with `negatives`."""
    frames, held_frames = (
        cut_frames(pictures, cascade, scratch, executor)
        for pictures in (data.objects, data.held_objects or data.objects)
    )
    overlap, mirror = OWN_OVERLAP if data.is_boxed else LOOSE_OVERLAP, bool(options.mirror)
    for number, design in list(enumerate(DESIGNS, 1))[len(cascade.looks) :]:
        # Each look has its own random streams, so a resumed run repeats an unbroken one.
        mining, showing, rng = np.random.default_rng([options.seed, 5, number]).spawn(3)
        count = min(design.samples * negatives, options.memory // _bytes_a_pair(design))

        def report(task: str, share: float, number: int = number) -> None:
            progress(Step(f"Look {number}: {task}", round(100 * share), 100))

        hunt = design.cells, count, overlap, mirror
        others = mine_hits(Scanner(_eased(cascade)), data.pictures, *hunt, mining, executor, report)
        objects = show(frames, count, cascade, design.cells, mirror, showing, executor)
        reaches = others.scores >= (cascade.looks[-1].threshold if cascade.looks else -np.inf)
        least = min(len(others.scores), len(objects.scores))
        if least < _LEAST_SAMPLES or not reaches.any():
            progress(Notice(f"Stopped before look {number}: too few hits are left to learn from."))
            break
        design = design._replace(
            ferns=min(design.ferns, least // _SAMPLES_A_FERN),
            templates=min(design.templates, max(least // _SAMPLES_A_TEMPLATE, 4)),
        )
        look = learn_look(design, objects, others, reaches, rng, report)
        some = min(_HELD_OUT_HITS, count)
        held = show(held_frames, some, cascade, design.cells, mirror, showing, executor)
        scores = scores_after(look, held.cells, held.scores)
        cascade = replace(cascade, looks=(*cascade.looks, look))
        cascade = replace(cascade, score_map=provisional_map(cascade, scores))
        progress(
            Notice(
                f"Look {number}: {design.ferns} ferns, detection rate "
                f"{np.mean(scores >= look.threshold):.4f}, false-positive rate "
                f"{design.passed:.3f} of {len(others.scores):,}"
            )
        )
        after_look(cascade)
    return cascade


def _eased(cascade: Cascade) -> Cascade:
    """Near misses at the last look make good negatives too, and are far quicker to find."""
    eased = [replace(look, threshold=look.threshold - _EASE) for look in cascade.looks[-1:]]
    return replace(cascade, looks=(*cascade.looks[:-1], *eased))


def _bytes_a_pair(design: Design) -> int:
    """An object's and a negative's cells and bins, of which there are two copies, and some room."""
    cells = PLANES * design.cells**2
    return 5 * (2 * cells + len(design.parts) * design.templates)
