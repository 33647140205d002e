"""The CSV files of a folder of counts."""

import csv
import logging
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from ism_perception.data.tables import cell_text
from ism_perception.data.text import listing

logger = logging.getLogger(__name__)

CROSSINGS, VISITS, OCCUPANCY, WATCHED = "crossings.csv", "dwell.csv", "occupancy.csv", "watched.csv"
COLUMNS = {
    CROSSINGS: ("time", "track", "class", "line", "direction", "speed_kmh", "plate"),
    VISITS: ("time", "track", "class", "area", "dwell_s"),
    OCCUPANCY: ("time", "area", "vehicles"),
    WATCHED: ("start", "end"),
}
_TYPES = dict.fromkeys(("time", "dwell_s", "start", "end"), float) | dict.fromkeys(("track", "vehicles"), int)


def read_rows(path: Path) -> Iterator[dict[str, Any]]:
    """Each row of one of those files, by column. Rows that a power cut has broken are passed over, with a warning."""
    columns, broken = COLUMNS[path.name], []
    with path.open(encoding="utf-8-sig", errors="replace", newline="") as file:
        for number, line in enumerate(file, 1):
            try:
                cells = zip(columns, next(csv.reader([line])), strict=True)
                if number > 1:
                    yield {name: _value(name, cell) for name, cell in cells}
            except (ValueError, csv.Error):
                broken.append(number)
    if broken:
        logger.warning("%s: lines that cannot be read are left out of the report: %s", path, listing(broken))


def _value(column: str, cell: str) -> float | str | None:
    if column == "speed_kmh":
        return float(cell) if cell else None
    return _TYPES.get(column, cell_text)(cell)
