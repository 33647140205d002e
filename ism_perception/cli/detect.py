"""`ism detect`."""

import gc
import logging
import time
from collections import Counter
from pathlib import Path

import click

from ism_perception.cli import options
from ism_perception.errors import InputError

logger = logging.getLogger(__name__)


@click.command("detect")
@click.argument("models", metavar="MODEL...", nargs=-1, required=True)
@click.argument("source", metavar="INPUT", type=options.EXISTING)
@click.option(
    "--out",
    required=True,
    type=options.OUTPUT,
    metavar="DIR",
    help="The result folder to write, or a result bag if the name ends in .mcap.",
)
@options.camera_info_option
@click.option("--rectified", is_flag=True, help="The frames are rectified, so P applies in place of K and D.")
@options.min_score_option
@options.min_height_option
@options.fps_option
@options.topic_option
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
    source: Path,
    out: Path,
    camera_info: Path | None,
    rectified: bool,
    min_score: float,
    min_height: int | None,
    fps: float | None,
    topic: str | None,
    mounting_height: float | None,
    mounting_pitch: float | None,
    channels: tuple[str, ...],
    keep_images: bool,
    no_overlays: bool,
    overwrite: bool,
    threads: int,
    backbone: Path | None,
) -> None:
    """Find objects in a photo, a folder, a video or a bag.

    MODEL is a file from `ism train`, or `car` for the bundled one. Several models compete for pixels.
    """
    from ism_perception import drawing
    from ism_perception.cli.streaming import Stream, mounting_of, progress
    from ism_perception.data.bags.results import write_result_bag
    from ism_perception.data.calibration import read_camera
    from ism_perception.data.images import IMAGE_SUFFIXES
    from ism_perception.data.results import write_results
    from ism_perception.data.sources import open_frames
    from ism_perception.data.threads import favour_short_turns, reserve_processors
    from ism_perception.data.video import VIDEO_SUFFIXES
    from ism_perception.model import Model
    from ism_perception.pipeline import Pipeline

    if photo := next((model for model in models if Path(model).suffix.lower() in IMAGE_SUFFIXES), None):
        raise InputError(f"{photo}: expected a model, then one input; for several photos, name their folder")
    if out.suffix.lower() in {*IMAGE_SUFFIXES, *VIDEO_SUFFIXES, ".bag", ".db3", ".json", ".jsonl", ".csv"}:
        raise InputError(f"{out}: expected a folder or a .mcap file; pictures go to overlays/ in that folder")
    favour_short_turns()
    reserve_processors(threads)
    mounting = mounting_of(mounting_height, mounting_pitch)
    camera = read_camera(camera_info, rectified=rectified) if camera_info else None
    frames = open_frames(source, camera=camera, fps=fps, topic=topic, rectified=rectified)
    loaded = [Model.load(model, backbone=backbone) for model in models]
    writer = write_result_bag if out.suffix.lower() == ".mcap" else write_results
    overlay = None if no_overlays else drawing.overlay
    found, count, calibrated = Counter(dict.fromkeys((model.name for model in loaded), 0)), 0, False
    with writer(out, source=source, keep_images=keep_images, overwrite=overwrite, overlay=overlay) as write:
        names = [name.strip() for given in channels for name in given.split(",") if name.strip()]
        pipeline = Pipeline(loaded, threads=threads, min_score=min_score, min_height=min_height, channels=names)
        gc.freeze()  # A full collection over all that is loaded would take as long as several frames.
        stream, start = Stream(pipeline, mounting), time.perf_counter()
        with progress(frames, frames.total) as bar:
            for frame in bar:
                scene = stream(frame)
                write(frame, scene)
                found.update(detection.class_name for detection in scene.detections)
                count, calibrated = count + 1, calibrated or frame.camera is not None

    rate = count / (time.perf_counter() - start)
    detections = ", ".join(f"{name} {number}" for name, number in found.items())
    click.echo(f"Frames: {count}, at {rate:.1f} a second. Detections: {detections}. Wrote {out}")
    if mounting and not calibrated:
        logger.warning("the mounting was not used, because there is no calibration; give --camera-info")
    for model in loaded:
        if calibrated and model.metric is None:
            logger.warning("the model %s knows no size, so it gives no distance; train it with --size", model.name)
