"""`ism train`."""

import shlex
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Literal

import click

from ism_perception.annotation import AnnotatedImage
from ism_perception.cli import options
from ism_perception.core.files import atomic_file
from ism_perception.errors import InputError

size_option = click.option(
    "--size",
    type=(click.Choice(["length", "width", "height"]), options.POSITIVE),
    metavar="length|width|height METRES",
    help="One real dimension of the object, which gives distances without training depth.",
)
effort_option = click.option(
    "--effort",
    type=options.Number(0.05, 16),
    metavar="FACTOR",
    help="Scales the training time. It is 1 for up to 80 photos, and grows to 2 with more.",
)
any_angle_option = click.option(
    "--any-angle", is_flag=True, help="The object may lie or hang at any angle in the picture."
)


@click.command("train")
@click.argument("datasets", metavar="DATASET...", type=options.EXISTING, nargs=-1, required=True)
@click.option("--name", metavar="NAME", help="Learn one class, and call it this. Without it, every class is learned.")
@click.option("--out", required=True, type=options.OUTPUT, metavar="MODEL.ism", help="The model file to write.")
@click.option(
    "--backgrounds",
    type=options.EXISTING,
    metavar="DIR",
    help="Photos without the object. They add to the built-in ones.",
)
@click.option(
    "--features",
    type=click.Choice(["learned", "classic"]),
    default="learned",
    help="Classic features need no backbone, and are less accurate.",
)
@size_option
@effort_option
@any_angle_option
@options.class_option
@options.seed_option
@click.option("--backbone", type=options.EXISTING, metavar="DIR", help="Not used: the package holds the backbone.")
def command(
    datasets: tuple[Path, ...],
    name: str | None,
    out: Path,
    backgrounds: Path | None,
    features: Literal["learned", "classic"],
    size: tuple[Literal["length", "width", "height"], float] | None,
    effort: float | None,
    any_angle: bool,
    class_name: str | None,
    seed: int,
    backbone: Path | None,
) -> None:
    """Learn kinds of object from annotated photos.

    Each DATASET is a native or result folder, or an export in COCO, LabelMe, YOLO, Pascal VOC or KITTI form.
    With the extra `teach`, boxes are enough.
    """
    from ism_perception.cli.info import held_back
    from ism_perception.data.datasets import open_backgrounds, open_dataset
    from ism_perception.data.text import listing
    from ism_perception.training import train

    if out.is_file() and out.suffix.lower() != ".ism":
        raise InputError(f"{out}: a file is replaced only if its name ends in .ism; choose another --out")
    with atomic_file(out) as staged:
        model = train(
            _with_masks([open_dataset(path, class_name=class_name or name) for path in datasets]),
            name=name,
            backgrounds=open_backgrounds(backgrounds) if backgrounds else (),
            features=features,
            seed=seed,
            size=size,
            backbone=backbone,
            effort=effort,
            any_angle=any_angle,
            progress=True,
        )
        facts = {"data_sets": [options.short_name(path) for path in datasets]} | (
            {"stated_size": list(size)} if size else {}
        )
        replace(model, info=facts | model.info).save(staged)
    click.echo(held_back(model))
    click.echo(f"Wrote {out} ({out.stat().st_size / 1e6:.1f} MB).")
    if sizeless := [kind.name for kind in model.classes if kind.metric is None]:
        click.echo(f"It knows no size of {listing(sizeless)}, so no distances. --size gives one to a single class.")
    click.echo(f"Try it: ism detect {shlex.quote(str(out))} PHOTOS --out results")


def _with_masks(datasets: list[Sequence[AnnotatedImage]]) -> list[Sequence[AnnotatedImage]]:
    """The data sets with masks for their boxes. Without SAM, boxes can only add to masks."""
    from ism_perception.annotate import sam
    from ism_perception.annotate.boxes import with_masks

    if sam.installed():
        return list(map(with_masks, datasets))
    if not any(item.mask is not None for dataset in datasets for photo in dataset for item in photo.objects):
        raise InputError(f"there are only boxes, and making masks from them needs SAM 2.1; {sam.INSTALL}")
    return datasets
