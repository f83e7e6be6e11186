"""The files that `--draw` and `--crops` write, and their names."""

import os
import re
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import count
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
from PIL import Image

from vjface.boxes import Detections
from vjface.formats.atomic import replacing
from vjface.formats.image_files import BatchFile, PictureFile, name_of
from vjface.formats.images import load_page
from vjface.formats.stamps import OUTPUT_NAME, output_kind, read_stamp, save_stamped, stamp_for
from vjface.report.drawing import CropShape, crop_box, draw_detections

# Leaves room for a counter and the ending within the usual 255 bytes.
_LONGEST_NAME_BYTES = 200


@dataclass(frozen=True)
class _Place:
    """Where one picture's drawings, or its crops, go. `stale` holds those of an earlier run."""

    folder: Path
    scratch: Path
    stamp: bytes
    stale: set[str]

    def save(self, picture: Image.Image, file_name: str) -> None:
        with replacing(self.folder / file_name, self.scratch) as scratch:
            save_stamped(picture, scratch, self.stamp)
        self.stale.discard(file_name)


@dataclass(frozen=True)
class PictureFiles:
    """Writes one input's NAME.boxes.jpg and NAME.crop1.jpg. What was not a JPEG becomes a PNG."""

    name: str
    places: dict[str, _Place]
    shape: CropShape

    def save(self, file: PictureFile, page: int, found: Mapping[str, Detections]) -> None:
        """Write a page's crops and drawing, upright. `found` has each model's boxes."""
        drawing, crops = self.places.get("boxes"), self.places.get("crop")
        boxes = [(np.array(one.box), one.angle) for each in found.values() for one in each]
        if not drawing and not boxes:
            return
        picture = load_page(file, page, "RGB")
        name = f"{self.name}.page{page}" if len(file) > 1 else self.name
        suffix = "jpg" if file.name.lower().endswith((".jpg", ".jpeg")) else "png"
        if crops:
            for number, (box, angle) in enumerate(boxes, 1):
                crop = crop_box(picture, box, self.shape, angle)
                crops.save(crop, f"{name}.crop{number}.{suffix}")
        if drawing:
            # Other formats' decoders go on using their picture, as the base of the next frame.
            picture = picture if picture.format in (None, "JPEG") else picture.copy()
            for index, (model, each) in enumerate(found.items()):
                draw_detections(picture, each, Path(model).stem if len(found) > 1 else "", index)
            drawing.save(picture, f"{name}.boxes.{suffix}")

    def remove_stale(self) -> None:
        """Remove what an earlier run made from the same input, and this one did not replace."""
        for place in self.places.values():
            for file_name in place.stale:
                (place.folder / file_name).unlink(missing_ok=True)


class PictureFolder:
    """The folder for one `kind` of picture, "boxes" or "crop"."""

    def __init__(self, path: Path, kind: str) -> None:
        self.path, self.kind = path, kind
        # Keys are in one case: Windows and macOS take names that differ only so for the same.
        self._earlier: dict[str, list[re.Match[str]]] = defaultdict(list)
        self._variants: dict[str, set[str]] = defaultdict(set)
        self._owners: dict[str, dict[bytes | None, list[str]]] = {}

    def holds(self, path: str) -> bool:
        """Whether this file, or the one that it links to, is what an earlier run left here."""
        file = Path(os.path.realpath(path))
        return output_kind(str(file)) == self.kind and file.parent == self.path.resolve()

    @contextmanager
    def opened(self) -> Iterator[None]:
        """Make the folder, and afterwards remove what a stopped worker left half written."""
        self.path.mkdir(parents=True, exist_ok=True)
        for file in self.path.iterdir():
            if match := OUTPUT_NAME.fullmatch(file.name):
                name = match["name"]
                self._earlier[name.casefold()].append(match)
                for base in (name, re.sub(r"-\d+$", "", name)):
                    self._variants[base.casefold()].add(name)
        with TemporaryDirectory(prefix=".vjface-", dir=self.path) as scratch:
            self._scratch = Path(scratch)
            yield

    def stamps(self, name: str) -> set[bytes | None]:
        """Whose files have this name. None stands for any that vjface did not write."""
        return {read_stamp(self.path / file[0]) for file in self._earlier.get(name.casefold(), [])}

    def names_by_stamp(self, base: str) -> dict[bytes | None, list[str]]:
        """Who has this name, and those made of it and a number."""
        if variants := self._variants.pop(key := base.casefold(), None):
            owners = self._owners[key] = defaultdict(list)
            for name in sorted(variants):
                for stamp in self.stamps(name):
                    owners[stamp].append(name)
        return self._owners.get(key, {})

    def place(self, name: str, stamp: bytes) -> _Place:
        stale = {
            file[0] for file in self._earlier.get(name.casefold(), []) if file["kind"] == self.kind
        }
        return _Place(self.path, self._scratch, stamp, stale)


class PictureNames:
    """Gives each input its stem. If another picture has that, adds its folder, then a number."""

    def __init__(self, folders: Sequence[PictureFolder], shape: CropShape) -> None:
        self._folders, self._shape = folders, shape
        self._taken: set[str] = set()
        # Each number is tried once, however many inputs share a name.
        self._numbers: dict[str, Iterator[int]] = defaultdict(lambda: count(2))

    def files_for(self, source: BatchFile) -> PictureFiles:
        stamped = [(folder, stamp_for(source, folder.path)) for folder in self._folders]
        name = next(
            choice
            for choice in self._choices(source, stamped)
            if choice.casefold() not in self._taken
            and all(folder.stamps(choice) <= {stamp} for folder, stamp in stamped)
        )
        self._taken.add(name.casefold())
        places = {folder.kind: folder.place(name, stamp) for folder, stamp in stamped}
        return PictureFiles(name, places, self._shape)

    def _choices(
        self, source: BatchFile, stamped: list[tuple[PictureFolder, bytes]]
    ) -> Iterator[str]:
        file = Path(name_of(source)).absolute()
        longer = _usable(f"{file.stem}-{file.parent.name}")
        # An input keeps the name that it had, or its old crops would stay beside the new.
        for folder, stamp in stamped:
            yield from folder.names_by_stamp(longer).get(stamp, [])
        yield from (_usable(file.stem), longer)
        for number in self._numbers[longer.casefold()]:
            yield f"{longer}-{number}"


def _usable(name: str) -> str:
    """Short enough, and not to be taken for a page of another picture."""
    short = os.fsencode(name)[:_LONGEST_NAME_BYTES].decode(errors="ignore")
    return re.sub(r"(?i)\.(page\d+)$", r"-\1", short) or "image"
