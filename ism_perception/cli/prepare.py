"""`ism prepare`."""

from pathlib import Path

import click

from ism_perception.cli.options import backbone_option


@click.command("prepare")
@backbone_option
def command(backbone: Path | None) -> None:
    """Compile the kernels, so that a node starts quickly."""
    from ism_perception import Model, Pipeline, Tracker
    from ism_perception.features.classic import hessian_laplace, shape_contexts
    from ism_perception.render.traffic import street

    click.echo("Compiling the kernels. This is slow only the first time.", err=True)
    frame = street(1)[0].frame
    Tracker().update(Pipeline(Model.load("car", backbone=backbone))(frame.image, frame.camera), 0.0)
    grey = frame.image[..., 1].copy()
    shape_contexts(grey, hessian_laplace(grey))
    click.echo("Ready.")
