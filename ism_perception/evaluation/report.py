"""An evaluation as files: figures.json for programs, and one self-contained page, report.html, for people."""

import base64
import json
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import jinja2

from ism_perception.annotation import BACKGROUND
from ism_perception.data.text import listing
from ism_perception.evaluation.cases import DIFFERENCES
from ism_perception.evaluation.charts import charts
from ism_perception.evaluation.classes import EvaluationByClass
from ism_perception.evaluation.figures import Evaluation
from ism_perception.evaluation.glossary import ENTRIES, SECTIONS
from ism_perception.evaluation.summary import by_part, class_rows, confusion_rows, listed, printable, summary, table

FIGURES, PAGE = "figures.json", "report.html"
_HEADLINES = (
    *("mean_box_ap50", "box_ap50", "mask_iou", "part_error", "outline_rms"),
    *("distance_error", "centre_distance_error", "idf1"),
)
_OF_A_CASE = "objects", "found", "false_alarms", "mask_iou", "part_error", "outline_rms"


def write_report(
    folder: Path,
    evaluation: Evaluation,
    *,
    title: str,
    facts: Mapping[str, str] | None = None,
    extra: Mapping[str, float] | None = None,
) -> None:
    """Write both files into an existing folder. `facts` say what was run; `extra` are further figures of the run."""
    figures, confusion = evaluation.figures(), evaluation.confusion()
    record: dict[str, Any] = {**figures, **(extra or {})} | ({"confusion": confusion} if confusion else {})
    if isinstance(evaluation, EvaluationByClass):
        record |= {"classes": evaluation.figures_by_class(), "class_confusion": evaluation.class_confusion()}
    (folder / FIGURES).write_text(json.dumps(record, indent=2) + "\n", encoding="utf-8")

    headlines = [key for key in _HEADLINES if key in figures] or ["frames", "false_alarms", "pixel_f_measure"]
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader(__package__, ""), autoescape=True, undefined=jinja2.StrictUndefined
    )
    environment.filters["base64"] = lambda data: base64.b64encode(data).decode()
    page = environment.get_template("report.html.j2").render(
        title=title,
        facts=facts or {},
        extra=extra or {},
        headlines=listed(figures, {key: ENTRIES[key] for key in headlines}),
        notes=notes(evaluation),
        class_tables=_class_tables(evaluation),
        sections={name: listed(figures, entries) for name, entries in SECTIONS.items()},
        charts=charts(evaluation),
        confusion=confusion,
        part_names=evaluation.part_names,
        parts=by_part(figures),
        cases=[(case, listed(case.figures, {k: ENTRIES[k] for k in _OF_A_CASE})) for case in evaluation.worst.cases],
        differences={name: bytes(reversed(colour)).hex() for name, colour in DIFFERENCES.items()},
    )
    # A file name that is not valid Unicode must not cost the whole report.
    (folder / PAGE).write_text(page, encoding="utf-8", errors="replace")


def in_words(evaluation: Evaluation) -> str:
    """The figures and the notes, for a terminal."""
    tables = [f"{title}\n{table(rows)}" for title, rows in _class_tables(evaluation).items()]
    return "\n".join([summary(evaluation.figures()), *tables, *map(printable, notes(evaluation))])


def _class_tables(evaluation: Evaluation) -> dict[str, list[list[str]]]:
    if not isinstance(evaluation, EvaluationByClass):
        return {}
    return {
        "By class": class_rows(evaluation.figures_by_class()),
        "Confusion of classes": confusion_rows(evaluation.class_confusion()),
    }


def notes(evaluation: Evaluation) -> list[str]:
    """What a reader must know to not misread the figures."""
    renamed = evaluation.renamed_parts
    annotated, known = {*renamed.values(), BACKGROUND}, {*evaluation.part_names, BACKGROUND}
    grouped = [f"{name} as {word}" for name, word in sorted(renamed.items()) if not f"/{word}".endswith(f"/{name}")]
    unknown, unlabelled = ", ".join(sorted(annotated - known)), ", ".join(sorted(known - annotated))
    by_class = evaluation.classes.values() if isinstance(evaluation, EvaluationByClass) else [evaluation]
    heights = " or ".join(f"{height:g}" for height in sorted({each.min_height for each in by_class}))
    others = sorted(evaluation.other_classes) if isinstance(evaluation, EvaluationByClass) else []
    remarks = {
        "A model made some of the annotated masks, so figures of masks measure agreement with it.": (
            evaluation.counts["model_labelled"]
        ),
        "The annotation may leave objects out. A detection of such an object still counts as a false alarm.": (
            evaluation.counts["frames_partly_annotated"]
        ),
        f"Objects under {heights} pixels tall are ignored: {evaluation.counts['too_short']} of them.": (
            evaluation.counts["too_short"]
        ),
        f"The model does not know these annotated classes, so they count as background: {listing(others)}.": others,
        f"Annotated parts are counted under the model's words: {', '.join(grouped)}.": grouped,
        f"The model does not know these annotated parts, so all their pixels count as wrong: {unknown}.": unknown,
        f"The annotation lacks these parts of the model, so they always count as wrong: {unlabelled}.": unlabelled,
    }
    return [remark for remark, applies in remarks.items() if applies]
