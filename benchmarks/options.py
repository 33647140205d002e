"""What the benchmarks' command lines share."""

from pathlib import Path

import click

data_option = click.option(
    "--data",
    envvar="ISM_DATA",
    show_envvar=True,
    required=True,
    type=click.Path(exists=True, file_okay=False, resolve_path=True, path_type=Path),
    help="The folder of data sets.",
)
