"""The public detector: load an image, search it, and keep the boxes that score well enough."""

import math
import pickle
import zlib
from dataclasses import dataclass, field, fields, replace
from functools import cache, cached_property, lru_cache
from numbers import Real
from typing import Any

import numpy as np

from vjface.boxes import Detections
from vjface.cascade import Cascade
from vjface.detection.pipeline import find_objects
from vjface.detection.scan import Scanner
from vjface.errors import OptionError
from vjface.formats.folders import AnyPath
from vjface.formats.images import MAX_PIXELS, ImageSource, load_pixels
from vjface.formats.models import load_model
lazy from vjface.detection.opencv.levels import to_grey
lazy from vjface.detection.opencv.search import Request, scored_search

Region = tuple[int, int, int, int]

# The count of pyramid levels grows without bound as the factor nears 1.
MIN_SCALE_FACTOR = 1.01
# Boxes narrower than the window are found by enlarging the image, at the square of this in cost.
MAX_ENLARGEMENT = 4


@dataclass(frozen=True, init=False, eq=False)
class Detector:
    """A model and its search options. Immutable, picklable, and safe to share between threads.

    model: a vjface JSON or OpenCV XML file, a Cascade, or None for the bundled face model.
    scale_factor: the ratio between the sizes that are searched. Default: the model's.
    min_size, max_size: box widths in pixels. Default: the model's range.
    min_score: from 0 to 1. Default: the model's threshold.
    min_neighbors: as in OpenCV, a box needs more than this many windows.
        For a cascade of OpenCV's, it gives OpenCV's boxes, with no default threshold.
    max_tilt: how far from upright an object may be turned in the picture, from 0 to 180 degrees.
    """

    cascade: Cascade = field(repr=False)
    scale_factor: float | None
    min_size: float | None
    max_size: float | None
    min_score: float
    min_neighbors: int | None
    max_tilt: float
    _scanner: Scanner = field(repr=False)

    def __init__(
        self,
        model: AnyPath | Cascade | None = None,
        *,
        scale_factor: float | None = None,
        min_size: float | None = None,
        max_size: float | None = None,
        min_score: float | None = None,
        min_neighbors: int | None = None,
        max_tilt: float | None = None,
    ) -> None:
        _check_range("--scale-factor", scale_factor, MIN_SCALE_FACTOR)
        _check_range("--min-score", min_score, 0, 1)
        _check_range("--min-neighbors", min_neighbors, 0)
        _check_range("--max-tilt", max_tilt, 0, 180)
        cascade = model if isinstance(model, Cascade) else load_model(model)
        _check_range("--min-size", min_size, cascade.window[0] / MAX_ENLARGEMENT)
        _check_range(
            "--max-size",
            max_size,
            min_size or min(cascade.window[0], cascade.scan.min_size or math.inf),
        )
        if min_score is None:
            is_replaced = cascade.is_opencvs and min_neighbors is not None
            min_score = 0.0 if is_replaced else cascade.score_map.default_threshold
        vars(self).update(
            cascade=cascade,
            scale_factor=scale_factor,
            min_size=min_size,
            max_size=max_size,
            min_score=min_score,
            min_neighbors=min_neighbors if cascade.is_opencvs else min_neighbors or 0,
            max_tilt=float(max_tilt or 0),
            _scanner=Scanner(cascade),
        )

    @property
    def needs_colour(self) -> bool:
        """Whether the model reads colour, or makes its own grey. Others need only grey."""
        return self.cascade.family.needs_colour or self._is_as_opencv

    @property
    def _is_as_opencv(self) -> bool:
        return self.cascade.is_opencvs and self.min_neighbors is not None and not self.max_tilt

    def __call__(self, image: ImageSource, region: Region | None = None) -> Detections:
        """Search a file, bytes, a PIL image or an array, or only its `region`: x, y, width, height.

        Boxes are in pixels of the whole upright image.
        """
        whole = load_pixels(image, self.needs_colour, page=None)
        pixels, corner = _crop(whole, region)
        found = self._search_as_opencv(pixels) if self._is_as_opencv else self._search(pixels)
        size = whole.shape[1], whole.shape[0]
        return replace(found, boxes=found.boxes + np.array([*corner, 0, 0]), size=size)

    def _search_as_opencv(self, pixels: np.ndarray) -> Detections:
        factor = self.scale_factor or self.cascade.scan.scale_factor
        least, most = (self.min_size or 0, 0), (self.max_size or math.inf, math.inf)
        request = Request(factor, int(self.min_neighbors or 0), least, most)
        found = scored_search(self._scanner, to_grey(pixels), request)
        return found[found.scores >= self.min_score]

    def _search(self, pixels: np.ndarray) -> Detections:
        area = pixels.shape[0] * pixels.shape[1]
        if self.min_size and area * (self.cascade.box[2] / self.min_size) ** 2 > MAX_PIXELS:
            raise OptionError(
                f"--min-size {self.min_size:g} would enlarge the image past the limit of "
                f"{MAX_PIXELS // 10**6} megapixels"
            )
        return find_objects(
            self._scanner,
            pixels,
            scale_factor=self.scale_factor,
            min_size=self.min_size,
            max_size=self.max_size,
            min_neighbors=self.min_neighbors or 0,
            min_score=self.min_score,
            max_tilt=self.max_tilt,
        )

    def __reduce__(self) -> tuple:
        # An Executor sends the detector with every image, so each process keeps what it unpacked.
        return _unpack, (self._packed,)

    @cached_property
    def _packed(self) -> bytes:
        options = {item.name: getattr(self, item.name) for item in fields(self) if item.repr}
        return zlib.compress(pickle.dumps((self.cascade, options)), level=1)


def detect(image: ImageSource, *, region: Region | None = None, **options: Any) -> Detections:
    """Find faces in a path, PIL image or array. `options` are those of `Detector`."""
    return (Detector(**options) if options else _bundled_detector())(image, region)


def check_region(region: Region | None) -> None:
    """Raise OptionError unless `region` is None or a rectangle with some area."""
    if region is None:
        return
    if np.shape(region) != (4,) or not np.isfinite(np.array(region, float)).all():
        raise OptionError(f"--region must be four numbers X,Y,W,H, not {region}")
    if min(region[2:]) < 1:
        raise OptionError("--region must have a width and a height of at least 1")


@cache
def _bundled_detector() -> Detector:
    return Detector()


@lru_cache(maxsize=8)
def _unpack(packed: bytes) -> Detector:
    cascade, options = pickle.loads(zlib.decompress(packed))
    return Detector(cascade, **options)


def _check_range(option: str, value: float | None, least: float, most: float = math.inf) -> None:
    if value is None:
        return
    if not (isinstance(value, Real) and least <= float(value) <= most and float(value) < math.inf):
        bounds = f"of at least {least:g}" if most == math.inf else f"from {least:g} to {most:g}"
        raise OptionError(f"{option} must be a number {bounds}, not {value!r}")


def _crop(image: np.ndarray, region: Region | None) -> tuple[np.ndarray, tuple[int, int]]:
    """The part of `region` that is in the image, and its top left corner."""
    if region is None:
        return image, (0, 0)
    check_region(region)
    x, y, width, height = (round(float(number)) for number in region)
    left, top = max(x, 0), max(y, 0)
    part = image[top : max(y + height, 0), left : max(x + width, 0)]
    if not part.size:
        image_size = f"{image.shape[1]}x{image.shape[0]}"
        raise OptionError(f"--region {x},{y},{width},{height} is outside the {image_size} image")
    return part, (left, top)
