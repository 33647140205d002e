"""A bag of any storage format as a stream of messages."""

import logging
from collections import Counter
from collections.abc import Collection, Generator, Iterator
from functools import cache
from pathlib import Path
from typing import Any, NamedTuple

from rosbags import rosbag1, rosbag2
from rosbags.serde import SerdeError
from rosbags.typesys import Stores, get_typestore
from rosbags.typesys.store import Typestore

from ism_perception.data.bags.salvage import Raw, salvage
from ism_perception.data.folders import list_files
from ism_perception.data.images import list_images
from ism_perception.errors import InputError

logger = logging.getLogger(__name__)

_ROS1_SUFFIXES = (".bag", ".active")
_ROS2_SUFFIXES = (".mcap", ".db3")


class Topic(NamedTuple):
    """What a bag holds on one topic."""

    msgtype: str
    messages: int


def is_bag(path: Path) -> bool:
    """Whether this is a bag's file, or a rosbag2 folder, which has no ``metadata.yaml`` after a crash."""
    if path.is_dir():
        return bool(list_files(path, (*_ROS2_SUFFIXES, ".zstd"))) and not (
            list_images(path) or (path / "images").exists()
        )
    return path.suffix.lower() in (*_ROS1_SUFFIXES, *_ROS2_SUFFIXES)


class Bag:
    """The topics of a bag, and its messages. Nothing stays open between calls.

    Messages are decoded by ROS's standard definitions and never by the bag's own, so that other topics cannot
    get in the way.
    """

    def __init__(self, path: Path) -> None:
        self.path = path
        self._is_ros1 = path.is_file() and path.suffix.lower() in _ROS1_SUFFIXES
        self._counts: Counter[tuple[str, str]] = Counter()
        self._pieces: dict[Path, bool] = {}
        """The files or folders to read in turn, each with whether its index is whole."""
        if self._count_by_index(path):
            self._pieces[path] = True
        else:
            for piece in list_files(path, _ROS2_SUFFIXES) if path.is_dir() else [path]:
                self._pieces[piece] = piece != path and self._count_by_index(piece)
                if not self._pieces[piece]:
                    self._counts.update((raw.topic, raw.msgtype) for raw in salvage(piece))
            if not self._counts:
                raise InputError(f"{path}: expected an MCAP, SQLite or ROS 1 bag, but no message in it can be read")
            logger.warning(
                "%s: no usable index, as in a bag that was cut short; reading its %d messages",
                path,
                self._counts.total(),
            )
        self.topics = {
            topic: Topic(msgtype, count) for (topic, msgtype), count in sorted(self._counts.items()) if count
        }

    def messages(self, topics: Collection[str], start: int = 0) -> Generator[Raw, None, None]:
        """The messages on `topics` that were recorded at `start` nanoseconds or later."""
        for piece, indexed in self._pieces.items():
            if indexed:
                yield from self._read_by_index(piece, topics, start)
            else:
                yield from (raw for raw in salvage(piece) if raw.topic in topics and raw.time >= start)

    def decode(self, raw: Raw) -> Any:
        """A message of one of ROS's standard types."""
        store = _typestore(self._is_ros1)
        try:
            return (store.deserialize_ros1 if self._is_ros1 else store.deserialize_cdr)(raw.data, raw.msgtype)
        except (SerdeError, LookupError, ValueError) as error:
            raise InputError(f"{self.path}: {raw.topic}: a message is not a valid {raw.msgtype}: {error}") from None

    def _reader(self, path: Path) -> rosbag1.Reader | rosbag2.Reader:
        return rosbag1.Reader(path) if self._is_ros1 else rosbag2.Reader(path)

    def _count_by_index(self, path: Path) -> bool:
        # rosbags does not see what a crash left in SQLite's write-ahead log.
        if Path(f"{path}-wal").exists() and Path(f"{path}-wal").stat().st_size:
            return False
        try:
            with self._reader(path) as reader:
                for connection in reader.connections:
                    self._counts[connection.topic, connection.msgtype] += connection.msgcount
        except Exception:  # Damage surfaces as any error of rosbags, SQLite or a decompressor.
            return False
        return True

    def _read_by_index(self, path: Path, topics: Collection[str], start: int) -> Iterator[Raw]:
        try:
            with self._reader(path) as reader:
                if connections := [connection for connection in reader.connections if connection.topic in topics]:
                    for connection, time, data in reader.messages(connections, start=start):
                        yield Raw(connection.topic, connection.msgtype, time, data)
        except Exception as error:
            logger.warning("%s: the bag is damaged, and the rest of it is left out: %s", path, error)


@cache
def _typestore(is_ros1: bool) -> Typestore:
    return get_typestore(Stores.ROS1_NOETIC if is_ros1 else Stores.ROS2_JAZZY)
