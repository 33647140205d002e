"""The taught data set on disk: its ordinary files, and behind them the picked frames and a journal of actions.

An action is one SQLite transaction, after which the ordinary files are brought up to date. If the process is killed
in between, the next start finishes that.
"""

import hashlib
import itertools
import json
import shutil
import sqlite3
from collections import Counter
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import cv2

from ism_perception import drawing
from ism_perception.annotate.teaching.export import FILES, annotation_files
from ism_perception.annotate.teaching.marks import Kind, Marks
from ism_perception.annotation import BACKGROUND
from ism_perception.core.files import atomic_file
from ism_perception.core.frame import Frame
from ism_perception.data.calibration import write_camera
from ism_perception.data.formats.native import CALIBRATION, CLASSES
from ism_perception.data.text import write_names
from ism_perception.errors import InputError

PRIVATE = ".ism-teach"
_THUMBNAIL = 192, 128
_SCHEMA = """
PRAGMA locking_mode = EXCLUSIVE;
PRAGMA journal_mode = WAL;
BEGIN EXCLUSIVE;
CREATE TABLE IF NOT EXISTS frames (id UNIQUE, name, height, width, marks, proposals, exported, checksum);
CREATE TABLE IF NOT EXISTS actions (id INTEGER PRIMARY KEY AUTOINCREMENT, label, before, after, undone DEFAULT 0);
CREATE TABLE IF NOT EXISTS facts (key PRIMARY KEY, value);
COMMIT;
"""


@dataclass(eq=False)
class StoredFrame:
    """A picked frame. Its id is a digest of its pixels."""

    id: str
    name: str
    shape: tuple[int, int]
    marks: Marks
    proposals: Marks
    exported: str | None
    """What its ordinary files were made from; None if that is out of date."""
    checksum: str | None
    """Of those files; None while they are being written."""


