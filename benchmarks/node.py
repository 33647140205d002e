"""The node's speed: start-up, latency and drops at 30 Hz, idle CPU and memory, for one camera and for four.

    python benchmarks/node.py [--model car] [FOLDER]

Prints JSON, in milliseconds. `measure` is for the benchmark that also times the peer.
"""

import gc
import itertools
import json
import time
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import click
import cv2
import numpy as np
from ros_graph import Probe, Process, image_message, info_message, new_namespace, settled

from ism_perception.core.arrays import Array
from ism_perception.core.camera import Camera
from ism_perception.data.sources import open_frames
from ism_perception.msgs import messages
from ism_perception.render.traffic import street
from ism_perception.ros.topics import TYPES
from ism_perception_msgs.msg import DetectionArray

RATE = 30.0
_IMAGES = messages.INSTANCES, messages.PARTS, messages.DEPTH


def _stream(probe: Probe, prefixes: Sequence[str], frames: Sequence[messages.Message], count: int) -> list[list[float]]:
    """Send `count` frames from each camera at `RATE`. Returns each camera's latencies in milliseconds."""
    probe.spin(1.0)
    probe.results.clear()
    first, probe.step = time.perf_counter(), 1 / (RATE * len(prefixes))
    sent: list[dict[float, float]] = [{} for _ in prefixes]
    for index, frame in zip(range(count), itertools.cycle(frames), strict=False):
        for turn, prefix in enumerate(prefixes):
            probe.spin(first + (index + turn / len(prefixes)) / RATE - time.perf_counter())
            start = time.perf_counter()
            sent[turn][probe.send(frame, topic=prefix + "image")] = start
    probe.spin(1.0)
    return [
        [1000 * (probe.arrivals[stamp] - camera[stamp]) for stamp in camera.keys() & probe.arrivals] for camera in sent
    ]


def measure(
    model: str, images: Sequence[Array], camera: Camera, *, cameras: int = 1, threads: int = 1, seconds: float = 10.0
) -> dict[str, float]:
    """Run a detector on `cameras` streams of `images`, with listeners on the detections, masks, parts and depth.

    Latency runs from the call that publishes a frame to the callback that gets its detections.
    """
    frames, count = [image_message(image) for image in images], round(seconds * RATE)
    info = info_message(replace(camera, size=images[0].shape[1::-1]))
    names = [f"camera{index}" for index in range(cameras)] if cameras > 1 else []
    prefixes, namespace = [f"{name}/" for name in names] or [""], new_namespace()
    with Probe(namespace, ()) as probe:
        for prefix in prefixes:
            probe.listen(prefix + messages.DETECTIONS, DetectionArray)
            for topic in _IMAGES:
                probe.demand(prefix + topic, TYPES[topic])
        start = time.perf_counter()
        with Process.node("detector", namespace, model=model, threads=threads, cameras=names or "") as detector:
            while not probe.spin(1 / RATE, lambda: probe.results):
                probe.send(frames[0], info, topic=prefixes[0] + "image")
                if detector.child.poll() is not None:
                    raise click.ClickException("the detector ended")
            start_up = time.perf_counter() - start
            for prefix in prefixes:
                probe.ask(frames[0], info, topic=prefix + "image", until=bool)
            cpu = detector.cpu_seconds
            # Our own collections, over all the results that we keep, would count as the node's latency.
            gc.disable()
            latencies = _stream(probe, prefixes, frames, count)
            gc.enable()
            busy = detector.cpu_seconds
            probe.spin(5.0)
            idle = (detector.cpu_seconds - busy) / 5.0
            status = probe.status(settled, camera=names[0] if names else "camera")
            memory = detector.megabytes
    answered = [len(each) for each in latencies]
    metrics = {
        "start_up_ms": 1000 * start_up,
        "frames_sent": count * cameras,
        "frames_dropped": count * cameras - sum(answered),
        "answers_a_second": sum(answered) / seconds,
        "fairness": min(answered) / max(answered),
        "latency_median_ms": np.median(np.concatenate(latencies)),
        "latency_p95_ms": np.percentile(np.concatenate(latencies), 95),
        "objects_a_frame": np.mean([len(a.detections) for each in probe.results.values() for a in each.values()]),
        "cpu_ms_a_frame": 1000 * (busy - cpu) / sum(answered),
        "busy_cores": (busy - cpu) / seconds,
        "idle_cores": idle,
        "memory_mb": memory,
    }
    metrics |= {key.replace(" (ms)", "_ms_inside"): float(value) for key, value in status.items() if "(ms)" in key}
    return {key: round(float(value), 3) for key, value in metrics.items()}


def _vga(image: Array) -> Array:
    image = cv2.resize(image, (max(round(image.shape[1] * 480 / image.shape[0]), 640), 480))
    left = (image.shape[1] - 640) // 2
    return image[:, left : left + 640]


@click.command(help=__doc__)
@click.argument("folder", type=click.Path(path_type=Path), required=False)
@click.option("--model", default="car")
def main(folder: Path | None, model: str) -> None:
    traffic = street(90, fps=RATE)
    frames = itertools.islice(open_frames(folder), 90) if folder else (each.frame for each in traffic)
    images = [_vga(frame.image) for frame in frames]
    rows = {
        name: measure(model, images, traffic.camera, cameras=n) for name, n in (("one camera", 1), ("four cameras", 4))
    }
    print(json.dumps(rows, indent=1))


if __name__ == "__main__":
    main()
