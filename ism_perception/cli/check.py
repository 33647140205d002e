"""`ism check`."""

from pathlib import Path

import click

from ism_perception.cli.options import EXISTING, OUTPUT, class_option, overwrite_option
from ism_perception.data import folders
from ism_perception.errors import InputError

SHEET = Path(folders.SHEET)
MAX_TILES = 200
TILE = (320, 200)


@click.command("check")
@click.argument("dataset", type=EXISTING)
@click.option("--out", type=OUTPUT, default=SHEET, metavar="SHEET.jpg", help="The contact sheet to write, JPEG or PNG.")
@class_option
@overwrite_option
def command(dataset: Path, out: Path, class_name: str | None, overwrite: bool) -> None:
    """List every problem in a data set, and draw its annotations.

    The exit status is 1 if there is an error, which would stop training. Warnings may be intended.
    With the extra `teach`, boxes are drawn with the masks that training will make from them.
    """
    from tqdm import trange

    from ism_perception import drawing
    from ism_perception.annotate import sam
    from ism_perception.annotate.boxes import with_masks
    from ism_perception.data.check import Findings
    from ism_perception.data.datasets import open_dataset
    from ism_perception.data.sheet import write_sheet

    if out.suffix.lower() not in (".jpg", ".jpeg", ".png"):
        raise InputError(f"{out}: expected a name that ends in .jpg or .png for the contact sheet")
    if out.exists() and out != SHEET and not overwrite:
        raise InputError(f"{out}: this file exists; name another or give --overwrite")

    findings, tiles, captions, doubtful_tiles = Findings(), [], [], 0
    with findings.collecting():
        as_read = open_dataset(dataset, class_name=class_name)
        photos = with_masks(as_read) if sam.installed() else as_read
        stride = -(-len(photos) // MAX_TILES)
        for index in trange(len(photos), desc="checking", unit="photo", disable=None, leave=False):
            with findings.collecting():
                annotated = photos[index]
                doubtful = findings.add(annotated)
                if index % stride == 0 or (doubtful and doubtful_tiles < MAX_TILES):
                    doubtful_tiles += doubtful
                    tiles.append(drawing.resized_to_fit(drawing.overlay_annotation(annotated), TILE))
                    captions.append(annotated.frame.name + " (!)" * doubtful)
    findings.finish()
    if findings.counts["objects"] and not findings.counts["masks"] and not sam.installed():
        findings.warnings.append(f"there are only boxes, and making masks from them needs SAM 2.1; {sam.INSTALL}")

    for level, lines in (("error", findings.errors), ("warning", findings.warnings)):
        for line in lines:
            click.echo(f"{level}: {line}")
    if tiles:
        click.echo("\n".join(findings.summary()))
        size = max(tile.shape[1] for tile in tiles), max(tile.shape[0] for tile in tiles)
        write_sheet(out, drawing.contact_sheet(tiles, captions, tile_size=size))
        click.echo(f"Drew {len(tiles)} photos in {out}.")
    click.echo(f"Errors: {len(findings.errors)}. Warnings: {len(findings.warnings)}.")
    if findings.errors:
        raise SystemExit(1)
