"""Arguments and options that several commands share."""

import math
from typing import Any

import click

from ism_perception.core.address import Address, Source, as_source
from ism_perception.core.frame import MAX_SIDE
from ism_perception.errors import InputError


class Number(click.FloatRange):
    """A finite number in a range. Click's own type lets `nan` through."""

    name = "number"

    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> float:
        number = super().convert(value, param, ctx)
        if not math.isfinite(number):
            self.fail(f"expected a finite number, got {value}", param, ctx)
        return number


class Input(click.Path):
    """A path, or with `live` an address too. Whoever opens it reports what is wrong; click would add its usage text."""

    def __init__(self, *, live: bool) -> None:
        super().__init__(readable=False)
        self._live = live

    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> Any:
        source = as_source(value)
        if isinstance(source, Address) and not self._live:
            raise InputError(f"{source}: expected a file or a folder here, got a stream or a camera")
        return source


def short_name(source: Source) -> str:
    """Enough of a path to recognise it, such as 'horses/train', for files that may be passed on."""
    return str(source) if isinstance(source, Address) else "/".join(source.resolve().parts[1:][-2:])


EXISTING = OUTPUT = Input(live=False)
INPUT = Input(live=True)
POSITIVE = Number(min=0, min_open=True)

backbone_option = click.option(
    "--backbone",
    type=EXISTING,
    metavar="DIR",
    help="The backbone's weights, only for a format-1 model file that lacks them.",
)
seed_option = click.option(
    "--seed", type=click.IntRange(0, 2**32 - 1), default=0, metavar="N", help="The same seed gives the same result."
)
threads_option = click.option(
    "--threads", type=click.IntRange(1, 256), default=1, metavar="N", help="Threads that compute."
)
topic_option = click.option("--topic", metavar="NAME", help="The image topic to read, in a bag that has several.")
encoding_option = click.option(
    "--encoding", metavar="NAME", help="The true encoding of a bag's images, such as yuyv or mono16."
)
duration_option = click.option(
    "--duration", type=POSITIVE, metavar="SECONDS", help="End after this much of the input, such as a stream."
)
class_option = click.option(
    "--class", "class_name", metavar="NAME", help="The class to use, in a data set that labels several."
)
overwrite_option = click.option(
    "--overwrite", is_flag=True, help="Replace an earlier output even if it was changed since."
)
fps_option = click.option(
    "--fps",
    type=Number(0.001, 100_000),
    metavar="N",
    help="Frames a second. It makes a folder a tracked sequence, and replaces a video's or bag's own times.",
)
mounting_height_option = click.option(
    "--mounting-height", type=POSITIVE, metavar="METRES", help="A fixed camera's height above a flat road."
)
mounting_pitch_option = click.option(
    "--mounting-pitch", type=float, metavar="RADIANS", help="How far that camera looks below the horizon."
)
min_score_option = click.option(
    "--min-score", type=Number(0, 1, min_open=True), default=0.5, metavar="S", help="The lowest probability kept."
)
min_height_option = click.option(
    "--min-height",
    type=click.IntRange(1, MAX_SIDE),
    metavar="PX",
    help="The shortest object searched for, in place of the model's own value.",
)
camera_info_option = click.option(
    "--camera-info",
    type=EXISTING,
    metavar="YAML",
    help="A ROS calibration file, for depth and positions. It replaces the input's own.",
)
