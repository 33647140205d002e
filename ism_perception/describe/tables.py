"""CSV files: the labels that users write, and the answers that they open in a spreadsheet."""

import csv
import io
import math
import re
import unicodedata
from collections.abc import Iterable, Sequence
from pathlib import Path, PureWindowsPath
from typing import TextIO

from ism_perception.data.images import IMAGE_SUFFIXES
from ism_perception.data.text import listing, read_text
from ism_perception.errors import InputError

MAX_LABEL_BYTES = 16 * 2**20
_CONTROL = re.compile(r"[\x00-\x1f]")
_DELIMITERS = ",;\t|"
# Where a spreadsheet would start a formula. In many countries it also starts a new cell at a semicolon.
_FORMULA = re.compile(r"(^|;)(?=[\s\"]*[-=+@])")
_DISARMED = re.compile(r"(^|;)'(?=[\s\"]*[-=+@])")


def write_table(file: TextIO, header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    """Write CSV. NaN and None are empty cells. Text that a spreadsheet would run as a formula gets an apostrophe."""
    csv.writer(file, lineterminator="\n").writerows(map(_cell, row) for row in (header, *rows))


def _cell(value: object) -> object:
    if isinstance(value, float):
        return "" if math.isnan(value) else round(value, 3)
    if isinstance(value, str):
        return _FORMULA.sub(r"\1'", _CONTROL.sub(" ", value))
    return value


def read_labels(path: Path | str) -> dict[str, str]:
    """The label of each frame in a CSV file with the columns `frame` and `label`. An empty label is no label."""
    path = Path(path)
    if path.is_file() and path.stat().st_size > MAX_LABEL_BYTES:
        raise InputError(f"{path}: expected at most {MAX_LABEL_BYTES} bytes of labels, got {path.stat().st_size}")
    labels: dict[str, str] = {}
    spellings: dict[str, str] = {}
    for line, frame, label in _read_rows(path):
        if not frame:
            raise InputError(f"{path}, line {line}: expected a frame's name beside the label {label!r}")
        label = spellings.setdefault(unicodedata.normalize("NFKC", label).casefold().rstrip("."), label)
        if labels.setdefault(frame, label) != label:
            raise InputError(f"{path}, line {line}: {frame} is both {labels[frame]!r} and {label!r}; keep one")
    return labels


def _read_rows(path: Path) -> list[tuple[int, str, str]]:
    """(line, frame, label) below the header, which also shows what separates the columns."""
    text = unicodedata.normalize("NFC", read_text(path))
    for delimiter in _DELIMITERS:
        reader = csv.reader(io.StringIO(text), delimiter=delimiter, skipinitialspace=True, strict=True)
        rows = ([_text(cell) for cell in row] for row in reader)
        try:
            header = next(
                (row for row in ([c.lower() for c in row] for row in rows) if {"frame", "label"} <= set(row)), None
            )
        except csv.Error:
            continue
        if header is None:
            continue
        frame, label, found = header.index("frame"), header.index("label"), []
        try:
            for row in rows:
                if not any(row) or [cell.lower() for cell in row] == header:
                    continue
                if len(row) == 1 and not row[0].startswith("#") and any(other in row[0] for other in _DELIMITERS):
                    raise csv.Error(f"its cells are not separated by {delimiter!r}")
                if any(row[len(header) :]):
                    raise csv.Error(f"got {len(row)} cells; put a text that holds {delimiter!r} in quotes")
                row += [""] * len(header)
                if row[label]:
                    found.append((reader.line_num, row[frame], row[label]))
        except csv.Error as error:
            raise InputError(f"{path}, line {reader.line_num}: expected a row like its header, but: {error}") from None
        return found
    raise InputError(f"{path}: expected a header line 'frame,label', got {text.strip().partition(chr(10))[0][:60]!r}")


def _text(cell: str) -> str:
    return _DISARMED.sub(r"\1", " ".join(_CONTROL.sub(" ", cell).split()))


def match_frames(typed: Iterable[str], frames: Sequence[str]) -> dict[str, str]:
    """The frame that each typed name means. It may be a file's name or path, in any case, or a number without zeros."""

    def key(name: str) -> str:
        return name.lstrip("0") if name.isdecimal() else name.casefold()

    exact, alike = set(frames), dict[str, list[str]]()
    for frame in frames:
        alike.setdefault(key(frame), []).append(frame)
    matches = {}
    for name in typed:
        file = PureWindowsPath(name)
        stem = file.stem if file.suffix.lower() in IMAGE_SUFFIXES else file.name
        found = [key for key in (name, stem) if key in exact][:1] or alike.get(key(stem), [])
        if len(found) != 1:
            raise InputError(f"expected one of the frames {listing(found or frames, 3)}, got {name!r}")
        matches[name] = found[0]
    return matches
