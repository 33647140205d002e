"""`ism prepare`."""

from pathlib import Path

import click

from ism_perception.cli.options import backbone_option


@click.command("prepare")
@backbone_option
def command(backbone: Path | None) -> None:
    """Fetch the backbone and compile the kernels, for use offline."""
    from ism_perception.preparation import prepare

    click.echo("Fetching the backbone and compiling the kernels. This is slow only the first time.", err=True)
    prepare(backbone)
    where = f"Give {backbone} as the backbone wherever one is needed." if backbone else "Nothing needs the network now."
    click.echo(f"Ready. {where}")
