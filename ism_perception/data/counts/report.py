"""One self-contained page about a folder of counts."""

import base64
import itertools
import math
import time
from collections import Counter
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import jinja2

from ism_perception.data.counts.summary import Distribution, Summary
from ism_perception.tracking.zones import Zones

_MAX_BINS = 30
_MAX_GAPS = 50


def write_report(page: Path, folder: Path, zones: Zones, facts: Mapping[str, str], picture: bytes | None) -> None:
    """Sum up the tables in `folder`. `facts` say what was run, and `picture` is a JPEG of the zones."""
    summary = Summary(folder, zones)
    totals: Counter[str] = sum(summary.classes.values(), Counter())
    flows = [flow for flow, classes in summary.classes.items() if classes]
    gaps = [(before[1], after[0]) for before, after in itertools.pairwise(summary.periods)]
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader(__package__, ""), autoescape=True, undefined=jinja2.StrictUndefined
    )
    environment.filters |= {"moment": lambda stamp: _moment(stamp, summary.has_clock_times), "span": _span}
    text = environment.get_template("report.html.j2").render(
        summary=summary,
        facts=facts,
        picture=picture and base64.b64encode(picture).decode(),
        zone=time.strftime("%Z") if summary.has_clock_times else "",
        totals=dict(totals.most_common()),
        flows=flows,
        intervals=_intervals(summary, flows),
        histograms=_histograms(summary.speeds),
        gaps=gaps,
        longest_gaps=sorted(sorted(gaps, key=lambda gap: gap[0] - gap[1])[:_MAX_GAPS]),
    )
    # A file name that is not valid Unicode must not cost the whole report.
    page.write_text(text, encoding="utf-8", errors="replace")


def _intervals(summary: Summary, flows: list[tuple[str, str]]) -> list[dict[str, Any]]:
    rows = []
    for start in sorted({*summary.seconds_watched, *summary.counts}):
        by_flow, by_class = Counter[tuple[str, str]](), Counter[str]()
        for (flow, name), count in summary.counts.get(start, {}).items():
            by_flow[flow] += count
            by_class[name] += count
        watched = min(summary.seconds_watched.get(start, 0) / summary.interval, 1)
        counts = [by_flow[flow] for flow in flows]
        rows.append({"start": start, "watched": watched, "flows": counts, "classes": by_class, "total": sum(counts)})
    return rows


def _histograms(speeds: Mapping[tuple[str, str], Distribution]) -> dict[tuple[str, str], list[tuple[str, int]]]:
    """Each flow's bins, with their labels. All flows have the same bins, and the last is open."""
    top = max((each.percentile(99.5) for each in speeds.values()), default=0)
    step = next((step for step in (1, 2, 5, 10) if top / step < _MAX_BINS / 2), 10)
    last = min(math.floor(top / step) + 1, _MAX_BINS)
    histograms = {}
    for flow, distribution in speeds.items():
        bins: Counter[int] = Counter()
        for speed, count in distribution.counts.items():
            bins[min(int(speed // step), last)] += count
        histograms[flow] = [(f"{k * step}{'+' * (k == last)}", bins[k]) for k in range(last + 1)]
    return histograms


def _moment(stamp: float, is_clock_time: bool) -> str:
    if is_clock_time:
        return time.strftime("%Y-%m-%d %H:%M:%S", time.localtime(stamp))
    return f"{stamp // 3600:.0f}:{stamp % 3600 // 60:02.0f}:{stamp % 60 // 1:02.0f}"


def _span(seconds: float) -> str:
    length, unit = next(each for each in ((3600, "h"), (60, "min"), (1, "s")) if seconds >= each[0] or each[0] == 1)
    return f"{round(seconds / length, 1):g} {unit}"
