"""`ism prepare`."""

from pathlib import Path

import click

from ism_perception.cli.options import backbone_option


@click.command("prepare")
@backbone_option
def command(backbone: Path | None) -> None:
    """Fetch the backbone and compile the kernels, for use offline."""
    click.echo("Fetching the backbone and compiling the kernels. This is slow only the first time.", err=True)
    _prepare(backbone)
    where = f"Give {backbone} as the backbone wherever one is needed." if backbone else "Nothing needs the network now."
    click.echo(f"Ready. {where}")


def _prepare(backbone: Path | None) -> None:
    """Compile every kernel that a frame needs, by running one."""
    from ism_perception import Model, Pipeline, Tracker
    from ism_perception.features.classic import hessian_laplace, shape_contexts
    from ism_perception.render.traffic import street

    frame = street(1)[0].frame
    Tracker().update(Pipeline(Model.load("car", backbone=backbone))(frame.image, frame.camera), 0.0)
    grey = frame.image[..., 1].copy()
    shape_contexts(grey, hessian_laplace(grey))
