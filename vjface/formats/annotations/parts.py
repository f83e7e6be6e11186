"""The parts of a data set: which names mean training, validation and test, and which to read."""

import re
from collections.abc import Collection, Sequence
from functools import lru_cache
from typing import Literal, get_args

Part = Literal["train", "validation", "test"]
PARTS: tuple[Part, ...] = get_args(Part)

# What is held out comes first, and so wins in a name that has two of these words.
_WORDS: dict[Part, str] = {
    "test": "test|testing|holdout|heldout",
    "validation": "val|valid|validation|validate|dev|eval|evaluation",
    "train": "train|training|trainval",
}
_ANY_WORD = "|".join(_WORDS.values())
_PLAIN_NAME = re.compile(rf"(obj_)?({_ANY_WORD})[-_ ]?(\d+|data|set|images|labels)?", re.IGNORECASE)


@lru_cache(maxsize=1024)
def part_named(name: str) -> Part | None:
    """What a folder, file or subset holds, as in "val2017" or "instances_Train"."""
    words = "_".join(re.findall(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])", name)).lower()
    words = words.replace("train_val", "trainval")
    for part, pattern in _WORDS.items():
        if re.search(rf"(^|_)({pattern})(set|data|images)?(_|$)", words):
            return part
    return None


def part_position(folders: Sequence[str]) -> int | None:
    """Which of these nested folders is a part. A plain name wins: my_test_set/train is training."""
    named = [index for index, name in enumerate(folders) if part_named(name)]
    plain = [index for index in named if _PLAIN_NAME.fullmatch(folders[index])]
    return next(iter(plain + named), None)


def is_held_out(name: str) -> bool:
    return part_named(name) in ("validation", "test")


def choose_parts(names: Collection[str], part: Part | None) -> set[str]:
    """Those of a data set's parts that serve as `part`. "" stands for images in no part."""
    kinds = {part_named(name) for name in names}
    if part is None or kinds <= {None}:
        return set(names)
    if part == "train" and not ("train" in kinds and any(map(is_held_out, names))):
        return {name for name in names if not is_held_out(name)}
    return {name for name in names if part_named(name) == part}
