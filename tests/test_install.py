"""vjface installed as users install it, and run outside the checkout. Needs a package index."""

import os
import re
import shutil
import sys
import sysconfig
from pathlib import Path

import pytest

from tests.photographs import ASTRONAUT, ROOT, run_process

pytestmark = pytest.mark.slow

# As on Windows and macOS, whatever this system's default is.
SPAWN = "import multiprocessing; multiprocessing.set_start_method('spawn', force=True)\n"
HAS_LIBPYTHON = any(Path(sysconfig.get_config_var("LIBDIR")).glob("libpython3.*"))


def succeed(*command, **options):
    result = run_process(command, **options)
    assert result.returncode == 0, result.stderr
    return result.stdout


def wheel(folder):
    succeed(sys.executable, "-m", "pip", "wheel", "--no-deps", "--wheel-dir", folder, ROOT)
    return next(folder.glob("*.whl"))


def install_and_use(folder, requirement):
    succeed(sys.executable, "-m", "venv", folder / "venv")
    programs = folder / "venv" / "bin"
    succeed(programs / "python", "-m", "pip", "install", requirement)
    (packages,) = (folder / "venv" / "lib").glob("python*/site-packages")
    assert (packages / "vjface" / "py.typed").exists()
    (packages / "spawn.pth").write_text(SPAWN)
    shutil.copytree(ROOT / "data", folder / "data")
    succeed(sys.executable, ROOT / "scripts" / "demo_faces.py", folder / "faces")

    def vjface(arguments):
        environment = {name: value for name, value in os.environ.items() if name != "PYTHONPATH"}
        return succeed(programs / "vjface", *arguments.split(), cwd=folder, env=environment)

    assert re.search(r"astronaut\.jpg +\d", vjface("detect data/photos --jobs 2 --draw drawn"))
    vjface("train --faces faces --non-faces data/backgrounds --max-stages 2 --jobs 2 -o m.json")
    vjface("eval --model m.json --truth data/boxes.csv --jobs 2 -o report")
    assert Path(folder, "report", "rp.png").exists()


def test_a_wheel(tmp_path):
    install_and_use(tmp_path, wheel(tmp_path))


@pytest.mark.skipif(not HAS_LIBPYTHON, reason="PyInstaller needs Python's shared library")
def test_a_frozen_program(tmp_path):
    succeed(sys.executable, "-m", "venv", tmp_path / "venv")
    python = tmp_path / "venv" / "bin" / "python"
    alone = {"cwd": tmp_path, "env": os.environ | {"PYTHONPATH": ""}}
    succeed(python, "-m", "pip", "install", "pyinstaller", wheel(tmp_path), **alone)
    (tmp_path / "app.py").write_text(
        f"import vjface; print(len(vjface.detect({str(ASTRONAUT)!r})))"
    )
    succeed(python, "-m", "PyInstaller", "app.py", **alone)
    assert succeed(tmp_path / "dist" / "app" / "app", **alone) == "1\n"


def test_a_git_url(tmp_path):
    install_and_use(tmp_path, f"git+{ROOT.as_uri()}")
