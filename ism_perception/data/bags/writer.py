"""Writing MCAP bags that carry their message definitions, so that any tool can open them."""

from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from pathlib import Path
from typing import Any

from rosbags.interfaces import Connection, Qos, QosDurability, QosHistory, QosLiveliness, QosReliability, QosTime
from rosbags.rosbag2 import CompressionFormat, CompressionMode, StoragePlugin, Writer
from rosbags.typesys import Stores, get_types_from_msg, get_typestore
from rosbags.typesys.store import Typestore

from ism_perception.core.camera import Camera
from ism_perception.core.files import atomic_file
from ism_perception.core.frame import Frame
from ism_perception.data.bags.salvage import Raw
from ism_perception.data.output_folder import check_not_input, output_folder
from ism_perception.errors import InputError
from ism_perception.msgs import messages

IMAGE = "image"
CAMERA_INFO = "camera_info"
FRAME_ID = "camera"
_ANY_CAMERA = Camera(fx=1, fy=1, cx=0, cy=0)
_NEVER = QosTime(0, 0)
_LATCHED = Qos(
    QosHistory.KEEP_LAST,
    1,
    QosReliability.RELIABLE,
    QosDurability.TRANSIENT_LOCAL,
    _NEVER,
    _NEVER,
    QosLiveliness.AUTOMATIC,
    _NEVER,
    False,
)


@cache
def typestore() -> Typestore:
    """ROS 2's standard messages and ours."""
    store = get_typestore(Stores.ROS2_JAZZY)
    definitions: dict[str, Any] = {}
    for path in (Path(__file__).parent.parent / "msg").glob("*.msg"):
        definitions |= get_types_from_msg(path.read_text(encoding="utf-8"), f"ism_perception_msgs/msg/{path.stem}")
    store.register(definitions)
    return store


def make(typename: str, /, **fields: Any) -> Any:
    """A message that can be written to a bag."""
    return typestore().types[typename](**fields)


class BagWriter:
    """Writes messages to topics, which come into being as they are used."""

    def __init__(self, writer: Writer) -> None:
        self._writer = writer
        self._connections: dict[str, Connection] = {}

    def write(self, topic: str, message: Any, header: Any, recorded: int | None = None) -> None:
        """Record a message at `recorded` nanoseconds, or else at the time in `header`."""
        time = max(header.stamp.sec * 10**9 + header.stamp.nanosec, 0) if recorded is None else recorded
        kind = message.__msgtype__
        self.write_raw(Raw(f"/{topic}", kind, time, typestore().serialize_cdr(message, kind)))  # type: ignore[arg-type]

    def write_raw(self, raw: Raw) -> None:
        if raw.topic not in self._connections:
            offered = [_LATCHED] if raw.topic == f"/{messages.LABELS}" else []
            self._connections[raw.topic] = self._writer.add_connection(
                raw.topic, raw.msgtype, typestore=typestore(), offered_qos_profiles=offered
            )
        self._writer.write(self._connections[raw.topic], raw.time, raw.data)

    def write_frame(self, frame: Frame, header: Any, recorded: int | None = None) -> None:
        """Record a frame as a camera would publish it, under the names that the detector listens to."""
        size = frame.image.shape[1], frame.image.shape[0]
        # A frame without a camera gets the all-zero K of an uncalibrated one, or it would inherit another frame's.
        info = messages.camera_info_message(make, header, frame.camera or _ANY_CAMERA, size)
        if frame.camera is None:
            info.k[:] = info.p[:] = 0
        self.write(CAMERA_INFO, info, header, recorded)
        self.write(IMAGE, messages.image_message(make, header, frame.image), header, recorded)


@contextmanager
def open_bag_writer(out: Path, *, overwrite: bool, source: Path | None) -> Iterator[BagWriter]:
    """A rosbag2 folder, or one file if `out` ends in .mcap. It appears when the block ends without an error."""
    if out.suffix.lower() in (".bag", ".db3"):
        raise InputError(f"{out}: bags are written as MCAP; name a folder, or a file that ends in .mcap")
    if out.suffix.lower() == ".mcap":
        check_not_input(out, source)
        if out.exists() and not overwrite:
            raise InputError(f"{out}: this file exists; name another or give --overwrite")
        with atomic_file(out) as path:
            with mcap_writer(path.parent / "bag") as writer:
                yield writer
            (path.parent / "bag" / "bag.mcap").rename(path)
    else:
        with output_folder(out, marker="metadata.yaml", overwrite=overwrite, source=source) as folder:
            with mcap_writer(folder / "bag") as writer:
                yield writer
            for path in list((folder / "bag").iterdir()):
                path.rename(folder / path.name)
            (folder / "bag").rmdir()


@contextmanager
def mcap_writer(folder: Path) -> Iterator[BagWriter]:
    """A new rosbag2 folder with one file, named like it. That gets its index after an error too."""
    writer = Writer(folder, version=8, storage_plugin=StoragePlugin.MCAP)
    writer.set_compression(CompressionMode.STORAGE, CompressionFormat.ZSTD)
    writer.open()
    try:
        yield BagWriter(writer)
    except OSError:
        writer.abort()  # A record may be cut short, and an index would vouch for it.
        raise
    finally:
        if writer.storage:
            writer.close()
