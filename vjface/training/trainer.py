"""`train`: from pictures to a saved model."""

from concurrent.futures import Executor
from contextlib import nullcontext
from dataclasses import asdict, replace
from itertools import islice

import numpy as np

from vjface.cascade import Cascade
from vjface.detection.cost import mean_features_per_window, windows_reaching
from vjface.errors import OptionError
from vjface.formats.folders import AnyPath
from vjface.formats.models import is_xml_name
from vjface.parallel import worker_pool
from vjface.terminal import counted
from vjface.training.attentional import CascadeTrainer
from vjface.training.calibration import calibrated, with_places
from vjface.training.checkpoint import Checkpoint, State
from vjface.training.data.augment import Variation
from vjface.training.data.backgrounds import lap_views, paint
from vjface.training.data.examples import with_pasted
from vjface.training.data.geometry import empty_cascade, large_enough
from vjface.training.data.mining import Negatives
from vjface.training.data.positives import load_positives
from vjface.training.data.shrinking import shrinkage, shrunk, with_sizes_scaled
from vjface.training.data.sources import Images, Reader, Sources
from vjface.training.data.split import Split, count_copies, count_objects, split
from vjface.training.data.suspects import CONVINCING, warnings
from vjface.training.data.vec_crops import typical
from vjface.training.looks.training import with_looks
from vjface.training.options import TrainingOptions
from vjface.training.progress import Notice, Progress, Verdict
from vjface.training.regression import with_correction
from vjface.training.schedule import plan
from vjface.training.scratch import Scratch, scratch_space
from vjface.training.search.samples import reserve
from vjface.training.trial import try_objects, try_pictures, verdict

_BYTES_A_WORKER = 160 << 20


