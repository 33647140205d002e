"""The text files of a data set: JSON, YAML and lists of names."""

import csv
import json
import re
import unicodedata
from collections.abc import Hashable, Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

import yaml

from ism_perception.errors import InputError

MAX_YAML_BYTES = 2**20
MAX_NAMES = 255
_NUMBERED = re.compile(r"(\d{1,3})(?:\s*[:=;,\t]\s*|\.?\s+)(.+)")
_MISLEADING = re.compile(r"^[#,]|,$|^\d+\W")


@contextmanager
def expecting(source: Path | str, expected: str) -> Iterator[None]:
    """Turn whatever goes wrong while picking a file's content apart into an `InputError` that names the file."""
    try:
        yield
    except InputError as error:
        if str(error).startswith(str(source)):
            raise
        raise InputError(f"{source}: {error}") from None
    except KeyError as error:
        raise InputError(f"{source}: expected {expected}, but {error} is missing") from None
    except yaml.MarkedYAMLError as error:
        line = f", line {error.problem_mark.line + 1}" if error.problem_mark else ""
        raise InputError(f"{source}{line}: expected {expected}, but: {error.problem}") from None
    except (
        ValueError,
        TypeError,
        IndexError,
        AttributeError,
        OverflowError,
        RecursionError,
        csv.Error,
        yaml.YAMLError,
    ) as error:
        raise InputError(f"{source}: expected {expected}, but: {' '.join(str(error).split())[:200]}") from None


def listing(names: Iterable[object], most: int = 12) -> str:
    """Names for a message, cut short after `most`."""
    texts = [text if text.isprintable() else repr(text) for text in map(str, names)]
    return ", ".join(texts[:most]) + (f" and {len(texts) - most} more" if len(texts) > most else "")


def label_text(label: object) -> str:
    """A label with its spaces and accents in one spelling."""
    if not isinstance(label, str) or not label.strip() or re.search(r"[\0-\b\x0e-\x1b]", label):
        raise ValueError(f"a label is {label!r}, which is no name")
    return unicodedata.normalize("NFC", " ".join(label.split()))


def label_key(label: str) -> str:
    """The same for labels that differ only in case, in the width of their letters, or by a full stop."""
    return unicodedata.normalize("NFKC", label).casefold().strip().rstrip(".")


def read_text(path: Path) -> str:
    """A UTF-8 file, with or without a byte order mark, and with any line endings."""
    try:
        return path.read_text(encoding="utf-8-sig")
    except UnicodeDecodeError:
        raise InputError(f"{path}: expected UTF-8 text, got another encoding; save it as UTF-8") from None
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}") from None


def file_start(path: Path) -> bytes:
    """A file's first megabyte, to tell its format by; nothing if it cannot be read."""
    with suppress(OSError), path.open("rb") as file:
        return file.read(2**20)
    return b""


def read_json(path: Path) -> Any:
    """The content of a JSON file."""
    with expecting(path, "JSON"):
        return json.loads(read_text(path))


class _Loader(yaml.BaseLoader):
    """PyYAML lets the last of two equal keys win."""

    def construct_mapping(self, node: yaml.MappingNode, deep: bool = False) -> dict[Hashable, Any]:
        mapping, seen = super().construct_mapping(node, deep), set()
        for key, _ in node.value:
            if key.value in seen:
                raise yaml.MarkedYAMLError(problem=f"the key {key.value!r} occurs twice", problem_mark=key.start_mark)
            seen.add(key.value)
        return mapping


def read_yaml(path: Path) -> Any:
    """The first document of a YAML file, with every scalar as text: a class may be called `no`."""
    if path.is_file() and path.stat().st_size > MAX_YAML_BYTES:
        raise InputError(f"{path}: expected a YAML file of at most {MAX_YAML_BYTES} bytes, got {path.stat().st_size}")
    with expecting(path, "YAML"):
        # OpenCV writes a directive that is not YAML.
        return next(yaml.load_all(read_text(path).removeprefix("%YAML:1.0"), _Loader), None)


def numbered_lines(path: Path) -> list[tuple[int, str]]:
    """The lines of a text file with their numbers, stripped, without blank ones and comments."""
    lines = (line.strip().strip(";,").strip() for line in read_text(path).splitlines())
    return [(number, line) for number, line in enumerate(lines, 1) if line and not line.startswith("#")]


def read_lines(path: Path) -> list[str]:
    """`numbered_lines` without the numbers."""
    return [line for _, line in numbered_lines(path)]


def read_names(path: Path, most: int = MAX_NAMES) -> list[str]:
    """A class list: name k is that of value k. Lines may carry their number, and then a header may precede them."""
    lines, delimiter = read_lines(path), ";"
    numbered = [match for line in lines if (match := _NUMBERED.fullmatch(line))]
    if len(numbered) >= max(len(lines) - 1, 2) and _NUMBERED.fullmatch(lines[-1]):
        by_number = {int(match[1]): match[2] for match in numbered}
        if sorted(by_number) != list(range(len(numbered))):
            raise InputError(f"{path}: expected each number from 0 once, got {listing(m[1] for m in numbered)}")
        lines = [by_number[number] for number in sorted(by_number)]
    elif len(lines) == 1:
        delimiter = max(";,\t", key=lines[0].count)
    with expecting(path, "one name a line"):
        rows = [next(csv.reader([line], delimiter=delimiter, skipinitialspace=True)) for line in lines]
        for line, row in zip(lines, rows, strict=True):
            if "\0" in line or (len(lines) > 1 and (len(row) > 1 or "\t" in line)):
                raise InputError(f"expected one name a line, got {line[:60]!r}; join possibilities with |")
        names = [label_text(cell) for row in rows for cell in row]
    if not 0 < len(names) <= most:
        raise InputError(f"{path}: expected 1 to {most} names, one a line, got {len(names)}")
    return names


def write_names(path: Path, names: Iterable[str]) -> None:
    """Write a class list. A name that would read back as something else is quoted, as in CSV."""
    with path.open("w", encoding="utf-8", newline="") as file:
        plain = csv.writer(file, delimiter=";", lineterminator="\n")
        quoted = csv.writer(file, plain.dialect, quoting=csv.QUOTE_ALL)
        for name in (" ".join(name.split()) for name in names):
            (quoted if _MISLEADING.search(name) else plain).writerow([name])
