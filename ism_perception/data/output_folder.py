"""Writing the native layout, which data sets and results share, and never over what a user has made."""

import json
import zipfile
import zlib
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO

import cv2
import numpy as np

from ism_perception.annotation import DEPTH, PARTS
from ism_perception.core.arrays import Array
from ism_perception.core.camera import Camera
from ism_perception.core.files import atomic_folder
from ism_perception.core.frame import Frame
from ism_perception.data.calibration import write_camera
from ism_perception.data.folders import file_name
from ism_perception.data.formats.native import CALIBRATION, CHANNELS, CLASSES
from ism_perception.data.label_images import IGNORE_16_BIT, UNKNOWN
from ism_perception.data.text import read_json, write_names
from ism_perception.errors import InputError

MANIFEST = ".ism-output.json"


@contextmanager
def output_folder(path: Path, *, marker: str, overwrite: bool, source: Path | None) -> Iterator[Path]:
    """Yield a temporary folder that becomes `path` on success.

    An earlier output, known by the file or folder `marker` in it, is replaced if nobody has changed it,
    or else with `overwrite`. Any other folder, and one that holds the `source`, is never replaced.
    """
    if source and source.resolve().is_relative_to(path.resolve()):
        raise InputError(f"{path}: writing here would replace the input {source}; name another folder")
    earlier = (path / marker).exists()
    if earlier and not overwrite and (changed := _first_change(path)):
        raise InputError(
            f"{path}: {changed} was changed or added, and would be lost; name another folder or give --overwrite"
        )
    with atomic_folder(path, replace=earlier) as folder:
        yield folder
        manifest = {"source": source and str(source.resolve()), "checksums": dict(_checksums(folder))}
        (folder / MANIFEST).write_text(json.dumps(manifest), encoding="utf-8")


def recorded_source(folder: Path) -> Path | None:
    """The photo, folder, video or bag that an output was made from, if that is known."""
    source = _manifest(folder).get("source")
    return Path(source) if isinstance(source, str) else None


class NativeFolder:
    """Adds files to a folder in the native layout."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self._folders: dict[str, Path] = {}
        self._cameras: dict[str, Camera | None] = {}

    def add_picture(self, kind: str, name: str, pixels: Array) -> None:
        # OpenCV's default for PNG is its fastest setting, and naming any compression level turns that off.
        self.add_file(kind, name, ".png", cv2.imencode(".png", pixels)[1].tobytes())

    def add_file(self, kind: str, name: str, suffix: str, content: bytes) -> None:
        with self.create(kind, name, suffix) as file:
            file.write(content)

    def create(self, kind: str, name: str, suffix: str) -> BinaryIO:
        """A new file in the folder `kind`, open for writing."""
        if kind not in self._folders:
            self._folders[kind] = self.folder / kind
            self._folders[kind].mkdir(parents=True, exist_ok=True)
        try:
            return (self._folders[kind] / file_name(name, suffix)).open("xb")
        except FileExistsError:
            raise InputError(f"two frames have the name {name!r}; rename one") from None

    def add_photo(self, frame: Frame) -> None:
        """The pixels without loss. `finish` writes the calibration."""
        self.add_picture("images", frame.name, frame.image)
        self._cameras[frame.name] = frame.camera

    def add_instances(self, name: str, instances: Array) -> None:
        """uint16 ids, with `IGNORE_16_BIT`. The file has 8 bits if every id fits."""
        small = instances.max() < UNKNOWN or instances[instances != IGNORE_16_BIT].max(initial=0) < UNKNOWN
        self.add_picture("instances", name, instances.astype(np.uint8) if small else instances)

    def add_channel(self, channel: str, name: str, values: Array) -> None:
        """uint8 labels, or float32 values with NaN."""
        if channel == DEPTH:
            self.add_picture(DEPTH, name, millimetres(values))
        elif values.dtype == np.uint8:
            self.add_picture(_kind(channel), name, values)
        else:
            # np.savez_compressed has no fast setting.
            with (
                self.create(_kind(channel), name, ".npz") as file,
                zipfile.ZipFile(file, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive,
                archive.open("values.npy", "w") as member,
            ):
                np.save(member, values)

    def finish(self, labels: Mapping[str, Iterable[str]]) -> None:
        """Write the class list of each discrete channel, and one calibration, or one a photo if they differ."""
        for channel, names in labels.items():
            write_names(self.folder / ("" if channel == PARTS else _kind(channel)) / CLASSES, names)
        shared = len(set(self._cameras.values())) == 1
        for name, camera in self._cameras.items():
            if camera and shared:
                write_camera(self.folder / f"{CALIBRATION}.yaml", camera)
                break
            if camera:
                (self.folder / CALIBRATION).mkdir(exist_ok=True)
                write_camera(self.folder / CALIBRATION / file_name(name, ".yaml"), camera)


def millimetres(metres: Array, offset: int = 0) -> Array:
    """uint16 millimetres plus `offset`; 0 for NaN and for what 16 bits cannot hold."""
    result = np.zeros(metres.shape, np.uint16)
    known = (metres > -offset / 1000) & (metres <= (65_535 - offset) / 1000)
    result[known] = np.rint(metres[known] * 1000 + offset)
    return result


def _kind(channel: str) -> str:
    return PARTS if channel == PARTS else f"{CHANNELS}/{file_name(channel)}"


def _manifest(folder: Path) -> dict[str, object]:
    try:
        content = read_json(folder / MANIFEST)
    except InputError:
        return {}
    return content if isinstance(content, dict) else {}


def _checksums(folder: Path) -> Iterator[tuple[str, int]]:
    for path in sorted(folder.rglob("*")):
        name = path.relative_to(folder).as_posix()
        if not path.is_dir() and not name.startswith(".ism-") and path.name not in (".DS_Store", "Thumbs.db"):
            checksum = 0
            with path.open("rb") as file:
                while block := file.read(2**20):
                    checksum = zlib.crc32(block, checksum)
            yield name, checksum


def _first_change(folder: Path) -> str | None:
    recorded = _manifest(folder).get("checksums")
    known = recorded if isinstance(recorded, dict) else {}
    return next((name for name, checksum in _checksums(folder) if known.get(name) != checksum), None)
