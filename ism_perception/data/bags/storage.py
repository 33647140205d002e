"""A bag of any storage format as a stream of messages."""

import logging
import shutil
import tempfile
import weakref
from collections import Counter
from collections.abc import Collection, Generator, Iterator
from contextlib import closing
from functools import cache
from itertools import islice
from pathlib import Path, PurePosixPath
from typing import Any, NamedTuple

from rosbags import rosbag1, rosbag2
from rosbags.serde import SerdeError
from rosbags.typesys import Stores, get_typestore
from rosbags.typesys.store import Typestore

from ism_perception.data.bags.salvage import MAX_CHUNK_BYTES, Raw, salvage, zstd
from ism_perception.data.folders import list_files
from ism_perception.data.images import list_images
from ism_perception.data.text import expecting, listing, read_yaml
from ism_perception.errors import InputError

logger = logging.getLogger(__name__)

_ROS1_SUFFIXES = (".bag", ".active")
_ROS2_SUFFIXES = (".mcap", ".db3", ".zstd")
_METADATA = "metadata.yaml"
_ZSTD_MAGIC = b"\x28\xb5\x2f\xfd"


class Topic(NamedTuple):
    """What a bag holds on one topic."""

    msgtype: str
    messages: int


def is_bag(path: Path) -> bool:
    """Whether this is a bag's file, or a rosbag2 folder, which has no ``metadata.yaml`` after a crash."""
    if path.is_dir():
        has_photos = list_images(path) or (path / "images").exists()
        return bool(list_files(path, _ROS2_SUFFIXES)) and ((path / _METADATA).exists() or not has_photos)
    return path.suffix.lower() in (*_ROS1_SUFFIXES, *_ROS2_SUFFIXES)


class Bag:
    """The topics of a bag, and its messages. No file stays open between calls.

    Each file is read for what it holds, whatever ``metadata.yaml`` says of that. Messages are decoded by ROS's
    standard definitions and never by the bag's own, so that other topics cannot get in the way.
    """

    def __init__(self, path: Path) -> None:
        self.path = path
        self._is_ros1 = path.is_file() and path.suffix.lower() in _ROS1_SUFFIXES
        self._counts: Counter[tuple[str, str]] = Counter()
        self._pieces: dict[Path, Counter[str] | None] = {}
        """The files to read in turn, each with its index's messages by topic, if its index is whole."""
        cut_short = {}
        for stored in _pieces(path):
            piece = self._unpacked(stored) if stored.suffix.lower() == ".zstd" else stored
            self._pieces[piece] = self._count_by_index(piece)
            if self._pieces[piece] is None:
                salvaged = Counter((raw.topic, raw.msgtype) for raw in salvage(piece))
                self._counts, cut_short[stored] = self._counts + salvaged, salvaged.total()
        if cut_short and not self._counts.total():
            raise InputError(f"{path}: expected an MCAP, SQLite or ROS 1 bag, but no message in it can be read")
        for stored, count in cut_short.items():
            logger.warning(
                "%s: no usable index, as in a bag that was cut short; reading its %d messages", stored, count
            )
        self.topics = {
            topic: Topic(msgtype, count) for (topic, msgtype), count in sorted(self._counts.items()) if count
        }

    def messages(self, topics: Collection[str], start: int = 0) -> Generator[Raw, None, None]:
        """The messages on `topics` that were recorded at `start` nanoseconds or later."""
        for piece, counts in self._pieces.items():
            if counts is None:
                yield from _scan(piece, topics, start)
            elif expected := sum(counts[topic] for topic in topics):
                yield from self._read_by_index(piece, topics, start, expected)

    def first(self, topic: str, count: int) -> list[Raw]:
        """The first `count` messages on a topic."""
        with closing(self.messages({topic})) as messages:
            return list(islice(messages, count))

    def decode(self, raw: Raw) -> Any:
        """A message of one of ROS's standard types."""
        store, data = _typestore(self._is_ros1), raw.data
        try:
            if self._is_ros1:
                return store.deserialize_ros1(data, raw.msgtype)
            # rosbag2 may compress each message. CDR starts with a zero.
            if data[:4] == _ZSTD_MAGIC:
                data = zstd.ZstdDecompressor().decompress(data, MAX_CHUNK_BYTES)
            return store.deserialize_cdr(data, raw.msgtype)
        except (SerdeError, LookupError, ValueError, zstd.ZstdError) as error:
            raise InputError(f"{self.path}: {raw.topic}: a message is not a valid {raw.msgtype}: {error}") from None

    def _unpacked(self, path: Path) -> Path:
        """A temporary copy of a compressed file, which lasts as long as this object."""
        folder = Path(tempfile.mkdtemp(prefix="ism-bag-"))
        weakref.finalize(self, shutil.rmtree, folder, ignore_errors=True)
        with zstd.open(path) as packed:
            try:
                with (folder / path.stem).open("wb") as file:
                    while block := packed.read1(2**20):
                        file.write(block)
            except (EOFError, zstd.ZstdError):
                pass  # The copy then has no index, and is reported as cut short.
            except OSError as error:
                raise InputError(
                    f"{path}: cannot unpack it in {folder.parent}: {error.strerror}; set TMPDIR to a place with room"
                ) from None
        return folder / path.stem

    def _reader(self, path: Path) -> rosbag1.Reader | rosbag2.Reader:
        return rosbag1.Reader(path) if self._is_ros1 else rosbag2.Reader(path)

    def _count_by_index(self, path: Path) -> Counter[str] | None:
        # rosbags does not see what a crash left in SQLite's write-ahead log.
        if Path(f"{path}-wal").exists() and Path(f"{path}-wal").stat().st_size:
            return None
        counts: Counter[str] = Counter()
        try:
            with self._reader(path) as reader:
                for connection in reader.connections:
                    self._counts[connection.topic, connection.msgtype] += connection.msgcount
                    counts[connection.topic] += connection.msgcount
        except Exception:  # Damage surfaces as any error of rosbags, SQLite or a decompressor.
            return None
        return counts

    def _read_by_index(self, path: Path, topics: Collection[str], start: int, expected: int) -> Iterator[Raw]:
        count, cause, unread = 0, "", start
        try:
            with self._reader(path) as reader:
                connections = [connection for connection in reader.connections if connection.topic in topics]
                for connection, time, data in reader.messages(connections, start=start):
                    count, unread = count + 1, time + 1
                    yield Raw(connection.topic, connection.msgtype, time, data)
        except Exception as error:
            cause = f": {error}"
        # rosbags stops at a damaged chunk, and finds nothing in an MCAP file that indexes only its chunks.
        if cause or not (count or start):
            for raw in _scan(path, topics, unread):
                count += 1
                yield raw
        if cause or (count < expected and not start):
            lost = "some" if start else f"{expected - count} of {expected}"
            logger.warning("%s: %s is damaged, and %s messages are left out%s", self.path, path.name, lost, cause)


