"""Where OpenCV's packages put its standard cascades. vjface neither ships nor downloads them."""

import sys
from collections.abc import Iterator
from importlib.machinery import PathFinder
from pathlib import Path, PureWindowsPath

from vjface.errors import VjfaceError

_HAAR = """eye eye_tree_eyeglasses frontalcatface frontalcatface_extended frontalface_alt
frontalface_alt2 frontalface_alt_tree frontalface_default fullbody lefteye_2splits
licence_plate_rus_16stages license_plate_rus_16stages lowerbody profileface righteye_2splits
russian_plate_number smile upperbody"""
_LBP = "frontalcatface frontalface frontalface_improved profileface silverware"
STANDARD_NAMES = frozenset(
    f"{kind}cascade_{name}.xml"
    for kind, names in (("haar", _HAAR), ("lbp", _LBP))
    for name in names.split()
)

_PREFIXES = (sys.prefix, "/usr/local", "/usr", "/opt/homebrew")
# This leaves an installed OpenCV alone. Double quotes suit every shell.
_PIP_COMMAND = 'pip install --no-deps --target opencv4 "opencv-python-headless<5"'
_PIP_FOLDER = "opencv4/cv2/data"


def found_path(path: Path) -> Path:
    """`path` itself, unless it is missing and has the name of one of OpenCV's own cascades."""
    name = PureWindowsPath(path).name
    if name not in STANDARD_NAMES or path.exists():
        return path
    # OpenCV has spelt one name both ways.
    spellings = [name, name.replace("licence", "license"), name.replace("license", "licence")]
    for folder in _folders(name.partition("_")[0] + "s"):
        for spelling in spellings:
            if (folder / spelling).is_file():
                return folder / spelling
    if name.startswith("haar"):
        advice = f"run `{_PIP_COMMAND}`, then use {_PIP_FOLDER}/{spellings[1]}"
    else:
        advice = (
            f"run `sudo apt install opencv-data`, then use /usr/share/opencv4/lbpcascades/{name}; "
            "without apt, copy it from data/lbpcascades in OpenCV 4's source"
        )
    raise VjfaceError(f"{path}: no such file, here or where OpenCV keeps it. To get it, {advice}")


def _folders(kind: str) -> Iterator[Path]:
    # Importing cv2 to ask it would take longer than loading the cascade.
    if spec := PathFinder.find_spec("cv2"):
        yield from (Path(package, "data") for package in spec.submodule_search_locations or ())
    yield Path(_PIP_FOLDER)
    yield from (Path(prefix, "share", "opencv4", kind) for prefix in _PREFIXES)
    yield Path(sys.prefix, "Library", "etc", kind)  # Conda on Windows.
