"""CSV files: the labels that users write, and the answers that they open in a spreadsheet."""

import csv
import re
import unicodedata
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path, PureWindowsPath
from typing import TextIO

from ism_perception.data.images import IMAGE_SUFFIXES
from ism_perception.data.tables import cell_text, write_rows
from ism_perception.data.text import label_key, listing, read_text
from ism_perception.errors import InputError

MAX_LABEL_BYTES = 16 * 2**20
_DELIMITERS = ",;\t|"


def write_table(file: TextIO, header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    """Write CSV that a spreadsheet shows as it is."""
    write_rows(file, (header, *rows))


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
        label = spellings.setdefault(label_key(label), label)
        if labels.setdefault(frame, label) != label:
            raise InputError(f"{path}, line {line}: {frame} is both {labels[frame]!r} and {label!r}; keep one")
    return labels


def _read_rows(path: Path) -> Iterator[tuple[int, str, str]]:
    """(line, frame, label) below the header, which also shows what separates the columns."""
    lines = unicodedata.normalize("NFC", read_text(path)).rstrip().split("\n")
    start = next((k for k, line in enumerate(lines) if _is_header(re.split(f"[{_DELIMITERS}]", line))), None)
    if start is None:
        raise InputError(f"{path}: expected a header line 'frame,label', got {next(filter(None, lines), '')[:60]!r}")
    delimiter = max(_DELIMITERS, key=lambda mark: _is_header(lines[start].split(mark)))
    reader = csv.reader(
        (f"{line}\n" for line in lines[start:]), delimiter=delimiter, skipinitialspace=True, strict=True
    )
    rows = ([cell_text(cell) for cell in row] for row in reader)
    try:
        header = [cell.lower() for cell in next(rows)]
        if not {"frame", "label"} <= set(header):
            raise csv.Error("the header mixes delimiters")
        frame, label = header.index("frame"), header.index("label")
        for row in rows:
            if not any(row) or [cell.lower() for cell in row] == header:
                continue
            if len(row) == 1 and not row[0].startswith("#") and any(other in row[0] for other in _DELIMITERS):
                raise csv.Error(f"its cells are not separated by {delimiter!r}")
            if any(row[len(header) :]):
                raise csv.Error(f"got {len(row)} cells; put a text that holds {delimiter!r} in quotes")
            row += [""] * len(header)
            if row[label]:
                yield start + reader.line_num, row[frame], row[label]
    except csv.Error as error:
        line = start + reader.line_num
        raise InputError(f"{path}, line {line}: expected a row like its header, but: {error}") from None


def _is_header(cells: list[str]) -> bool:
    return {"frame", "label"} <= {cell_text(cell).strip('" ').lower() for cell in cells}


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
