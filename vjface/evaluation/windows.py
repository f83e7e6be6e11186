"""Windows: how well a cascade ranks face crops above everything else."""

import os
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Executor
from contextlib import closing, suppress
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from vjface.cascade import Cascade
from vjface.crops import crop_window
from vjface.detection.cost import scanned_ranks
from vjface.detection.scan import Scanner
from vjface.errors import OptionError, VjfaceError
from vjface.evaluation.curves import RocCurve, count_reaching, roc_curve, roc_thresholds
from vjface.formats.folders import AnyPath, find_images
from vjface.formats.images import load_grey
from vjface.formats.models import load_model
from vjface.parallel import ordered_map

FALSE_ALARM_POWERS = range(1, 7)
MAX_MARGIN = 10
# Crops are only ranked quickly in large batches; photographs are shared out in small ones.
_BATCH_FILES, _BATCH_BYTES = 2048, 2**20


@dataclass(frozen=True, eq=False)
class WindowResult:
    """`curve` is over ranks: the stages passed, plus a fraction. `skipped` names unread files.

    `accepted` counts the faces and the non-face windows that pass the whole cascade.
    """

    curve: RocCurve
    accepted: tuple[int, int]
    skipped: tuple[str, ...]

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
        }


def evaluate_windows(
    faces: AnyPath | Iterable[AnyPath],
    non_faces: AnyPath | Iterable[AnyPath],
    *,
    model: AnyPath | Cascade | None = None,
    margin: float = 0.0,
    executor: Executor | None = None,
    progress: Callable[[int, int], None] | None = None,
) -> WindowResult:
    """Rank crops and backgrounds with `model`, by default the bundled one.

    A non-face image the size of the face crops is one window, and a larger one is scanned. Memory
    does not grow with the count of windows. `progress(done, total)` counts files.
    """
    if not 0 <= margin <= MAX_MARGIN:
        raise OptionError(f"--margin must be from 0 to {MAX_MARGIN}, not {margin}")
    scanner = Scanner(model if isinstance(model, Cascade) else load_model(model))
    face_files, other_files = _images_in(faces, "--faces"), _images_in(non_faces, "--non-faces")
    skipped: list[str] = []
    done = 0

    def run(task: Callable[[list[str]], _Batch], files: list[str]) -> Iterator[_Batch]:
        nonlocal done
        earlier = len(skipped)
        with closing(ordered_map(executor, task, _batches(files))) as batches:
            for batch in batches:
                skipped.extend(batch.errors)
                done += len(batch.shapes) + len(batch.errors)
                if progress:
                    progress(done, len(face_files) + len(other_files))
                yield batch
        if len(skipped) - earlier == len(files):
            raise VjfaceError(skipped[earlier])

    face_batches = list(run(partial(_rank_faces, scanner, margin), face_files))
    ranks = np.concatenate([batch.values for batch in face_batches])
    crops = _CropSizes([shape for batch in face_batches for shape in batch.shapes])
    stages = len(scanner.cascade.stages)
    thresholds = roc_thresholds(ranks)
    counting = partial(_count_non_faces, scanner, margin, crops, np.append(thresholds, stages))
    counts = np.zeros(len(thresholds) + 1, np.int64)
    for batch in run(counting, other_files):
        counts += batch.values
    accepted = int((ranks >= stages).sum()), int(counts[-1])
    return WindowResult(roc_curve(ranks, thresholds, counts[:-1]), accepted, tuple(skipped))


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


def _images_in(folders: AnyPath | Iterable[AnyPath], option: str) -> list[str]:
    files: list[str] = []
    for folder in [folders] if isinstance(folders, str | os.PathLike) else folders:
        found = list(find_images(folder))
        if not found or not os.path.lexists(folder):
            raise VjfaceError(f"{option} {folder}: {'not found' if found else 'holds no images'}")
        files += found
    if not files:
        raise OptionError(f"{option}: no folder given")
    return files


def _batches(files: list[str]) -> Iterator[list[str]]:
    start = size = 0
    for end, file in enumerate(files, 1):
        with suppress(OSError):  # Loading the file reports it.
            size += Path(file).stat().st_size
        if size >= _BATCH_BYTES or end - start >= _BATCH_FILES or end == len(files):
            yield files[start:end]
            start, size = end, 0


def _loaded(files: list[str], batch: _Batch) -> Iterator[np.ndarray]:
    """The readable images, with their shapes and the others' errors noted in `batch`."""
    for file in files:
        try:
            grey = load_grey(file)
        except VjfaceError as error:
            batch.errors.append(str(error))
        else:
            batch.shapes.append(grey.shape)
            yield grey


def _rank(scanner: Scanner, windows: list[np.ndarray]) -> np.ndarray:
    return scanner.rank_windows(np.stack(windows)) if windows else np.empty(0)


def _rank_faces(scanner: Scanner, margin: float, files: list[str]) -> _Batch:
    batch = _Batch(np.empty(0), [], [])
    windows = [crop_window(grey, scanner.cascade, margin) for grey in _loaded(files, batch)]
    return batch._replace(values=_rank(scanner, windows))


def _count_non_faces(
    scanner: Scanner, margin: float, crops: _CropSizes, thresholds: np.ndarray, files: list[str]
) -> _Batch:
    batch = _Batch(np.zeros(len(thresholds), np.int64), [], [])
    counts, windows = batch.values, []
    for grey in _loaded(files, batch):
        scanned = 0
        for ranks in () if grey.shape in crops else scanned_ranks(scanner, grey):
            counts += count_reaching(ranks, thresholds)
            scanned += len(ranks)
        # Also an image that is larger than the crops, but too small for the window.
        if not scanned:
            windows.append(crop_window(grey, scanner.cascade, margin))
    counts += count_reaching(_rank(scanner, windows), thresholds)
    return batch