def train(
    faces: Images = (),
    non_faces: Images = (),
    scenes: Images = (),
    output: AnyPath | None = None,
    options: TrainingOptions | None = None,
    *,
    example: Images = (),
    validation: Images = (),
    images: AnyPath | None = None,
    jobs: int = 1,
    resume: bool = False,
    progress: Progress = lambda event: None,
) -> Cascade:
    """Train a cascade, as `vjface train` does, and save it to `output` if one is given.

    `faces`, `non_faces` and `example` are paths or arrays: one image, or (N, H, W) or (N, H, W, 3).
    With `jobs` above 1, call it under `if __name__ == "__main__":`, as processes are started.
    """
    options = options or TrainingOptions()
    checkpoint = None if output is None else Checkpoint(output)
    if resume and checkpoint is None:
        raise OptionError("resume needs the output of the run to go on from")
    is_xml = output is not None and is_xml_name(output)
    if is_xml and options.features == "channels":
        raise OptionError(f"-o {output}: OpenCV has no channel features; use --features haar")
    if is_xml and options.looks:
        raise OptionError(f"-o {output}: OpenCV has no looks; drop --looks")
    jobs = min(jobs, max(options.memory // 4 // _BYTES_A_WORKER, 1))

    with (
        checkpoint.claimed(resume) if checkpoint else nullcontext(),
        scratch_space() as scratch,
        worker_pool(jobs) as executor,
    ):
        reader = Reader(options, executor, progress)
        sources = reader.sources(faces, non_faces, scenes, validation, example, images)
        needs_haar = sources.faces or is_xml or options.looks or options.search == "exact"
        is_distorted = sources.is_vec or bool(sources.example)
        options = replace(
            options,
            features=options.features or ("haar" if needs_haar else "channels"),
            # Such objects are mostly signs and logos, which are never seen mirrored.
            mirror=not is_distorted if options.mirror is None else options.mirror,
        )
        if sources.is_vec and options.augment:
            kept = typical(sources.faces)
            if odd := len(sources.faces) - len(kept):
                progress(Notice(f"Left out the {odd:,} samples that are least like the others."))
            sources = sources._replace(faces=kept)
        cascade, last_words = _learn(sources, options, checkpoint, scratch, executor, progress)
        if checkpoint:
            checkpoint.finish(cascade)
    progress(Verdict(last_words))
    return cascade


def _learn(
    sources: Sources,
    options: TrainingOptions,
    checkpoint: Checkpoint | None,
    scratch: Scratch,
    executor: Executor,
    progress: Progress,
) -> tuple[Cascade, str]:
    settings = asdict(options) | sources.fingerprints()
    state = checkpoint.load(settings) if checkpoint else None
    data, cascade, factor = _prepared(sources, options, scratch, executor)
    positives = load_positives(data, cascade, options, scratch, executor)
    objects, held_out = len(positives.training), len(positives.held_out)
    distinct = len(sources.example) or objects + held_out - count_copies(sources.faces)
    schedule, share = plan(options, cascade, objects, held_out, distinct)
    progress(Notice(_summary(cascade, data, count_copies(sources.faces + sources.scenes))))
    if share < 1:
        progress(Notice(f"Each stage uses {share:.0%} of the usual samples, to fit in --memory."))
    if state:
        progress(Notice(f"Resuming after stage {len(state.cascade.stages)}."))
        state.cascade = replace(
            state.cascade,
            scan=replace(
                cascade.scan,
                size_bonus=schedule.size_bonus,
                refine_after=state.cascade.scan.refine_after,
            ),
        )
    else:
        provenance = {
            "options": asdict(options),
            "schedule": asdict(schedule),
            "samples": _counts(data),
        }
        scan = replace(cascade.scan, size_bonus=schedule.size_bonus)
        cascade = replace(cascade, scan=scan, provenance=provenance)
        state = State(cascade, Negatives.none(cascade), np.empty(0, bool))

    def save(now: State) -> None:
        if checkpoint:
            checkpoint.save(replace(now, cascade=with_sizes_scaled(now.cascade, factor)), settings)

    variation = None
    if options.augment:
        variation = Variation(bool(options.mirror), new_corners=sources.is_vec, turn=schedule.turn)
    room = reserve(scratch, cascade, schedule.object_windows + schedule.negatives)
    held_out_room = reserve(scratch, cascade, schedule.held_out_windows)
    cascade = state.cascade
    if not cascade.looks:
        stopped = CascadeTrainer(
            data, positives, variation, schedule, options, room, held_out_room, executor, progress
        ).run(state, save)
        progress(Notice(f"Stopped after stage {len(state.cascade.stages)}: {stopped}."))
        cascade = replace(state.cascade, provenance=cascade.provenance | {"stopped": stopped})

    if options.looks:
        work = data, schedule.negatives, options, scratch, executor, progress
        cascade = with_looks(cascade, *work, lambda now: save(replace(state, cascade=now)))
    elif variation:
        rng = np.random.default_rng([options.seed, 4])
        cascade = with_correction(cascade, positives, variation, rng, executor)
    pictures = try_pictures(cascade, data.held_pictures, data.is_boxed, executor)
    # Pasted objects score higher than real ones will, so they must not set the threshold.
    is_real = data.is_boxed and not sources.example
    keep_rates = bool(options.stage_detection_rate)
    cascade, suspects = calibrated(cascade, pictures, is_real, keep_rates)
    if cascade.carry and not cascade.scan.max_size:
        cascade = with_places(cascade, data.held_pictures)
    for line in warnings(state.suspects | dict.fromkeys(suspects, CONVINCING)):
        progress(Notice(line))
    has_objects = data.is_boxed and any(each.objects for each in pictures)
    found_in = pictures if has_objects else try_objects(cascade, data.held_objects, executor)
    caveat = "are" if sources.example else "of a .vec are often" if sources.is_vec else ""
    caveat = caveat and f"The objects {caveat} synthetic, so real ones will be missed more often."
    words = verdict(cascade, found_in, pictures, caveat)
    facts = {
        "held_out": words.removeprefix("Held out: "),
        "mean_stumps_per_window": _cost(cascade, data),
    }
    return replace(with_sizes_scaled(cascade, factor), provenance=cascade.provenance | facts), words


def _prepared(
    sources: Sources, options: TrainingOptions, scratch: Scratch, executor: Executor
) -> tuple[Split, Cascade, int]:
    """The data and an empty cascade for it, both shrunk by the factor that comes third."""
    data = split(sources, np.random.default_rng([options.seed, 0]))
    if sources.example:
        data = with_pasted(data, sources.example, scratch, options.seed, executor)
    learn_sizes = data.is_boxed and not sources.example
    cascade = empty_cascade(data.objects, options, data.is_boxed, learn_sizes)
    data = data._replace(
        objects=large_enough(data.objects, cascade),
        held_objects=large_enough(data.held_objects, cascade),
    )
    factor = shrinkage(cascade)
    return shrunk(data, factor, scratch, executor), with_sizes_scaled(cascade, 1 / factor), factor


def _counts(data: Split) -> dict[str, int]:
    return {
        "objects": count_objects(data.objects),
        "held_out_objects": count_objects(data.held_objects),
        "pictures": len(data.pictures),
        "held_out_pictures": len(data.held_pictures),
    }


def _summary(cascade: Cascade, data: Split, copies: int) -> str:
    objects, held_objects, pictures, held_pictures = _counts(data).values()
    return (
        f"{'Haar' if cascade.features == 'haar' else 'Channel'} features in a window of "
        f"{cascade.window[0]}x{cascade.window[1]}; {objects:,} objects and {held_objects:,} held "
        f"out; {counted(pictures, 'picture')} to mine and {held_pictures:,} held out."
    ) + (f" Copies, kept on their original's side: {copies:,}." if copies else "")


def _cost(cascade: Cascade, data: Split) -> float:
    rng = np.random.default_rng(0)
    views = islice(lap_views(data.held_pictures or data.pictures, cascade.window, 0, rng), 20)
    reaching = windows_reaching(cascade, (paint(view, cascade).pixels for view in views))
    return round(mean_features_per_window(cascade, reaching), 2)
