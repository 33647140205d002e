"""`ism detect`."""

import gc
import logging
import time
from collections import Counter
from collections.abc import Callable
from contextlib import AbstractContextManager
from dataclasses import replace
from functools import partial
from itertools import islice
from pathlib import Path
from typing import TYPE_CHECKING

import click

from ism_perception.cli import options
from ism_perception.core.address import Source
from ism_perception.errors import InputError

if TYPE_CHECKING:
    from ism_perception.cli.streaming import Stream
    from ism_perception.data.progress import Writer
    from ism_perception.data.sources import Frames

logger = logging.getLogger(__name__)


@click.command("detect")
@click.argument("models", metavar="MODEL...", nargs=-1, required=True)
@click.argument("source", metavar="INPUT", type=options.INPUT)
@click.option(
    "--out",
    required=True,
    type=options.OUTPUT,
    metavar="DIR",
    help="The result folder; or one file: only JSON (.jsonl), only a video (.mp4), or a bag (.mcap).",
)
@options.camera_info_option
@click.option("--rectified", is_flag=True, help="The frames are rectified, so P applies in place of K and D.")
@options.min_score_option
@options.min_height_option
@options.fps_option
@options.duration_option
@options.topic_option
@options.encoding_option
@click.option(
    "--depth", type=options.EXISTING, metavar="DIR", help="Measured depth: a folder of images named like the frames."
)
@click.option("--depth-topic", metavar="NAME", help="Measured depth: a bag's topic that is registered to the images.")
@options.mounting_height_option
@options.mounting_pitch_option
@click.option(
    "--channels",
    multiple=True,
    metavar="NAME,...",
    help="Further channels of the model to write, such as normals. `ism info` lists them.",
)
@click.option("--keep-images", is_flag=True, help="Add the frames and calibration, so that the result is a data set.")
@click.option("--no-overlays", is_flag=True, help="Draw no pictures.")
@options.overwrite_option
@options.threads_option
@options.backbone_option
def command(
    models: tuple[str, ...],
    source: Source,
    out: Path,
    camera_info: Path | None,
    rectified: bool,
    min_score: float,
    min_height: int | None,
    fps: float | None,
    duration: float | None,
    topic: str | None,
    encoding: str | None,
    depth: Path | None,
    depth_topic: str | None,
    mounting_height: float | None,
    mounting_pitch: float | None,
    channels: tuple[str, ...],
    keep_images: bool,
    no_overlays: bool,
    overwrite: bool,
    threads: int,
    backbone: Path | None,
) -> None:
    """Find objects in a photo, a folder, a video, a bag, a stream or a camera.

    MODEL is a file from `ism train`, or a bundled name such as `car`. Several models compete for pixels.
    An interrupted run keeps its results, and the same command goes on from there.
    """
    from ism_perception.cli.recipe import models_named, settings_of
    from ism_perception.cli.streaming import Stream, mounting_of, stop_on_signal
    from ism_perception.data.images import IMAGE_SUFFIXES
    from ism_perception.data.progress import Recipe
    from ism_perception.data.sources import open_frames
    from ism_perception.data.threads import favour_short_turns, reserve_processors
    from ism_perception.model import Model
    from ism_perception.pipeline import Pipeline

    paths = [options.EXISTING.convert(model, None, None) for model in models]
    if photo := next((path for path in paths if path.suffix.lower() in IMAGE_SUFFIXES), None):
        raise InputError(f"{photo}: expected a model, then one input; for several photos, name their folder")
    names = [name.strip() for given in channels for name in given.split(",") if name.strip()]
    open_writer = _writer(out, keep_images=keep_images, overlays=not no_overlays, channels=bool(names))
    favour_short_turns()
    reserve_processors(threads)
    mounting = mounting_of(mounting_height, mounting_pitch)
    loaded = [Model.load(model, backbone=backbone) for model in models]
    pipeline = Pipeline(loaded, min_score=min_score, min_height=min_height, channels=names)
    gc.freeze()  # A full collection over all that is loaded would take as long as several frames.
    frames = open_frames(
        source,
        camera=camera_info,
        fps=fps,
        topic=topic,
        rectified=rectified,
        encoding=encoding,
        depth=depth,
        depth_topic=depth_topic,
        duration=duration,
    )
    free = {"out", "overwrite", "threads", "backbone", *(["duration"] if frames.live else [])}
    settings = settings_of({**click.get_current_context().params, "models": models_named(models)}, out, free)
    found = Counter(dict.fromkeys((name for model in loaded for name in model.class_names), 0))
    recipe = Recipe(settings, frames.live)
    with open_writer(source=source, overwrite=overwrite, recipe=recipe) as write, stop_on_signal(frames):
        start = time.perf_counter()
        count, calibrated = _run(
            frames, Stream(pipeline, mounting), write, found, threads, needs_camera=bool(depth or depth_topic)
        )

    rate = (count - write.done) / (time.perf_counter() - start)
    detections = ", ".join(f"{name} {number}" for name, number in found.items())
    click.echo(f"Frames: {count}, at {rate:.1f} a second. Detections: {detections}. Wrote {out}")
    if frames.live:
        lost = sum(gap.end - gap.start for gap in frames.gaps)
        click.echo(f"Dropped to stay current: {frames.dropped} frames. Gaps: {len(frames.gaps)}, {lost:.1f} s in all.")
    if mounting and not calibrated:
        logger.warning("the mounting was not used, because there is no calibration; give --camera-info")
    for kind in (kind for model in loaded for kind in model.classes):
        if calibrated and kind.metric is None and not (depth or depth_topic):
            logger.warning("the model %s knows no size, so it gives no distance; train it with --size", kind.name)


