"""`ism describe`."""

import logging
import sys
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from ism_perception.cli import options
from ism_perception.core.address import Source
from ism_perception.errors import InputError

if TYPE_CHECKING:
    from ism_perception.core.arrays import Array
    from ism_perception.describe.collection import Collection
    from ism_perception.describe.similarity import By
    from ism_perception.model import Model

logger = logging.getLogger(__name__)

SHEET_SIZE = click.IntRange(1, 400)

model_argument = click.argument("model_name", metavar="MODEL")
input_argument = click.argument("source", metavar="INPUT", type=options.INPUT)
table_option = click.option(
    "--out", type=options.OUTPUT, metavar="CSV", help="The table to write, in place of printing it."
)
folder_option = click.option(
    "--out", required=True, type=options.OUTPUT, metavar="DIR", help="The folder for the table and contact sheets."
)
save_option = click.option(
    "--save", type=options.OUTPUT, metavar="MODEL.ism", help="Write the model with this in it; it may be MODEL itself."
)
part_option = click.option(
    "--part", metavar="FROM..TO,...", help="The landmarks to compare, such as poll..throat. By default, all."
)
by_option = click.option("--by", type=click.Choice(["shape", "colour"]), default="shape", help="What to compare.")


def input_options(function: Callable[..., None]) -> Callable[..., None]:
    """How outlines are found in INPUT."""
    function = options.encoding_option(options.duration_option(options.backbone_option(function)))
    return options.min_height_option(options.topic_option(function))


@click.group("describe")
def command() -> None:
    """Classify, query, search and cluster outlines.

    INPUT is a photo, a folder, a video, a stream, a bag, or a result folder of `ism detect`, which is much the fastest.
    """


@command.command("landmarks")
@model_argument
@click.argument("names", metavar="[NAME=NUMBER]...", nargs=-1)
@click.option("--out", type=options.OUTPUT, metavar="PNG", help="The numbered picture of the mean shape to write.")
@save_option
@options.backbone_option
def landmarks(
    model_name: str, names: tuple[str, ...], out: Path | None, save: Path | None, backbone: Path | None
) -> None:
    """Draw the numbered mean shape, and name its landmarks.

    In a model of several views, give a landmark in each, as in roof=0:12,1:30. NAME= takes a name away.
    """
    from ism_perception.describe.description import Description
    from ism_perception.describe.pictures import numbered_shapes
    from ism_perception.model import Model

    if not (out or save):
        raise InputError("expected --out for the picture, --save for the model with the names, or both")
    places: dict[str, str] = {}
    for text in names:
        name, equals, place = map(str.strip, text.partition("="))
        if not equals:
            raise InputError(f"expected NAME=NUMBER, such as nose=12, got {text!r}")
        places[name] = f"{places.get(name, '')},{place}"
    model = Model.load(model_name, backbone=backbone) if save else Model.read(model_name)
    description = Description.of(model).with_names(places)
    if out:
        _write_picture(out, numbered_shapes(model.outlines.shapes, description))
    if save:
        _save(replace(model, description=description), save)
    click.echo(f"Wrote {' and '.join(str(path) for path in (out, save) if path)}")