class Store:
    """Opens or starts the data set in `folder`, for this process alone. It is not thread-safe."""

    def __init__(self, folder: Path) -> None:
        self.folder, self._private = folder, folder / PRIVATE
        if folder.exists() and not self._private.is_dir() and (not folder.is_dir() or any(folder.iterdir())):
            raise InputError(
                f"{folder}: expected a new or empty folder, or one from `ism teach`, but it holds other files; "
                "name another --out"
            )
        self._private.mkdir(parents=True, exist_ok=True)
        self._db = sqlite3.connect(self._private / "journal.sqlite", timeout=0, check_same_thread=False)
        try:
            self._db.executescript(_SCHEMA)
            rows = self._db.execute("SELECT * FROM frames ORDER BY rowid").fetchall()
        except sqlite3.DatabaseError as error:
            self.close()
            cause = "another `ism teach` has it open; end that first" if "locked" in str(error) else error
            raise InputError(f"{folder}: {cause}") from None
        self.frames = {
            key: StoredFrame(key, name, (height, width), Marks.from_json(marks), Marks.from_json(proposals), *rest)
            for key, name, height, width, marks, proposals, *rest in rows
        }
        self._export()

    def close(self) -> None:
        self._db.close()

    def picture(self, frame: StoredFrame, suffix: str = ".png") -> Path:
        """The file of a frame's pixels. '.jpg' is its thumbnail, and '.yaml' its calibration."""
        return self._private / f"{frame.id}{suffix}"

    def write_frame(self, frame: Frame) -> StoredFrame:
        """Write a frame's files. It is no part of the data set before `add`."""
        key = hashlib.sha256(frame.image.tobytes()).hexdigest()[:16]
        stored = StoredFrame(
            key, frame.name, (frame.image.shape[0], frame.image.shape[1]), Marks(), Marks(), None, None
        )
        if key not in self.frames:
            for suffix, pixels in ((".png", frame.image), (".jpg", drawing.resized_to_fit(frame.image, _THUMBNAIL))):
                _write(self.picture(stored, suffix), cv2.imencode(suffix, pixels)[1].tobytes())
            if frame.camera:
                write_camera(self.picture(stored, ".yaml"), frame.camera)
        return stored

    def add(self, frames: Iterable[StoredFrame]) -> None:
        """Append those of the written frames that are new, each under a name that is free."""
        taken = {frame.name.casefold() for frame in self.frames.values()}
        taken |= {path.stem.casefold() for path in (self.folder / "images").glob("*")}  # The user's own photos stay.
        with self._db:
            for frame in (frame for frame in frames if frame.id not in self.frames):
                stem = frame.name.encode(errors="replace").decode().lstrip(".").replace("/", "-") or "frame"
                names = itertools.chain([stem], (f"{stem}-{number}" for number in itertools.count(2)))
                frame.name = next(name for name in names if name.casefold() not in taken)
                frame.exported, frame.checksum = self._settings(frame, set(), []), ""
                row = frame.id, frame.name, *frame.shape, *[Marks().to_json()] * 2, frame.exported, frame.checksum
                self._db.execute("INSERT INTO frames VALUES (?, ?, ?, ?, ?, ?, ?, ?)", row)
                self.frames[frame.id] = frame
                taken.add(frame.name.casefold())

    def counts(self, kind: Kind) -> Counter[str]:
        """How many marks of a kind have each name."""
        return Counter(mark.name for frame in self.frames.values() for mark in frame.marks.of(kind))

    def act(self, label: str, changes: Mapping[str, Marks]) -> None:
        """Give frames, by id, new marks, as one action that can be undone."""
        before = {key: self.frames[key].marks.to_json() for key in changes}
        after = {key: marks.to_json() for key, marks in changes.items()}
        self._change(
            after,
            ("DELETE FROM actions WHERE undone", ()),
            ("INSERT INTO actions (label, before, after) VALUES (?, ?, ?)", (label, *map(json.dumps, (before, after)))),
        )

    def next_step(self, *, back: bool) -> tuple[int, str] | None:
        """The number and the label of the action that would be undone, or else redone."""
        query = "NOT undone ORDER BY id DESC" if back else "undone ORDER BY id"
        return self._db.execute(f"SELECT id, label FROM actions WHERE {query} LIMIT 1").fetchone()

    def step(self, *, back: bool) -> StoredFrame:
        """Undo or redo one action, and return the first frame that it changed."""
        if not (action := self.next_step(back=back)):
            raise InputError(f"there is nothing to {'undo' if back else 'redo'}")
        before, after = self._db.execute("SELECT before, after FROM actions WHERE id = ?", action[:1]).fetchone()
        changes = json.loads(before if back else after)
        self._change(changes, ("UPDATE actions SET undone = ? WHERE id = ?", (back, action[0])))
        return self.frames[next(iter(changes))]

    def set_proposals(self, proposals: Mapping[str, Marks]) -> None:
        """Replace every frame's proposals."""
        with self._db:
            for key, frame in self.frames.items():
                frame.proposals = proposals.get(key, Marks())
                self._db.execute("UPDATE frames SET proposals = ? WHERE id = ?", (frame.proposals.to_json(), key))

    def fact(self, key: str) -> Any:
        """What `remember` was last given for `key`, or None."""
        row = self._db.execute("SELECT value FROM facts WHERE key = ?", (key,)).fetchone()
        return row and json.loads(row[0])

    def remember(self, key: str, value: Any) -> None:
        with self._db:
            self._db.execute("REPLACE INTO facts VALUES (?, ?)", (key, json.dumps(value)))

    def _change(self, changes: Mapping[str, str], *statements: tuple[str, tuple[Any, ...]]) -> None:
        if edited := [self.frames[key].name for key in changes if self._edited(self.frames[key])]:
            raise InputError(
                f"the files of {edited[0]} were changed outside this page, and would be lost; "
                "to mark it here again, delete its files in instances/, parts/ and objects/"
            )
        with self._db:
            for statement in statements:
                self._db.execute(*statement)
            for key, marks in changes.items():
                self._db.execute("UPDATE frames SET marks = ?, exported = NULL WHERE id = ?", (marks, key))
        for key, marks in changes.items():
            self.frames[key].marks, self.frames[key].exported = Marks.from_json(marks), None
        self._export()

    def _export(self) -> None:
        """Bring the ordinary files up to date, but for those that were edited by other means."""
        classes, parts = set(self.counts("object")), self._part_names()
        for frame in self.frames.values():
            settings = self._settings(frame, classes, parts)
            if settings == frame.exported or self._edited(frame):
                continue
            self._note_export(frame, None, None)
            files = annotation_files(frame.marks, frame.shape, complete=is_complete(frame, classes), part_names=parts)
            copies = {".png": f"images/{frame.name}.png", ".yaml": f"{CALIBRATION}/{frame.name}.yaml"}
            for file in reversed(FILES):
                if file not in files:
                    (self.folder / file.format(frame.name)).unlink(missing_ok=True)
            for suffix, copy in copies.items():
                if not files:
                    (self.folder / copy).unlink(missing_ok=True)
                elif self.picture(frame, suffix).exists() and not (self.folder / copy).exists():
                    with atomic_file(self.folder / copy) as staged:
                        shutil.copyfile(self.picture(frame, suffix), staged)
            for file, content in files.items():
                _write(self.folder / file.format(frame.name), content)
            self._note_export(frame, settings, self._checksum(frame))

    def _part_names(self) -> list[str]:
        """The parts in the order of their values, which classes.txt is made to list."""
        used, listed = self.counts("part"), self.fact("parts") or []
        parts = [*(name for name in listed if name in used), *(name for name in used if name not in listed)]
        if parts != listed:
            if parts:
                with atomic_file(self.folder / CLASSES) as staged:
                    write_names(staged, [BACKGROUND, *parts])
            self.remember("parts", parts)
        return parts

    def _settings(self, frame: StoredFrame, classes: set[str], parts: list[str]) -> str:
        """What a frame's files depend on beside its marks."""
        return json.dumps([is_complete(frame, classes), [parts.index(part.name) for part in frame.marks.of("part")]])

    def _note_export(self, frame: StoredFrame, exported: str | None, checksum: str | None) -> None:
        frame.exported, frame.checksum = exported, checksum
        with self._db:
            self._db.execute(
                "UPDATE frames SET exported = ?, checksum = ? WHERE id = ?", (exported, checksum, frame.id)
            )

    def _edited(self, frame: StoredFrame) -> bool:
        return frame.checksum is not None and self._checksum(frame) not in (frame.checksum, "")

    def _checksum(self, frame: StoredFrame) -> str:
        paths = (self.folder / file.format(frame.name) for file in FILES)
        return "".join(hashlib.sha256(path.read_bytes()).hexdigest()[:16] for path in paths if path.exists())


def is_complete(frame: StoredFrame, classes: Iterable[str]) -> bool:
    """Whether every object of every class is marked. A class that is named later reopens the frame."""
    return bool(frame.marks.complete_for) and frame.marks.complete_for.issuperset(classes)


def _write(path: Path, content: bytes) -> None:
    with atomic_file(path) as staged:
        staged.write_bytes(content)