def _run(
    frames: "Frames", stream: "Stream", write: "Writer", found: Counter[str], threads: int, *, needs_camera: bool
) -> tuple[int, bool]:
    """Write the frames that are still to do. Returns the number of all, and whether any had a camera."""
    from ism_perception.cli.streaming import progress
    from ism_perception.tracking import Tracker

    count, calibrated = write.done, False
    if write.done:
        click.echo(f"Going on after the {write.done} frames of an interrupted run.", err=True)
        stream.tracker, calibrated = Tracker.from_state(write.state["tracker"]), write.state["calibrated"]
        found.update(write.state["found"])
    with progress(frames, frames.total) as bar:
        # What is done is decoded again, because a frame's pixels may depend on those before it.
        remaining = map(stream.mounted, islice(bar, 0 if frames.live else write.done, None))
        for frame, scene in stream.scenes(remaining, threads):
            if needs_camera and not (calibrated or frame.camera):
                raise InputError(f"frame {frame.name}: measured depth needs a calibration; give --camera-info")
            if frames.live and write.stamp and frame.stamp:
                gap = max(frame.stamp - write.stamp, 0) if count == write.done else frame.gap
                frame = replace(frame, name=f"{count:06d}", gap=gap)
            found.update(detection.class_name for detection in scene.detections)
            count, calibrated = count + 1, calibrated or frame.camera is not None
            write(frame, scene, {"tracker": stream.tracker.state(), "found": dict(found), "calibrated": calibrated})
    if not count and frames.live:
        raise InputError("the source gave no frame that can be decoded")
    return count, calibrated


def _writer(
    out: Path, *, keep_images: bool, overlays: bool, channels: bool
) -> "Callable[..., AbstractContextManager[Writer]]":
    """What opens the kind of output that the name `out` asks for."""
    from ism_perception import drawing
    from ism_perception.data.bags.results import write_result_bag
    from ism_perception.data.images import IMAGE_SUFFIXES
    from ism_perception.data.result_files import write_result_records, write_result_video
    from ism_perception.data.results import write_results
    from ism_perception.data.video import VIDEO_SUFFIXES

    suffix = out.suffix.lower()
    if suffix in (".jsonl", ".mp4"):
        if keep_images or channels or (suffix == ".mp4" and not overlays):
            option = "--keep-images" if keep_images else "--channels" if channels else "--no-overlays"
            raise InputError(f"{out}: {option} is for a result folder or a .mcap file; name one, or leave it out")
        if suffix == ".jsonl":
            return partial(write_result_records, out)
        return partial(write_result_video, out, overlay=drawing.overlay)
    # A folder may be called run.264.
    if suffix in {*IMAGE_SUFFIXES, *VIDEO_SUFFIXES, ".bag", ".db3", ".json", ".csv"} and not suffix[1:].isdigit():
        raise InputError(
            f"{out}: expected a folder, or a .jsonl, .mp4 or .mcap file; a folder gets pictures in overlays/"
        )
    writer = write_result_bag if suffix == ".mcap" else write_results
    return partial(writer, out, keep_images=keep_images, overlay=drawing.overlay if overlays else None)
