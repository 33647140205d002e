"""Where results lie while a run lasts: in sight and marked as partial, with an earlier result left whole."""

import json
import os
import shutil
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from ism_perception.core.address import Source
from ism_perception.core.files import (
    check_empty,
    claim_file,
    claim_folder,
    content,
    replace_content,
    replace_file,
    snapshot,
)
from ism_perception.data.output_folder import check_not_input, check_replaceable, checksum, write_manifest
from ism_perception.data.progress import PROGRESS, Progress, Recipe, append_line, read_log
from ism_perception.data.records import DETECTIONS, PARTIAL, count_records
from ism_perception.errors import InputError

_BESIDE_EARLIER = "partial"
_JOURNAL = ".ism-written"
_NOTE = "These results are partial: their run is still going, or was interrupted. Repeat its command to go on.\n"


class PartialFolder:
    """A result folder in the making. It knows which files are the run's own, so that no other is ever deleted."""

    def __init__(self, path: Path, progress: Progress) -> None:
        self.path, self.progress = path, progress

    def record(self, files: list[Path]) -> None:
        """Note files that the run has written, as they are now."""
        checksums = {file.relative_to(self.path).as_posix(): checksum(file) for file in files if file.exists()}
        append_line(self.path / _JOURNAL, json.dumps(checksums))

    def checksums(self) -> dict[str, int]:
        return {name: value for line in read_log(self.path / _JOURNAL) for name, value in line.items()}


@contextmanager
def partial_folder(out: Path, source: Source | None, recipe: Recipe | None, overwrite: bool) -> Iterator[PartialFolder]:
    """Yield `out` itself, or its ``partial/`` if it holds an earlier result. That goes when the block ends well."""
    check_not_input(out, source)
    with claim_folder(out) as scratch:
        beside = (out / DETECTIONS).exists() and not (out / PROGRESS).exists()
        place = out / _BESIDE_EARLIER if beside else out
        if beside:
            check_replaceable(out, overwrite=overwrite, spare=place if (place / PROGRESS).exists() else None)
        before = snapshot([entry for entry in content(out) if entry != place])
        progress = Progress(place / PROGRESS, place, recipe, count_records(place / DETECTIONS), overwrite)
        folder = PartialFolder(place, progress)
        if not (place / PROGRESS).exists():
            check_empty(place)
        elif not progress.continues:
            if not overwrite:
                check_replaceable(place, overwrite=False, known=folder.checksums())
            _clear(place, [entry for entry in content(place) if entry.name != PROGRESS])
        place.mkdir(exist_ok=True)
        try:
            progress.save()
            (place / PARTIAL).write_text(_NOTE, encoding="utf-8")
            append_line(place / _JOURNAL, "")
            folder.record([place / PARTIAL])
            yield folder
        except BaseException:
            if not progress.done:
                ours = [*folder.checksums(), DETECTIONS, PARTIAL, _JOURNAL, PROGRESS]
                _clear(place, [place / name for name in ours], keep_folder=not beside)
            raise
        checksums = {name: value for name, value in folder.checksums().items() if name != PARTIAL}
        write_manifest(place, source, checksums, live=bool(recipe and recipe.live))
        marks = [place / name for name in (PARTIAL, PROGRESS, _JOURNAL)]
        if beside:
            replace_content(out, [entry for entry in content(place) if entry not in marks], before, scratch, place)
            shutil.rmtree(place)
        for mark in marks:
            mark.unlink(missing_ok=True)


@contextmanager
def partial_file(
    out: Path, source: Source | None, recipe: Recipe | None, overwrite: bool, count: Callable[[Path], int]
) -> Iterator[tuple[Path, Path, Progress]]:
    """Yield ``NAME.partial.EXT``, which becomes `out` when the block ends well, a scratch folder and the progress.

    A live run has no end to wait for, so it writes a new `out` itself. `count` gives the whole frames in a file.
    """
    check_not_input(out, source)
    target = Path(os.path.realpath(out))
    with claim_file(out) as scratch:
        partial = target.with_name(f"{target.stem}.partial{target.suffix}")
        if recipe and recipe.live and (not target.exists() or _log_of(target).exists()):
            partial = target
        check_not_input(partial, source)
        for path in {target, partial}:
            if path.exists() and not overwrite and not (path == partial and _log_of(path).exists()):
                raise InputError(f"{path}: this file exists; name another or give --overwrite")
        before, log = snapshot([target]), _log_of(partial)
        progress = Progress(log, partial, recipe, count(partial) if partial.exists() else 0, overwrite)
        try:
            if not progress.done:
                partial.unlink(missing_ok=True)
            progress.save()
            yield partial, scratch, progress
            if not progress.done:
                raise InputError(f"{out}: there was no frame to write")
        except BaseException:
            if not progress.done:
                partial.unlink(missing_ok=True)
                log.unlink(missing_ok=True)
            raise
        if partial != target:
            replace_file(target, partial, before)
        log.unlink()
        _log_of(target).unlink(missing_ok=True)


def _log_of(path: Path) -> Path:
    return path.with_name(f"{PROGRESS}-{path.name}")


def _clear(place: Path, entries: list[Path], *, keep_folder: bool = True) -> None:
    """Delete entries of `place`, and then the folders in it that are empty."""
    for entry in entries:
        if entry.is_dir() and not entry.is_symlink():
            shutil.rmtree(entry)
        else:
            entry.unlink(missing_ok=True)
    folders = [folder for entry in content(place) for folder in (entry, *entry.glob("*/"))]
    for folder in [*reversed(folders), *([] if keep_folder else [place])]:
        with suppress(OSError):
            folder.rmdir()
