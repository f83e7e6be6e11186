"""Windows: how well a cascade ranks face crops above everything else."""

import os
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Executor
from contextlib import closing
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from vjface.cascade import Cascade
from vjface.crops import crop_window
from vjface.detection.ranks import crop_ranks, scanned_ranks
from vjface.detection.scan import Scanner
from vjface.errors import OptionError, VjfaceError
from vjface.evaluation.curves import RocCurve, count_reaching, roc_from_counts, roc_thresholds
from vjface.evaluation.framing import MARGINS, SAMPLE_SIZE, suggest_margin
from vjface.formats.folders import AnyPath, find_images
from vjface.formats.images import load_pixels
from vjface.formats.models import load_model
from vjface.parallel import grouped, ordered_map

FALSE_ALARM_POWERS = range(1, 7)
MIN_MARGIN, MAX_MARGIN = -0.4, 10
_FEW_ACCEPTED = 0.1
# Crops are only ranked quickly in large batches.
_BATCH_IMAGES = 2048

type Samples = AnyPath | np.ndarray | Iterable[AnyPath | np.ndarray]
type _Image = str | np.ndarray


@dataclass(frozen=True, eq=False)
class WindowResult:
    """`curve` is over ranks: the stages passed, plus a fraction. `skipped` names unread files.

    `accepted` counts the faces and the non-face windows that pass the whole cascade.
    `suggested_margin` is given if the crops are framed unlike the model's window at `margin`.
    """

    curve: RocCurve
    accepted: tuple[int, int]
    skipped: tuple[str, ...]
    margin: float = 0.0
    suggested_margin: float | None = None

    @property
    def notes(self) -> tuple[str, ...]:
        """What a reader of the figures should know."""
        if self.suggested_margin is None:
            few = (
                "the model accepts few of the crops. If they are framed unlike its window, "
                "no --margin that was tried makes up for it: score whole images with --truth"
            )
            return (few,) if self.accepted[0] < _FEW_ACCEPTED * self.curve.positives else ()
        how = "tightly" if self.suggested_margin < self.margin else "loosely"
        note = (
            f"the crops are framed more {how} than the model's window, "
            f"so these figures understate it: pass --margin {self.suggested_margin:g}"
        )
        if self.suggested_margin < 0:
            note += ". What the crops lack is then made up, so whole images are a fairer test"
        return (note,)

    @property
    def auc(self) -> float:
        return self.curve.auc

    @property
    def equal_error_rate(self) -> float:
        return self.curve.equal_error_rate

    @property
    def detection_rate_at(self) -> dict[float, float]:
        """The best rate within each false alarm rate that allows at least one false alarm."""
        allowed = {float(f"1e-{n}"): self.curve.negatives // 10**n for n in FALSE_ALARM_POWERS}
        return {rate: self.curve.recall_at([count])[0] for rate, count in allowed.items() if count}

    def metrics(self) -> dict[str, Any]:
        """Every figure, as the JSON values of metrics.json."""
        return {
            "auc": self.auc,
            "equal_error_rate": self.equal_error_rate,
            "detection_rate_at": {str(rate): each for rate, each in self.detection_rate_at.items()},
            "whole_cascade": {
                "detection_rate": self.accepted[0] / self.curve.positives,
                "false_alarm_rate": self.accepted[1] / self.curve.negatives,
            },
            "positives": self.curve.positives,
            "negatives": self.curve.negatives,
            "skipped_files": len(self.skipped),
            "margin": self.margin,
            "suggested_margin": self.suggested_margin,
        }


def evaluate_windows(
    faces: Samples,
    non_faces: Samples,
    *,
    model: AnyPath | Cascade | None = None,
    margin: float = 0.0,
    executor: Executor | None = None,
    progress: Callable[[int, int], None] | None = None,
) -> WindowResult:
    """Rank crops and backgrounds with `model`, by default the bundled one.

    Each side is an (N, H, W) or (N, H, W, 3) array, a file or folder, or a sequence of images,
    files and folders. A non-face image the size of the face crops is one window, and a larger one
    is scanned. Memory does not grow with the count of windows. `progress(done, total)` counts
    images.
    """
    if not MIN_MARGIN <= margin <= MAX_MARGIN:
        raise OptionError(f"--margin must be from {MIN_MARGIN} to {MAX_MARGIN}, not {margin}")
    scanner = Scanner(model if isinstance(model, Cascade) else load_model(model))
    face_images, other_images = _images_in(faces, "--faces"), _images_in(non_faces, "--non-faces")
    skipped: list[str] = []
    done = 0

    def run(task: Callable[[list[_Image]], _Batch], images: list[_Image]) -> Iterator[_Batch]:
        nonlocal done
        earlier = len(skipped)
        groups = grouped(images, _BATCH_IMAGES, _bytes_of)
        with closing(ordered_map(executor, task, groups)) as batches:
            for batch in batches:
                skipped.extend(batch.errors)
                done += len(batch.shapes) + len(batch.errors)
                if progress:
                    progress(done, len(face_images) + len(other_images))
                yield batch
        if len(skipped) - earlier == len(images):
            raise VjfaceError(skipped[earlier])

    face_batches = list(run(partial(_rank_faces, scanner, margin), face_images))
    ranks = np.concatenate([batch.values for batch in face_batches])
    crops = _CropSizes([shape for batch in face_batches for shape in batch.shapes])
    stages = scanner.cascade.depth
    thresholds = roc_thresholds(ranks)
    counting = partial(_count_non_faces, scanner, margin, crops, np.append(thresholds, stages))
    counts = np.zeros(len(thresholds) + 1, np.int64)
    for batch in run(counting, other_images):
        counts += batch.values
    accepted = int((ranks >= stages).sum()), int(counts[-1])
    curve = roc_from_counts(ranks, thresholds, counts[:-1])
    better = _better_margin(scanner, margin, face_images)
    return WindowResult(curve, accepted, tuple(skipped), margin, better)


class _Batch(NamedTuple):
    values: np.ndarray
    shapes: list[tuple[int, ...]]
    errors: list[str]


class _CropSizes:
    """Tells a non-face crop from a background, also where the face crops differ in size."""

    def __init__(self, shapes: list[tuple[int, ...]]) -> None:
        self._shapes, self._median = set(shapes), np.median(shapes, axis=0)

    def __contains__(self, shape: tuple[int, ...]) -> bool:
        return shape in self._shapes or bool(np.all(shape <= self._median))


def _images_in(samples: Samples, option: str) -> list[_Image]:
    if isinstance(samples, np.ndarray) and samples.dtype.kind not in "OU" and samples.ndim < 3:
        raise OptionError(f"{option}: expected images of shape (N, H, W), not {samples.shape}")
    images: list[_Image] = []
    for sample in [samples] if isinstance(samples, str | os.PathLike) else samples:
        if not isinstance(sample, str | os.PathLike):
            images.append(sample)
            continue
        found = list(find_images(sample))
        if not found or not os.path.lexists(sample):
            raise VjfaceError(f"{option} {sample}: {'not found' if found else 'holds no images'}")
        images += found
    if not images:
        raise OptionError(f"{option}: no image or folder given")
    return images


def _bytes_of(image: _Image) -> int:
    return Path(image).stat().st_size if isinstance(image, str) else np.size(image)


def _loaded(scanner: Scanner, images: list[_Image], batch: _Batch) -> Iterator[np.ndarray]:
    """The pixels of each image, with their shapes and the unreadable files noted in `batch`."""
    for image in images:
        try:
            pixels = load_pixels(image, scanner.cascade.family.needs_colour)
        except VjfaceError as error:
            if not isinstance(image, str):
                raise
            batch.errors.append(str(error))
        else:
            batch.shapes.append(pixels.shape[:2])
            yield pixels


def _better_margin(scanner: Scanner, margin: float, faces: list[_Image]) -> float | None:
    some = faces[:: len(faces) // SAMPLE_SIZE + 1]
    # Only the windows are kept, as the crops may be large.
    windows: dict[float, list[np.ndarray]] = {each: [] for each in (margin, *MARGINS)}
    for pixels in _loaded(scanner, some, _Batch(np.empty(0), [], [])):
        for each, cut in windows.items():
            cut.append(crop_window(pixels, scanner.cascade, each))
    ranks = {each: scanner.rank_windows(np.array(cut, np.uint8)) for each, cut in windows.items()}
    return suggest_margin(ranks, margin, len(scanner.cascade.stages))


def _rank_faces(scanner: Scanner, margin: float, images: list[_Image]) -> _Batch:
    batch = _Batch(np.empty(0), [], [])
    return batch._replace(values=crop_ranks(scanner, _loaded(scanner, images, batch), margin))


def _count_non_faces(
    scanner: Scanner, margin: float, crops: _CropSizes, thresholds: np.ndarray, images: list[_Image]
) -> _Batch:
    batch = _Batch(np.zeros(len(thresholds), np.int64), [], [])
    counts = batch.values

    def unscanned() -> Iterator[np.ndarray]:
        for pixels in _loaded(scanner, images, batch):
            scanned = 0
            for ranks in () if pixels.shape[:2] in crops else scanned_ranks(scanner, pixels):
                counts[:] += count_reaching(ranks, thresholds)
                scanned += len(ranks)
            # Also an image that is larger than the crops, but too small for the window.
            if not scanned:
                yield pixels

    counts += count_reaching(crop_ranks(scanner, unscanned(), margin), thresholds)
    return batch
