import os
import platform
import sys

import pytest

from tests.photographs import ROOT, run_process

PROGRAM = """
import resource
from vjface.allocator import reusing_memory

def page_faults():
    before = resource.getrusage(resource.RUSAGE_SELF).ru_minflt
    for _ in range(100):
        b"x" * 1_000_000
    return resource.getrusage(resource.RUSAGE_SELF).ru_minflt - before

with reusing_memory():
    print(page_faults())
"""


@pytest.mark.skipif(platform.libc_ver()[0] != "glibc", reason="the setting is glibc's")
def test_memory_is_reused_under_dasks_setting():
    environment = os.environ | {"MALLOC_TRIM_THRESHOLD_": "65536"}
    outside = PROGRAM.replace("with reusing_memory():", "if True:")
    few, many = (
        int(run_process([sys.executable, "-c", program], cwd=ROOT, env=environment).stdout)
        for program in (PROGRAM, outside)
    )
    assert few * 10 < many
