"""Open and save a model, as vjface JSON or OpenCV XML."""

import os
from importlib.resources import files
from pathlib import Path
lazy from importlib.resources.abc import Traversable

from vjface.cascade import Cascade
from vjface.errors import VjfaceError
from vjface.formats.atomic import replacing
from vjface.formats.model_checks import MAX_FILE_BYTES
from vjface.formats.model_json import from_json, to_json
from vjface.formats.opencv_files import found_path
lazy from vjface.formats.opencv_xml_reader import from_xml
lazy from vjface.formats.opencv_xml_writer import to_xml

# Not a path: the package may be in a zip file.
BUNDLED_MODEL = files("vjface") / "models" / "face.json"
_BUNDLED_FOR_OPENCV = files("vjface") / "models" / "face-haar.json"

_SIZE_LIMIT = f"the limit of {MAX_FILE_BYTES // 2**20} MiB for a model"


def load_model(path: str | os.PathLike[str] | None = None, *, as_opencv: bool = False) -> Cascade:
    """Read and check a model, or the bundled one. The content tells JSON from XML.

    One of OpenCV's own cascades is looked up by its name, if `path` is missing. `as_opencv`
    passes over the vjface settings in an exported file, as OpenCV does.
    """
    return _read(BUNDLED_MODEL if path is None else found_path(Path(path)), as_opencv)


def for_opencv(cascade: Cascade) -> Cascade:
    """The cascade, or in place of the bundled one, whose looks OpenCV lacks, its Haar companion."""
    return _read(_BUNDLED_FOR_OPENCV) if cascade.looks and cascade == load_model() else cascade


def _read(source: Traversable, as_opencv: bool = False) -> Cascade:
    try:
        with source.open("rb") as file:
            content = file.read(MAX_FILE_BYTES + 1)
    except OSError as error:
        raise VjfaceError(f"{source}: cannot read the model: {error.strerror}") from error
    if len(content) > MAX_FILE_BYTES:
        raise VjfaceError(f"{source}: larger than {_SIZE_LIMIT}")

    text = content.decode("utf-8-sig", errors="replace").lstrip()
    if text.startswith("{"):
        return from_json(text, str(source))
    if text.startswith("<"):
        return from_xml(text, str(source), as_opencv)
    raise VjfaceError(f"{source}: not a model: expected vjface JSON or OpenCV XML, in UTF-8")


def save_model(cascade: Cascade, path: str | os.PathLike[str]) -> None:
    """Write OpenCV XML if `path` ends in .xml, and otherwise vjface JSON. All or nothing."""
    text = to_json(for_opencv(cascade) if is_xml_name(path) else cascade)
    # Reading it back ensures that no file is written which would not open.
    checked = from_json(text, str(path))
    if is_xml_name(path):
        text = to_xml(checked, str(path))
    if len(text) > MAX_FILE_BYTES:
        raise VjfaceError(f"{path}: would be larger than {_SIZE_LIMIT}")
    with replacing(path) as scratch:
        scratch.write_bytes(text.encode("ascii"))


def is_xml_name(path: str | os.PathLike[str]) -> bool:
    """Whether `save_model` writes OpenCV XML to this path."""
    return Path(path).suffix.lower() == ".xml"
