"""`ism calibrate`."""

import itertools
import logging
import math
import re
from collections import defaultdict
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from ism_perception.cli import options
from ism_perception.errors import InputError

if TYPE_CHECKING:
    from ism_perception.core.arrays import Array
    from ism_perception.core.frame import Frame
    from ism_perception.data.sources import Frames
    from ism_perception.pipeline import Pipeline
    from ism_perception.pose.calibration import Calibration, KnownLength, Track

logger = logging.getLogger(__name__)

MAX_POINTS = 50
_ROUGH = 0.05
_UNCERTAINTY = "uncertainty"


class Numbers(click.ParamType):
    """So many finite numbers, with commas between them."""

    name = "numbers"

    def __init__(self, count: int) -> None:
        self._count = count

    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> tuple[float, ...]:
        with suppress(ValueError):
            numbers = tuple(map(float, re.findall(r"[^\s,;()\[\]]+", str(value).removesuffix("m"))))
            if len(numbers) == self._count and all(map(math.isfinite, numbers)):
                return numbers
        raise click.BadParameter(f"expected {self._count} numbers, comma-separated, with decimal dots, got {value}")


@click.command("calibrate")
@click.argument("source", metavar="INPUT", type=options.INPUT)
@click.option("--out", required=True, type=options.OUTPUT, metavar="YAML", help="The calibration file to write.")
@click.option(
    "--length",
    "lengths",
    multiple=True,
    type=Numbers(5),
    metavar="X0,Y0,X1,Y1,METRES",
    help="Two pixels on the road and their distance, best along it. It may be repeated.",
)
@click.option(
    "--point",
    "points",
    multiple=True,
    type=Numbers(4),
    metavar="X,Y,EAST,NORTH",
    help="A pixel on the road and its place on a plan, in metres. Give four or more.",
)
@click.option(
    "--car-size",
    type=Numbers(3),
    metavar="L,W,H",
    help="The mean car on this road in metres, in place of 4.48,1.8,1.55.",
)
@click.option(
    "--camera-info",
    type=options.EXISTING,
    metavar="YAML",
    help="A known lens, so that only the mounting is estimated.",
)
@click.option(
    "--cars", type=click.IntRange(5, 2000), default=200, metavar="N", help="End when this many have been seen."
)
@options.duration_option
@options.fps_option
@options.topic_option
@options.encoding_option
@click.option("--model", "model_name", default="car", metavar="MODEL", help="A model with the class car.")
@options.min_height_option
@options.overwrite_option
@options.threads_option
def command(
    source: options.Source,
    out: Path,
    lengths: tuple[tuple[float, ...], ...],
    points: tuple[tuple[float, ...], ...],
    car_size: tuple[float, float, float] | None,
    camera_info: Path | None,
    cars: int,
    duration: float | None,
    fps: float | None,
    topic: str | None,
    encoding: str | None,
    model_name: str,
    min_height: int | None,
    overwrite: bool,
    threads: int,
) -> None:
    """Calibrate a fixed camera from the cars that it sees.

    INPUT is a video, a stream, a bag or photos. Beside the calibration, a picture shows a metre grid on the road.
    """
    from ism_perception.data.calibration import read_camera
    from ism_perception.data.sources import open_frames
    from ism_perception.model import Model
    from ism_perception.pipeline import Pipeline
    from ism_perception.pose.bodies import CAR_SIZE
    from ism_perception.pose.calibration import calibrate
    from ism_perception.tracking.survey import CAR

    _check_output(out, overwrite)
    known = _known_lengths(lengths, points)
    if car_size and not (car_size[0] > max(car_size[1:]) and min(car_size) > 0.01 and car_size[0] < 20):
        raise InputError(f"expected --car-size as length, width and height in metres, got {car_size}")
    lens = read_camera(camera_info) if camera_info else None
    pipeline = Pipeline(Model.load(model_name).select([CAR]), threads=threads, min_height=min_height)
    frames = open_frames(source, camera=lens, fps=fps, topic=topic, encoding=encoding, duration=duration)
    if frames.live:
        click.echo(f"Watching for {cars} cars. Ctrl-C calibrates with those seen so far.", err=True)
    tracks, image = _survey(frames, pipeline, cars, known, lens.size if lens else None)
    size = image.shape[1], image.shape[0]
    calibration = calibrate(tracks, size, lengths=known, lens=lens, car_size=car_size or CAR_SIZE)
    picture = _write(out, calibration, image)
    if calibration.deviations["speed"] > _ROUGH:
        logger.warning("speeds will be rough; give a longer recording, or a --length along the road")
    click.echo(f"{_summary(calibration)}\nWrote {out} and {picture}")


def _check_output(out: Path, overwrite: bool) -> None:
    from ism_perception.data.text import read_yaml

    if out.suffix.lower() not in (".yaml", ".yml") or out.is_dir():
        raise InputError(f"{out}: expected the name of a .yaml file to write")
    if out.exists() and not overwrite:
        with suppress(InputError):
            if isinstance(content := read_yaml(out), dict) and _UNCERTAINTY in content:
                return
        raise InputError(f"{out}: this file is not from `ism calibrate`; name another, or replace it with --overwrite")


