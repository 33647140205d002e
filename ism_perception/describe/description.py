"""What a user teaches a model about its outlines: names for landmarks, and a descriptive classifier."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

import numpy as np

from ism_perception.describe.classifier import Classifier, train_classifier
from ism_perception.describe.features import Part, whole
from ism_perception.errors import InputError
from ism_perception.scene import Landmarks

if TYPE_CHECKING:
    from ism_perception.model import Model

_NAME = re.compile(r"[^\W\d_][\w -]{0,63}")
_NUMBER = re.compile(r"(?:([0-9]{1,4}):)?([0-9]{1,4})")


@dataclass(frozen=True, kw_only=True, eq=False)
class Description:
    """Names and a classifier for each view of a model.

    Users refer to a landmark by its name, by its number in view 0, or as ``VIEW:NUMBER``.
    """

    names: tuple[tuple[str, ...], ...]
    """For each view, the name of each landmark, or ''."""
    classifiers: tuple[Classifier | None, ...]
    """None for a view with no labelled example."""

    def __post_init__(self) -> None:
        if len(self.names) != len(self.classifiers):
            raise InputError(f"expected a classifier or none for {len(self.names)} views, got {len(self.classifiers)}")

    @classmethod
    def of(cls, model: "Model") -> "Description":
        """The model's description, or a blank one that fits its outlines."""
        names = tuple(("",) * len(shape.mean) for shape in model.outlines.shapes)
        return model.description or cls(names=names, classifiers=(None,) * len(names))

    def check(self, outline: Landmarks) -> None:
        """Refuse an outline that cannot be this model's."""
        if not (0 <= outline.view < len(self.names) and len(outline.points) == len(self.names[outline.view])):
            raise InputError(
                f"expected outlines of {[len(own) for own in self.names]} landmarks, by view, "
                f"got {len(outline.points)} in view {outline.view}; use the model that found them"
            )

    def apply(self, landmarks: Landmarks) -> tuple[Landmarks, str | None]:
        """The landmarks with their names, and their descriptive class if there is a classifier for their view."""
        self.check(landmarks)
        classifier = self.classifiers[landmarks.view]
        return replace(landmarks, names=self.names[landmarks.view]), classifier(landmarks) if classifier else None

    def with_classifier(
        self, outlines: Sequence[Landmarks], labels: Sequence[str], unlabelled: Sequence[Landmarks] = ()
    ) -> "Description":
        """A copy that classifies like these labelled examples. Where they are few, `unlabelled` outlines help."""
        if len(set(labels)) < 2:
            raise InputError(f"expected examples of at least two labels, got {list(set(labels)) or 'none'}")
        for outline in (*outlines, *unlabelled):
            self.check(outline)
        classifiers = []
        for view in range(len(self.names)):
            own = [outline for outline in outlines if outline.view == view]
            own_labels = [label for outline, label in zip(outlines, labels, strict=True) if outline.view == view]
            others = [outline for outline in unlabelled if outline.view == view]
            classifiers.append(train_classifier(own, own_labels, others) if own else None)
        return replace(self, classifiers=tuple(classifiers))

    def with_names(self, names: Mapping[str, int | str]) -> "Description":
        """A copy with these names, such as ``{"nose": 12, "tail": "0:40,1:7"}``. An empty text takes a name away."""
        views = [["" if name in names else name for name in own] for own in self.names]
        for name, places in names.items():
            if not _NAME.fullmatch(name) or name != name.strip():
                raise InputError(
                    f"expected a name of at most 64 letters, digits, spaces, _ and - that starts with a letter, "
                    f"got {name!r}"
                )
            for place in filter(None, str(places).split(",")):
                for view, number in self.find(place).items():
                    if name in views[view]:
                        raise InputError(f"expected one landmark a view for {name!r}, got {places}")
                    if views[view][number]:
                        raise InputError(
                            f"landmark {place} already has the name {views[view][number]!r}; "
                            f"choose another, or take that name away"
                        )
                    views[view][number] = name
        return replace(self, names=tuple(map(tuple, views)))

    def find(self, landmark: str) -> dict[int, int]:
        """A landmark's number in each view that has it."""
        landmark = landmark.strip()
        if match := _NUMBER.fullmatch(landmark):
            view, number = int(match[1] or 0), int(match[2])
            if view < len(self.names) and number < len(self.names[view]):
                return {view: number}
        elif landmark and (found := {v: own.index(landmark) for v, own in enumerate(self.names) if landmark in own}):
            return found
        numbers = [f"{f'{view}:' if view else ''}0 to {len(own) - 1}" for view, own in enumerate(self.names)]
        known = sorted({name for own in self.names for name in own if name})
        raise InputError(
            f"expected a landmark among {', '.join(numbers + known)}, got {landmark!r}; "
            f"`ism describe landmarks` draws and names them"
        )

    def part(self, text: str | None = None) -> Part:
        """The landmarks in a text like ``"poll..throat, 40"``, where a range follows rising numbers; None means all."""
        if text is None:
            return whole([len(own) for own in self.names])
        views: list[list[int]] = [[] for _ in self.names]
        for piece in text.split(","):
            first, dots, last = piece.partition("..")
            starts, ends = self.find(first), self.find(last if dots else first)
            for view in starts.keys() & ends.keys():
                count = len(self.names[view])
                views[view] += [(starts[view] + k) % count for k in range((ends[view] - starts[view]) % count + 1)]
        part = [np.array(list(dict.fromkeys(own)) if len(set(own)) >= 3 else [], int) for own in views]
        if not any(map(len, part)):
            raise InputError(f"expected a part of at least 3 landmarks of one view, such as 10..20, got {text!r}")
        return part
