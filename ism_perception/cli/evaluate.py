"""`ism evaluate`."""

import logging
from collections.abc import Generator
from contextlib import closing
from dataclasses import replace
from pathlib import Path

import click

from ism_perception.annotation import AnnotatedImage
from ism_perception.cli import options
from ism_perception.core.frame import MAX_SIDE

logger = logging.getLogger(__name__)

WORST_CASES = 12


@click.command("evaluate")
@click.argument("model_name", metavar="MODEL")
@click.argument("dataset", type=options.EXISTING)
@click.option(
    "--out", required=True, type=options.OUTPUT, metavar="DIR", help="The folder for report.html and figures.json."
)
@click.option(
    "--min-height",
    type=click.IntRange(1, MAX_SIDE),
    metavar="PX",
    help="Count only objects this tall, and search down to it if the model would stop earlier.",
)
@options.fps_option
@options.class_option
@options.topic_option
@options.mounting_height_option
@options.mounting_pitch_option
@options.overwrite_option
@options.threads_option
@options.backbone_option
def command(
    model_name: str,
    dataset: Path,
    out: Path,
    min_height: int | None,
    fps: float | None,
    class_name: str | None,
    topic: str | None,
    mounting_height: float | None,
    mounting_pitch: float | None,
    overwrite: bool,
    threads: int,
    backbone: Path | None,
) -> None:
    """Score a model on annotated photos, and write a report.

    DATASET is anything that `ism train` reads, or a bag from `ism bag`. In frames with no annotations at all,
    every detection counts as a false alarm.
    """
    from ism_perception.cli.streaming import Stream, mounting_of, progress
    from ism_perception.data.output_folder import output_folder
    from ism_perception.data.threads import read_ahead, write_behind
    from ism_perception.evaluation.figures import RANKING_SCORE, Evaluation
    from ism_perception.evaluation.report import PAGE, notes, write_report
    from ism_perception.evaluation.summary import summary
    from ism_perception.model import Model
    from ism_perception.pipeline import Pipeline

    mounting = mounting_of(mounting_height, mounting_pitch)
    model = Model.load(model_name, backbone=backbone)
    truths, total = _open_truth(dataset, class_name or model.name, fps, topic)
    # Masks of motion do not tell objects apart.
    pixels_only = (dataset / "motion").is_dir() and not (dataset / "instances").is_dir()
    evaluation = Evaluation(min_height=min_height or 0, pictures=WORST_CASES, pixels_only=pixels_only)
    shortest = min(min_height or model.min_height, model.min_height)
    with output_folder(out, marker=PAGE, overwrite=overwrite, source=dataset) as folder:
        stream = Stream(Pipeline(model, threads=threads, min_score=RANKING_SCORE, min_height=shortest), mounting)
        with write_behind(evaluation.add) as add, closing(read_ahead(truths)) as ahead, progress(ahead, total) as bar:
            for truth in bar:
                add(truth, stream(truth.frame))
        facts = {"Model": model_name, "Data set": str(dataset), "Searched from": f"{shortest:g} pixels"}
        write_report(folder, evaluation, title=f"{model.name} on {options.short_name(dataset)}", facts=facts)
    click.echo("\n".join([summary(evaluation.figures()), *notes(evaluation), f"Wrote {out / PAGE}"]))


def _open_truth(
    dataset: Path, class_name: str, fps: float | None, topic: str | None
) -> tuple[Generator[AnnotatedImage, None, None], int | None]:
    """The annotated frames, and their number if that is known."""
    from ism_perception.data.datasets import open_dataset
    from ism_perception.data.layers import NoAnnotations
    from ism_perception.data.sources import open_frames

    try:
        truths = open_dataset(dataset, class_name=class_name, split="test")
    except NoAnnotations as reason:
        frames = open_frames(dataset, fps=fps, topic=topic)
        logger.warning("%s. Every detection will count as a false alarm.", reason)
        return (AnnotatedImage(frame=frame, objects=()) for frame in frames), frames.total
    return (
        replace(truth, frame=replace(truth.frame, stamp=index / fps)) if fps else truth
        for index, truth in enumerate(truths)
    ), len(truths)
