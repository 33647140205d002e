"""Figures in words and tables, for the terminal and the report."""

from collections.abc import Mapping, Sequence

from ism_perception.evaluation.glossary import ENTRIES, Entry

_OF_A_CLASS = "objects", "found", "false_alarms", "box_ap50", "mask_iou", "part_error", "distance_error"


def listed(figures: Mapping[str, float], entries: Mapping[str, Entry] = ENTRIES) -> list[tuple[str, Entry, str]]:
    """The key, entry and written value of each of `entries` that is among `figures`, in their order."""
    keys = [key for key in entries if key in figures and (key != "objects_with_depth" or figures[key])]
    return [(key, entries[key], entries[key].form.format(figures[key])) for key in keys]


def by_part(figures: Mapping[str, float]) -> dict[str, tuple[float, float]]:
    """Each part's recall and precision."""
    names = [key.removeprefix("recall_") for key in figures if key.startswith("recall_")]
    return {n: (figures[f"recall_{n}"], figures[f"precision_{n}"]) for n in names if f"precision_{n}" in figures}


def summary(figures: Mapping[str, float]) -> str:
    """An indented table, one figure a line. A figure at any score is left out if it is that at the default."""
    values = {key: value for key, _, value in listed(figures)}
    repeats = {f"any_score_{key}" for key, value in values.items() if values.get(f"any_score_{key}") == value}
    rows = [(ENTRIES[key].title, value) for key, value in values.items() if key not in repeats]
    rows += [(f"Recall, precision of {name}", f"{r:.3f}, {p:.3f}") for name, (r, p) in by_part(figures).items()]
    return table(rows)


def class_rows(by_class: Mapping[str, Mapping[str, float]]) -> list[list[str]]:
    """A heading, and a row of each class's main figures."""
    keys = [key for key in _OF_A_CLASS if any(key in figures for figures in by_class.values())]
    return [["Class", *(ENTRIES[key].title for key in keys)]] + [
        [name, *(ENTRIES[key].form.format(figures[key]) if key in figures else "-" for key in keys)]
        for name, figures in by_class.items()
    ]


def confusion_rows(confusion: Mapping[str, Mapping[str, int]]) -> list[list[str]]:
    """A heading of what was found, and a row of counts for each annotated class."""
    return [["Annotated \\ found", *confusion]] + [[name, *map(str, row.values())] for name, row in confusion.items()]


def table(rows: Sequence[Sequence[str]]) -> str:
    """Aligned, indented columns."""
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    return "\n".join(printable("  ".join(["", *map(str.ljust, row, widths)]).rstrip()) for row in rows)


def printable(text: str) -> str:
    """Text from a file, without the control characters that a terminal would obey."""
    return "".join(letter if letter.isprintable() else " " for letter in text)
