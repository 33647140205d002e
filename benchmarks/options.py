"""What the benchmarks' command lines share."""

from pathlib import Path

import click


def _skip_without(context: click.Context, _: click.Parameter, data: Path | None) -> Path:
    if data is None:
        click.echo("Skipped: ISM_DATA is not set.", err=True)
        context.exit()
    return data


data_option = click.option(
    "--data",
    envvar="ISM_DATA",
    show_envvar=True,
    callback=_skip_without,
    type=click.Path(exists=True, file_okay=False, resolve_path=True, path_type=Path),
    help="The folder of data sets.",
)
