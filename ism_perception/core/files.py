"""Outputs that appear whole or not at all."""

import errno
import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

from ism_perception.errors import InputError

_UNFINISHED = ".ism-unfinished-"


@contextmanager
def atomic_file(path: str | Path) -> Iterator[Path]:
    """Yield a temporary path with the same name, whose file replaces `path` when the block ends without an error.

    Missing parent folders are made. A link is followed, and a replaced file keeps its permissions.
    """
    target = Path(os.path.realpath(path))
    if target.exists() and not target.is_file():
        raise InputError(f"{path}: expected a file to write, found a folder or a device; name a file")
    with _staging(target, path) as staging:
        staged = staging / target.name
        yield staged
        with staged.open("rb+") as written:
            os.fsync(written.fileno())
        if target.exists():
            shutil.copymode(target, staged)
        target.parent.mkdir(parents=True, exist_ok=True)
        staged.replace(target)


@contextmanager
def atomic_folder(path: str | Path, *, replace: bool = False) -> Iterator[Path]:
    """Yield an empty temporary folder, which becomes `path` when the block ends without an error.

    A folder that already holds something is refused before the block runs. With `replace`, all that it holds is
    deleted instead, once the new content is complete.
    """
    target = Path(os.path.realpath(path))
    if target.exists() and not target.is_dir():
        raise InputError(f"{path}: expected a folder to write into, found a file; name another folder")
    if _content(target) and not replace:
        raise InputError(f"{path}: expected a new or empty folder, but it holds files; name another or empty it")
    with _staging(target, path) as staging:
        staged = staging / "new"
        staged.mkdir()
        yield staged
        if target.exists():
            # The folder itself stays, because it may be a mount point or a shell's working directory.
            old = staging / "old"
            old.mkdir()
            moves = [(entry, old / entry.name) for entry in _content(target)] if replace else []
            _move_all(moves + [(entry, target / entry.name) for entry in staged.iterdir()])
        else:
            target.parent.mkdir(parents=True, exist_ok=True)
            staged.rename(target)


@contextmanager
def _staging(target: Path, shown: str | Path) -> Iterator[Path]:
    """A hidden folder on the file system of `target`, so that a rename moves things out of it."""
    nearest = target if target.is_dir() else next(parent for parent in target.parents if parent.exists())
    if not nearest.is_dir():
        raise InputError(f"{shown}: cannot write there, because {nearest} is a file; name another place")
    try:
        staging = TemporaryDirectory(prefix=_UNFINISHED, dir=nearest)
    except OSError as error:
        raise InputError(f"{shown}: cannot write in {nearest} ({error.strerror}); name another place") from None
    with staging as folder:
        try:
            yield Path(folder)
        except OSError as error:
            if error.errno not in (errno.ENOSPC, errno.EDQUOT):
                raise
            raise OSError(error.errno, "the disk is full, so nothing was changed; make room", str(shown)) from error


def _content(folder: Path) -> list[Path]:
    """What a folder holds, apart from the unfinished output of this run or of one that was killed."""
    return [entry for entry in folder.glob("*") if not entry.name.startswith(_UNFINISHED)]


def _move_all(moves: list[tuple[Path, Path]]) -> None:
    """Make every rename or, after an error or Ctrl-C, none."""
    done = []
    try:
        for source, destination in moves:
            source.rename(destination)
            done.append((source, destination))
    except BaseException:
        for source, destination in reversed(done):
            destination.rename(source)
        raise
