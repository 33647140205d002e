"""Finding files. A name in an annotation file is looked up among the files that exist, never opened as a path."""

import logging
import re
import unicodedata
from collections.abc import Collection, Iterable
from pathlib import Path

from ism_perception.data.text import listing
from ism_perception.errors import InputError

logger = logging.getLogger(__name__)

_SPLITS = {"train": ("train",), "test": ("test", "val")}


def list_files(folder: Path, suffixes: Collection[str], depth: int = 0) -> list[Path]:
    """The visible files with one of the lower-case `suffixes`, down to `depth` folders below, frame2 before frame10."""
    files = []
    for path in _visible(folder):
        if path.suffix.lower() in suffixes and not path.is_dir():
            files.append(path)
        elif depth and path.is_dir():
            files += list_files(path, suffixes, depth - 1)
    return files


def list_folders(folder: Path) -> list[Path]:
    """The visible folders in a folder; none when it does not exist."""
    return [path for path in _visible(folder) if path.is_dir()]


def name_of(path: Path) -> str:
    """A file's stem, with accents composed, because macOS and Linux spell them differently."""
    return unicodedata.normalize("NFC", path.stem)


def by_name(paths: Iterable[Path]) -> dict[str, list[Path]]:
    """Files by `name_of`."""
    named: dict[str, list[Path]] = {}
    for path in paths:
        named.setdefault(name_of(path), []).append(path)
    return named


def single(paths: list[Path]) -> Path:
    """The one file of a name."""
    if len(paths) > 1:
        raise InputError(f"{paths[0]}: expected one file of this name, but {paths[1]} shares it; rename or remove one")
    return paths[0]


def find_file(named: dict[str, list[Path]], reference: str, near: Path) -> Path | None:
    """The file that a path in the annotation file `near` means, though it was written on another machine."""
    wanted = Path(unicodedata.normalize("NFC", reference).replace("\\", "/"))

    def likeness(path: Path) -> tuple[int, bool, int]:
        folders = _common_length(path.parent.parts[::-1], wanted.parent.parts[::-1])
        return folders, path.suffix.lower() == wanted.suffix.lower(), _common_length(path.parts, near.parts)

    candidates = named.get(wanted.stem, [])
    best = max(map(likeness, candidates), default=None)
    return single([path for path in candidates if likeness(path) == best]) if candidates else None


def choose_split(paths: list[Path], split: str) -> Path | None:
    """The file or folder whose name says that it is the 'train' or the 'test' part of a data set."""
    for word in _SPLITS[split]:
        chosen = [
            path for path in paths if re.search(rf"(?<![a-z]){word}(ing|id|idation)?(?![a-z])", path.stem.lower())
        ]
        if len(chosen) == 1:
            if len(paths) > 1:
                logger.warning("%s: using this split of %s", chosen[0], listing(path.name for path in paths))
            return chosen[0]
    return None


def file_name(name: str, suffix: str = "") -> str:
    """The file name for a frame or a channel. A name that would lead elsewhere, or hide the file, is refused."""
    if not name or name.startswith(".") or re.search(r"[/\0]", name):
        raise InputError(f"expected a name that a file can have, without a slash or a leading dot, got {name!r}")
    return name + suffix


def natural_order(name: str) -> tuple[list[int | str], str]:
    """A sort key that orders the numbers in names by value."""
    pieces = re.split(r"([0-9]{1,100})", name.casefold())
    return [int(piece) if index % 2 else piece for index, piece in enumerate(pieces)], name


def _visible(folder: Path) -> list[Path]:
    paths = folder.iterdir() if folder.is_dir() else ()
    visible = (path for path in paths if not path.name.startswith((".", "__MACOSX")))
    return sorted(visible, key=lambda path: (natural_order(name_of(path)), path.suffix))


def _common_length(first: tuple[str, ...], second: tuple[str, ...]) -> int:
    shortest = min(len(first), len(second))
    return next((index for index in range(shortest) if first[index] != second[index]), shortest)
