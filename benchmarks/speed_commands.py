"""The speed of `ism` commands, each in a process of its own."""

import itertools
import json
import os
import re
import shutil
import subprocess
import sys
import time
from collections.abc import Iterator
from dataclasses import replace
from functools import cache, partial
from pathlib import Path
from unittest.mock import patch

import click
import cv2
import numpy as np
from speed_peer import VGA, Bench, Peer, Result, peak_megabytes, street_camera
from speed_pipeline import ROUNDS, measure

from ism_perception import Model, Pipeline
from ism_perception.annotation import AnnotatedImage
from ism_perception.core.frame import Frame
from ism_perception.data.bags.truth import write_truth_bag
from ism_perception.data.calibration import write_camera
from ism_perception.data.records import DETECTIONS, read_records
from ism_perception.data.sources import open_frames

OUTLINES = 10_000
# The peak that the system reports for a child includes its parent's, so the child reports its own.
_ISM = """
import atexit
atexit.register(lambda: print(open("/proc/self/status").read()))
from ism_perception.cli.main import main
main()
"""


def detect_rows(bench: Bench) -> Iterator[Result]:
    """The rate that the command prints, which leaves out its start, against the pipeline's on the same frames.

    The pipeline is timed before and after each run, since a machine's speed drifts, and the median round counts.
    """
    frames, camera = bench.frames() * 3, street_camera()
    folder, video, bag, info = (bench.scratch / name for name in ("photos", "video.mp4", "bag", "camera.yaml"))
    _write_photos(folder, frames)
    write_camera(info, camera)
    writer = cv2.VideoWriter(str(video), cv2.VideoWriter.fourcc(*"mp4v"), 30, VGA)
    for frame in frames:
        writer.write(frame)
    writer.release()
    images = (AnnotatedImage(frame=Frame(image=frame, name="", camera=camera), objects=()) for frame in frames)
    write_truth_bag(bag, images, fps=30)
    cv2.setNumThreads(1)
    pipeline = Pipeline(Model.load(bench.model))

    def pipeline_seconds(decoded: list[np.ndarray]) -> float:
        start = time.perf_counter()
        for frame in decoded:
            pipeline(frame, camera)
        return (time.perf_counter() - start) / len(decoded)

    def compare(kind: str, source: Path, turn: int) -> tuple[float, Result]:
        decoded = [frame.image for frame in open_frames(source)]
        before = pipeline_seconds(decoded)
        options = "--camera-info", info, "--out", bench.scratch / f"from-{kind}-{turn}"
        result, printed = run_ism(bench, f"`ism detect` on a {kind}, a frame", "detect", bench.model, source, *options)
        seconds = 1 / frame_rate(printed)
        return (before + pipeline_seconds(decoded)) / 2 / seconds, replace(result, seconds=seconds)

    for kind, source in {"folder": folder, "video": video, "bag": bag}.items():
        rounds = sorted((compare(kind, source, turn) for turn in range(ROUNDS)), key=lambda pair: pair[0])
        share, result = rounds[ROUNDS // 2]
        yield replace(result, figure=f"{share:.0%} of the pipeline's rate", target="≥ 80%", holds=share >= 0.8)
    yield run_ism(bench, "`ism detect` on one photo, in all", "detect", bench.model, folder / "0.jpg", "--out", "one")[
        0
    ]


def traffic_rows(bench: Bench) -> Iterator[Result]:
    """A dense junction's video through each command that takes one."""
    video, zones = bench.data / "videos/junction.mp4", bench.scratch / "zones.yaml"
    zones.write_text("lines:\n  across: [[0, 300], [960, 300]]")
    rates = []
    for threads in 1, 2:
        options = "--out", f"junction-{threads}.jsonl", "--threads", threads
        work = f"`ism detect traffic` on a junction, a frame with --threads {threads}"
        result, printed = run_ism(bench, work, "detect", "traffic", video, *options)
        rates.append(frame_rate(printed))
        yield with_gain(replace(result, seconds=1 / rates[-1]), rates)
    result, printed = run_ism(
        bench, "`ism count` on it, a frame", "count", "traffic", video, "--zones", zones, "--out", "counts"
    )
    result = replace(result, seconds=1 / frame_rate(printed))
    yield replace(result, target="≤ 0.6 pass", holds=result.passes <= 0.6)
    yield run_ism(bench, "`ism calibrate` on it, in all", "calibrate", video, "--out", "junction.yaml")[0]


def with_gain(result: Result, rates: list[float]) -> Result:
    """The row of the last of `rates`, which are those of one thread and, if it has been measured yet, of two."""
    gain = rates[-1] / rates[0]
    figure = f"{gain:.2f} times one thread's rate"
    return replace(result, figure=figure, target="≥ 1.7", holds=gain >= 1.7) if len(rates) > 1 else result


def prepare_rows(bench: Bench) -> Iterator[Result]:
    with patch.dict(os.environ, NUMBA_CACHE_DIR=str(bench.scratch / "cold")):
        yield run_ism(bench, "`ism prepare` from cold caches", "prepare")[0]


def frame_rate(printed: str) -> float:
    return float(re.findall(r"at ([\d.]+) a second", printed)[0])


def train_rows(bench: Bench) -> Iterator[Result]:
    yield _train(bench, 10)
    result = _train(bench, 79)
    yield replace(result, target="≤ 1,200 passes, 3 GB", holds=result.passes <= 1200 and result.megabytes <= 3000)


def large_train_rows(bench: Bench) -> Iterator[Result]:
    result = _train(bench, 790)
    growth = result.passes / _train(bench, 79).passes
    yield replace(result, figure=f"{growth:.1f} times the time of 79", target="≤ 10", holds=growth <= 10)


def classic_rows(bench: Bench) -> Iterator[Result]:
    yield _train(bench, 10, "classic")
    classic = replace(bench, model=str(bench.scratch / "classic-10.ism"))
    result = measure(classic, "640x480, that classic model", bench.frames(step=4))
    yield replace(result, figure=f"speedup {1 / result.passes:.2f}")


def describe_rows(bench: Bench) -> Iterator[Result]:
    """A result folder of the street frames' outlines, repeated with a pixel of noise, one to a frame."""
    photos, few, many = (bench.scratch / name for name in ("outlined", "few", "many"))
    _write_photos(photos, bench.frames())
    run_ism(bench, "", "detect", bench.model, photos, "--out", few, "--no-overlays")
    found = [(record["frame"], detection) for record in read_records(few) for detection in record["detections"]]
    random = np.random.default_rng(0)
    (many / "images").mkdir(parents=True)
    with (many / DETECTIONS).open("w") as lines:
        for index, (name, detection) in enumerate(itertools.islice(itertools.cycle(found), OUTLINES)):
            (many / f"images/{index}.jpg").symlink_to(photos / f"{name}.jpg")
            detections = [detection | {"outline": random.normal(detection["outline"]).round(2).tolist()}]
            print(json.dumps({"frame": str(index), "stamp": None, "detections": detections}), file=lines)
    labels = "".join(f"{name},{'ab'[index % 2]}\n" for index, name in enumerate(dict(found)))
    (bench.scratch / "labels.csv").write_text(f"frame,label\n{labels}")
    for command, *options in (
        ("classify", "--examples", few, "--labels", "labels.csv", "--out", "classes.csv"),
        ("query", "distance(0, 5)", "--out", "answers.csv"),
        ("search", "--like", "0", "--out", "matches"),
        ("cluster", "--out", "groups"),
    ):
        work = f"`ism describe {command}`, {OUTLINES:,} outlines"
        yield run_ism(bench, work, "describe", command, bench.model, many, *options)[0]


@cache
def _train(bench: Bench, count: int, features: str = "learned") -> Result:
    """Train on side views of cars. Past the set's own 79, its photos come again at other scales."""
    source, folder = bench.data / "cars_side/train", bench.scratch / f"{features}-{count}"
    for kind in "images", "parts":
        (folder / kind).mkdir(parents=True)
    shutil.copyfile(source / "classes.txt", folder / "classes.txt")
    photos = sorted((source / "images").iterdir())
    for index, photo in enumerate(itertools.islice(itertools.cycle(photos), count)):
        labels = source / f"parts/{photo.stem}.png"
        for path, blending in (photo, cv2.INTER_AREA), (labels, cv2.INTER_NEAREST):
            copy = folder / path.parent.name / f"{index}{path.suffix}"
            if turn := index // len(photos):
                scale = 1 + 0.02 * turn * (-1) ** turn
                image = cv2.imread(str(path), cv2.IMREAD_UNCHANGED)
                cv2.imwrite(str(copy), cv2.resize(image, None, fx=scale, fy=scale, interpolation=blending))
            else:
                copy.symlink_to(path)
    options = "--name", "car", "--features", features
    return run_ism(
        bench, f"`ism train`, {count} photos, {features}", "train", folder, *options, "--out", f"{folder}.ism"
    )[0]


def _write_photos(folder: Path, frames: list[np.ndarray]) -> None:
    folder.mkdir()
    for index, frame in enumerate(frames):
        cv2.imwrite(str(folder / f"{index}.jpg"), frame)


def run_ism(bench: Bench, work: str, *arguments: object) -> tuple[Result, str]:
    """A command's wall time, from the start of Python and on two cores, and what it prints."""
    two_cores = partial(os.sched_setaffinity, 0, sorted(os.sched_getaffinity(0))[:2])

    def run() -> tuple[float, str]:
        start, words = time.perf_counter(), [sys.executable, "-c", _ISM, *map(str, arguments)]
        done = subprocess.run(words, cwd=bench.scratch, capture_output=True, text=True, preexec_fn=two_cores)
        if done.returncode:
            raise click.ClickException(f"ism {arguments[0]} failed: {done.stderr[-2000:]}")
        return time.perf_counter() - start, done.stdout

    peer, (seconds, printed) = Peer(bench.peer).around(run)
    return Result(work=work, seconds=seconds, peer=peer, megabytes=peak_megabytes(printed)), printed
