"""Nodes in processes of their own, and a camera and a listener to try them with. The ROS tests use this too."""

import itertools
import os
import signal
import subprocess
import tempfile
import time
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import suppress
from functools import cache, partial
from typing import Any

import psutil
import rclpy
from diagnostic_msgs.msg import DiagnosticArray
from rclpy.executors import SingleThreadedExecutor
from rclpy.node import Node
from rclpy.qos import QoSProfile
from sensor_msgs.msg import CameraInfo

from ism_perception.core.arrays import Array
from ism_perception.core.camera import Camera
from ism_perception.msgs import messages
from ism_perception.msgs.messages import Message
from ism_perception.ros.demo import command, private_network
from ism_perception.ros.factory import make
from ism_perception.ros.health import COUNTS
from ism_perception.ros.process import use_transport_profile
from ism_perception.ros.topics import TYPES

PATIENCE = 90.0
"""Seconds after which something that should happen has failed, however busy the machine is."""
_numbers = itertools.count(1)


@cache
def isolate() -> None:
    """Keep this process and its children on a domain of their own, on this machine."""
    os.environ.update(private_network())
    use_transport_profile()


def new_namespace() -> str:
    return f"/trial_{os.getpid()}_{next(_numbers)}"


def image_message(pixels: Array) -> Message:
    return messages.image_message(make, messages.header_message(make, 0, ""), pixels)


def info_message(camera: Camera) -> Message:
    assert camera.size is not None
    return messages.camera_info_message(make, messages.header_message(make, 0, ""), camera, camera.size)


class Process:
    """A child process and all that it prints. As a context manager, it is stopped at the end."""

    def __init__(self, words: Sequence[str], **options: Any) -> None:
        isolate()
        self._output = tempfile.TemporaryFile("a+b")  # noqa: SIM115
        # A shell's background job ignores SIGINT, and its children would inherit that. They do not inherit a handler.
        if signal.getsignal(signal.SIGINT) == signal.SIG_IGN:
            signal.signal(signal.SIGINT, lambda *_: None)
        self.child = psutil.Popen(words, stdout=self._output, stderr=subprocess.STDOUT, **options)

    @classmethod
    def node(cls, name: str, namespace: str, *rules: str, **parameters: object) -> "Process":
        """One of our nodes, with further ROS arguments and its parameters."""
        return cls([*command(name, namespace, parameters), *rules])

    @property
    def log(self) -> str:
        return os.pread(self._output.fileno(), 2**24, 0).decode(errors="replace")

    @property
    def megabytes(self) -> float:
        """Resident memory, shared pages included."""
        return self.child.memory_info().rss / 1e6

    @property
    def cpu_seconds(self) -> float:
        return sum(self.child.cpu_times()[:2])

    def wait(self) -> int:
        return int(self.child.wait(PATIENCE))

    def wait_for(self, text: str, since: int = 0) -> None:
        """Wait until the process has printed `text`, after its first `since` characters."""
        deadline = time.monotonic() + PATIENCE
        while True:
            hopeless = self.child.poll() is not None or time.monotonic() > deadline
            if text in self.log[since:]:
                return
            if hopeless:
                raise TimeoutError(f"no {text!r} in:\n{self.log}")
            time.sleep(0.05)

    def stop(self, how: int = signal.SIGINT) -> int:
        if self.child.poll() is None:
            self.child.send_signal(how)
        return self.wait()

    def __enter__(self) -> "Process":
        return self

    def __exit__(self, kind: type | None, *_: object) -> None:
        try:
            self.stop()
        finally:
            with suppress(psutil.NoSuchProcess):
                self.child.kill()
            if kind is not None:
                print(self.log)
            self._output.close()


