"""Formats with one file of shapes for each photo: pairing the files with the photos."""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path

from ism_perception.data.folders import by_name, distinct_names, find_file, name_of, warn_left_out
from ism_perception.data.images import Photo, list_images
from ism_perception.data.layers import Samples
from ism_perception.data.rasterise import Canvas
from ism_perception.data.shapes import Drawing, Shape, to_samples
from ism_perception.data.sheet import is_sheet
from ism_perception.data.splits import read_by_folder, split_folder
from ism_perception.errors import InputError

DEPTH = 3
"""How many folders down files are looked for."""


@dataclass
class Sidecar:
    """What one file says."""

    reference: str
    """The photo's path, as the tool wrote it."""
    canvas: Canvas | None
    shapes: list[Shape] = field(default_factory=list)
    unread: list[str] = field(default_factory=list)
    """What else it marks."""
    embedded: Callable[[], Photo] | None = None
    """Gives the copy of the photo that the file holds."""


Parse = Callable[[Path], Sidecar | None]
"""Gives None for a file of another kind."""


def read(
    folder: Path, files: list[Path], parse: Parse, class_name: str | None, split: str, every: list[Path]
) -> Samples | None:
    """The photos of the split's `files`, which are some or all of `every` file of the data set."""
    photos = list_images(folder, DEPTH) if files else []
    return read_by_folder(files, folder, split, partial(_read, folder, every, photos, parse, class_name), photos)


def _read(
    folder: Path, every: list[Path], photos: list[Path], parse: Parse, class_name: str | None, files: list[Path]
) -> Samples | None:
    named = by_name(photos)
    sidecars, broken, unreadable = {}, [], []
    for path in files:
        try:
            if sidecar := parse(path):
                sidecars[path] = sidecar, _photo_file(path, sidecar.reference, named)
        except InputError as error:
            if name_of(path) in named:
                broken.append(error)
            else:
                unreadable.append(path.name)
    if not sidecars and not broken:
        return None
    # Of several files for one photo, the one of its name counts.
    owners: dict[Path, Path] = {}
    for path, (_, photo) in sidecars.items():
        if (photo or path) not in owners or name_of(path) == name_of(photo or path):
            owners[photo or path] = path
    kept, names = set(owners.values()), distinct_names(owners)
    drawings = [
        Drawing(path, partial(_photo, path, sidecar, photo), sidecar.shapes, sidecar.canvas, names.get(photo or path))
        for path, (sidecar, photo) in sidecars.items()
        if path in kept
    ]
    elsewhere, splits = {name_of(path) for path in every if path not in sidecars}, {"."}
    splits.update(split_folder(path, folder) for path in (*files, *owners))
    unmarked = [
        name_of(path)
        for path in photos
        if path not in owners and name_of(path) not in elsewhere and split_folder(path, folder) in splits
        if not is_sheet(path)
    ]
    warn_left_out(folder, "photos without annotations", unmarked)
    warn_left_out(folder, "files that cannot be read", unreadable)
    warn_left_out(folder, "second files for one photo", (path.name for path in sidecars if path not in kept))
    unread = sorted({what for sidecar, _ in sidecars.values() for what in sidecar.unread})
    warn_left_out(folder, "marks that are neither outlines nor boxes of objects", unread)
    return to_samples(drawings, class_name, folder, broken=broken)


def _photo_file(path: Path, reference: str, photos: dict[str, list[Path]]) -> Path | None:
    """The photo of the file's own name, or the one that it names."""
    renamed = name_of(path) in photos and name_of(path) != name_of(Path(reference.replace("\\", "/")))
    return find_file(photos, path.name if renamed else reference, path)


def _photo(path: Path, sidecar: Sidecar, found: Path | None) -> Photo:
    if found:
        return Photo(found)
    if sidecar.embedded:
        return sidecar.embedded()
    raise InputError(
        f"{path}: its photo {sidecar.reference!r} is not in the data set's folder; put it beside this file"
    )
