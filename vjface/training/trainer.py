"""`train`: from folders to a saved model."""

import os
from collections.abc import Sequence
from dataclasses import asdict, replace
from itertools import compress, islice

import numpy as np

from vjface.cascade import Cascade
from vjface.detection.cost import mean_features_per_window, windows_reaching
from vjface.errors import OptionError
from vjface.formats.folders import AnyPath
from vjface.parallel import worker_pool
from vjface.training.attentional import CascadeTrainer
from vjface.training.calibration import calibrate, with_strict_verdict
from vjface.training.checkpoint import Checkpoint, State
from vjface.training.data.backgrounds import lap_views, paint
from vjface.training.data.positives import Faces, empty_cascade, face_origins, load_faces
from vjface.training.data.sources import Picture, Sources, gather, held_out_mask
from vjface.training.data.suspects import CONVINCING, warnings
from vjface.training.options import TrainingOptions
from vjface.training.progress import Notice, Progress
from vjface.training.scratch import scratch_space
from vjface.training.search.samples import bytes_a_sample, reserve

Paths = AnyPath | Sequence[AnyPath]

_BYTES_A_WORKER = 160 << 20
_MOST_COPIES = 100
_SIZE_BONUS = 0.25


def train(
    faces: Paths = (),
    non_faces: Paths = (),
    scenes: Paths = (),
    output: AnyPath | None = None,
    options: TrainingOptions | None = None,
    *,
    validation: Paths = (),
    images: AnyPath | None = None,
    jobs: int = 1,
    resume: bool = False,
    progress: Progress = lambda event: None,
) -> Cascade:
    """Train a cascade, as `vjface train` does, and save it to `output` if one is given.

    With `jobs` above 1, call it under `if __name__ == "__main__":`, as processes are started.
    """
    options = options or TrainingOptions()
    checkpoint = None if output is None else Checkpoint(output)
    if resume and checkpoint is None:
        raise OptionError("resume needs the output of the run to go on from")
    jobs = min(jobs, max(options.memory // 4 // _BYTES_A_WORKER, 1))

    with scratch_space() as scratch, worker_pool(jobs) as executor:
        sources = gather(
            _as_list(faces),
            _as_list(non_faces),
            _as_list(scenes),
            _as_list(validation),
            images,
            options.class_name,
            executor,
        )
        settings = asdict(options) | sources.fingerprints()
        state = checkpoint.load(settings) if checkpoint and resume else None

        backgrounds, scene_pictures, held_out = _split_pictures(sources, options.seed)
        origins = face_origins(sources, scene_pictures, options)
        cascade = empty_cascade(origins, bool(sources.crops or sources.vec_files), options)
        loaded = load_faces(origins, cascade, options, scratch, executor, progress)
        counts = _sample_counts(loaded, cascade.window, options, progress)
        sample_counts = {
            "faces": len(loaded.training),
            "held_out_faces": len(loaded.held_out),
            "backgrounds": len(backgrounds),
            "scenes": len(scene_pictures),
            "held_out_pictures": len(held_out),
            "negatives": counts[2],
        }
        progress(Notice(_plan(cascade, sample_counts)))
        if state:
            progress(Notice(f"Resuming after stage {len(state.cascade.stages)}."))
        else:
            provenance = {"options": asdict(options), "samples": sample_counts}
            none = np.empty((0, *cascade.window[::-1]), np.uint8)
            cascade = replace(cascade, provenance=provenance)
            state = State(cascade, none, np.empty(0), np.empty(0, bool))

        pictures = backgrounds + scene_pictures
        room = reserve(scratch, cascade.window, counts[0] + counts[2])
        held_out_room = reserve(scratch, cascade.window, counts[1])
        trainer = CascadeTrainer(
            loaded, pictures, counts, room, held_out_room, options, executor, progress
        )
        stopped = trainer.run(
            state, lambda now: checkpoint.save(now, settings) if checkpoint else None
        )
        progress(Notice(f"Stopped after stage {len(state.cascade.stages)}: {stopped}."))

        cascade = state.cascade
        if options.uses_default_schedule:
            cascade = replace(cascade, scan=replace(cascade.scan, size_bonus=_SIZE_BONUS))
        score_map, suspects, common_margin = calibrate(cascade, held_out, executor)
        if options.uses_default_schedule:
            cascade = with_strict_verdict(cascade, common_margin)
        for line in warnings(state.suspects | dict.fromkeys(suspects, CONVINCING)):
            progress(Notice(line))
        cost = _mean_stumps_per_window(cascade, held_out or pictures)
        cascade = replace(
            cascade,
            score_map=score_map,
            provenance=cascade.provenance | {"stopped": stopped, "mean_stumps_per_window": cost},
        )
    if checkpoint:
        checkpoint.finish(cascade)
    return cascade


def _as_list(paths: Paths) -> list[AnyPath]:
    return [paths] if isinstance(paths, str | os.PathLike) else list(paths)


def _split_pictures(
    sources: Sources, seed: int
) -> tuple[list[Picture], list[Picture], list[Picture]]:
    """The backgrounds and scenes to train on, and the pictures that set the default threshold."""
    if sources.validation:
        return sources.backgrounds, sources.scenes, sources.validation
    rng = np.random.default_rng([seed, 0])
    kept = []
    held_out: list[Picture] = []
    for pictures in (sources.backgrounds, sources.scenes):
        mask = held_out_mask(len(pictures), 0.1, 200, rng)
        kept.append(list(compress(pictures, ~mask)))
        held_out += compress(pictures, mask)
    return kept[0], kept[1], held_out


def _sample_counts(
    faces: Faces, window: tuple[int, int], options: TrainingOptions, progress: Progress
) -> tuple[int, int, int]:
    """How many face windows, held-out face windows and negatives each stage gets."""
    training, held_out = len(faces.training), len(faces.held_out)
    negatives = options.negatives or int(np.clip(10 * training, 5000, 30000))
    if options.augment:
        training = min(max(training, negatives * 4 // 3), training * _MOST_COPIES)
        held_out = min(max(held_out, negatives // 2), held_out * _MOST_COPIES)
    counts = np.array([training, held_out, negatives])
    share = options.memory / 2 / (counts.sum() * bytes_a_sample(window))
    if share < 1:
        counts = np.maximum(counts * share, 1).astype(int)
        progress(Notice(f"Each stage uses {share:.0%} of the usual samples, to fit in --memory."))
    return int(counts[0]), int(counts[1]), int(counts[2])


def _plan(cascade: Cascade, counts: dict[str, int]) -> str:
    return (
        f"Window {cascade.window[0]}x{cascade.window[1]}; {counts['faces']:,} faces and "
        f"{counts['held_out_faces']:,} held out; {counts['backgrounds'] + counts['scenes']:,} "
        f"pictures to mine and {counts['held_out_pictures']:,} held out."
    )


def _mean_stumps_per_window(cascade: Cascade, pictures: list[Picture]) -> float:
    rng = np.random.default_rng(0)
    views = islice(lap_views(pictures, cascade.window, 0, rng), 20)
    reaching = windows_reaching(cascade, (paint(view, False, rng).grey for view in views))
    return round(mean_features_per_window(cascade, reaching), 2)
