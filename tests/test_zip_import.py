import os
import shutil
import sys

from tests.photographs import ASTRONAUT, ROOT, run_process


def test_the_bundled_model_loads_from_a_zip_file(tmp_path):
    archive = shutil.make_archive(tmp_path / "lib", "zip", ROOT, "vjface")
    program = f"import vjface; print(vjface.__file__, len(vjface.detect({str(ASTRONAUT)!r})))"
    environment = os.environ | {"PYTHONPATH": archive}
    result = run_process([sys.executable, "-c", program], cwd=tmp_path, env=environment)
    assert result.stdout == f"{archive}/vjface/__init__.py 1\n", result.stderr
