"""Arguments and options that several commands share."""

import math
from pathlib import Path
from typing import Any

import click

from ism_perception.core.frame import MAX_SIDE


class Number(click.FloatRange):
    """A finite number in a range. Click's own type lets `nan` through."""

    name = "number"

    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> float:
        number = super().convert(value, param, ctx)
        if not math.isfinite(number):
            self.fail(f"expected a finite number, got {value}", param, ctx)
        return number


def short_name(path: Path) -> str:
    """Enough of a path to recognise it, such as 'horses/train', for files that may be passed on."""
    return "/".join(path.resolve().parts[1:][-2:])


# Whoever opens a path reports what is wrong with it, in one line; click would add its usage text.
EXISTING = OUTPUT = click.Path(path_type=Path, readable=False)
POSITIVE = Number(min=0, min_open=True)

backbone_option = click.option(
    "--backbone", type=EXISTING, metavar="DIR", help="Folder that holds the backbone's weights, in place of a download."
)
seed_option = click.option(
    "--seed", type=click.IntRange(0, 2**32 - 1), default=0, metavar="N", help="The same seed gives the same result."
)
threads_option = click.option(
    "--threads", type=click.IntRange(1, 256), default=1, metavar="N", help="Threads that compute on each frame."
)
topic_option = click.option("--topic", metavar="NAME", help="The image topic to read, in a bag that has several.")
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
