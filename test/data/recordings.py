"""Bags as a robot's recorder leaves them."""

import numpy as np
from exports import PIXELS
from rosbags import rosbag1, rosbag2
from rosbags.typesys import Stores, get_typestore

from ism_perception.core.camera import Camera
from ism_perception.msgs import messages

CAMERA = Camera(fx=80, fy=80, cx=45, cy=30, size=(90, 60))
STORAGES = ["mcap", "mcap-zstd", "db3", "bag", "bag-lz4", "bag-bz2"]
_STORES = {False: get_typestore(Stores.ROS2_JAZZY), True: get_typestore(Stores.ROS1_NOETIC)}


def picture(index):
    return np.roll(PIXELS, index, axis=0)


def camera_topics(count, image="/front/image_raw", info="/front/camera_info"):
    """(topic, content) in the order of recording: each picture, then its calibration."""
    return [row for index in range(count) for row in ((image, picture(index)), (info, CAMERA))]


def record(folder, storage, rows):
    """A bag of pictures, cameras and raw bytes. Row k has the stamp 100 + k, and is recorded much later.

    A row may end with a mapping that changes its `stamp` in nanoseconds, `frame_id` or `encoding`.
    """
    ros1, compression = storage.startswith("bag"), storage.partition("-")[2].upper()
    store = _STORES[ros1]

    def make(name, **fields):
        if ros1 and name.endswith("Header"):
            fields["seq"] = 0
        return store.types[name](**{k.upper() if ros1 and len(k) == 1 else k: v for k, v in fields.items()})

    path = folder / ("run.bag" if ros1 else "run")
    if ros1:
        writer = rosbag1.Writer(path)
        writer.chunk_threshold = 40_000
        if compression:
            writer.set_compression(writer.CompressionFormat[compression])
    else:
        plugin = rosbag2.StoragePlugin.SQLITE3 if storage.startswith("db3") else rosbag2.StoragePlugin.MCAP
        writer = rosbag2.Writer(path, version=8, storage_plugin=plugin)
        if compression:
            mode = rosbag2.CompressionMode[compression.replace("ZSTD", "STORAGE")]
            writer.set_compression(mode, rosbag2.CompressionFormat.ZSTD)
    connections = {}
    with writer:
        for index, (topic, content, *more) in enumerate(rows):
            changes = more[0] if more else {}
            header = messages.header_message(make, 0, changes.get("frame_id", "front"))
            header.stamp.sec, header.stamp.nanosec = divmod(changes.get("stamp", (100 + index) * 10**9), 10**9)
            if isinstance(content, Camera):
                message = messages.camera_info_message(make, header, content, content.size)
            elif isinstance(content, bytes):
                data = np.frombuffer(content, np.uint8)
                message = make("sensor_msgs/msg/CompressedImage", header=header, format="png", data=data)
            else:
                message = messages.image_message(make, header, content)
                message.encoding = changes.get("encoding", message.encoding)
            kind = message.__msgtype__
            if topic not in connections:
                connections[topic] = writer.add_connection(topic, kind, typestore=store)
            serialize = store.serialize_ros1 if ros1 else store.serialize_cdr
            writer.write(connections[topic], (5000 + index) * 10**9, serialize(message, kind))
    return path
