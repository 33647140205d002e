"""The speed of `Pipeline`, frame by frame in turn with the peer."""

import multiprocessing
from collections.abc import Iterator, Sequence
from concurrent.futures import ProcessPoolExecutor
from dataclasses import replace
from functools import partial
from pathlib import Path

import cv2
import numpy as np
from speed_peer import VGA, Bench, Peer, Result, peak_megabytes, street_camera, timed

from ism_perception import Model, Pipeline, Scene, Tracker
from ism_perception.core.arrays import Array
from ism_perception.pipeline import OUTPUTS

ROUNDS = 3
CROWDED = 1280, 720

_FILL = 0.78  # of a tile's width, by its car


def frame_rows(bench: Bench, threads: int = 1) -> Iterator[Result]:
    result = measure(bench, f"640x480, {threads} thread{'s' * (threads > 1)} each", bench.frames(), threads)
    yield replace(result, figure=f"speedup {1 / result.passes:.2f}", target="≥ 4", holds=result.passes <= 0.25)


def size_rows(bench: Bench) -> Iterator[Result]:
    """The same six photos at each size."""
    base = measure(bench, "640x480", bench.frames(VGA, step=8))
    yield replace(base, figure="1.00 of the time a pixel at 640x480")
    for width, height in (320, 240), (1280, 720), (1920, 1080), (3840, 2160):
        result = measure(bench, f"{width}x{height}", bench.frames((width, height), step=8))
        share = result.passes / base.passes * VGA[0] * VGA[1] / (width * height)
        result = replace(result, figure=f"{share:.2f} of the time a pixel at 640x480")
        yield replace(result, target="≤ 1", holds=share <= 1) if width > VGA[0] else result


def object_rows(bench: Bench) -> Iterator[Result]:
    """Frames tiled with cut-outs of real cars. An object's cost is what they add to an empty frame's time."""
    empty = measure(bench, "1280x720 with no object", [np.full((*CROWDED[::-1], 3), 128, np.uint8)] * 4)
    yield empty
    for grid in (10, 5), (4, 3):
        tiles, length = _tiles(bench, grid), round(_FILL * CROWDED[0] / grid[0])
        frames = [_mosaic(np.roll(tiles, 3 * turn, axis=0), grid) for turn in range(4)]
        for kind, outputs, limit in ("every output", OUTPUTS, 0.025), ("box and track", frozenset(), 0.01):
            full = measure(bench, f"The same with {len(tiles)} cars of {length} px, {kind}", frames, outputs=outputs)
            yield full
            each = (full.passes - empty.passes) / (full.objects or 1)
            work, target = f"Each further car of {length} px, {kind}", f"≤ {limit} pass"
            yield Result(work=work, seconds=each * full.peer, peer=full.peer, target=target, holds=each <= limit)


def measure(
    bench: Bench, work: str, frames: Sequence[Array], threads: int = 1, outputs: frozenset[str] = OUTPUTS
) -> Result:
    """Time the pipeline in a new process, so that the peak of memory is this row's own. It includes the frames."""
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        np.save(stored := bench.scratch / "frames.npy", frames)
        return pool.submit(_measure, bench, work, stored, threads, outputs).result()


def _measure(bench: Bench, work: str, stored: Path, threads: int, outputs: frozenset[str]) -> Result:
    cv2.setNumThreads(threads)
    frames, pipeline = np.load(stored), Pipeline(Model.load(bench.model), threads=threads)
    camera = street_camera(frames[0].shape[1::-1])
    objects, stages = 0, {}
    for scene in map(partial(pipeline, camera=camera), frames):
        objects, stages = objects + len(scene.detections), stages | scene.timings
    megabytes = peak_megabytes(Path("/proc/self/status").read_text())
    peer, times = Peer(bench.peer, threads), []
    tracker = None if outputs else Tracker()

    def answer(frame: Array, stamp: float) -> Scene:
        scene = pipeline(frame, camera, outputs=outputs)
        return scene if tracker is None else tracker.update(scene, stamp)

    for number, frame in enumerate([*frames] * ROUNDS):
        theirs = peer.seconds()
        ours, scene = timed(partial(answer, frame, number / 30), threads)
        times.append([theirs, ours, *(scene.timings.get(stage, 0.0) for stage in stages)])
    theirs, ours, *spent = np.median(np.reshape(times, (ROUNDS, len(frames), -1)), axis=0).mean(axis=0).tolist()
    stages, objects = dict(zip(stages, spent, strict=True)), objects / len(frames)
    return Result(work=work, seconds=ours, peer=theirs, megabytes=megabytes, objects=objects, stages=stages)


def _tiles(bench: Bench, grid: tuple[int, int]) -> Array:
    """One cell of the grid for each of the whole cars that the model is surest of."""
    pipeline, (width, height) = Pipeline(Model.load(bench.model)), np.floor_divide(CROWDED, grid).tolist()
    scored = []
    for frame in bench.frames():
        for detection in pipeline(frame).detections:
            x0, y0, x1, y1 = detection.box
            if not detection.cut_off and x1 - x0 < 2 * (y1 - y0):
                scale = _FILL * width / max(x1 - x0, y1 - y0)
                shift = (width - scale * (x0 + x1)) / 2, (height - scale * (y0 + y1)) / 2
                placing = np.column_stack([scale * np.eye(2), shift])
                tile = cv2.warpAffine(frame, placing, (width, height), borderMode=cv2.BORDER_REPLICATE)
                scored.append((detection.score, tile))
    best = [tile for _, tile in sorted(scored, key=lambda pair: -pair[0])]
    return np.resize(best, (grid[0] * grid[1], height, width, 3))


def _mosaic(tiles: Array, grid: tuple[int, int]) -> Array:
    return tiles.reshape(grid[1], grid[0], *tiles.shape[1:]).swapaxes(1, 2).reshape(*CROWDED[::-1], 3)