def _scan(path: Path, topics: Collection[str], start: int) -> Iterator[Raw]:
    return (raw for raw in salvage(path) if raw.topic in topics and raw.time >= start)


def _pieces(path: Path) -> list[Path]:
    """The files that hold a bag's messages, in order. Those that are missing or left out are named."""
    if not path.is_dir():
        if len(listed := _listed(path.parent)) > 1 and _plain_name(path.name) in listed:
            logger.warning("%s: this is one of a bag's %d files; name their folder to read them all", path, len(listed))
        return [path]
    # If the recorder died while it compressed a file, the plain one, which sorts first, is the whole one.
    present: dict[str, Path] = {}
    for file in list_files(path, _ROS2_SUFFIXES):
        present.setdefault(_plain_name(file.name), file)
    listed = _listed(path)
    if not present.keys() & listed:
        return list(present.values())
    if missing := [name for name in listed if name not in present]:
        logger.warning("%s: files of this bag are missing: %s", path, listing(missing))
    if foreign := [file.name for name, file in present.items() if name not in listed]:
        logger.warning("%s: files that %s does not list are left out: %s", path, _METADATA, listing(foreign))
    return [present[name] for name in listed if name in present]


def _listed(folder: Path) -> list[str]:
    """The files that ``metadata.yaml`` lists; none if a crash has left it out or broken."""
    try:
        with expecting(folder, "rosbag2's metadata"):
            paths = read_yaml(folder / _METADATA)["rosbag2_bagfile_information"]["relative_file_paths"]
            return [_plain_name(path.replace("\\", "/")) for path in paths]
    except InputError:
        return []


def _plain_name(path: str) -> str:
    return PurePosixPath(path).name.removesuffix(".zstd")


@cache
def _typestore(is_ros1: bool) -> Typestore:
    return get_typestore(Stores.ROS1_NOETIC if is_ros1 else Stores.ROS2_JAZZY)
