"""CSV cells that a spreadsheet shows as they are."""

import csv
import math
import re
from collections.abc import Iterable, Sequence
from typing import TextIO

_CONTROL = re.compile(r"[\x00-\x1f]")
# Where a spreadsheet would start a formula. In many countries it also starts a new cell at a semicolon.
_FORMULA = re.compile(r"(^|;)(?=[\s\"]*[-=+@])")
_DISARMED = re.compile(r"(^|;)'(?=[\s\"]*[-=+@])")


def write_rows(file: TextIO, rows: Iterable[Sequence[object]]) -> None:
    """Write CSV. NaN and None are empty cells. Text that a spreadsheet would run as a formula gets an apostrophe."""
    csv.writer(file, lineterminator="\n").writerows(map(_cell, row) for row in rows)


def cell_text(cell: str) -> str:
    """A cell's text, without that apostrophe, and with single spaces."""
    return _DISARMED.sub(r"\1", " ".join(_CONTROL.sub(" ", cell).split()))


def _cell(value: object) -> object:
    if isinstance(value, float):
        return "" if math.isnan(value) else round(value, 3)
    if isinstance(value, str):
        return _FORMULA.sub(r"\1'", _CONTROL.sub(" ", value))
    return value
