"""The speed of streams, measured depth, any angle, eight classes and the teaching page."""

import itertools
import math
import threading
import time
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager, suppress
from dataclasses import replace
from functools import partial
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import accuracy
import av
import cv2
import numpy as np
from measured_depth import like_a_sensor
from speed_commands import frame_rate, run_ism
from speed_peer import Bench, Peer, Result, timed

from ism_perception import Model, Pipeline
from ism_perception.data.depth import read_depth_file
from ism_perception.data.sources import open_frames


def table_rows(bench: Bench) -> Iterator[Result]:
    """Each way in turn on every frame of `table/test`, and then through the command line."""
    cv2.setNumThreads(1)
    trainer, folder = accuracy.Bench(bench.data, bench.models), bench.data / "table/test"
    drill, eight = trainer.model("table", "_drill", name="drill"), trainer.model("table", name=None)
    turning = trainer.model("table", "_drill_any_angle", name="drill", any_angle=True)
    ways: dict[str, tuple[Model, bool]] = {
        "One class": (drill, False),
        "One class at any angle": (turning, False),
        "Eight classes": (eight, False),
        "Eight classes with measured depth": (eight, True),
    }
    pipelines, rng, peer = (
        {name: Pipeline(way[0]) for name, way in ways.items()},
        np.random.default_rng(0),
        Peer(bench.peer),
    )
    passes, seconds, objects = [], {name: [] for name in ways}, dict.fromkeys(ways, 0)
    for frame in open_frames(folder):
        depth = like_a_sensor(read_depth_file(folder / "depth" / f"{frame.name}.png"), rng)
        passes.append(peer.seconds())
        for name, (_, measured) in ways.items():
            work = partial(pipelines[name], frame.image, frame.camera, depth=depth if measured else None)
            spent, scene = timed(work, 1)
            seconds[name].append(spent)
            objects[name] += len(scene.detections)
    limits = {"One class at any angle": 1.5, "Eight classes with measured depth": 1.1}
    for before, name in itertools.pairwise([None, *ways]):
        mean = float(np.mean(seconds[name]))
        result = Result(
            work=f"{name}, a frame", seconds=mean, peer=np.mean(passes), objects=objects[name] / len(passes)
        )
        if name in limits:
            ratio, limit = mean / np.mean(seconds[before]), limits[name]
            result = replace(
                result, figure=f"{ratio:.2f} times the row above", target=f"≤ {limit}", holds=ratio <= limit
            )
        yield result
    options = "--depth", folder / "depth", "--out", "table.jsonl"
    work = "`ism detect`, eight classes with measured depth, a frame"
    result, printed = run_ism(bench, work, "detect", bench.models / "table.ism", folder, *options)
    yield replace(result, seconds=1 / frame_rate(printed))


def stream_rows(bench: Bench) -> Iterator[Result]:
    (zones := bench.scratch / "zones.yaml").write_text("lines:\n  across: [[0, 300], [960, 300]]")
    with _served(bench.data / "videos/junction.mp4") as address:
        options = "--zones", zones, "--out", "live", "--duration", 12
        result, printed = run_ism(
            bench, "`ism count` on the junction, live at 30 Hz, a frame", "count", "traffic", address, *options
        )
    yield replace(result, seconds=1 / frame_rate(printed), figure=printed.partition(". Crossings")[0])


@contextmanager
def _served(video: Path) -> Iterator[str]:
    """The address on loopback at which the video plays in a loop and in real time, as MPEG-TS."""

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self) -> None:
            self.send_response(200)
            self.end_headers()
            with (
                suppress(OSError, av.FFmpegError),
                av.open(self.wfile, "w", "mpegts") as sent,
                av.open(video) as source,
            ):
                track, start, offset = sent.add_stream_from_template(source.streams.video[0]), time.monotonic(), 0
                while True:
                    for packet in (each for each in source.demux(video=0) if each.dts is not None):
                        packet.pts, packet.dts = packet.pts + offset, packet.dts + offset
                        time.sleep(max(start + packet.dts * packet.time_base - time.monotonic(), 0))
                        packet.stream = track
                        sent.mux(packet)
                    offset += source.streams.video[0].duration
                    source.seek(0)

        def log_message(self, *_: object) -> None:
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield f"http://127.0.0.1:{server.server_port}/road.ts"
        server.shutdown()


def teach_rows(bench: Bench) -> Iterator[Result]:
    """Through the page's own interface. It needs the extra `teach`; teaching.py times a whole session."""
    from teaching import User

    from ism_perception.annotate.teaching.encoder import Encoder
    from ism_perception.annotate.teaching.session import Session, add_input
    from ism_perception.annotate.teaching.store import Store
    from ism_perception.annotate.teaching.trainer import Trainer
    from ism_perception.web.app import create_app

    peer = Peer(bench.peer).around(lambda: None)[0]
    with ExitStack() as stack:
        start, store = time.perf_counter(), stack.enter_context(closing(Store(bench.scratch / "taught")))
        add_input(store, bench.data / "videos/junction.mp4", count=20)
        session = Session(store, stack.enter_context(closing(Encoder())))
        user = User(create_app(session, Trainer(session)), {}, "car")
        user.wait(lambda state: not state["frame"]["encoded"])
        yield Result(
            work="`ism teach` on the junction, until it takes a click", seconds=time.perf_counter() - start, peer=peer
        )
        clicks = [
            timed(partial(user.do, "object", name="car", point=[x, 300]), math.inf)[0] for x in range(100, 900, 100)
        ]
    seconds = float(np.median(clicks))
    yield Result(work="From a click to its mask", seconds=seconds, peer=peer, target="≤ 0.3 s", holds=seconds <= 0.3)
