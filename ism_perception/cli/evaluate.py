"""`ism evaluate`."""

import logging
from collections.abc import Generator
from contextlib import closing
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

import click

from ism_perception.annotation import AnnotatedImage
from ism_perception.cli import options
from ism_perception.core.frame import MAX_SIDE
from ism_perception.errors import InputError

if TYPE_CHECKING:
    from ism_perception.model import Model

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
    help="The shortest object that counts, in place of the shortest that the model searches for.",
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
    from ism_perception.evaluation.classes import evaluation_for
    from ism_perception.evaluation.figures import RANKING_SCORE, Evaluation
    from ism_perception.evaluation.report import PAGE, in_words, write_report
    from ism_perception.model import Model
    from ism_perception.pipeline import Pipeline

    mounting = mounting_of(mounting_height, mounting_pitch)
    model = _with_classes(Model.load(model_name, backbone=backbone), class_name)
    truths, total = _open_truth(dataset, model, class_name, fps, topic)
    counted = {kind.name: min_height or kind.min_height for kind in model.classes}
    # Masks of motion do not tell objects apart.
    pixels_only = (dataset / "motion").is_dir() and not (dataset / "instances").is_dir()
    if class_name or pixels_only:
        evaluation = Evaluation(min_height=max(counted.values()), pictures=WORST_CASES, pixels_only=pixels_only)
    else:
        evaluation = evaluation_for(counted, pictures=WORST_CASES)
    lowered = min_height if any(counted[kind.name] < kind.min_height for kind in model.classes) else None
    with output_folder(out, marker=PAGE, overwrite=overwrite, source=dataset) as folder:
        stream = Stream(Pipeline(model, threads=threads, min_score=RANKING_SCORE, min_height=lowered), mounting)
        with write_behind(evaluation.add) as add, closing(read_ahead(truths)) as ahead, progress(ahead, total) as bar:
            for truth in bar:
                add(truth, stream(truth.frame))
        facts = {"Model": model_name, "Data set": str(dataset)}
        facts["Searched from"] = f"{lowered or model.min_height} pixels"
        write_report(folder, evaluation, title=f"{model.name} on {options.short_name(dataset)}", facts=facts)
    click.echo(f"{in_words(evaluation)}\nWrote {out / PAGE}")


def _with_classes(model: "Model", class_name: str | None) -> "Model":
    """Of a model of several classes, those that `--class` names."""
    from ism_perception.data.classes import named_classes

    if class_name is None or len(model.classes) == 1:
        return model
    if not (names := named_classes(model.class_names, class_name)):
        raise InputError(
            f"expected --class to name one of the model's {', '.join(model.class_names)}, got {class_name!r}; "
            f"join the data set's name to it, as in '{class_name}|{model.class_names[0]}'"
        )
    return model.select(names)


def _open_truth(
    dataset: Path, model: "Model", class_name: str | None, fps: float | None, topic: str | None
) -> tuple[Generator[AnnotatedImage, None, None], int | None]:
    """The annotated frames, and their number if that is known."""
    from ism_perception.data.classes import named_classes
    from ism_perception.data.datasets import open_dataset
    from ism_perception.data.layers import NoAnnotations
    from ism_perception.data.sources import open_frames
    from ism_perception.data.text import listing

    only_class = model.name if len(model.classes) == 1 else None
    try:
        truths = open_dataset(dataset, class_name=class_name or only_class, split="test")
    except NoAnnotations as reason:
        frames = open_frames(dataset, fps=fps, topic=topic)
        logger.warning("%s. Every detection will count as a false alarm.", reason)
        return (AnnotatedImage(frame=frame, objects=()) for frame in frames), frames.total
    annotated = truths.class_names
    if annotated and not (class_name or only_class or named_classes(annotated, "|".join(model.class_names))):
        raise InputError(
            f"{dataset}: expected one of the model's classes {listing(model.class_names)}, got {listing(annotated)}; "
            f"say which are the same, as in --class '{annotated[0]}|{model.class_names[0]}'"
        )
    return (
        replace(truth, frame=replace(truth.frame, stamp=index / fps)) if fps else truth
        for index, truth in enumerate(truths)
    ), len(truths)
