"""Choosing the training or the test part of a data set."""

import logging
from collections.abc import Callable, Iterable, Mapping
from contextlib import suppress
from pathlib import Path

from ism_perception.data.folders import by_name, name_of, split_role, warn_left_out
from ism_perception.data.layers import Samples, Unlabelled
from ism_perception.data.text import listing
from ism_perception.errors import InputError

logger = logging.getLogger(__name__)


ROLES = {"train": ("train", "trainval"), "test": ("test", "val")}
"""The parts that may serve as each split, best first."""


def offers(names: Iterable[str], split: str) -> bool:
    """Whether one of the names says that it may serve as the split."""
    return any(split_role(name) in ROLES[split] for name in names)


def read_split[Part](
    parts: Mapping[str, Part], split: str, read: Callable[[Part], Samples | None], source: Path
) -> Samples | None:
    """Read the only part, or the best that is named for `split` and has objects. None if no name is a split's."""
    if len(parts) == 1:
        ((name, part),) = parts.items()
        samples = read(part)
        if samples and split_role(name) and not offers([name], split):
            logger.warning("%s: there is no %s split, so %s is used", source, split, name)
        return samples
    if not any(map(split_role, parts)):
        return None
    unlabelled = ""
    for role in ROLES[split]:
        names = [name for name in parts if split_role(name) == role]
        if len(names) > 1:
            raise InputError(f"{source}: expected one {role} split, got {listing(names)}; give the path of one")
        for name in names:
            with suppress(Unlabelled):
                if (samples := read(parts[name])) and samples.has_objects():
                    logger.warning("%s: using this split of %s%s", source / name, listing(parts), unlabelled)
                    return samples
            unlabelled = f"; {name} has no annotations"
    raise Unlabelled(
        f"{source}: no annotations in a {' or '.join(ROLES[split])} split: it has {listing(parts)}; "
        "give the path of the one to use"
    )


def read_by_folder(
    files: list[Path], root: Path, split: str, read: Callable[[list[Path]], Samples | None], photos: Iterable[Path] = ()
) -> Samples | None:
    """Read the files below `root`. If folders on the way to them are named as splits, read only that split's.

    A file that lies in no such folder goes with the one of the `photos` that has its name.
    """
    places = {name: {split_folder(path, root) for path in paths} for name, paths in by_name(photos).items()}
    parts: dict[str, list[Path]] = {}
    for path in files:
        part, of_photo = split_folder(path, root), places.get(name_of(path), set())
        parts.setdefault(min(of_photo) if part == "." and len(of_photo) == 1 else part, []).append(path)
    if parts and "." not in parts:  # A split with photos and no files is one without annotations.
        roles = set(map(split_role, parts)) | {None}
        parts |= {part: [] for part in sorted(set().union(*places.values())) if split_role(part) not in roles}
    if "." in parts and not offers(parts, split):
        samples = read(parts.pop("."))
        if samples:
            warn_left_out(root, "folders of other splits", parts)
        return samples
    return read_split(parts, split, read, root)


def split_folder(path: Path, root: Path) -> str:
    """The name of the first folder between `root` and a file that is named as a split; '.' if there is none."""
    return next(filter(split_role, path.relative_to(root).parent.parts), ".")
