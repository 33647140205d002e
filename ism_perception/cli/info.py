"""`ism info`."""

import json
from typing import TYPE_CHECKING, Any

import click

from ism_perception.evaluation.summary import printable, summary, table

if TYPE_CHECKING:
    from ism_perception.model import Model

_NOTICES = "credits", "terms"


@click.command("info")
@click.argument("model_name", metavar="MODEL")
@click.option("--json", "as_json", is_flag=True, help="Print one JSON object, for programs.")
def command(model_name: str, as_json: bool) -> None:
    """Show what a model holds, how it was trained, and its terms.

    It needs no backbone and no network.
    """
    from ism_perception.model import Model

    model = Model.read(model_name)
    holds = _contents(model)
    if as_json:
        click.echo(json.dumps({"name": model.name, **holds, "info": model.info}, indent=2))
        return
    training = {key: value for key, value in model.info.items() if key not in ("held_back", *_NOTICES)}
    lines = [f"Model {model.name}", _table(holds), "Training", _table(training), held_back(model)]
    notices = [f"{key.capitalize()}: {printable(_words(model.info[key]))}" for key in _NOTICES if key in model.info]
    lines += [click.wrap_text(notice, 100, subsequent_indent="  ") for notice in notices]
    click.echo("\n".join(filter(None, lines)))


def held_back(model: "Model") -> str:
    """The model's figures on the photos that training did not learn from."""
    figures = model.info.get("held_back")
    if not isinstance(figures, dict):
        return "No photo was held back, so there are no figures. `ism evaluate` measures a model on other photos."
    numbers = {key: value for key, value in figures.items() if isinstance(value, int | float)}
    return f"On validation photos\n{summary(numbers)}"


def _contents(model: "Model") -> dict[str, Any]:
    from ism_perception.features.extractors import LearnedFeatures

    backbone = model.extractor.backbone if isinstance(model.extractor, LearnedFeatures) else None
    several = len(model.classes) > 1
    codebooks = [model.search.codebook, *(kind.detail.codebook for kind in model.classes)]
    description = model.description
    names, classifiers = (description.names, description.classifiers) if description else ((), ())
    views = {kind.name: [len(shape.mean) for shape in kind.outlines.shapes] for kind in model.classes}
    return {
        "classes": model.class_names,
        "parts": model.part_names[1:],
        "further_channels": model.channel_names,
        "gives_distance": all(kind.metric is not None for kind in model.classes),
        "gives_heading": all(kind.metric is not None and kind.metric.pose is not None for kind in model.classes),
        "min_height": {kind.name: kind.min_height for kind in model.classes} if several else model.min_height,
        "landmarks_of_each_view": views if several else views[model.name],
        "named_landmarks": sorted({name for view in names for name in view if name}),
        "descriptive_classes": sorted({label for each in classifiers if each for label in each.labels}),
        "codebook_words": sum(len(codebook.words) for codebook in codebooks),
        "occurrences": sum(len(codebook.occurrences.words) for codebook in codebooks),
        "backbone": backbone and backbone.hub_id,
        "needs_only_this_file": backbone is None or bool(backbone.layers),
    }


def _table(facts: dict[str, Any]) -> str:
    return table([(key.replace("_", " ").capitalize(), _words(value)) for key, value in facts.items()])


def _words(value: Any) -> str:
    if isinstance(value, dict):
        return "; ".join(f"{key}: {_words(item)}" for key, item in value.items()) or "none"
    if isinstance(value, list | tuple):
        return ", ".join(map(_words, value)) or "none"
    if isinstance(value, bool):
        return "yes" if value else "no"
    return "none" if value is None else str(value)
