"""Writing the native layout, which data sets and results share, and never over what a user has made."""

import json
import shutil
import zipfile
import zlib
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO, cast

import cv2
import numpy as np

from ism_perception.annotation import DEPTH, PARTS
from ism_perception.core.address import Address, Source
from ism_perception.core.arrays import Array
from ism_perception.core.files import atomic_folder, content, snapshot
from ism_perception.core.frame import Frame
from ism_perception.data.calibration import camera_text
from ism_perception.data.folders import MANIFEST, file_name, list_files
from ism_perception.data.formats.native import CALIBRATION, CHANNELS, CLASSES
from ism_perception.data.label_images import IGNORE_16_BIT, UNKNOWN
from ism_perception.data.text import read_json, write_names
from ism_perception.errors import InputError


@contextmanager
def output_folder(path: Path, *, marker: str, overwrite: bool, source: Source | None) -> Iterator[Path]:
    """Yield a temporary folder that becomes `path` on success.

    An earlier output, known by the file or folder `marker` in it, is replaced if nobody has changed it,
    or else with `overwrite`. Any other folder, and one that holds the `source`, is never replaced.
    """
    check_not_input(path, source)
    earlier = (path / marker).exists()
    with atomic_folder(path, replace=earlier) as folder:
        if earlier:
            check_replaceable(path, overwrite=overwrite)
        yield folder
        write_manifest(folder, source, dict(_checksums(folder)), live=isinstance(source, Address))


def check_not_input(path: Path, source: Source | None) -> None:
    """Refuse an output that is the input, or holds it."""
    if isinstance(source, Path) and source.resolve().is_relative_to(path.resolve()):
        raise InputError(f"{path}: writing here would replace the input {source}; name another place")


def check_replaceable(
    folder: Path, *, overwrite: bool, spare: Path | None = None, known: Mapping[str, int] | None = None
) -> None:
    """Refuse an earlier output that cannot be made again. `known` has its checksums, if its manifest has not."""
    if overwrite:
        return
    manifest, fix = _manifest(folder), "would be lost; name another folder or give --overwrite"
    if manifest.get("live"):
        raise InputError(f"{folder}: it holds the results of a live source, which {fix}")
    recorded = known or manifest.get("checksums")
    for name, value in _checksums(folder, spare):
        if not isinstance(recorded, dict) or recorded.get(name) != value:
            raise InputError(f"{folder}: {name} was changed or added, and {fix}")


def write_manifest(folder: Path, source: Source | None, checksums: dict[str, int], *, live: bool = False) -> None:
    """Record what an output was made from, and which files are its own."""
    name = source and str(source.resolve() if isinstance(source, Path) else source)
    (folder / MANIFEST).write_text(json.dumps({"source": name, "live": live, "checksums": checksums}), encoding="utf-8")


def checksum(path: Path) -> int:
    """A file's CRC-32."""
    value = 0
    with path.open("rb") as file:
        while block := file.read(2**20):
            value = zlib.crc32(block, value)
    return value


def recorded_source(folder: Path) -> Path | None:
    """The photo, folder, video or bag that an output was made from, if that is known."""
    source = _manifest(folder).get("source")
    return Path(source) if isinstance(source, str) else None


class NativeFolder:
    """Adds files to a folder in the native layout. A file that exists is an error, unless `replace` is set."""

    def __init__(self, folder: Path, *, replace: bool = False) -> None:
        self.folder, self._mode = folder, "wb" if replace else "xb"
        self.written: list[Path] = []
        """The files so far. The caller may empty this."""
        self._folders: dict[str, Path] = {}

    def add_picture(self, kind: str, name: str, pixels: Array) -> None:
        # OpenCV's default for PNG is its fastest setting, and naming any compression level turns that off.
        self.add_file(kind, name, ".png", cv2.imencode(".png", pixels)[1].tobytes())

    def add_file(self, kind: str, name: str, suffix: str, data: bytes) -> None:
        with self.create(kind, name, suffix) as file:
            file.write(data)

    def create(self, kind: str, name: str, suffix: str) -> BinaryIO:
        """A new file in the folder `kind`, open for writing."""
        if kind not in self._folders:
            self._folders[kind] = self.folder / kind
            self._folders[kind].mkdir(parents=True, exist_ok=True)
        path = self._folders[kind] / file_name(name, suffix)
        try:
            file = path.open(self._mode)
        except FileExistsError:
            raise InputError(f"two frames have the name {name!r}; rename one") from None
        self.written.append(path)
        return cast(BinaryIO, file)

    def add_photo(self, frame: Frame) -> None:
        """The pixels without loss, and the calibration."""
        self.add_picture("images", frame.name, frame.image)
        if frame.camera:
            self.add_file(CALIBRATION, frame.name, ".yaml", camera_text(frame.camera).encode())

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

    def add_labels(self, labels: Mapping[str, Iterable[str]]) -> None:
        """The class list of each discrete channel."""
        for channel, names in labels.items():
            self.written.append(self.folder / ("" if channel == PARTS else _kind(channel)) / CLASSES)
            write_names(self.written[-1], names)

    def finish(self, labels: Mapping[str, Iterable[str]]) -> None:
        """Write the class lists, and leave one calibration in place of the photos' own if those are all the same."""
        self.add_labels(labels)
        per_photo = list_files(self.folder / CALIBRATION, None)
        if (
            len(per_photo) == len(list_files(self.folder / "images", None))
            and len(set(map(Path.read_bytes, per_photo))) == 1
        ):
            self.written.append(per_photo[0].replace(self.folder / f"{CALIBRATION}.yaml"))
            shutil.rmtree(self.folder / CALIBRATION)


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
        manifest = read_json(folder / MANIFEST)
    except InputError:
        return {}
    return manifest if isinstance(manifest, dict) else {}


def _checksums(folder: Path, spare: Path | None = None) -> Iterator[tuple[str, int]]:
    entries = [entry for entry in content(folder) if entry != spare and not entry.name.startswith(".ism-")]
    for path in sorted(snapshot(entries)):
        yield path.relative_to(folder).as_posix(), checksum(path) if path.is_file() else -1
