"""``ImageSets/``: the lists of names by which Pascal VOC and KITTI give their splits."""

import unicodedata
from collections.abc import Callable, Collection
from pathlib import Path, PureWindowsPath

from ism_perception.data.folders import list_files, name_of, split_role, warn_left_out
from ism_perception.data.images import IMAGE_SUFFIXES
from ism_perception.data.layers import Samples
from ism_perception.data.splits import read_split
from ism_perception.data.text import read_lines


def read_listed(
    folder: Path, names: Collection[str], split: str, read: Callable[[list[str]], Samples | None]
) -> Samples | None:
    """Read those of the annotated `names` that the split's list in `folder` has; all, if it holds no such lists."""
    lists = [path for path in list_files(folder, {".txt"}) if split_role(path.stem)]
    # The challenge adds a list for each class, such as car_train.txt.
    lists = [path for path in lists if path.stem.isalpha()] or lists
    if len(lists) < 2:
        return read(list(names))

    def read_one(path: Path) -> Samples | None:
        listed = dict.fromkeys(map(_name, read_lines(path)))
        if not (present := [name for name in names if name in listed]):
            return None
        warn_left_out(path, "listed photos without annotations", (name for name in listed if name not in names))
        return read(present)

    return read_split({path.name: path for path in lists}, split, read_one, folder)


def _name(line: str) -> str:
    path = PureWindowsPath(line)
    return (
        name_of(Path(path.name)) if path.suffix.lower() in IMAGE_SUFFIXES else unicodedata.normalize("NFC", path.name)
    )
