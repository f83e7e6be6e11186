"""Files that appear whole or not at all."""

import errno
import os
import shutil
import stat
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
lazy from tempfile import TemporaryDirectory

from vjface.errors import VjfaceError


@contextmanager
def replacing(path: str | os.PathLike[str], scratch_folder: Path | None = None) -> Iterator[Path]:
    """Yield a scratch path with the same suffix, which replaces `path` if the block succeeds.

    The file keeps its permissions, and a read-only one is refused. A link is followed. A pipe,
    a device, or a stream of this process is written to: none is replaced by a file.
    `scratch_folder`, on the same disk, is for a caller that may be killed before it can tidy up.
    """
    target = Path(path)
    if (descriptor := open_descriptor(target)) is not None:
        with TemporaryDirectory() as folder, open(descriptor, "wb", closefd=False) as stream:
            yield (scratch := Path(folder, target.name))
            with scratch.open("rb") as file:
                shutil.copyfileobj(file, stream)
        return
    if target.exists() and not (target.is_file() or target.is_dir()):
        yield target
        return
    if target.is_symlink():
        target, scratch_folder = target.resolve(), None
    scratch = (scratch_folder or target.parent) / f".{os.urandom(6).hex()}{target.suffix}"
    try:
        if target.is_file():
            _create_like(scratch, target)
        yield scratch
        scratch.replace(target)
    except OSError as error:
        raise VjfaceError(f"{target}: cannot write: {error.strerror or error}") from error
    finally:
        if scratch.exists():
            scratch.unlink()


def open_descriptor(path: str | os.PathLike[str]) -> int | None:
    """The descriptor that the shell opened for us, if `path` names one, as /dev/stdout does.

    Opening that file again would erase what `>>` meant to keep.
    """
    file = Path(path)
    numbered = [int(file.name)] if file.parent.name == "fd" and file.name.isdecimal() else []
    for descriptor in (*numbered, 1, 2):
        with suppress(OSError):
            if os.path.samestat(file.stat(), os.fstat(descriptor)):
                return descriptor
    return None


def _create_like(scratch: Path, target: Path) -> None:
    """Before anything is written, so that a private file's content is never open to others."""
    if not os.access(target, os.W_OK):
        raise PermissionError(errno.EACCES, "the file is read-only")
    old = target.stat()
    scratch.touch(0o600)
    if hasattr(os, "chown"):
        # Only root may give a file away, but anyone may choose among their own groups.
        for owner in (-1, old.st_uid):
            with suppress(OSError):
                os.chown(scratch, owner, old.st_gid)
    same_group = scratch.stat().st_gid == old.st_gid
    # Some disks, such as a camera's card, have no permissions to set.
    with suppress(OSError):
        scratch.chmod(old.st_mode & (0o777 if same_group else 0o777 & ~stat.S_IRWXG))
