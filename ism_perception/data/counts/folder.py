"""Writing counts as they come, so that a run that is killed keeps them."""

import itertools
import json
import math
import time
import weakref
from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import Any, TextIO

import cv2

from ism_perception.core.arrays import Array
from ism_perception.core.files import atomic_file, claim_folder, snapshot
from ism_perception.data.counts.report import write_report
from ism_perception.data.counts.tables import COLUMNS, CROSSINGS, OCCUPANCY, VISITS, WATCHED, read_rows
from ism_perception.data.tables import write_rows
from ism_perception.data.text import read_json
from ism_perception.drawing import resized_to_fit
from ism_perception.errors import InputError
from ism_perception.tracking.counting import Crossing, Event
from ism_perception.tracking.tracker import LONGEST_GAP
from ism_perception.tracking.zones import Zones

REPORT, PLATES, VIDEO = "report.html", "plates", "counts.mp4"
_MANIFEST = ".ism-counts.json"
_REFRESH = 60.0
"""Seconds between two reports of a run that goes on."""


@contextmanager
def count_folder(
    path: Path, zones: Zones, *, recording: Path | str | None, overwrite: bool = False, facts: Mapping[str, str]
) -> Iterator["CountFolder"]:
    """Yield the folder, and finish its report however the block ends.

    Live counts, which have no `recording`, are added to earlier live counts, because those cannot be made again.
    A recording's counts replace earlier ones of the same recording, if nobody has changed them. All else needs
    `overwrite`, which replaces the counts and no other file. `facts` head the report.
    """
    source = str(recording.resolve() if isinstance(recording, Path) else recording or "")
    if isinstance(recording, Path) and recording.resolve() == (path / VIDEO).resolve():
        raise InputError(f"{path}: writing here would replace the input {recording}; name another folder")
    with claim_folder(path), ExitStack() as stack:
        earlier, manifest = _earlier_files(path), _manifest(path)
        if earlier and not overwrite:
            _check_reusable(path, manifest, source, earlier)
        folder = CountFolder(path, zones, source, earlier if source or overwrite else [], facts, stack)
        try:
            yield folder
        finally:
            folder.close()


class CountFolder:
    """Nothing in the folder changes before the first frame."""

    def __init__(
        self, path: Path, zones: Zones, source: str, replaced: list[Path], facts: Mapping[str, str], stack: ExitStack
    ) -> None:
        self.path = path
        self._zones, self._source, self._replaced, self._facts, self._stack = zones, source, replaced, facts, stack
        self._files: dict[str, TextIO] = {}
        self._picture: bytes | None = None
        self._start = self._stamp = math.nan
        self._occupancy: dict[str, int] = {}
        self._plates: weakref.WeakValueDictionary[str, Array] = weakref.WeakValueDictionary()
        self._due = time.monotonic() + _REFRESH

    def add_frame(self, stamp: float, occupancy: Mapping[str, int], *, after_gap: bool = False) -> None:
        """Note that the road was watched at `stamp`, and how many vehicles each area held."""
        if not self._files:
            self._open()
        elif after_gap or not 0 <= stamp - self._stamp <= LONGEST_GAP:
            self._end_watch()
        self._start, self._stamp = stamp if math.isnan(self._start) else self._start, stamp
        self._set_occupancy(occupancy)
        if time.monotonic() > self._due:
            self._append(WATCHED, [(self._start, stamp)])
            self._start = stamp
            self._report()

    def add_event(self, event: Event) -> Path | None:
        """Add its row, and return the file of its plate if it has one."""
        shared = event.time, event.track, event.class_name
        if not isinstance(event, Crossing):
            self._append(VISITS, [(*shared, event.area, event.dwell)])
            return None
        speed, plate = None if event.speed is None else round(3.6 * event.speed, 1), self._save_plate(event)
        self._append(CROSSINGS, [(*shared, event.line, event.direction, speed, plate)])
        return self.path / plate if plate else None

    def show(self, image: Array, zones: Zones) -> None:
        """Have the report show the fitted zones on this frame, unless it has a frame."""
        if self._picture is None:
            picture = image.copy()
            zones.draw(picture)
            self._picture = cv2.imencode(".jpg", resized_to_fit(picture, (min(image.shape[1], 800), 800)))[1].tobytes()

    def video_path(self) -> Path:
        """Where this run's video belongs. Each live run has its own."""
        return self.path / (VIDEO if self._source else time.strftime("counts-%Y%m%d-%H%M%S.mp4"))

    def close(self) -> None:
        if not self._files:
            return
        self._end_watch()
        self._stack.close()
        if self._source:
            for name in CROSSINGS, VISITS:
                _sort_by_time(self.path / name)
        self._report()
        self._write_manifest(_sizes_and_times(self.path, _earlier_files(self.path)))

    def _open(self) -> None:
        for earlier in self._replaced:
            earlier.unlink()
        self._write_manifest(None)
        for name, columns in COLUMNS.items():
            file = self._files[name] = self._stack.enter_context((self.path / name).open("a", encoding="utf-8"))
            if not file.tell():
                self._append(name, [columns])
            elif not _ends_its_line(self.path / name):
                file.write("\n")

    def _append(self, name: str, rows: Sequence[Sequence[object]]) -> None:
        write_rows(self._files[name], rows)
        self._files[name].flush()

    def _set_occupancy(self, occupancy: Mapping[str, int]) -> None:
        changed = [(self._stamp, area, n) for area, n in occupancy.items() if n != self._occupancy.get(area)]
        if changed:
            self._append(OCCUPANCY, changed)
            self._occupancy = dict(occupancy)

    def _end_watch(self) -> None:
        self._append(WATCHED, [(self._start, self._stamp)])
        self._start, self._occupancy = math.nan, {}

    def _save_plate(self, crossing: Crossing) -> str:
        """The crop's path in the folder. A vehicle's rows share one file."""
        if crossing.plate is None:
            return ""
        if saved := next((name for name, crop in self._plates.items() if crop is crossing.plate), None):
            return saved
        (self.path / PLATES).mkdir(exist_ok=True)
        # Track ids start again with each run.
        names = (f"{PLATES}/{crossing.time:.0f}-{crossing.track}{f'-{k}' * (k > 1)}.png" for k in itertools.count(1))
        name = next(name for name in names if not (self.path / name).exists())
        (self.path / name).write_bytes(cv2.imencode(".png", crossing.plate)[1].tobytes())
        self._plates[name] = crossing.plate
        return name

    def _report(self) -> None:
        start = time.monotonic()
        with atomic_file(self.path / REPORT) as page:
            write_report(page, self.path, self._zones, self._facts, self._picture)
        # However long the tables grow, the report takes a small share of the time.
        self._due = time.monotonic() + max(_REFRESH, 200 * (time.monotonic() - start))

    def _write_manifest(self, files: dict[str, list[int]] | None) -> None:
        with atomic_file(self.path / _MANIFEST) as file:
            file.write_text(json.dumps({"recording": self._source, "files": files}), encoding="utf-8")