def _known_lengths(
    lengths: tuple[tuple[float, ...], ...], points: tuple[tuple[float, ...], ...]
) -> list["KnownLength"]:
    from ism_perception.pose.calibration import KnownLength

    if len(points) == 1 or len(points) > MAX_POINTS:
        raise InputError(f"expected --point 2 to {MAX_POINTS} times, and best four or more, got {len(points)}")
    known = [KnownLength((x0, y0), (x1, y1), metres) for x0, y0, x1, y1, metres in lengths]
    for (x0, y0, *first), (x1, y1, *second) in itertools.combinations(points, 2):
        known.append(KnownLength((x0, y0), (x1, y1), math.dist(first, second)))
    for each in known:
        if not (0.1 <= each.metres <= 1000 and math.dist(each.start, each.end) >= 3):
            raise InputError(
                f"expected points on the road 0.1 to 1000 metres and some pixels apart, got {each.metres:g} "
                f"from {each.start} to {each.end}; give metres, not degrees"
            )
    return known


def _survey(
    frames: "Frames", pipeline: "Pipeline", cars: int, known: list["KnownLength"], only: tuple[int, int] | None
) -> tuple[list["Track"], "Array"]:
    """The cars in frames of one size, which is `only` or else that with the most cars, and the first such frame."""
    from ism_perception.cli.streaming import Stream, progress, stop_on_signal
    from ism_perception.cli.traffic import search_height
    from ism_perception.core.camera import Camera
    from ism_perception.tracking.survey import Survey

    def needs(frame: "Frame") -> dict[str, Any]:
        height = pipeline.min_height or search_height(pipeline.models[0], frame.image)
        return {"min_height": height, "outputs": ["depth"]}

    stream = Stream(pipeline, None, needs)
    surveys: dict[tuple[int, int], Survey] = defaultdict(Survey)
    images: dict[tuple[int, int], Array] = {}
    with stop_on_signal(frames), progress(frames, frames.total) as bar:
        for frame in bar:
            height, width = frame.image.shape[:2]
            ends = [point for each in known for point in (each.start, each.end)]
            if not images and (outside := [(x, y) for x, y in ends if not (0 <= x <= width and 0 <= y <= height)]):
                raise InputError(f"expected known points within the frame of {width}x{height} pixels, got {outside[0]}")
            # The headings that the model sees hardly depend on the focal length.
            guess = Camera(fx=width, fy=width, cx=width / 2, cy=height / 2)
            survey = surveys[width, height]
            survey.add(stream(replace(frame, camera=guess)), frame.stamp, guess)
            if (width, height) not in images and (survey.tracks() or not images):
                images[width, height] = frame.image
            bar.set_postfix_str(f"{len(survey.finished)} cars", refresh=False)
            if len(survey.finished) >= cars:
                break
    if not images:
        raise InputError("too little traffic: no frame arrived")
    size = only if only and only in images else max(images, key=lambda size: len(surveys[size].tracks()))
    if len(surveys) > 1:
        logger.warning("the frames have %d sizes; the calibration is from those of %dx%d", len(surveys), *size)
    return list(surveys[size].tracks()), images[size]


def _write(out: Path, calibration: "Calibration", image: "Array") -> Path:
    """Write the calibration and its picture, whose path is returned."""
    import cv2
    import yaml

    from ism_perception.core.files import atomic_file
    from ism_perception.data.calibration import camera_text
    from ism_perception.pose.grid import grid_picture

    deviations = {name: float(f"{value:.2g}") for name, value in calibration.deviations.items()}
    text = "# Standard deviations, in pixels, metres and radians. That of speeds is a share.\n"
    text += yaml.safe_dump({_UNCERTAINTY: deviations | {"cars": calibration.cars}}, sort_keys=False)
    picture = out.with_name(f"{out.stem}-grid.png")
    with atomic_file(out) as file, atomic_file(picture) as picture_file:
        file.write_text(camera_text(calibration.camera) + text, encoding="utf-8")
        picture_file.write_bytes(cv2.imencode(".png", grid_picture(image, calibration))[1].tobytes())
    return picture


def _summary(calibration: "Calibration") -> str:
    camera, deviations = calibration.camera, calibration.deviations
    assert camera.mounting is not None
    rows = {
        "Cars": str(calibration.cars),
        "Focal length": f"{camera.fx:.0f} ± {deviations['focal_length']:.0f} px",
        "Height": f"{camera.mounting.height:.2f} ± {deviations['height']:.2f} m",
        "Pitch": f"{math.degrees(camera.mounting.pitch):.1f} ± {math.degrees(deviations['pitch']):.1f}°",
        "Roll": f"{math.degrees(camera.mounting.roll):.1f} ± {math.degrees(deviations['roll']):.1f}°",
        "Speeds": f"± {deviations['speed']:.1%}",
    }
    return "\n".join(f"{name:<14}{text}" for name, text in rows.items())
