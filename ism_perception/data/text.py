"""The text files of a data set: JSON, YAML and lists of names."""

import json
import re
import unicodedata
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import yaml

from ism_perception.errors import InputError

MAX_YAML_BYTES = 2**20
MAX_NAMES = 255
_NUMBERED = re.compile(r"(\d{1,3})(?:\s*[:=;,\t]\s*|\.?\s+)(.+)")
_QUOTED = re.compile(r'"([^"]|"")*"')
_MISLEADING = re.compile(r'^[#",]|,$|;|^\d+\W')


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
    except (ValueError, TypeError, IndexError, AttributeError, OverflowError, RecursionError, yaml.YAMLError) as error:
        raise InputError(f"{source}: expected {expected}, but: {' '.join(str(error).split())[:200]}") from None


def listing(names: Iterable[object], most: int = 12) -> str:
    """Names for a message, cut short after `most`."""
    texts = [text if text.isprintable() else repr(text) for text in map(str, names)]
    return ", ".join(texts[:most]) + (f" and {len(texts) - most} more" if len(texts) > most else "")


def label_text(label: object) -> str:
    """A label with its spaces and accents in one spelling."""
    if not isinstance(label, str) or not label.strip():
        raise ValueError(f"a label is {label!r}, which is no name")
    return unicodedata.normalize("NFC", " ".join(label.split()))


def read_text(path: Path) -> str:
    """A UTF-8 file, with or without a byte order mark, and with any line endings."""
    try:
        return path.read_text(encoding="utf-8-sig")
    except UnicodeDecodeError:
        raise InputError(f"{path}: expected UTF-8 text, got another encoding; save it as UTF-8") from None
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}") from None


def read_json(path: Path) -> Any:
    """The content of a JSON file."""
    with expecting(path, "JSON"):
        return json.loads(read_text(path))


def read_yaml(path: Path) -> Any:
    """The first document of a YAML file, with every scalar as text: a class may be called `no`."""
    if path.is_file() and path.stat().st_size > MAX_YAML_BYTES:
        raise InputError(f"{path}: expected a YAML file of at most {MAX_YAML_BYTES} bytes, got {path.stat().st_size}")
    with expecting(path, "YAML"):
        # OpenCV writes a directive that is not YAML.
        return next(yaml.load_all(read_text(path).removeprefix("%YAML:1.0"), yaml.BaseLoader), None)


def read_lines(path: Path) -> list[str]:
    """The lines of a text file, stripped, without blank ones and comments."""
    lines = (line.strip().strip(";,").strip() for line in read_text(path).splitlines())
    return [line for line in lines if line and not line.startswith("#")]


def read_names(path: Path) -> list[str]:
    """A class list: name k is that of value k. Lines may carry their number, and then a header may precede them."""
    lines = read_lines(path)
    numbered = [match for line in lines if (match := _NUMBERED.fullmatch(line))]
    if len(numbered) >= max(len(lines) - 1, 2) and _NUMBERED.fullmatch(lines[-1]):
        by_number = {int(match[1]): match[2] for match in numbered}
        if sorted(by_number) != list(range(len(numbered))):
            raise InputError(f"{path}: expected each number from 0 once, got {listing(m[1] for m in numbered)}")
        lines = [by_number[number] for number in sorted(by_number)]
    elif len(lines) == 1:
        lines = [name.strip() for name in re.split(r"[;,\t]", lines[0])]
    for line in lines:
        if re.search(r"[;\t\0]", line) and not _QUOTED.fullmatch(line):
            raise InputError(f"{path}: expected one name a line, got {line[:60]!r}; join possibilities with |")
    if not 0 < len(lines) <= MAX_NAMES:
        raise InputError(f"{path}: expected 1 to {MAX_NAMES} names, one a line, got {len(lines)}")
    with expecting(path, "one name a line"):
        return [label_text(line[1:-1].replace('""', '"') if _QUOTED.fullmatch(line) else line) for line in lines]


def write_names(path: Path, names: Iterable[str]) -> None:
    """Write a class list. A name that would read back as something else is quoted, as in CSV."""
    lines = (" ".join(name.split()) for name in names)
    quoted = ('"' + line.replace('"', '""') + '"' if _MISLEADING.search(line) else line for line in lines)
    path.write_text("".join(f"{line}\n" for line in quoted), encoding="utf-8")
