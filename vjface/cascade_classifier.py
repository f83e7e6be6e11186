"""A stand-in for `cv2.CascadeClassifier`, with its names, arguments and results."""

import math
import pickle
import zlib
from collections.abc import Sequence
from functools import lru_cache
from numbers import Integral, Real

import numpy as np

from vjface.detection.opencv.levels import Size, to_grey
from vjface.detection.opencv.own_models import search_own_model
from vjface.detection.opencv.search import Found, Request, search
from vjface.detection.scan import Scanner
from vjface.errors import OptionError
from vjface.formats.folders import AnyPath
from vjface.formats.models import load_model

# As in OpenCV, a result with nothing in it is an empty tuple.
type Result = np.ndarray | tuple[()]
type SizeArgument = Sequence[float] | None

# The count of pyramid levels grows without bound as the factor nears 1.
_MIN_SCALE_FACTOR = 1.0001


class CascadeClassifier:
    """Runs an OpenCV Haar or LBP cascade, a vjface model, or with no file the bundled face model.

    A cascade in XML gives OpenCV's boxes. Unlike OpenCV, a file that cannot be loaded raises
    VjfaceError at once. One object can be shared between threads, and pickled.
    """

    def __init__(self, filename: AnyPath | None = None) -> None:
        self._packed: bytes | None = None
        self._scanner = _bundled() if filename is None else _loaded(filename)

    def load(self, filename: AnyPath) -> bool:
        """Run another file from now on. If it cannot be loaded, raises and keeps the old one."""
        self._scanner, self._packed = _loaded(filename), None
        return True

    def empty(self) -> bool:
        """False: there is always a model."""
        return False

    def getOriginalWindowSize(self) -> tuple[int, int]:
        """The window's width and height."""
        return self._scanner.cascade.window

    def getFeatureType(self) -> int:
        """1 for LBP features, and 0 for sums of rectangles."""
        return int(self._scanner.cascade.family.by_codes)

    def isOldFormatCascade(self) -> bool:
        """False: as in OpenCV 4, the old layout is converted on loading."""
        return False

    def detectMultiScale(
        self,
        image: np.ndarray,
        scaleFactor: float = 1.1,
        minNeighbors: int = 3,
        flags: int = 0,
        minSize: SizeArgument = None,
        maxSize: SizeArgument = None,
    ) -> Result:
        """(N, 4) int32 boxes in a uint8 grey, BGR or BGRA image. OpenCV 4 ignores `flags` too."""
        return _result(self._search(image, scaleFactor, minNeighbors, minSize, maxSize).boxes)

    def detectMultiScale2(
        self,
        image: np.ndarray,
        scaleFactor: float = 1.1,
        minNeighbors: int = 3,
        flags: int = 0,
        minSize: SizeArgument = None,
        maxSize: SizeArgument = None,
    ) -> tuple[Result, Result]:
        """The boxes, and the (N,) int32 count of windows in each."""
        found = self._search(image, scaleFactor, minNeighbors, minSize, maxSize)
        return _result(found.boxes), _result(found.counts)

    def detectMultiScale3(
        self,
        image: np.ndarray,
        scaleFactor: float = 1.1,
        minNeighbors: int = 3,
        flags: int = 0,
        minSize: SizeArgument = None,
        maxSize: SizeArgument = None,
        outputRejectLevels: bool = False,
    ) -> tuple[Result, Result, Result]:
        """The boxes and, with `outputRejectLevels`, the stages that each passed and its weight.

        A weight is the best last-stage sum in the box, or for a vjface model the box's score.
        """
        found = self._search(image, scaleFactor, minNeighbors, minSize, maxSize)
        if not outputRejectLevels:
            return _result(found.boxes), (), ()
        levels = np.full(len(found.boxes), len(self._scanner.cascade.stages), np.int32)
        return _result(found.boxes), _result(levels), _result(found.weights)

    def _search(
        self,
        image: np.ndarray,
        factor: float,
        neighbors: int,
        least: SizeArgument,
        most: SizeArgument,
    ) -> Found:
        if not (isinstance(factor, Real) and float(factor) >= _MIN_SCALE_FACTOR):
            raise OptionError(f"scaleFactor must be at least {_MIN_SCALE_FACTOR}, not {factor!r}")
        if not isinstance(neighbors, Integral):
            raise OptionError(f"minNeighbors must be a whole number, not {neighbors!r}")
        largest = _size("maxSize", most)
        limit = largest if all(largest) else (math.inf, math.inf)
        request = Request(float(factor), int(neighbors), _size("minSize", least), limit)
        scanner, pixels = self._scanner, _grey_or_rgb(image)
        if pixels.ndim == 3 and not scanner.cascade.family.needs_colour:
            pixels = to_grey(pixels)
        return (search if scanner.cascade.is_opencvs else search_own_model)(
            scanner, pixels, request
        )

    def __getstate__(self) -> tuple[bytes, dict]:
        # An Executor sends the classifier with every image, so each process keeps what it unpacked.
        self._packed = self._packed or zlib.compress(pickle.dumps(self._scanner.cascade), level=1)
        return self._packed, {name: item for name, item in vars(self).items() if name != "_scanner"}

    def __setstate__(self, state: tuple[bytes, dict]) -> None:
        vars(self).update(state[1], _scanner=_unpacked(state[0]))


def _loaded(filename: AnyPath) -> Scanner:
    return Scanner(load_model(filename, as_opencv=True))


@lru_cache(maxsize=1)
def _bundled() -> Scanner:
    return Scanner(load_model())


@lru_cache(maxsize=8)
def _unpacked(packed: bytes) -> Scanner:
    return Scanner(pickle.loads(zlib.decompress(packed)))


def _grey_or_rgb(image: np.ndarray | None) -> np.ndarray:
    # OpenCV takes None, as from a camera that has stopped, for an empty image.
    pixels = np.empty((0, 0), np.uint8) if image is None else np.asarray(image)
    if (
        pixels.dtype != np.uint8
        or pixels.ndim < 2
        or pixels.shape[2:] not in ((), (1,), (3,), (4,))
    ):
        raise OptionError(
            f"the image must be a uint8 grey, BGR or BGRA array, not {pixels.dtype} {pixels.shape}"
        )
    if pixels.ndim == 2:
        return pixels
    return pixels[..., 0] if pixels.shape[2] == 1 else pixels[..., 2::-1]


def _size(name: str, size: SizeArgument) -> Size:
    try:
        width, height = (0, 0) if size is None or not len(size) else size
        if math.isfinite(width + height):
            return float(width), float(height)
    except TypeError, ValueError:
        pass
    raise OptionError(f"{name} must be a width and a height, not {size!r}")


def _result(values: np.ndarray) -> Result:
    return values if len(values) else ()
