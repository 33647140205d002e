"""`ism annotate depth`."""

from pathlib import Path

import click

from ism_perception.cli.options import EXISTING, OUTPUT, POSITIVE, Number, class_option, overwrite_option
from ism_perception.errors import InputError

AXIS = click.Choice([sign + name for name in "xyz" for sign in "+-"])


@click.command("depth")
@click.argument("dataset", type=EXISTING)
@click.option(
    "--meshes", type=EXISTING, required=True, metavar="DIR", help="Folder of OBJ, PLY, STL, OFF or GLB files."
)
@click.option(
    "--length", type=POSITIVE, required=True, metavar="M", help="Metres from front to back of a typical object."
)
@click.option("--out", type=OUTPUT, required=True, metavar="DIR", help="The new data set folder to write.")
@click.option("--up", type=AXIS, default="+y", help="The axis that points up in the mesh files.")
@click.option("--forward", type=AXIS, default="+z", help="The axis that points forward in the mesh files.")
@click.option(
    "--min-score", type=Number(0, 1), default=0.92, metavar="S", help="Least overlap of mesh and mask to keep."
)
@class_option
@overwrite_option
def command(
    dataset: Path,
    meshes: Path,
    length: float,
    out: Path,
    up: str,
    forward: str,
    min_score: float,
    class_name: str | None,
    overwrite: bool,
) -> None:
    """Add depth to a data set with masks, by fitting meshes.

    Writes a copy of DATASET in which each well-fitted object has depth, normals and a pose.
    Depth that it already has is kept.
    """
    from tqdm import tqdm

    from ism_perception.data.datasets import open_dataset
    from ism_perception.data.output_folder import output_folder
    from ism_perception.render.fitted_set import FITS, SHEETS, write_fitted_set
    from ism_perception.render.meshes import read_meshes

    if meshes.resolve().is_relative_to(out.resolve()):
        raise InputError(f"{out}: writing here would replace the meshes {meshes}; name another folder")
    shapes = read_meshes(meshes, length=length, up=up, forward=forward)
    photos = open_dataset(dataset, class_name=class_name)
    if class_name is None and len(photos.class_names) > 1:
        classes = ", ".join(photos.class_names)
        raise InputError(f"{dataset}: it has the classes {classes}; choose the one that the meshes show with --class")
    with output_folder(out, marker=FITS, overwrite=overwrite, source=dataset) as folder:
        outcomes = write_fitted_set(
            folder, tqdm(photos, desc="fitting", unit="photo", disable=None, leave=False), shapes, min_score
        )
    fitted = outcomes.pop(None, 0)
    left_out = ", ".join(f"{count} {problem}" for problem, count in outcomes.most_common())
    click.echo(
        f"Fitted {fitted} of {fitted + outcomes.total()} objects." + (f" Left out: {left_out}." if outcomes else "")
    )
    click.echo(f"Wrote {out}. Look through {out / SHEETS} before training.")
    if outcomes["poor fit"] > fitted:
        click.echo("Most fits are poor. If the meshes lie on their side or back in the sheets, set --up and --forward.")