class Probe:
    """A DDS participant that plays a camera, listens to results, or both. It spins only while it waits."""

    def __init__(self, namespace: str, topics: Iterable[str] = (messages.DETECTIONS,)) -> None:
        isolate()
        self.namespace = namespace
        self._context = rclpy.Context()
        self._context.init([], initialize_logging=False)
        plain = {"context": self._context, "enable_rosout": False, "start_parameter_services": False}
        self.node, self._deaf = (Node(f"probe_{next(_numbers)}", namespace=namespace, **plain) for _ in range(2))
        self._executor = SingleThreadedExecutor(context=self._context)
        self._executor.add_node(self.node)
        self.results: dict[float, dict[str, Message]] = {}
        """By stamp, then by topic."""
        self.arrivals: dict[float, float] = {}
        """By stamp, the `time.perf_counter` of the first result."""
        self.publishers: dict[str, Any] = {}
        self.time, self.step = 10_000.0 * next(_numbers), 0.1
        """The last stamp, and the seconds to the next."""
        self._topics: list[str] = []
        self._statuses: list[Message] | None = None
        for topic in topics:
            self.listen(topic)

    def listen(self, topic: str, kind: type | None = None) -> None:
        """Collect one more of the topics that answer a frame."""
        self._topics.append(topic)
        self.node.create_subscription(kind or TYPES[topic], topic, partial(self.record, topic), 100)

    def demand(self, topic: str, kind: type) -> None:
        """Have a topic built and sent to us, without spending time on reading it."""
        self._deaf.create_subscription(kind, topic, lambda _: None, 1)

    def collect(self, topic: str, kind: type, qos: QoSProfile | int = 100) -> list[Message]:
        """A list that grows by every message on a topic."""
        received: list[Message] = []
        self.node.create_subscription(kind, topic, lambda message: received.append(message), qos)
        return received

    def publisher(self, topic: str, kind: type, qos: QoSProfile | int = 10) -> Any:
        if topic not in self.publishers:
            self.publishers[topic] = self.node.create_publisher(kind, topic, qos)
        return self.publishers[topic]

    def send(self, image: Message, info: Message | None = None, *, topic: str = "image") -> float:
        """Publish a frame with the next stamp, and return that."""
        self.time += self.step
        image.header = messages.header_message(make, self.time, "camera")
        if info is not None:
            self.publisher(topic.replace("/compressed", "").rpartition("image")[0] + "camera_info", CameraInfo).publish(
                info
            )
        self.publisher(topic, type(image)).publish(image)
        return messages.stamp_seconds(image.header)

    def ask(
        self,
        image: Message,
        info: Message | None = None,
        *,
        topic: str = "image",
        until: Callable[[Mapping[str, Message]], object] | None = None,
    ) -> dict[str, Message]:
        """One frame's results by topic. The frame is sent again until all topics answer, or `until` accepts them.

        So discovery, and a calibration that is overtaken by its image, need no fixed pauses.
        """
        stamps: list[float] = []

        def answer() -> dict[str, Message] | None:
            answers = (self.results[stamp] for stamp in stamps if stamp in self.results)
            return next(filter(until or (lambda each: len(each) == len(self._topics)), answers), None)

        deadline = time.monotonic() + PATIENCE
        while time.monotonic() < deadline:
            stamps.append(self.send(image, info, topic=topic))
            if found := self.spin(1.5 if self.results else min(0.25 * len(stamps), 1.5), answer):
                return found
        raise TimeoutError(
            f"no fitting answer to {len(stamps)} frames; the last was {list(self.results.get(stamps[-1], ()))}"
        )

    def answer(self, stamp: float) -> dict[str, Message]:
        """The results of a frame that is sure to be answered on all topics."""
        self.wait(lambda: len(self.results.get(stamp, ())) == len(self._topics))
        return self.results[stamp]

    def spin(self, seconds: float, done: Callable[[], Any] = lambda: None) -> Any:
        """Receive for so long, or until `done` returns something, which is then returned."""
        deadline = time.monotonic() + seconds
        while not (result := done()) and (left := deadline - time.monotonic()) > 0:
            self._executor.spin_once(min(left, 0.05))
        return result

    def wait(self, done: Callable[[], Any]) -> Any:
        if result := self.spin(PATIENCE, done):
            return result
        raise TimeoutError(f"waited in vain for {done}")

    def status(
        self, until: Callable[[dict[str, Any]], object] = bool, *, camera: str = "camera", node: str = "detector"
    ) -> dict[str, Any]:
        """A node's next status that `until` accepts: its values, `level`, `message` and the `COUNTS`."""
        if self._statuses is None:
            self._statuses = self.collect("/diagnostics", DiagnosticArray, 1)
        reports, since, seen = self._statuses, time.time(), {}

        def fitting() -> dict[str, Any] | None:
            while reports:
                report = reports.pop(0)
                for each in report.status:
                    stale = 1e9 < messages.stamp_seconds(report.header) < since
                    if each.name == f"{self.namespace[1:]}/{node}: {camera}" and not stale:
                        seen.update(
                            {value.key: value.value for value in each.values}, level=each.level, message=each.message
                        )
                        seen.update({key: int(seen.get(f"frames {key}", 0)) for key in COUNTS})
                        if until(seen):
                            return seen
            return None

        if not self.spin(PATIENCE, fitting):
            raise TimeoutError(f"no fitting diagnostics; the last were {seen}")
        return seen

    def call(self, kind: Any, service: str, **fields: object) -> Message:
        client = self.node.create_client(kind, service)
        self.wait(client.service_is_ready)
        future = client.call_async(kind.Request(**fields))
        self.wait(future.done)
        self.node.destroy_client(client)
        return future.result()

    def record(self, topic: str, message: Message) -> None:
        """File a message among the `results`."""
        header = message.markers[0].header if hasattr(message, "markers") else message.header
        stamp = messages.stamp_seconds(header)
        self.arrivals.setdefault(stamp, time.perf_counter())
        self.results.setdefault(stamp, {})[topic] = message

    def __enter__(self) -> "Probe":
        return self

    def __exit__(self, *_: object) -> None:
        self._executor.shutdown()
        self.node.destroy_node()
        self._deaf.destroy_node()
        self._context.shutdown()
        self._context.destroy()


def settled(status: Mapping[str, Any]) -> bool:
    """Whether every frame that a detector received has come to one of its ends."""
    return status["received"] == sum(status[key] for key in COUNTS[1:])
