"""Which class is meant: by `--class` in the truth, and by a detector's labels."""

import unicodedata
from collections.abc import Sequence
from typing import NamedTuple

from vjface.errors import OptionError, VjfaceError
from vjface.formats.annotations.table import BoxTable, listed


class Classes(NamedTuple):
    """The truth's `names`, the name that each id stands for, and the `chosen` name."""

    names: frozenset[str]
    name_of_id: dict[str, str]
    chosen: str | None

    def meaning(self, label: str) -> str:
        """A name goes before an id that is spelled the same, and both before a loose spelling."""
        if label in self.names:
            return label
        alike = (name for name in sorted(self.names) if _loose(name) == _loose(label))
        return self.name_of_id.get(label) or next(alike, label)


def _loose(label: str) -> str:
    """One spelling for "cat", "Cat" and "cat.", as people type them. "A" and "a" stay apart."""
    plain = " ".join(unicodedata.normalize("NFKC", label).rstrip(".").split())
    return plain.casefold() if len(plain) > 1 else label


def choose_class(tables: Sequence[BoxTable], asked: str | None) -> Classes:
    labels = sorted({name for table in tables for name in table.labels})
    name_of_id = {id_: name for table in tables for id_, name in table.label_of_id.items()}
    # Classes that a data set declares are distinct, however alike their names.
    names = {_loose(name): name for name in [*labels, *name_of_id.values()]}
    classes = Classes(frozenset([*names.values(), *name_of_id.values()]), name_of_id, None)
    used = sorted(set(map(classes.meaning, labels)))
    choices = f"{tables[0].path} has the classes {listed(used)}"
    if asked is None:
        if len(used) > 1:
            raise OptionError(f"{choices}: choose one with --class")
        return classes._replace(chosen=next(iter(used), None))
    chosen = classes.meaning(str(asked))
    if used and chosen not in used:
        declared = f"{chosen!r} is declared but has no box; " if chosen in classes.names else ""
        raise OptionError(f"--class {asked}: {declared}{choices}")
    for table in tables:
        _check_class_applies(table, chosen)
    return classes._replace(chosen=chosen)


def _check_class_applies(table: BoxTable, chosen: str) -> None:
    if len(table) and not table.labels:
        if table.unread_columns:
            raise OptionError(
                f"--class {chosen}: {table.path} has no class column; "
                f"if it is among {listed(list(table.unread_columns))}, rename that to 'class'"
            )
        table.notes.append(f"{table.path} names no classes, so all its boxes count as {chosen!r}")


def labels_to_score(table: BoxTable, classes: Classes) -> list[str]:
    """The detections' labels for the truth's class; none if they hold only its other classes."""
    words = {name for name in classes.names if not name.isdecimal()}
    for heading, values in () if table.labels else table.unread_columns.items():
        if values & words and values - {classes.chosen, ""}:
            raise VjfaceError(f"{table.path}: {heading!r} holds classes; rename it to 'class'")
    numbered = all(label.isdecimal() and label not in classes.names for label in table.labels)
    if (table.labels_are_ids or numbered) and classes.name_of_id:
        meaning = _meaning_of_ids(table, classes)
    else:
        meaning = {label: classes.meaning(label) for label in table.labels}
    if labels := [label for label, name in meaning.items() if name == classes.chosen]:
        return labels
    if set(meaning.values()) <= classes.names and len(classes.names) > 1:
        if meaning:
            table.notes.append(f"{table.path} has no box of the class {classes.chosen!r}")
        return []
    if len(meaning) > 1:
        raise OptionError(
            f"{table.path} has the classes or models {listed(sorted(meaning))}, and none is the "
            "truth's class: keep one, or if the truth has no classes, choose it with --class"
        )
    # A detector of one class need not call it what the truth does.
    return list(meaning)


def _meaning_of_ids(table: BoxTable, classes: Classes) -> dict[str, str]:
    """Some detectors count the classes from 0 where the truth counts from 1."""
    declared = classes.name_of_id
    # YOLO's labels, whose reader finds the folder, always do.
    if "0" in declared or not ("0" in table.labels or table.folder):
        return {id_: declared.get(id_, f"id {id_}") for id_ in table.labels}
    shifted = {str(n): declared.get(str(n + 1), "") for n in range(len(declared))}
    if list(table.labels) == ["0"] and len(declared) == 1:
        return {"0": next(iter(declared.values()))}
    # Ids that are all 0 may also be those of a detector that knows only the chosen class.
    in_doubt = list(table.labels) == ["0"] and shifted["0"] != classes.chosen
    if in_doubt or not all(shifted.values()) or not table.labels.keys() <= shifted.keys():
        raise VjfaceError(
            f"{table.path}: counts categories from 0, which the truth does not declare; "
            f"give the detections the truth's ids, {listed(list(declared))}"
        )
    table.notes.append(f"{table.path} counts categories from 0 and the truth from 1: added 1")
    return {id_: shifted[id_] for id_ in table.labels}
