"""The report's curves, as SVG. They hold no text of a user's."""

import io
from collections.abc import Callable
from typing import Any

import matplotlib
import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator, PercentFormatter

from ism_perception.evaluation.figures import DEFAULT_SCORE, DISTANCE_STEP, Evaluation
from ism_perception.evaluation.tallies import Tally

BLUE, ORANGE, GREY = "#2f6fd6", "#e8790f", "#8a919c"
_STYLE: dict[Any, Any] = {
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.edgecolor": GREY,
    "axes.grid": True,
    "axes.axisbelow": True,
    "grid.color": "#e8eaee",
    "font.size": 9,
    "legend.frameon": False,
    "svg.hashsalt": "ism",
}
_UNIT = (0, 1.02)


def charts(evaluation: Evaluation) -> dict[str, bytes]:
    """An SVG file for each chart that has something to show, by title."""
    objects, scored = evaluation.counts["objects"], len(evaluation.ranking.levels()[0])
    wanted: dict[str, tuple[object, Callable[[Axes, Evaluation], None]]] = {
        "Precision and recall": (objects and scored, _precision_recall),
        "What the score threshold does": (objects and scored, _thresholds),
        "Whether a score is a probability": (objects and scored, _calibration),
        "False alarms by score threshold": (not objects and scored, _false_alarms),
        "Objects found, by their height": (objects, _heights),
        "Mask IoU of each found object": ("matched_mask_iou" in evaluation.tallies, _mask_ious),
        "Distance error, by distance": (evaluation.error_by_distance, _distances),
        "Heading error of each found object": ("heading_error_deg" in evaluation.tallies, _headings),
    }
    return {title: _svg(draw, evaluation) for title, (shown, draw) in wanted.items() if shown}


def _svg(draw: Callable[[Axes, Evaluation], None], evaluation: Evaluation) -> bytes:
    file = io.BytesIO()
    with matplotlib.rc_context(_STYLE):
        figure = Figure(figsize=(3.9, 2.8))
        figure.subplots_adjust(left=0.18, right=0.97, bottom=0.16, top=0.95)
        draw(figure.add_subplot(), evaluation)
        figure.savefig(file, format="svg", metadata=dict.fromkeys(("Date", "Creator", "Format", "Type")))
    return file.getvalue()


def _precision_recall(axes: Axes, evaluation: Evaluation) -> None:
    scores, precision, recall = evaluation.ranking.curve(evaluation.counts["objects"])
    axes.step(np.r_[0, recall], np.r_[precision[0], precision], color=BLUE)
    if passed := np.count_nonzero(scores >= DEFAULT_SCORE):
        axes.plot(recall[passed - 1], precision[passed - 1], "o", color=ORANGE, label=f"score {DEFAULT_SCORE}")
        axes.legend(loc="lower left")
    axes.set(xlabel="recall", ylabel="precision", xlim=_UNIT, ylim=_UNIT)


def _thresholds(axes: Axes, evaluation: Evaluation) -> None:
    scores, precision, recall = evaluation.ranking.curve(evaluation.counts["objects"])
    for values, colour, name in ((precision, BLUE, "precision"), (recall, ORANGE, "recall")):
        axes.step(np.r_[scores, 0], np.r_[values, values[-1]], where="post", color=colour, label=name)
    axes.legend(loc="lower center", ncols=2)
    axes.set(xlabel="lowest score kept", xlim=(0, 1), ylim=_UNIT)


def _calibration(axes: Axes, evaluation: Evaluation) -> None:
    scores, wrong, right = evaluation.ranking.levels()
    weights = (wrong + right, right, scores * (wrong + right))
    counts, rights, sums = (np.histogram(scores, 5, (0, 1), weights=each)[0] for each in weights)
    means, shares = sums[counts > 0] / counts[counts > 0], rights[counts > 0] / counts[counts > 0]
    axes.plot((0, 1), (0, 1), "--", color=GREY, linewidth=1)
    axes.plot(means, shares, "o-", color=BLUE, clip_on=False)
    for mean, share, count in zip(means, shares, counts[counts > 0], strict=True):
        offset = (0, -13 if share > 0.5 else 7)
        axes.annotate(str(count), (mean, share), offset, textcoords="offset points", ha="center", fontsize=8)
    axes.set(xlabel="mean score (labels count detections)", ylabel="share that is right", xlim=_UNIT, ylim=_UNIT)


def _false_alarms(axes: Axes, evaluation: Evaluation) -> None:
    scores, wrong, _ = evaluation.ranking.levels()
    axes.step(np.r_[1, scores], np.r_[0, wrong.cumsum()], where="post", color=BLUE)
    axes.yaxis.set_major_locator(MaxNLocator(integer=True))
    axes.set(xlabel="lowest score kept", ylabel="false alarms", xlim=(0, 1), ylim=(0, None))


def _heights(axes: Axes, evaluation: Evaluation) -> None:
    _bars(axes, {f"{low}-{2 * low - 1}": tally for low, tally in sorted(evaluation.recall_by_height.items())})
    axes.set(xlabel="height in pixels (labels count objects)", ylabel="found", ylim=(0, 1.09))


def _distances(axes: Axes, evaluation: Evaluation) -> None:
    rows = sorted(evaluation.error_by_distance.items())
    _bars(axes, {str(low): tally for low, tally in rows})
    axes.set(xlabel=f"metres, from this to {DISTANCE_STEP} more (labels count objects)", ylabel="mean error")


def _mask_ious(axes: Axes, evaluation: Evaluation) -> None:
    _histogram(axes, evaluation.tallies["matched_mask_iou"], 1, "IoU")


def _headings(axes: Axes, evaluation: Evaluation) -> None:
    _histogram(axes, evaluation.tallies["heading_error_deg"], 180, "degrees")


def _bars(axes: Axes, tallies: dict[str, Tally]) -> None:
    bars = axes.bar(range(len(tallies)), [tally.mean for tally in tallies.values()], 0.7, color=BLUE)
    axes.bar_label(bars, [str(tally.count) for tally in tallies.values()], padding=2, fontsize=8)
    axes.set_xticks(range(len(tallies)), list(tallies), fontsize=8)
    axes.yaxis.set_major_formatter(PercentFormatter(1))
    axes.margins(y=0.1)
    axes.grid(axis="x", visible=False)


def _histogram(axes: Axes, tally: Tally, top: float, unit: str) -> None:
    axes.hist(list(tally.values), 36, range=(0, top), weights=list(tally.values.values()), color=BLUE, rwidth=0.85)
    axes.yaxis.set_major_locator(MaxNLocator(integer=True))
    axes.set(xlabel=unit, ylabel="objects", xlim=(0, top))
