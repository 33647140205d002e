"""`ism train`."""

import shlex
from dataclasses import replace
from pathlib import Path
from typing import Literal

import click

from ism_perception.cli import options
from ism_perception.core.files import atomic_file
from ism_perception.errors import InputError


@click.command("train")
@click.argument("datasets", metavar="DATASET...", type=options.EXISTING, nargs=-1, required=True)
@click.option("--name", required=True, metavar="NAME", help="What the object is called: the class of its detections.")
@click.option("--out", required=True, type=options.OUTPUT, metavar="MODEL.ism", help="The model file to write.")
@click.option(
    "--backgrounds",
    type=options.EXISTING,
    metavar="DIR",
    help="Photos without the object. They make false alarms rarer.",
)
@click.option(
    "--features",
    type=click.Choice(["learned", "classic"]),
    default="learned",
    help="Classic features need no backbone, and are less accurate.",
)
@click.option(
    "--size",
    type=(click.Choice(["length", "width", "height"]), options.POSITIVE),
    metavar="length|width|height METRES",
    help="One real dimension of the object, which gives distances without training depth.",
)
@click.option(
    "--effort",
    type=options.Number(0.05, 16),
    metavar="FACTOR",
    help="Scales the training time. It is 1 for up to 80 photos, and grows to 2 with more.",
)
@options.class_option
@options.seed_option
@options.backbone_option
def command(
    datasets: tuple[Path, ...],
    name: str,
    out: Path,
    backgrounds: Path | None,
    features: Literal["learned", "classic"],
    size: tuple[Literal["length", "width", "height"], float] | None,
    effort: float | None,
    class_name: str | None,
    seed: int,
    backbone: Path | None,
) -> None:
    """Learn a kind of object from annotated photos.

    Each DATASET is a native or result folder, or an export in COCO, LabelMe, YOLO, Pascal VOC or KITTI form.
    """
    from ism_perception.cli.info import held_back
    from ism_perception.data.datasets import open_backgrounds, open_dataset
    from ism_perception.training import train

    if out.is_file() and out.suffix.lower() != ".ism":
        raise InputError(f"{out}: a file is replaced only if its name ends in .ism; choose another --out")
    with atomic_file(out) as staged:
        model = train(
            [open_dataset(path, class_name=class_name or name) for path in datasets],
            name=name,
            backgrounds=open_backgrounds(backgrounds) if backgrounds else (),
            features=features,
            seed=seed,
            size=size,
            backbone=backbone,
            effort=effort,
            progress=True,
        )
        facts = {"data_sets": [options.short_name(path) for path in datasets]} | (
            {"stated_size": list(size)} if size else {}
        )
        replace(model, info=facts | model.info).save(staged)
    click.echo(held_back(model))
    click.echo(f"Wrote {out} ({out.stat().st_size / 1e6:.1f} MB).")
    if not backgrounds:
        click.echo("It has seen no other photos. If it raises false alarms, train again with --backgrounds.")
    if model.metric is None:
        click.echo("It knows no size, so it gives no distances. For those, train again with --size.")
    click.echo(f"Try it: ism detect {shlex.quote(str(out))} PHOTOS --out results")
