"""`ism prepare`."""

import multiprocessing
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import click

from ism_perception.cli.options import backbone_option


@click.command("prepare")
@backbone_option
def command(backbone: Path | None) -> None:
    """Compile the kernels, so that a node starts quickly."""
    from ism_perception import Model, Pipeline, Tracker
    from ism_perception.render.traffic import street

    click.echo("Compiling the kernels. This is slow only the first time.", err=True)
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        searching = pool.submit(_compile_search)
        pipeline = Pipeline(Model.load("car", backbone=backbone))  # It warms up its later stages first.
        searching.result()
    frame = street(1)[0].frame
    Tracker().update(pipeline(frame.image, frame.camera), 0.0)
    click.echo("Ready.")


def _compile_search() -> None:
    """Meanwhile, on another core: the first half of a frame's path, for both kinds of search and of features."""
    from ism_perception import Model
    from ism_perception.core.batches import Batches
    from ism_perception.features.classic import hessian_laplace, shape_contexts
    from ism_perception.model.detector import Detector
    from ism_perception.model.untrained import with_untrained_search
    from ism_perception.render.traffic import street

    image, car = street(1)[0].frame.image, Model.load("car")
    Detector([car, with_untrained_search(car)], Batches(1), 1).warm_up(image)
    grey = image[..., 1].copy()
    shape_contexts(grey, hessian_laplace(grey))
