"""A speed trick for Dask's workers, which tell glibc to hand freed memory straight back.

Every temporary array then has to be mapped and zeroed afresh, which takes longer than the search.
"""

import os
from collections.abc import Iterator
from contextlib import contextmanager
lazy import ctypes
lazy import platform

# mallopt's parameters, and glibc's own range for the size above which a block is mapped.
_TRIM_THRESHOLD, _MMAP_THRESHOLD = -1, -3
_LEAST_MAPPED, _MOST_MAPPED = 128 << 10, 32 << 20


@contextmanager
def reusing_memory() -> Iterator[None]:
    """Within the block, let glibc keep freed memory as it does in any other process."""
    trim = os.environ.get("MALLOC_TRIM_THRESHOLD_", "")
    if not trim.isdecimal() or platform.libc_ver()[0] != "glibc":
        yield
        return
    mallopt = ctypes.CDLL(None).mallopt
    mallopt(_MMAP_THRESHOLD, _MOST_MAPPED)
    mallopt(_TRIM_THRESHOLD, 2 * _MOST_MAPPED)
    try:
        yield
    finally:
        mallopt(_MMAP_THRESHOLD, int(os.environ.get("MALLOC_MMAP_THRESHOLD_", _LEAST_MAPPED)))
        mallopt(_TRIM_THRESHOLD, int(trim))
