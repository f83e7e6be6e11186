"""Large arrays that worker processes share through temporary files, without copies."""

import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from math import prod
from pathlib import Path
from typing import NamedTuple

import numpy as np

_mapped: dict[Path, np.ndarray] = {}


class SharedArray(NamedTuple):
    """A handle that is cheap to pickle. Every process sees the same `array`."""

    path: Path
    shape: tuple[int, ...]
    dtype: type

    @property
    def array(self) -> np.ndarray:
        if self.path not in _mapped:
            _mapped[self.path] = np.asarray(np.memmap(self.path, np.uint8, "r+"))
        return np.ndarray(self.shape, self.dtype, _mapped[self.path])

    def resized(self, *shape: int) -> SharedArray:
        """The same memory as an array of another shape, which must be no larger."""
        return self._replace(shape=shape)


class Scratch:
    """Makes shared arrays, and other files, in one folder."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self.paths: list[Path] = []

    def file(self, suffix: str) -> Path:
        """A path that is not yet in use."""
        self.paths.append(self._folder / f"{len(self.paths)}{suffix}")
        return self.paths[-1]

    def zeros(self, shape: tuple[int, ...], dtype: type) -> SharedArray:
        path = self.file(".bin")
        block = bytes(1 << 20)
        # Written out, so that a full disk is an error here, and not a crash on first use.
        with path.open("wb") as file:
            for _ in range(prod(shape) * np.dtype(dtype).itemsize // len(block) + 1):
                file.write(block)
        return SharedArray(path, shape, dtype)


@contextmanager
def scratch_space() -> Iterator[Scratch]:
    """A Scratch whose arrays are removed on leaving."""
    with tempfile.TemporaryDirectory(prefix="vjface-", ignore_cleanup_errors=True) as folder:
        scratch = Scratch(Path(folder))
        try:
            yield scratch
        finally:
            for path in scratch.paths:
                _mapped.pop(path, None)