@command.command("classify")
@model_argument
@click.argument("source", metavar="[INPUT]", type=options.INPUT, required=False)
@click.option("--examples", type=options.EXISTING, metavar="DATASET", help="The photos or results that are labelled.")
@click.option("--labels", type=options.EXISTING, metavar="CSV", help="Their labels, in the columns frame and label.")
@table_option
@save_option
@click.option("--each", is_flag=True, help="A row for each detection, with its id, not for each frame's best.")
@click.option(
    "--min-score",
    type=options.Number(0, 1, min_open=True),
    metavar="S",
    help="The lowest probability kept. By default 0.01 for a frame's best detection, and 0.5 with --each.",
)
@input_options
def classify(
    model_name: str,
    source: Source | None,
    examples: Path | None,
    labels: Path | None,
    out: Path | None,
    save: Path | None,
    each: bool,
    min_score: float | None,
    backbone: Path | None,
    **finding: Any,
) -> None:
    """Give objects a descriptive class, such as standing or running, from one labelled example a class or more.

    Without examples, the classifier that was saved in MODEL is used.
    """
    from ism_perception.data.text import listing
    from ism_perception.describe.description import Description
    from ism_perception.describe.teaching import PRESUMED_SCORE, SURE_SCORE, teach
    from ism_perception.model import Model

    if bool(examples) != bool(labels):
        raise InputError("expected --examples and --labels together, got only one")
    if not source and (out or not save):
        raise InputError("expected an INPUT to classify, or only --save to keep the classifier")
    if labels and labels.resolve() in [path.resolve() for path in (out, save) if path]:
        raise InputError(f"{labels}: writing here would replace your labels; name another file")
    model = Model.load(model_name, backbone=backbone)
    if examples and labels:
        model = teach(model, examples, labels, progress=True)
    description = Description.of(model)
    if not any(description.classifiers):
        raise InputError(f"{model_name}: this model holds no classifier; give --examples and --labels")
    known = sorted({label for classifier in description.classifiers if classifier for label in classifier.labels})
    click.echo(f"Classes: {', '.join(map(repr, known))}", err=True)
    if source:
        least = min_score or (SURE_SCORE if each else PRESUMED_SCORE)
        collection = _open(model, source, {**finding, "min_score": least})
        if not min_score and (
            weak := [frame for frame, instance in collection.best().items() if instance.score < SURE_SCORE]
        ):
            logger.warning("%s may show no %s; --min-score 0.5 gives them no label", listing(sorted(weak)), model.name)
        if each:
            rows = (
                (instance.frame, instance.id, description.apply(instance.landmarks)[1])
                for instance in collection.instances
            )
            _write_table(out, ("frame", "id", "label"), rows)
        else:
            best = {frame: description.apply(instance.landmarks)[1] for frame, instance in collection.best().items()}
            _write_table(out, ("frame", "label"), ((frame, best.get(frame)) for frame in collection.frames))
    if save:
        _save(model, save)


@command.command("query")
@model_argument
@input_argument
@click.argument("questions", metavar="[QUESTION]...", nargs=-1)
@click.option(
    "--where", multiple=True, metavar="CONDITION", help="Keep only rows such as 'distance(nose, hoof) < 0.5 m'."
)
@table_option
@options.camera_info_option
@options.min_score_option
@input_options
def query(
    model_name: str,
    source: Source,
    questions: tuple[str, ...],
    where: tuple[str, ...],
    out: Path | None,
    camera_info: Path | None,
    backbone: Path | None,
    **finding: Any,
) -> None:
    """Measure between landmarks, and filter on the answers.

    A QUESTION is 'position(A)', 'distance(A, B)' or 'angle(A, B, C)', with landmarks by name or number.
    """
    from ism_perception.describe.description import Description
    from ism_perception.describe.query import query as answer
    from ism_perception.model import Model

    if not (questions or where):
        raise InputError("expected a question, such as 'distance(3, 20)', or --where")
    model = Model.load(model_name, backbone=backbone)
    description = Description.of(model)
    answer([], description, questions, where)  # a slip in typing shows before the input is searched
    instances = _open(model, source, {**finding, "camera": camera_info}).instances
    passed, columns = answer([instance.landmarks for instance in instances], description, questions, where)
    rows = zip(passed, *(column.tolist() for column in columns.values()), strict=True)
    _write_table(out, ("frame", "id", *columns), ((instances[k].frame, instances[k].id, *rest) for k, *rest in rows))


@command.command("search")
@model_argument
@input_argument
@click.option("--like", required=True, metavar="FRAME[:ID]|PHOTO", help="The object to look for: in INPUT, or a photo.")
@folder_option
@part_option
@by_option
@click.option("--top", type=SHEET_SIZE, default=15, metavar="N", help="Matches on the contact sheet.")
@options.overwrite_option
@options.min_score_option
@input_options
def search(
    model_name: str,
    source: Source,
    like: str,
    out: Path,
    part: str | None,
    by: "By",
    top: int,
    overwrite: bool,
    backbone: Path | None,
    **finding: Any,
) -> None:
    """Rank objects by how much they resemble one. Writes matches.csv and matches.jpg."""
    from ism_perception.data.output_folder import output_folder
    from ism_perception.describe import similarity
    from ism_perception.describe.description import Description
    from ism_perception.describe.pictures import outline_tiles
    from ism_perception.drawing import contact_sheet
    from ism_perception.model import Model

    model = Model.load(model_name, backbone=backbone)
    chosen = Description.of(model).part(part)
    with output_folder(out, marker="matches.csv", overwrite=overwrite, source=source) as folder:
        collection = _open(model, source, finding)
        origin = _open(model, Path(like), {"min_score": finding["min_score"]}) if Path(like).is_file() else collection
        target = origin.find(like if origin is collection else origin.frames[0])
        matches = similarity.search(collection, target, chosen, by=by, origin=origin)
        rows = ((instance.frame, instance.id, distance) for instance, distance in matches)
        _write_table(folder / "matches.csv", ("frame", "id", "distance"), rows)
        if _has_pictures(collection):
            shown = [instance for instance, _ in matches[:top]]
            tiles = outline_tiles(origin, [target], chosen) + outline_tiles(collection, shown, chosen)
            captions = [f"like {target}", *(f"{instance}  {distance:.3g}" for instance, distance in matches[:top])]
            _write_picture(folder / "matches.jpg", contact_sheet(tiles, captions))
    click.echo(f"Ranked {len(matches)} by {by}. Wrote {out}")


