"""A data set as a bag: a camera's topics, and the ground truth of each frame beside them."""

import json
import threading
from collections.abc import Iterable, Iterator
from contextlib import suppress
from pathlib import Path

import numpy as np

from ism_perception.annotation import AnnotatedImage, LabelSets
from ism_perception.core.frame import Frame
from ism_perception.data.bags.salvage import Raw
from ism_perception.data.bags.storage import Bag
from ism_perception.data.bags.writer import CAMERA_INFO, FRAME_ID, IMAGE, make, open_bag_writer
from ism_perception.data.calibration import camera_from_info
from ism_perception.data.flatten import Flattener
from ism_perception.data.formats.native import apply_details
from ism_perception.data.label_images import IGNORE_16_BIT
from ism_perception.data.layers import Layers, NoAnnotations, annotated_image, label_sets
from ism_perception.data.messages import decode_image
from ism_perception.data.text import expecting
from ism_perception.errors import InputError
from ism_perception.msgs import messages

INSTANCES = "ground_truth/instances/image"
OBJECTS = "ground_truth/objects"
# ROS takes a time of zero to mean that the clock has not started.
FIRST_STAMP = 1.0


def write_truth_bag(
    out: Path | str,
    images: Iterable[AnnotatedImage],
    *,
    fps: float = 10.0,
    overwrite: bool = False,
    source: Path | None = None,
) -> int:
    """Write a data set as a bag, `fps` photos a second and without loss, and return the number of photos."""
    flatten, count = Flattener(), 0
    topics: dict[str, str] = {}
    with open_bag_writer(Path(out), overwrite=overwrite, source=source) as bag:
        for annotated in images:
            header = messages.header_message(make, FIRST_STAMP + count / fps, FRAME_ID)
            instances, channels, details = flatten(annotated)
            bag.write_frame(annotated.frame, header)
            bag.write(INSTANCES, messages.image_message(make, header, instances), header)
            for name, values in channels.items():
                if name not in topics:
                    topic = messages.channel_topic(name).replace("ism/channels", "ground_truth")
                    topics[name] = f"{topic}{len(topics)}" if topic in (INSTANCES, *topics.values()) else topic
                bag.write(topics[name], messages.image_message(make, header, values), header)
            details["frame"] = annotated.frame.name
            details["channels"] = {
                name: {"topic": topics[name], "labels": flatten.labels.get(name)} for name in channels
            }
            bag.write(OBJECTS, make("std_msgs/msg/String", data=json.dumps(details)), header)
            count += 1
    return count


class GroundTruth:
    """The photos of such a bag. Reading them in order streams through the bag once."""

    def __init__(self, path: Path) -> None:
        self._bag = Bag(path)
        self.times: list[int] = []
        """When each photo was recorded, in nanoseconds."""
        self.class_names: set[str] = set()
        """The classes that its objects name."""
        with expecting(path, "ground truth as `ism bag` writes it"):
            for raw in self._bag.messages({f"/{OBJECTS}"}):
                self.times.append(raw.time)
                objects = json.loads(self._bag.decode(raw).data).get("objects", ())
                self.class_names |= {str(record["class"]) for record in objects if record.get("class")}
        if not self.times:
            raise NoAnnotations(f"{path}: no annotations: expected ground truth on /{OBJECTS}, as `ism bag` writes it")
        self._lock = threading.Lock()
        self._stream: Iterator[Raw] = iter(())
        self._next: int | None = None

    def read(self, index: int) -> AnnotatedImage:
        """One photo with its objects."""
        stored = {}
        with self._lock:
            if index != self._next:
                self._stream = self._bag.messages(self._bag.topics, start=self.times[index - 1] + 1 if index else 0)
            self._next = index + 1
            for raw in self._stream:
                stored[raw.topic.lstrip("/")] = raw
                if raw.topic == f"/{OBJECTS}":
                    break
        source = f"{self._bag.path}, frame {index}"
        with expecting(source, "an image and its ground truth, as `ism bag` writes them"):
            return self._assemble(stored, source)

    def _assemble(self, stored: dict[str, Raw], source: str) -> AnnotatedImage:
        decode = self._bag.decode
        picture, details, camera = decode(stored[IMAGE]), json.loads(decode(stored[OBJECTS]).data), None
        with suppress(InputError):  # It is not calibrated.
            camera = camera_from_info(decode(stored[CAMERA_INFO]))
        image, stamp = decode_image(picture, source), messages.stamp_seconds(picture.header)
        instances = messages.image_array(decode(stored[INSTANCES])).reshape(image.shape[:2])
        ignore = instances == IGNORE_16_BIT
        layers = Layers(instances=np.where(ignore, np.uint16(0), instances), ignore=ignore)
        for name, channel in details["channels"].items():
            values = messages.image_array(decode(stored[channel["topic"]]))
            layers.channels[name] = LabelSets(values, label_sets(channel["labels"])) if channel["labels"] else values
        apply_details(details, layers, source)
        return annotated_image(Frame(image=image, name=str(details["frame"]), stamp=stamp, camera=camera), layers)
