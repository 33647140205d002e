"""Finding files. A name in an annotation file is looked up among the files that exist, never opened as a path."""

import logging
import re
import unicodedata
from collections import Counter
from collections.abc import Collection, Iterable
from contextlib import suppress
from pathlib import Path

from ism_perception.data.text import listing
from ism_perception.errors import InputError

logger = logging.getLogger(__name__)

MANIFEST = ".ism-output.json"
"""The file that marks a folder as the output of a command."""
SHEET = "ism-check.jpg"
_CLUTTER = frozenset({SHEET, "__MACOSX", "Thumbs.db", "desktop.ini"})
_SPLIT_WORD = re.compile(r"(?<![a-z])(trainval|train|test|val)(?:ing|id|idation)?(?![a-z])")


def list_files(folder: Path, suffixes: Collection[str] | None, depth: int = 0) -> list[Path]:
    """The visible files with one of the lower-case `suffixes`, or with any, frame2 before frame10.

    The search goes `depth` folders down, but not into the outputs of our commands.
    """
    files = []
    for path in _visible(folder):
        if (suffixes is None or path.suffix.lower() in suffixes) and not path.is_dir():
            files.append(path)
        elif depth and path.is_dir() and not (path / MANIFEST).exists():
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
    wanted = Path(unicodedata.normalize("NFC", reference.strip()).replace("\\", "/"))

    def likeness(path: Path) -> tuple[int, ...]:
        folders = _common_length(path.parent.parts[::-1], wanted.parent.parts[::-1])
        shared = _common_length(path.parts, near.parts), len(set(path.parent.parts) & set(near.parts))
        same_split = split_role(near.name) in set(map(split_role, path.parent.parts[-2:])) - {None}
        return folders, path.suffix.lower() == wanted.suffix.lower(), *shared, same_split

    candidates = named.get(wanted.stem, [])
    best = max(map(likeness, candidates), default=None)
    return single([path for path in candidates if likeness(path) == best]) if candidates else None


def locate(root: Path, reference: str) -> Path | None:
    """What the longest tail of a path names below `root`. The path may be from another machine, and never leads out."""
    names = [name for name in re.split(r"[/\\]", reference.strip('"')) if name not in ("", ".", "..")]
    for start in range(len(names)):
        for form in ("NFC", "NFD"):
            path = root / unicodedata.normalize(form, "/".join(names[start:]))
            with suppress(OSError):  # The name is too long.
                if path.exists():
                    return path
    return None if names else root


def distinct_names(paths: Iterable[Path]) -> dict[Path, str]:
    """Frame names for the photos that share their `name_of`: their folders, or else their suffixes, tell them apart."""
    names = {}
    for name, twins in by_name(dict.fromkeys(paths)).items():
        if len(twins) > 1:
            shared = min(_common_length(twins[0].parent.parts, path.parent.parts) for path in twins)
            folders = Counter(path.parent for path in twins)
            for path in twins:
                words = *path.parent.parts[shared:], name, path.suffix if folders[path.parent] > 1 else ""
                names[path] = "_".join(filter(None, (word.strip("./") for word in words)))
    return names


def split_role(name: str) -> str | None:
    """'train', 'trainval', 'val' or 'test', if a name such as instances_val2017.json says which part of a set it is."""
    words = _SPLIT_WORD.findall(re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name).lower())
    return "trainval" if words[-2:] == ["train", "val"] else words[-1] if words else None


def warn_left_out(source: Path, what: str, names: Iterable[object]) -> None:
    """Name what the user supplied and no reader takes, if there is any."""
    if names := list(names):
        logger.warning("%s: %s are left out: %s", source, what, listing(names))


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
    visible = (path for path in paths if not path.name.startswith(".") and path.name not in _CLUTTER)
    return sorted(visible, key=lambda path: (natural_order(name_of(path)), path.suffix))


def _common_length(first: tuple[str, ...], second: tuple[str, ...]) -> int:
    shortest = min(len(first), len(second))
    return next((index for index in range(shortest) if first[index] != second[index]), shortest)