def _check_reusable(path: Path, manifest: dict[str, Any], source: str, earlier: list[Path]) -> None:
    cause = None
    if manifest.get("recording") != source:
        cause = f"it holds {earlier[0].name} from another input"
    elif source and manifest.get("files") != _sizes_and_times(path, earlier):
        cause = "its counts were changed, or their run was killed"
    elif altered := [name for name in COLUMNS if (path / name).exists() and not _has_header(path / name)]:
        cause = f"the columns of its {altered[0]} were changed"
    if cause:
        raise InputError(f"{path}: {cause}; name another folder, or replace the counts with --overwrite")


def _earlier_files(path: Path) -> list[Path]:
    """What an earlier run has written. Of the plates, those are the ones that its crossings name."""
    files = [path / name for name in (*COLUMNS, REPORT, VIDEO)]
    if (path / CROSSINGS).is_file():
        named = {row["plate"] for row in read_rows(path / CROSSINGS)}
        files += [plate for plate in (path / PLATES).glob("*.png") if f"{PLATES}/{plate.name}" in named]
    return [file for file in files if file.is_file()]


def _sizes_and_times(path: Path, files: list[Path]) -> dict[str, list[int]]:
    return {file.relative_to(path).as_posix(): list(state) for file, state in snapshot(files).items()}


def _manifest(path: Path) -> dict[str, Any]:
    with suppress(InputError):
        if isinstance(content := read_json(path / _MANIFEST), dict):
            return content
    return {}


def _has_header(table: Path) -> bool:
    with table.open("rb") as file:
        return file.readline(1000).decode("utf-8-sig", "replace").strip() in ("", ",".join(COLUMNS[table.name]))


def _ends_its_line(table: Path) -> bool:
    with table.open("rb") as file:
        file.seek(-1, 2)
        return file.read() == b"\n"


def _sort_by_time(table: Path) -> None:
    """Rows are written as their vehicles leave, which is not the order in which they came."""
    rows = sorted(read_rows(table), key=lambda row: row["time"])
    with atomic_file(table) as temporary, temporary.open("w", encoding="utf-8") as file:
        write_rows(file, [COLUMNS[table.name], *(list(row.values()) for row in rows)])