@command.command("cluster")
@model_argument
@input_argument
@folder_option
@click.option("--groups", type=click.IntRange(2, 50), default=4, metavar="N", help="How many groups to make.")
@part_option
@by_option
@click.option("--top", type=SHEET_SIZE, default=16, metavar="N", help="The most typical members on each group's sheet.")
@options.seed_option
@options.overwrite_option
@options.min_score_option
@input_options
def cluster(
    model_name: str,
    source: Source,
    out: Path,
    groups: int,
    part: str | None,
    by: "By",
    top: int,
    seed: int,
    overwrite: bool,
    backbone: Path | None,
    **finding: Any,
) -> None:
    """Group objects by the shape or colour of a part. Writes groups.csv, and group-N.jpg for each."""
    from ism_perception.data.output_folder import output_folder
    from ism_perception.describe import similarity
    from ism_perception.describe.description import Description
    from ism_perception.describe.pictures import outline_tiles
    from ism_perception.drawing import contact_sheet
    from ism_perception.model import Model

    model = Model.load(model_name, backbone=backbone)
    chosen = Description.of(model).part(part)
    with output_folder(out, marker="groups.csv", overwrite=overwrite, source=source) as folder:
        collection = _open(model, source, finding)
        found = dict(enumerate(similarity.cluster(collection, groups, chosen, by=by, seed=seed), 1))
        rows = (
            (instance.frame, instance.id, number, distance)
            for number, group in found.items()
            for instance, distance in group
        )
        _write_table(folder / "groups.csv", ("frame", "id", "group", "distance"), rows)
        if _has_pictures(collection):
            tiles = iter(
                outline_tiles(collection, [instance for group in found.values() for instance, _ in group[:top]], chosen)
            )
            for number, group in found.items():
                captions = [str(instance) for instance, _ in group[:top]]
                _write_picture(folder / f"group-{number}.jpg", contact_sheet([next(tiles) for _ in captions], captions))
    click.echo(f"Groups of {', '.join(str(len(group)) for group in found.values())} by {by}. Wrote {out}")


def _open(model: "Model", source: Source, finding: dict[str, Any]) -> "Collection":
    from ism_perception.cli.streaming import recorded
    from ism_perception.data.sources import open_frames
    from ism_perception.describe.collection import open_collection

    finding, frames = dict(finding), None
    reading = {key: finding.pop(key, None) for key in ("encoding", "duration")}
    if any(reading.values()) or not isinstance(source, Path):
        frames = recorded(open_frames(source, camera=finding.get("camera"), topic=finding.get("topic"), **reading))
    return open_collection(model, source, frames=frames, progress=True, **finding)


def _save(model: "Model", path: Path) -> None:
    """MODEL may be one class of a file, which must not then take the whole file's place."""
    from ism_perception.model import Model

    names: Sequence[str] = ()
    with suppress(InputError):  # There is no model yet.
        names = Model.read(path).class_names
    if len(names) > 1:
        raise InputError(f"{path}: saving one class here would replace its {', '.join(names)}; name another file")
    model.save(path)


def _has_pictures(collection: "Collection") -> bool:
    from ism_perception.describe.collection import NO_PICTURES

    if collection.source is None:
        logger.warning("%s: no contact sheet, because %s", collection.path, NO_PICTURES)
    return collection.source is not None


def _write_table(out: Path | None, header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    from ism_perception.core.files import atomic_file
    from ism_perception.describe.tables import write_table

    if out is None:
        write_table(sys.stdout, header, rows)
        return
    with atomic_file(out) as path, path.open("w", encoding="utf-8", newline="") as file:
        write_table(file, header, rows)


def _write_picture(out: Path, picture: "Array") -> None:
    import cv2

    from ism_perception.core.files import atomic_file

    if out.suffix.lower() not in (".png", ".jpg", ".jpeg"):
        raise InputError(f"{out}: expected a name that ends in .png or .jpg")
    with atomic_file(out) as path:
        path.write_bytes(cv2.imencode(out.suffix, picture)[1].tobytes())
