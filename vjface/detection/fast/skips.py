"""The windows that OpenCV passes over: after a first-stage reject, it skips one place."""

import numpy as np


def skipped(rejected: np.ndarray, windows: np.ndarray | None, count: int) -> np.ndarray:
    """From the mask of rejects among some of `count` windows in a row, that of the skipped.

    A skipped window causes no skip, so they alternate along a run of rejects. One subtraction of
    long integers carries a run's parity to its end, as simdjson does for runs of backslashes.
    """
    if windows is not None:
        every = np.zeros(count, bool)
        every[windows] = rejected
        return skipped(every, None, count).take(windows)
    size = count // 8 + 1
    bits = int.from_bytes(np.packbits(rejected, bitorder="little").tobytes(), "little")
    odd = int.from_bytes(b"\xaa" * size)
    packed = (((bits << 1 | odd) - bits) ^ odd ^ bits).to_bytes(size, "little")
    return np.unpackbits(np.frombuffer(packed, np.uint8), count=count, bitorder="little").view(bool)
