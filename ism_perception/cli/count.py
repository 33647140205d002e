"""`ism count`."""

import gc
import math
import time
from collections.abc import Iterator
from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from ism_perception.cli import options
from ism_perception.errors import InputError

if TYPE_CHECKING:
    from ism_perception.core.arrays import Box
    from ism_perception.core.frame import Frame
    from ism_perception.core.scene import Scene
    from ism_perception.data.counts.folder import CountFolder
    from ism_perception.tracking.counting import TrafficCounter
    from ism_perception.tracking.zones import Zones

_EARLY = 0.75
"""The share of the period of `--rate` after which a frame is due."""
_WEAK = 0.5
"""The share of the least score, down to which detections still continue a track."""


@click.command("count")
@click.argument("model_name", metavar="MODEL")
@click.argument("source", metavar="INPUT", type=options.INPUT)
@click.option(
    "--zones",
    "zones_path",
    required=True,
    type=options.EXISTING,
    metavar="FILE",
    help="The lines and areas, as YAML or from LabelMe.",
)
@click.option("--out", required=True, type=options.OUTPUT, metavar="DIR", help="The folder for counts and report.")
@click.option(
    "--camera-info",
    type=options.EXISTING,
    metavar="YAML",
    help="A calibration, as from `ism calibrate`, for speeds. It replaces the input's own.",
)
@click.option("--classes", metavar="NAME,...", help="Count only these classes of the model.")
@click.option("--video", is_flag=True, help="Also write a video with the tracks and the counts.")
@click.option("--no-plates", is_flag=True, help="Save no crops of number plates.")
@click.option(
    "--rate",
    type=options.POSITIVE,
    metavar="N",
    help="Search only about so many frames a second. The others are passed over, in the video too.",
)
@click.option(
    "--exclude", type=options.EXISTING, metavar="PICTURE", help="A picture whose white marks where no object is wanted."
)
@options.duration_option
@options.fps_option
@options.topic_option
@options.encoding_option
@click.option(
    "--min-score",
    type=options.Number(0, 1, min_open=True),
    default=0.5,
    metavar="S",
    help="The lowest probability that starts a track.",
)
@options.min_height_option
@options.overwrite_option
@options.threads_option
def command(
    model_name: str,
    source: options.Source,
    zones_path: Path,
    out: Path,
    camera_info: Path | None,
    classes: str | None,
    video: bool,
    no_plates: bool,
    rate: float | None,
    exclude: Path | None,
    duration: float | None,
    fps: float | None,
    topic: str | None,
    encoding: str | None,
    min_score: float,
    min_height: int | None,
    overwrite: bool,
    threads: int,
) -> None:
    """Count vehicles over lines and in areas, with their speeds.

    MODEL is `traffic`, or any other. INPUT is a video, a stream, a bag, or photos with --fps.
    """
    from ism_perception.cli.streaming import Stream, progress, stop_on_signal
    from ism_perception.cli.traffic import search_height
    from ism_perception.data.counts.folder import REPORT, count_folder
    from ism_perception.data.exclusion import excluded_regions
    from ism_perception.data.sources import open_frames
    from ism_perception.data.threads import favour_short_turns, reserve_processors
    from ism_perception.data.zones import read_zones
    from ism_perception.model import Model
    from ism_perception.pipeline import Pipeline
    from ism_perception.tracking.counting import MIN_WIDTH_FOR_A_PLATE, PLATE, TrafficCounter

    if out.suffix.lower() in (".csv", ".html", ".mp4", ".mcap"):
        raise InputError(f"{out}: expected a folder, for crossings.csv and the report")
    favour_short_turns()
    reserve_processors(threads)
    zones, model = read_zones(zones_path), Model.load(model_name)
    names = {name.strip() for name in (classes or "").split(",") if name.strip()} or set(model.class_names)
    model.select(names)  # It refuses a name that the model lacks.
    pipeline = Pipeline(model, min_score=_WEAK * min_score)

    def needs(frame: "Frame") -> dict[str, Any]:
        """Counts, and speeds along a road, come from boxes alone. Plates need the parts of the nearest cars."""
        posed = frame.camera is not None and frame.camera.mounting is None
        outputs = {"depth": posed, "parts": video or not no_plates, "landmarks": video}
        return {
            "min_height": min_height or search_height(model, frame.image),
            "outputs": [name for name in outputs if outputs[name]],
            "only_for": None if video or posed else may_show_a_plate,
            "exclude": exclude and excluded_regions(exclude, frame.image.shape[1::-1]),
        }

    def may_show_a_plate(class_name: str, box: "Box") -> bool:
        return class_name in plated and box[2] - box[0] >= MIN_WIDTH_FOR_A_PLATE

    plated = {kind.name for kind in model.classes if PLATE in kind.part_names}
    stream, counter = Stream(pipeline, None, needs), TrafficCounter(zones, classes=names)
    stream.tracker.min_score = min_score
    gc.freeze()  # A full collection over all that is loaded would take as long as several frames.
    frames = open_frames(source, camera=camera_info, fps=fps, topic=topic, encoding=encoding, duration=duration)

    def chosen() -> Iterator["Frame"]:
        searched = -math.inf
        for frame in bar:
            if frame.stamp is None:
                raise InputError(f"{source}: photos have no times, so give their rate with --fps")
            if rate and 0 < frame.stamp - searched < _EARLY / rate and not frame.gap:
                continue
            searched = frame.stamp
            yield frame

    facts = {"Input": options.short_name(source), "Model": Path(model_name).name}
    facts |= {"Calibration": camera_info.name} if camera_info else {}
    recording = None if frames.live else source if isinstance(source, Path) else str(source)
    with (
        stop_on_signal(frames),
        count_folder(out, zones, recording=recording, overwrite=overwrite, facts=facts) as folder,
        progress(frames, frames.total) as bar,
    ):
        start = time.perf_counter()
        count = count_scenes(stream.scenes(chosen(), threads), counter, folder, plates=not no_plates, video=video)
        pace = count / (time.perf_counter() - start)
    if not count:
        raise InputError(f"{source}: no frame arrived, so nothing was written")
    dropped = f", and {frames.dropped} dropped" if frames.dropped else ""
    totals = ", ".join(f"{line} {number}" for line, number in counter.totals.items()) or "no lines"
    click.echo(f"Frames searched: {count}, at {pace:.1f} a second{dropped}. Crossings: {totals}. Wrote {out / REPORT}")


