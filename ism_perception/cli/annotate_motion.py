"""`ism annotate motion`."""

import re
import shlex
from collections.abc import Iterator
from pathlib import Path

import click

from ism_perception.annotation import AnnotatedImage
from ism_perception.cli import options
from ism_perception.core.address import Source
from ism_perception.core.arrays import Array, Box
from ism_perception.errors import InputError


@click.command("motion")
@click.argument("source", metavar="INPUT", type=options.INPUT)
@click.option("--out", required=True, type=options.OUTPUT, metavar="DIR", help="The data set folder to write.")
@click.option(
    "--drop", multiple=True, metavar="N,N-N,...", help="Objects to throw out, by their numbers on the contact sheets."
)
@click.option(
    "--ignore",
    multiple=True,
    type=(click.IntRange(min=0),) * 4,
    metavar="X0 Y0 X1 Y1",
    help="A box in pixels that must not be learned as background, such as a car park. May be repeated.",
)
@click.option("--max-frames", type=click.IntRange(min=1), default=100, metavar="N", help="The most frames to keep.")
@options.topic_option
@options.encoding_option
@options.duration_option
@options.overwrite_option
def command(
    source: Source,
    out: Path,
    drop: tuple[str, ...],
    ignore: tuple[Box, ...],
    max_frames: int,
    topic: str | None,
    encoding: str | None,
    duration: float | None,
    overwrite: bool,
) -> None:
    """Make a training set of what moves in front of a fixed camera.

    INPUT is a video, a stream, a bag or a folder of frames in order. Look through DIR/sheets, then run the same
    command with --drop to throw out bad objects.
    """
    from ism_perception.annotate.motion.selection import MIN_SIDE, annotate, choose_frames, clean_movers
    from ism_perception.annotate.motion.sheets import SHEETS, object_tiles, sheet_name, write_sheets
    from ism_perception.annotate.motion.survey import SAMPLE, survey
    from ism_perception.cli.streaming import progress, recorded
    from ism_perception.data.native_writer import write_into
    from ism_perception.data.output_folder import output_folder
    from ism_perception.data.sources import open_frames

    unwanted = _number_ranges(drop)
    for box in ignore:
        if box[0] >= box[2] or box[1] >= box[3]:
            raise InputError(f"--ignore: expected the left, top, right and bottom edges in that order, got {box}")
    frames = open_frames(source, topic=topic, encoding=encoding, duration=duration)
    if (live := frames.live) and drop:
        raise InputError(f"--drop: {source} shows other objects each time; record it to a file, and annotate that")
    with output_folder(out, marker=sheet_name(1), overwrite=overwrite, source=source) as folder:
        frames = recorded(frames)
        sightings = survey(progress(frames, frames.total), frames.total)
        if not sightings:
            raise InputError(f"{source}: expected a run of at least {SAMPLE[0]} frames of one size; record for longer")
        clean = clean_movers(sightings)
        chosen = {sighting.index: sighting for sighting in choose_frames(sightings, clean, max_frames)}
        movers = [mover for sighting in chosen.values() for mover in sighting.movers if mover in clean]
        if not movers:
            raise InputError(
                f"{source}: expected objects that move apart from each other, wholly in view and at least {MIN_SIDE} "
                f"pixels a side, found none; record more of them with a fixed camera"
            )
        if beyond := [span[-1] for span in unwanted if span[-1] > len(movers)]:
            raise InputError(f"--drop: expected numbers from the contact sheets, 1 to {len(movers)}, got {beyond[0]}")
        numbers = {mover: n for n, mover in enumerate(movers, 1) if not any(n in span for span in unwanted)}
        if not numbers:
            raise InputError(f"--drop: expected some of the {len(movers)} objects to remain; drop fewer")
        tiles: list[Array] = []

        def annotated_frames() -> Iterator[AnnotatedImage]:
            for index, frame in zip(range(max(chosen) + 1), progress(frames, max(chosen) + 1), strict=False):
                kept = [mover for mover in chosen[index].movers if mover in numbers] if index in chosen else []
                if kept:
                    annotated = annotate(frame, chosen[index], {mover: n for n, mover in enumerate(kept, 1)}, ignore)
                    tiles.extend(object_tiles(annotated))
                    yield annotated

        count = write_into(folder, annotated_frames())
        write_sheets(folder, tiles, [str(number) for number in numbers.values()])
    click.echo(f"Kept {len(numbers)} objects in {count} frames. Wrote {out}")
    advice = (
        "delete the photos that have bad ones"
        if live
        else "repeat this command with --drop 3,17-19 to throw out bad ones"
    )
    click.echo(f"Look through {out / SHEETS}, and {advice}.")
    click.echo(f"Then: ism train {shlex.quote(str(out))} --name NAME --out NAME.ism")


def _number_ranges(texts: tuple[str, ...]) -> list[range]:
    ranges = []
    for word in re.findall(r"[^\s,;]+", re.sub(r"\s*[-\N{EN DASH}]\s*", "-", " ".join(texts))):
        match = re.fullmatch(r"(\d{1,9})(?:-(\d{1,9}))?", word)
        span = range(int(match[1]), int(match[2] or match[1]) + 1) if match else range(0)
        if not span or 0 in span:
            raise InputError(f"--drop: expected numbers from 1 and rising ranges, such as 3,17-19, got {word[:40]!r}")
        ranges.append(span)
    return ranges
