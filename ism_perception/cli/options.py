"""Arguments and options that several commands share."""

import math
from pathlib import Path
from typing import Any

import click


class Number(click.FloatRange):
    """A finite number in a range. Click's own type lets `nan` through."""

    name = "number"

    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> float:
        number = super().convert(value, param, ctx)
        if not math.isfinite(number):
            self.fail(f"expected a finite number, got {value}", param, ctx)
        return number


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
overwrite_option = click.option("--overwrite", is_flag=True, help="Replace what is at --out, once the run succeeds.")
