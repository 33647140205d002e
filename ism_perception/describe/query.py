"""Landmark queries: positions, distances and angles, and conditions on them."""

import operator
import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from ism_perception.core.arrays import Array
from ism_perception.core.scene import Landmarks
from ism_perception.describe.description import Description
from ism_perception.errors import InputError

_UNITS = {"x": ("px", "m"), "y": ("px", "m"), "z": ("m",), "distance": ("px", "%", "m"), "angle": ("deg",)}
_LANDMARKS = {"position": 1, "x": 1, "y": 1, "z": 1, "distance": 2, "angle": 3}
_COMPARISONS: dict[str, Callable[[Array, float], Array]] = {
    "<": operator.lt,
    "<=": operator.le,
    ">": operator.gt,
    ">=": operator.ge,
}
_QUESTION = re.compile(r"\s*(\w+)\s*\(([^()]*)\)\s*")
_CONDITION = re.compile(r"([^<>]*)([<>]=?)\s*([-+]?(?:[0-9]+(?:\.[0-9]*)?|\.[0-9]+))\s*(\S*)\s*")


@dataclass(frozen=True)
class Measure:
    """One number for each outline, such as the distance between two landmarks in metres."""

    kind: str
    landmarks: tuple[str, ...]
    unit: str

    def __str__(self) -> str:
        return f"{self.kind}({' '.join(self.landmarks)}) {self.unit}"

    def of(self, outlines: Sequence[Landmarks], description: Description) -> Array:
        """(M,) values; NaN where a landmark is hidden or not in the view, and for metres without depth."""
        numbers = [description.find(landmark) for landmark in self.landmarks]
        views = {view: [number[view] for number in numbers] for view in set.intersection(*map(set, numbers))}
        if not views:
            raise InputError(f"expected landmarks of one view, got {', '.join(self.landmarks)}")
        points = np.full((len(outlines), len(numbers), 3 if self.unit == "m" else 2), np.nan)
        for row, outline in enumerate(outlines):
            chosen, source = views.get(outline.view), outline.positions if self.unit == "m" else outline.points
            if chosen and source is not None and all(outline.visible[number] for number in chosen):
                points[row] = source[chosen]
                if self.unit == "%":
                    points[row] *= 100 / max(np.hypot(*np.ptp(source, axis=0)), 1)
        if self.kind == "distance":
            return np.linalg.norm(points[:, 1] - points[:, 0], axis=1)
        if self.kind == "angle":
            first, second = ((points[:, end] - points[:, 1]) @ np.array([1, 1j]) for end in (0, 2))
            return np.where(first * second == 0, np.nan, abs(np.angle(first * second.conj(), deg=True)))
        return points[:, 0, "xyz".index(self.kind)]


def parse_question(text: str) -> list[Measure]:
    """The measures, in every unit, that answer ``position(A)``, ``distance(A, B)``, ``angle(A, B, C)`` or ``x(A)``."""
    match = _QUESTION.fullmatch(text)
    kind, landmarks = (match[1].lower(), tuple(map(str.strip, match[2].split(",")))) if match else ("", ())
    if _LANDMARKS.get(kind) != len(landmarks):
        raise InputError(f"expected position(A), x(A), y(A), z(A), distance(A, B) or angle(A, B, C), got {text!r}")
    measures = [
        Measure(axis, landmarks, unit) for axis in ("xyz" if kind == "position" else [kind]) for unit in _UNITS[axis]
    ]
    return sorted(measures, key=lambda measure: measure.unit == "m")


def parse_condition(text: str) -> tuple[Measure, Callable[[Array], Array]]:
    """The measure in a text like ``distance(A, B) < 0.5 m``, and the test of its values. NaN never passes."""
    match = _CONDITION.fullmatch(text)
    if not match or match[1].strip().lower().startswith("position"):
        raise InputError(f"expected a condition like 'distance(A, B) < 0.5 m' or 'y(A) >= 100 px', got {text!r}")
    measures = {measure.unit: measure for measure in parse_question(match[1])}
    unit = match[4] or (next(iter(measures)) if len(measures) == 1 else "")
    if unit not in measures:
        raise InputError(f"expected the unit {' or '.join(measures)} after the number, got {text!r}")
    return measures[unit], lambda values: _COMPARISONS[match[2]](values, float(match[3]))


def query(
    outlines: Sequence[Landmarks], description: Description, questions: Sequence[str], where: Sequence[str] = ()
) -> tuple[Array, dict[str, Array]]:
    """The indices of the outlines that meet every condition, and a column for each measure that was mentioned."""
    conditions = [parse_condition(text) for text in where]
    measures = [measure for text in questions for measure in parse_question(text)] + [pair[0] for pair in conditions]
    values = {measure: measure.of(outlines, description) for measure in measures}
    passed = np.ones(len(outlines), bool)
    for measure, test in conditions:
        if measure.unit == "m" and outlines and all(outline.positions is None for outline in outlines):
            raise InputError(f"{measure} needs depth, and there is none; give --camera-info, or use px or %")
        passed &= test(values[measure])
    return np.flatnonzero(passed), {str(measure): column[passed] for measure, column in values.items()}
