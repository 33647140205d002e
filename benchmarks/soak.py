"""A long run of the detector on small frames, some of them bad, from a camera that restarts.

    python benchmarks/soak.py [--frames 20000] [--model car]

Prints its metrics as JSON, and fails if a frame is unaccounted for or if memory or latency grows.
Latency is wall time, so run it on a quiet machine.
"""

import itertools
import json
import math
import time
from collections.abc import Iterator
from functools import partial
from statistics import median
from typing import Any

import click
from rclpy.qos import qos_profile_sensor_data
from ros_graph import Probe, Process, image_message, info_message, new_namespace, settled
from sensor_msgs.msg import Image

from ism_perception.msgs.messages import DETECTIONS, Message
from ism_perception.render.traffic import street
from ism_perception.ros.topics import TYPES

SIZE = 128, 96
BAD_EVERY = 20
BURST_EVERY = 50
"""Frames are sent one at a time, so that latency compares; once in so many, three go at once, so that some drop."""
MEMORY_GROWTH_MB = 10.0
LATENCY_GROWTH = 1.25


def bad_frames() -> Iterator[Message]:
    good = {"width": 64, "height": 64, "step": 192, "encoding": "bgr8", "data": bytes(64 * 192)}
    faults = (
        {"data": bytes(100)},
        {"width": 0},
        {"step": 10},
        {"encoding": "h264"},
        {"encoding": "16UC1"},
        {"height": 10**9},
    )
    return itertools.cycle(Image(**good | fault) for fault in faults)


class Soak:
    """The camera's side of the run. Each life of the camera is one participant, reliable and best-effort in turn.

    Every output has a listener. Latency is that of frames with an object.
    """

    def __init__(self, namespace: str, detector: Process) -> None:
        self._namespace, self._detector = namespace, detector
        traffic = street(40, size=SIZE)
        self._good = itertools.cycle([image_message(each.frame.image) for each in traffic])
        self._bad, self._info = bad_frames(), info_message(traffic.camera)
        self._time = 0.0
        self.sent = self.bad = self.greetings = self.objects = self.unanswered = 0
        self.lives: list[dict[str, float]] = []

    def live(self, frames: int) -> None:
        with Probe(self._namespace) as camera:
            for topic, kind in TYPES.items():
                camera.demand(topic, kind)
            camera.time = self._time
            camera.publisher("image", Image, qos_profile_sensor_data if len(self.lives) % 2 else 10)
            self._greet(camera)
            cpu, latencies, unanswered = self._detector.cpu_seconds, [], set()
            for index in range(frames):
                self.sent += 1
                if index % BAD_EVERY == BAD_EVERY // 2:
                    self.bad += 1
                    camera.send(next(self._bad))
                    continue
                start, stamp = time.perf_counter(), camera.send(next(self._good), self._info)
                unanswered.add(stamp)
                if index % BURST_EVERY > 1 and (answer := camera.spin(5, partial(camera.results.get, stamp))):
                    if objects := len(answer[DETECTIONS].detections):
                        latencies.append(time.perf_counter() - start)
                    self.objects += objects
                    unanswered -= camera.results.keys()
                    camera.results.clear()
            camera.spin(0.5)
            self.unanswered += len(unanswered - camera.results.keys())
            self._greet(camera)  # A lost frame shows as a gap in the numbering, and so only once another follows.
            self._time = camera.time
        cpu_ms, latency_ms = 1000 * (self._detector.cpu_seconds - cpu) / frames, 1000 * median(latencies or [math.nan])
        life = {"memory_mb": self._detector.megabytes, "latency_ms": latency_ms, "cpu_ms_a_frame": cpu_ms}
        self.lives.append({key: round(value, 1) for key, value in life.items()})

    def _greet(self, camera: Probe) -> None:
        before = camera.time
        camera.ask(next(self._good), self._info)
        self.greetings += round((camera.time - before) / camera.step)


def soak(model: str, frames: int, restarts: int) -> dict[str, Any]:
    namespace, lives = new_namespace(), restarts + 1
    with Process.node("detector", namespace, model=model) as detector:
        run = Soak(namespace, detector)
        for life in range(lives):
            run.live((frames + life) // lives)
        with Probe(namespace, ()) as probe:
            status = probe.status(settled)
        metrics = {key: getattr(run, key) for key in ("sent", "bad", "greetings", "unanswered", "objects", "lives")}
        metrics |= {key: status[key] for key in ("received", "answered", "dropped", "refused", "ignored")}
        return metrics | {"exit_code": detector.stop(), "tracebacks": detector.log.count("Traceback")}


def miscounts(metrics: dict[str, Any]) -> list[str]:
    """What is wrong with the run's accounts. At either end of its life, a camera sends `greetings` until answered."""
    rules = {
        "the detector crashed": metrics["exit_code"] or metrics["tracebacks"],
        "frames went uncounted": not 0 < metrics["received"] - metrics["sent"] <= metrics["greetings"],
        "good frames were neither answered nor counted as dropped": metrics["unanswered"] > metrics["dropped"],
        "bad frames were not refused, or good ones were": not 0 < metrics["refused"] <= metrics["bad"],
        "nothing was found": not metrics["objects"],
    }
    return [text for text, broken in rules.items() if broken]


def growth(lives: list[dict[str, float]]) -> list[str]:
    """What grew between the camera's first lives, once both kinds had been seen, and its last ones."""
    early, late = ({key: median(life[key] for life in some) for key in lives[0]} for some in (lives[1:4], lives[-3:]))
    rules = {
        "memory grew": late["memory_mb"] > early["memory_mb"] + MEMORY_GROWTH_MB,
        "latency grew": late["latency_ms"] > early["latency_ms"] * LATENCY_GROWTH,
    }
    return [text for text, broken in rules.items() if broken]


@click.command(help=__doc__)
@click.option("--model", default="car")
@click.option("--frames", type=click.IntRange(min=500), default=20_000)
def main(model: str, frames: int) -> None:
    metrics = soak(model, frames, restarts=10)
    print(json.dumps(metrics, indent=1))
    if faults := miscounts(metrics) + growth(metrics["lives"]):
        raise click.ClickException("; ".join(faults))


if __name__ == "__main__":
    main()
