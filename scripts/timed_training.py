"""`vjface train` as a process, with its time and memory. Needs Linux."""

import subprocess
import sys
import time
from contextlib import suppress

import psutil


def timed_training(*words: object) -> tuple[float, float]:
    """Seconds, and peak MB for the process and its workers, with shared pages counted once."""
    command = [sys.executable, "-m", "vjface", "train", *map(str, words)]
    start, peak = time.perf_counter(), 0
    process = psutil.Popen(command)
    while process.poll() is None:
        with suppress(psutil.Error):
            family = [process, *process.children(recursive=True)]
            peak = max(peak, sum(member.memory_full_info().pss for member in family))
        with suppress(psutil.TimeoutExpired):
            process.wait(1)
    if process.returncode:
        raise subprocess.CalledProcessError(process.returncode, command)
    return time.perf_counter() - start, peak / 2**20
