"""Outputs that one run at a time may write, and that never cost a user a file."""

import errno
import hashlib
import logging
import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from filelock import FileLock, Timeout

from ism_perception.errors import InputError

logger = logging.getLogger(__name__)

Snapshot = dict[Path, tuple[int, int]]
_UNFINISHED = ".ism-unfinished-"
_CLUTTER = (".DS_Store", "Thumbs.db")


@contextmanager
def atomic_file(path: str | Path) -> Iterator[Path]:
    """Yield a temporary path with the same name, whose file replaces `path` when the block ends without an error.

    Missing parent folders are made. A link is followed, and a replaced file keeps its permissions.
    """
    target = Path(os.path.realpath(path))
    with claim_file(path) as scratch:
        before = snapshot([target])
        yield scratch / target.name
        replace_file(target, scratch / target.name, before)


@contextmanager
def atomic_folder(path: str | Path, *, replace: bool = False) -> Iterator[Path]:
    """Yield an empty temporary folder, whose content moves to `path` when the block ends without an error.

    A folder that already holds something is refused before the block runs. With `replace`, what it held then is
    deleted instead, once the new content is complete. What is saved in it while the block runs stays.
    """
    target = Path(os.path.realpath(path))
    with claim_folder(path) as scratch:
        if not replace:
            check_empty(Path(path))
        before, staged = snapshot(content(target)), scratch / "new"
        staged.mkdir()
        yield staged
        replace_content(target, content(staged), before, scratch)


@contextmanager
def claim_file(path: str | Path) -> Iterator[Path]:
    """Keep other runs from a file, and yield an empty hidden folder beside it, from which a rename reaches it."""
    target = Path(os.path.realpath(path))
    if target.exists() and not target.is_file():
        raise InputError(f"{path}: expected a file to write, found a folder or a device; name a file")
    with _claim(target.parent, hashlib.sha256(os.fsencode(target.name)).hexdigest()[:12], path) as scratch:
        yield scratch


@contextmanager
def claim_folder(path: str | Path) -> Iterator[Path]:
    """Make a folder, keep other runs from it, and yield an empty hidden folder in it. Its content is not touched."""
    target = Path(os.path.realpath(path))
    if target.exists() and not target.is_dir():
        raise InputError(f"{path}: expected a folder to write into, found a file; name another folder")
    with _claim(target, "folder", path) as scratch:
        yield scratch


def content(folder: Path) -> list[Path]:
    """What a folder holds, apart from the hidden folders of claims and a file manager's own files."""
    return [
        entry for entry in folder.glob("*") if not entry.name.startswith(_UNFINISHED) and entry.name not in _CLUTTER
    ]


def check_empty(folder: Path) -> None:
    """Refuse a folder that holds something."""
    if content(folder):
        raise InputError(f"{folder}: expected a new or empty folder, but it holds files; name another or empty it")


def snapshot(entries: list[Path]) -> Snapshot:
    """The size and time of these files, and of those in these folders. Links are not followed."""
    found: Snapshot = {}
    for entry in entries:
        if _is_folder(entry):
            found |= snapshot(content(entry))
        else:
            with suppress(FileNotFoundError):
                status = entry.lstat()
                found[entry] = status.st_size, status.st_mtime_ns
    return found


def replace_file(target: Path, new: Path, before: Snapshot) -> None:
    """Rename `new` to `target`, unless that was saved since the snapshot `before`."""
    with new.open("rb+") as written:
        os.fsync(written.fileno())
    if _changed(target, before):
        target = _beside(target)
    elif target.exists():
        shutil.copymode(target, new)
    new.replace(target)


def replace_content(target: Path, new: list[Path], before: Snapshot, scratch: Path, spare: Path | None = None) -> None:
    """Move the entries `new` into a folder, in place of all but `spare` and what was saved since the snapshot `before`.

    The folder itself stays, because it may be a mount point or a shell's working directory. After an error or
    Ctrl-C, nothing has moved.
    """
    moves = list(_moves(target, new, before, spare))
    done = []
    try:
        for number, (source, destination) in enumerate(moves):
            done.append((source, source.rename(destination or scratch / f"old-{number}")))
    except BaseException:
        for source, moved in reversed(done):
            moved.rename(source)
        raise


def _moves(target: Path, new: list[Path], before: Snapshot, spare: Path | None) -> Iterator[tuple[Path, Path | None]]:
    """Renames, with None for the bin."""
    arriving = {entry.name: entry for entry in new}
    for entry in content(target):
        rival = arriving.get(entry.name)
        if entry == spare:
            continue
        if not _changed(entry, before):
            yield entry, None
        elif _is_folder(entry) and (rival is None or rival.is_dir()):
            yield from _moves(entry, content(arriving.pop(entry.name)) if rival else [], before, None)
        elif rival:
            yield arriving.pop(entry.name), _beside(entry)
    yield from ((entry, target / name) for name, entry in arriving.items())


def _changed(entry: Path, before: Snapshot) -> bool:
    return not snapshot([entry]).items() <= before.items()


def _beside(kept: Path) -> Path:
    other = kept.with_name(f"{kept.name}.new")
    while other.exists():
        other = other.with_name(f"{other.name}.new")
    logger.warning("%s was saved during this run, so it stays; this run's is %s", kept, other.name)
    return other


def _is_folder(entry: Path) -> bool:
    return entry.is_dir() and not entry.is_symlink()


@contextmanager
def _claim(folder: Path, key: str, shown: str | Path) -> Iterator[Path]:
    """The lock goes with its process, so the next run clears what a killed one left."""
    missing = [each for each in (folder, *folder.parents) if not each.exists()]
    nearest, hidden = missing[-1].parent if missing else folder, folder / f"{_UNFINISHED}{key}"
    if not nearest.is_dir():
        raise InputError(f"{shown}: cannot write there, because {nearest} is a file; name another place")
    lock = FileLock(hidden / "lock", timeout=0)
    try:
        hidden.mkdir(parents=True, exist_ok=True)
        lock.acquire()
    except Timeout:
        raise InputError(f"{shown}: another run is writing there; wait for it, or name another place") from None
    except OSError as error:
        raise InputError(f"{shown}: cannot write in {nearest} ({error.strerror}); name another place") from None
    try:
        shutil.rmtree(hidden / "work", ignore_errors=True)
        (hidden / "work").mkdir()
        yield hidden / "work"
    except BaseException as error:
        if isinstance(error, OSError) and error.errno in (errno.ENOSPC, errno.EDQUOT):
            raise OSError(error.errno, "the disk is full; make room", str(shown)) from error
        raise
    else:
        missing = []
    finally:
        shutil.rmtree(hidden, ignore_errors=True)
        lock.release()
        with suppress(OSError):  # It is not empty.
            for made in missing:
                made.rmdir()
