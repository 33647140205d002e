"""Choosing the class to learn in a data set that has several."""

from collections.abc import Collection
from pathlib import Path

from ism_perception.data.text import listing
from ism_perception.errors import InputError


def named_classes(labels: Collection[str], class_name: str | None) -> set[str]:
    """The labels that `class_name` names, in any letter case. It may join several, as in 'car|van'."""
    wanted = {name.strip().casefold() for name in (class_name or "").split("|")}
    return {label for label in labels if label.casefold() in wanted}


def choose_classes(labels: Collection[str], class_name: str | None, source: Path) -> set[str]:
    """The labels that `class_name` names, or else the only label."""
    chosen = named_classes(labels, class_name)
    if not chosen and len({label.casefold() for label in labels}) > 1:
        missing = f", and none is {class_name!r}" if class_name else ""
        raise InputError(
            f"{source}: it has the classes {listing(sorted(labels), 30)}{missing}; choose one with --class"
        )
    return chosen or set(labels)
