"""Reading a bag that a crash cut short. Its index is missing, so its records are walked from the start.

The layouts are those of the MCAP specification, of ROS 1's bag format 2.0 and of rosbag2's SQLite tables.
"""

import bz2
import io
import sqlite3
import struct
import sys
import zlib
from collections.abc import Callable, Iterator
from contextlib import closing, suppress
from pathlib import Path
from typing import Any, BinaryIO, NamedTuple

import lz4.frame
from rosbags.rosbag1.reader import Header, ReaderError, RecordType
from rosbags.typesys.msg import normalize_msgtype

if sys.version_info >= (3, 14):
    from compression import zstd
else:
    from backports import zstd

MAX_CHUNK_BYTES = 2**30
_MCAP, _ROS1, _SQLITE = b"\x89MCAP0\r\n", b"#ROSBAG V2.0\n", b"SQLite format 3\0"
_SCHEMA, _CHANNEL, _MESSAGE, _CHUNK = 3, 4, 5, 6
_DECOMPRESSORS: dict[str, Callable[[], Any]] = {
    "zstd": zstd.ZstdDecompressor,
    "lz4": lz4.frame.LZ4FrameDecompressor,
    "bz2": bz2.BZ2Decompressor,
}
_DAMAGE = (
    ReaderError,
    sqlite3.Error,
    struct.error,
    zstd.ZstdError,
    RuntimeError,
    EOFError,
    OSError,
    LookupError,
    ValueError,
)


class Raw(NamedTuple):
    """A message as it is stored. `time` is when it was recorded, in nanoseconds."""

    topic: str
    msgtype: str
    time: int
    data: bytes


def salvage(path: Path) -> Iterator[Raw]:
    """The whole messages, without those of a damaged chunk, in the order in which they were written."""
    with path.open("rb") as file, suppress(*_DAMAGE):
        magic = file.read(len(_SQLITE))
        if magic.startswith(_MCAP):
            file.seek(len(_MCAP))
            yield from _mcap(file, {}, {})
        elif magic.startswith(_ROS1):
            file.seek(len(_ROS1))
            yield from _ros1(file, {})
        elif magic == _SQLITE:
            yield from _sqlite(path)


def _mcap(file: BinaryIO, schemas: dict[int, str], channels: dict[int, tuple[str, str]]) -> Iterator[Raw]:
    while len(head := file.read(9)) == 9:
        kind, length = struct.unpack("<BQ", head)
        content = _take(file, length)
        record = io.BytesIO(content)
        if kind == _CHUNK:
            with suppress(*_DAMAGE):
                crc, compression = _unpack(record, "<QQQI")[-1], _string(record)
                chunk = _inflate(_take(record, *_unpack(record, "<Q")), compression)
                if len(content) < length or crc in (0, zlib.crc32(chunk.getvalue())):
                    yield from _mcap(chunk, schemas, channels)
        elif len(content) < length or kind == 0:
            return
        elif kind == _SCHEMA:
            (number,) = _unpack(record, "<H")
            schemas[number] = _string(record)
        elif kind == _CHANNEL:
            number, schema = _unpack(record, "<HH")
            channels[number] = _string(record), schemas.get(schema, "")
        elif kind == _MESSAGE:
            number, _, time, _ = _unpack(record, "<HIQQ")
            yield Raw(*channels[number], time, record.read())


def _ros1(file: BinaryIO, connections: dict[int, tuple[str, str]]) -> Iterator[Raw]:
    while file.read(1):
        file.seek(-1, io.SEEK_CUR)
        header = Header.read(file)
        kind, (length,) = header.get_uint8("op"), _unpack(file, "<I")
        if kind == RecordType.CHUNK:
            # The chunk that was being written still has the length 0.
            content = _take(file, length or MAX_CHUNK_BYTES)
            with suppress(*_DAMAGE):
                yield from _ros1(_inflate(content, header.get_string("compression")), connections)
        elif len(content := _take(file, length)) < length:
            return
        elif kind == RecordType.CONNECTION:
            msgtype = Header.read(io.BytesIO(struct.pack("<I", length) + content)).get_string("type")
            connections[header.get_uint32("conn")] = header.get_string("topic"), normalize_msgtype(msgtype)
        elif kind == RecordType.MSGDATA:
            yield Raw(*connections[header.get_uint32("conn")], header.get_time("time"), content)


def _sqlite(path: Path) -> Iterator[Raw]:
    mode = "mode=ro" if Path(f"{path}-wal").exists() else "immutable=1"
    with closing(sqlite3.connect(f"{path.resolve().as_uri()}?{mode}", uri=True, check_same_thread=False)) as database:
        # This makes SQLite accept a file that is shorter than its header says. The file is open only for reading.
        database.execute("PRAGMA writable_schema = ON")
        topics = {row[0]: row[1:] for row in database.execute("SELECT id, name, type FROM topics")}
        # One row a query, because a cursor reads one row ahead and would lose the last whole one.
        query, last = "SELECT id, topic_id, timestamp, data FROM messages WHERE id > ? ORDER BY id LIMIT 1", -1
        while row := database.execute(query, (last,)).fetchone():
            last, topic, time, data = row
            yield Raw(topics[topic][0], topics[topic][1], time, data)


def _inflate(content: bytes, compression: str) -> io.BytesIO:
    """As much as can be had of a chunk that may be incomplete."""
    if compression not in ("", "none"):
        content = _DECOMPRESSORS[compression]().decompress(content, MAX_CHUNK_BYTES)
    return io.BytesIO(content)


def _take(file: BinaryIO, length: int) -> bytes:
    return file.read(min(length, MAX_CHUNK_BYTES))


def _unpack(file: BinaryIO, layout: str) -> tuple[int, ...]:
    return struct.unpack(layout, file.read(struct.calcsize(layout)))


def _string(file: BinaryIO) -> str:
    return _take(file, *_unpack(file, "<I")).decode()