def count_scenes(
    scenes: Iterator[tuple["Frame", "Scene"]],
    counter: "TrafficCounter",
    folder: "CountFolder",
    plates: bool,
    video: bool,
) -> int:
    """Count tracked scenes into the folder, and return their number. What an error interrupts is kept."""
    from ism_perception.data.threads import write_behind
    from ism_perception.data.video_writer import VideoWriter
    from ism_perception.drawing import overlay

    count, add_picture = 0, None
    with ExitStack() as stack:

        def draw(frame: "Frame", scene: "Scene", zones: "Zones", numbers: dict[str, int]) -> None:
            picture = overlay(frame.image, replace(scene, detections=tuple(d for d in scene.detections if d.track_id)))
            zones.draw(picture, numbers)
            writer.add(picture, frame.stamp)

        stack.callback(lambda: [folder.add_event(event) for event in counter.finish()])
        for count, (frame, scene) in enumerate(scenes, 1):
            assert frame.stamp is not None
            counter.fit((frame.image.shape[1], frame.image.shape[0]))
            events = counter.update(scene.detections, frame.stamp, frame.camera, frame.image if plates else None)
            folder.add_frame(frame.stamp, counter.occupancy, after_gap=frame.gap > 0)
            for event in events:
                folder.add_event(event)
            folder.show(frame.image, counter.zones)
            if video and count == 1:
                writer = stack.enter_context(VideoWriter(folder.video_path()))
                add_picture = stack.enter_context(write_behind(draw))
            if add_picture:
                add_picture(frame, scene, counter.zones, counter.totals | counter.occupancy)
    return count
