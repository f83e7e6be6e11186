"""What is saved after each stage: a usable model, and all that `--resume` needs."""

import json
import os
import sqlite3
import zipfile
from collections.abc import Iterator
from contextlib import closing, contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np

from vjface.cascade import Cascade
from vjface.errors import OptionError, VjfaceError
from vjface.formats.atomic import replacing
from vjface.formats.folders import AnyPath
from vjface.formats.model_json import from_json, to_json
from vjface.formats.models import load_model, save_model
from vjface.training.data.mining import Negatives
from vjface.training.options import flag


@dataclass
class State:
    """Training between two stages.

    reaches: (N,) mask of the `negatives` that pass every stage.
    pass_rate: about this share of all background windows does.
    suspects: for each background, the suspicion that the stages so far have cast on it.
    gaps: after each stage, how far held-out objects stood out from held-out pictures.
    """

    cascade: Cascade
    negatives: Negatives
    reaches: np.ndarray
    pass_rate: float = 1
    suspects: dict[str, int] = field(default_factory=dict)
    gaps: list[float] = field(default_factory=list)


class Checkpoint:
    """NAME.partial.json and NAME.partial.npz, beside the output NAME.json."""

    def __init__(self, output: AnyPath) -> None:
        """Raises VjfaceError now if the model could not be written later."""
        self.output = Path(output)
        if self.output.is_dir():
            raise OptionError(f"-o {output}: is a folder; name a file, such as model.json")
        if not self.output.parent.is_dir():
            raise VjfaceError(f"-o {output}: the folder {self.output.parent} does not exist")
        if not os.access(self.output.parent, os.W_OK):
            raise VjfaceError(f"-o {output}: cannot write in the folder {self.output.parent}")
        if self.output.is_file() and not os.access(self.output, os.W_OK):
            raise VjfaceError(f"-o {output}: the file is read-only")
        if self.output.is_file() and self.output.stat().st_size:
            try:
                load_model(self.output)
            except VjfaceError:
                raise OptionError(
                    f"-o {output}: would overwrite a file that is not a model"
                ) from None
        self.model_path = self.output.with_name(f"{self.output.stem}.partial.json")
        self._state_path = self.model_path.with_suffix(".npz")

    @contextmanager
    def claimed(self, resume: bool) -> Iterator[None]:
        """Hold the output for a block, unless another run holds it or has left work unfinished."""
        lock = self.model_path.with_suffix(".lock")
        # Of the standard library's locks, only SQLite's is on every system and freed by a kill.
        with closing(sqlite3.connect(lock, timeout=0)) as holder:
            try:
                holder.executescript("PRAGMA journal_mode = OFF; BEGIN EXCLUSIVE")
            except sqlite3.Error as error:
                raise VjfaceError(
                    f"-o {self.output}: another training is writing this model; choose another name"
                ) from error
            try:
                if self._state_path.exists() and not resume:
                    raise VjfaceError(
                        f"{self._state_path} holds an unfinished training: add --resume to go on "
                        f"with it; to start afresh, delete that file or choose another -o"
                    )
                yield
            finally:
                holder.close()
                lock.unlink(missing_ok=True)

    def save(self, state: State, settings: dict[str, Any]) -> None:
        # The state has its own copy of the model, so a kill between the two writes is harmless.
        notes = {"settings": settings, "rest": [state.pass_rate, state.suspects, state.gaps]}
        with replacing(self._state_path) as scratch:
            np.savez(
                scratch,
                model=to_json(state.cascade).encode(),
                notes=json.dumps(notes).encode(),
                patches=state.negatives.patches,
                scores=state.negatives.scores,
                reaches=state.reaches,
            )
        save_model(state.cascade, self.model_path)

    def load(self, settings: dict[str, Any]) -> State | None:
        """The saved state, if any. Refuses one that was saved with other data or options."""
        if not self._state_path.exists():
            return None
        try:
            with np.load(self._state_path, allow_pickle=False) as saved:
                notes = json.loads(saved["notes"].item())
                cascade = from_json(saved["model"].item().decode(), str(self._state_path))
                negatives = Negatives(saved["patches"], saved["scores"])
                state = State(cascade, negatives, saved["reaches"], *notes["rest"])
        except (ValueError, KeyError, EOFError, zipfile.BadZipFile) as error:
            raise VjfaceError(
                f"{self._state_path}: damaged, or from another version; delete it to start afresh"
            ) from error
        for name, value in json.loads(json.dumps(settings)).items():
            if notes["settings"].get(name) != value:
                raise VjfaceError(
                    f"cannot resume: {flag(name)} differs from the run saved in {self._state_path}"
                )
        return state

    def finish(self, cascade: Cascade) -> None:
        save_model(cascade, self.output)
        self.model_path.unlink(missing_ok=True)
        self._state_path.unlink(missing_ok=True)
