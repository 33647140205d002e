"""Figures in words and tables, for the terminal and the report."""

from collections.abc import Mapping

from ism_perception.evaluation.glossary import ENTRIES, Entry


def listed(figures: Mapping[str, float], entries: Mapping[str, Entry] = ENTRIES) -> list[tuple[str, Entry, str]]:
    """The key, entry and written value of each of `entries` that is among `figures`, in their order."""
    keys = [key for key in entries if key in figures and (key != "objects_with_depth" or figures[key])]
    return [(key, entries[key], entries[key].form.format(figures[key])) for key in keys]


def by_part(figures: Mapping[str, float]) -> dict[str, tuple[float, float]]:
    """Each part's recall and precision."""
    names = [key.removeprefix("recall_") for key in figures if key.startswith("recall_")]
    return {n: (figures[f"recall_{n}"], figures[f"precision_{n}"]) for n in names if f"precision_{n}" in figures}


def summary(figures: Mapping[str, float]) -> str:
    """An indented table, one figure a line."""
    rows = [(entry.title, value) for _, entry, value in listed(figures)]
    rows += [(f"Recall, precision of {name}", f"{r:.3f}, {p:.3f}") for name, (r, p) in by_part(figures).items()]
    return table(rows)


def table(rows: list[tuple[str, str]]) -> str:
    """Two aligned, indented columns."""
    width = max((len(title) for title, _ in rows), default=0)
    return "\n".join(printable(f"  {title:<{width}}  {value}") for title, value in rows)


def printable(text: str) -> str:
    """Text from a file, without the control characters that a terminal would obey."""
    return "".join(letter if letter.isprintable() else " " for letter in text)
