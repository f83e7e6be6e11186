"""vjface where it is not a folder of files."""

import os
import pkgutil
import runpy
import shutil
import sys
import tomllib
from pathlib import Path

from tests.photographs import ASTRONAUT, ROOT, run_process


def test_the_bundled_model_loads_from_a_zip_file(tmp_path):
    archive = shutil.make_archive(tmp_path / "lib", "zip", ROOT, "vjface")
    program = f"import vjface; print(vjface.__file__, len(vjface.detect({str(ASTRONAUT)!r})))"
    environment = os.environ | {"PYTHONPATH": archive}
    result = run_process([sys.executable, "-c", program], cwd=tmp_path, env=environment)
    assert result.stdout == f"{archive}/vjface/__init__.py 1\n", result.stderr


def test_pyinstallers_entry_point_leads_to_the_bundled_model():
    project = tomllib.loads((ROOT / "pyproject.toml").read_text("utf-8"))["project"]
    (folder,) = pkgutil.resolve_name(project["entry-points"]["pyinstaller40"]["hook-dirs"])()
    ((source, target),) = runpy.run_path(str(Path(folder, "hook-vjface.py")))["datas"]
    assert (Path(source, "face.json").is_file(), target) == (True, "vjface/models")
