"""`vjface train`."""

import re
import time
from typing import Any

import click

from vjface.cli.common import Numbers, jobs_option, progress_bar, say
from vjface.training.options import FEATURES, LEARNERS, TrainingOptions
from vjface.training.progress import Event, Notice, StageDone, Verdict
lazy from vjface.training.trainer import train

_DEFAULTS = TrainingOptions()


class _Size(click.ParamType):
    name = "SIZE"

    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> int:
        match = re.fullmatch(r"(\d{1,15}(?:\.\d*)?) ?([kmgt]?)(?:i?b)?", str(value).strip().lower())
        if not match:
            self.fail(f"expected a size such as 4GB or 800MB, not {value!r}", param, ctx)
        return int(float(match[1]) * 1024 ** " kmgt".index(match[2] or " "))


class _Display:
    """A bar for the running task, and a line for each stage and notice."""

    def __init__(self) -> None:
        self._bar: Any = None
        self._task = ""
        self.verdict = ""
        self._start = time.monotonic()

    def __call__(self, event: Event) -> None:
        if isinstance(event, Verdict):
            self.verdict = event.text
        elif isinstance(event, Notice):
            self.close()
            say(event.text)
        elif isinstance(event, StageDone):
            self.close()
            say(self._stage_line(event))
        else:
            if event.task != self._task:
                self.close()
                shape = "{l_bar}{bar}| {elapsed}, at most {remaining} left"
                self._bar = progress_bar(desc=event.task, total=event.total, bar_format=shape)
                self._task = event.task
            self._bar.update(min(event.done, event.total) - self._bar.n)

    def close(self) -> None:
        if self._bar is not None:
            self._bar.close()
        self._bar, self._task = None, ""

    def _stage_line(self, done: StageDone) -> str:
        stage = done.stage
        kind = "stumps" if len(stage.trees[0].nodes) == 1 else "trees"
        minutes, seconds = divmod(round(time.monotonic() - self._start), 60)
        return (
            f"Stage {done.number:2}: {len(stage.trees):3} {kind}, "
            f"detection rate {stage.detection_rate:.4f}, "
            f"false-positive rate {stage.false_positive_rate:.3f} of {done.negatives:,} "
            f"[{minutes}:{seconds:02}]" + (f" (closed at its cap on {kind})" if done.capped else "")
        )


@click.command("train")
@click.option(
    "--faces",
    multiple=True,
    metavar="DIR",
    help="Crops of the object, or an OpenCV .vec file. Repeats.",
)
@click.option(
    "--non-faces",
    multiple=True,
    metavar="DIR",
    help="Crops or photographs without the object, or an OpenCV bg.txt. Repeats.",
)
@click.option(
    "--scenes",
    multiple=True,
    metavar="TRUTH",
    help="Photographs with every object boxed, in any format that eval reads. They give "
    "negatives, and without --faces the positives too. Repeats.",
)
@click.option(
    "--example",
    multiple=True,
    metavar="PICTURE",
    help="A picture of a flat object, to paste on --non-faces. Transparency is its mask. Repeats.",
)
@click.option(
    "--validation",
    multiple=True,
    metavar="TRUTH",
    show_default="10 to 15% of the non-faces and scenes",
    help="Boxed photographs to hold out: they set thresholds and judge the model.",
)
@click.option("--images", metavar="DIR", help="The folder that the truth's image names start from.")
@click.option("--class", "class_name", metavar="NAME", help="The class, if the truth has several.")
@click.option("-o", "--output", required=True, metavar="MODEL.json", help="The model to write.")
@click.option(
    "--features",
    type=click.Choice(FEATURES),
    show_default="haar for --faces and for XML, else channels",
    help="channels read colour and gradients; haar reads grey, and exports to OpenCV.",
)
@click.option(
    "--window",
    type=Numbers("WxH", int, "x"),
    show_default="from the objects' shape and size",
    help="The window's size in pixels.",
)
@click.option(
    "--margin",
    default=_DEFAULTS.margin,
    metavar="F",
    help="The border on each side of a crop, as a fraction of the object's size.",
)
@click.option(
    "--context",
    type=float,
    metavar="F",
    show_default="0.05 for haar, 0.2 for channels; at most --margin for crops",
    help="How much of that border the window takes in.",
)
@click.option(
    "--negatives",
    type=int,
    metavar="N",
    show_default="8,000 to 30,000, by the count of objects",
    help="Negative windows for each stage.",
)
@click.option(
    "--augment/--no-augment",
    default=True,
    help="Train on shifted, turned and relit copies of the faces, and on distorted backgrounds.",
)
@click.option(
    "--mirror/--no-mirror",
    default=None,
    show_default="mirror, except with --example or a .vec",
    help="Whether a mirrored object is still the object. Use --no-mirror for text or arrows.",
)
@click.option(
    "--stage-detection-rate",
    type=float,
    metavar="F",
    show_default="by the count of objects",
    help="The share of held-out face windows that each stage keeps. Higher is slower to run.",
)
@click.option(
    "--stage-false-positive-rate",
    type=float,
    metavar="F",
    show_default="by the count of objects",
    help="The share of negatives that a stage may pass. Lower makes fewer, longer stages.",
)
@click.option(
    "--target-false-positive-rate",
    default=_DEFAULTS.target_false_positive_rate,
    metavar="F",
    help="Stop when this share of background windows passes. Lower trains for longer.",
)
@click.option("--max-stages", default=_DEFAULTS.max_stages, metavar="N", help="Stop after these.")
@click.option(
    "--search",
    type=click.Choice(["shortlist", "exact"]),
    default=_DEFAULTS.search,
    help="exact tries every feature in every round, and is far slower.",
)
@click.option(
    "--carry/--no-carry",
    default=True,
    help="Carry the score between stages. --no-carry gives the textbook's independent stages.",
)
@click.option(
    "--pairs/--no-pairs",
    default=None,
    show_default="with thousands of crops",
    help="Add a sixth shape: two equal rectangles apart.",
)
@click.option(
    "--learner",
    type=click.Choice(LEARNERS),
    show_default="trees for thousands of objects with haar, else depth2",
    help="trees cut one feature into four steps; depth2 trees ask about three features.",
)
@click.option(
    "--looks",
    is_flag=True,
    help="For thousands of crops: end with stages that read each hit afresh, aligned. Finds more, "
    "sooner, but does not export to OpenCV.",
)
@click.option("--memory", type=_Size(), default="4GB", help="The most memory to use.")
@click.option("--seed", default=_DEFAULTS.seed, metavar="N", help="Seeds every random choice.")
@click.option("--resume", is_flag=True, help="Go on from the last stage saved beside the output.")
@jobs_option
def command(
    faces: tuple[str, ...],
    non_faces: tuple[str, ...],
    scenes: tuple[str, ...],
    example: tuple[str, ...],
    validation: tuple[str, ...],
    images: str | None,
    output: str,
    resume: bool,
    jobs: int,
    **options: Any,
) -> None:
    """Learn a cascade from pictures with and without the object.

    \b
    Examples:
      vjface train --scenes boxes.csv -o model.json
      vjface train --example logo.png --non-faces backgrounds -o model.json
      vjface train --faces faces --non-faces backgrounds -o model.json
    """
    display = _Display()
    try:
        train(
            faces,
            non_faces,
            scenes,
            output,
            TrainingOptions(**options),
            example=example,
            validation=validation,
            images=images,
            jobs=jobs,
            resume=resume,
            progress=display,
        )
    finally:
        display.close()
    say(f"Saved {output}")
    say(display.verdict)
