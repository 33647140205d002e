"""What a user teaches a model about its outlines: names for landmarks, and a descriptive classifier."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np

from ism_perception.core.scene import Landmarks
from ism_perception.describe.features import Part, whole
from ism_perception.errors import InputError
from ism_perception.loops.classifier import train_classifier
from ism_perception.loops.naming import OutlineNames
from ism_perception.model import Model

_NAME = re.compile(r"[^\W\d_][\w -]{0,63}")
_NUMBER = re.compile(r"(?:([0-9]{1,4}):)?([0-9]{1,4})")


@dataclass(frozen=True, kw_only=True, eq=False)
class Description(OutlineNames):
    """A model's `OutlineNames`, with the means to read and change them.

    Users refer to a landmark by its name, by its number in view 0, or as ``VIEW:NUMBER``.
    """

    @classmethod
    def of(cls, model: Model) -> "Description":
        """The model's description, or a blank one that fits its outlines."""
        if model.description is not None:
            return cls(names=model.description.names, classifiers=model.description.classifiers)
        names = tuple(("",) * len(shape.mean) for shape in model.outlines.shapes)
        return cls(names=names, classifiers=(None,) * len(names))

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
            examples = [outline for outline in outlines if outline.view == view]
            view_labels = [label for outline, label in zip(outlines, labels, strict=True) if outline.view == view]
            others = [outline for outline in unlabelled if outline.view == view]
            classifiers.append(train_classifier(examples, view_labels, others) if examples else None)
        return replace(self, classifiers=tuple(classifiers))

    def with_names(self, names: Mapping[str, int | str]) -> "Description":
        """A copy with these names, such as ``{"nose": 12, "tail": "0:40,1:7"}``. An empty text takes a name away."""
        views = [["" if name in names else name for name in row] for row in self.names]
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
        elif landmark and (found := {v: row.index(landmark) for v, row in enumerate(self.names) if landmark in row}):
            return found
        numbers = [f"{f'{view}:' if view else ''}0 to {len(row) - 1}" for view, row in enumerate(self.names)]
        known = sorted({name for row in self.names for name in row if name})
        raise InputError(
            f"expected a landmark among {', '.join(numbers + known)}, got {landmark!r}; "
            f"`ism describe landmarks` draws and names them"
        )

    def part(self, text: str | None = None) -> Part:
        """The landmarks in a text like ``"poll..throat, 40"``, where a range follows rising numbers; None means all."""
        if text is None:
            return whole([len(row) for row in self.names])
        views: list[list[int]] = [[] for _ in self.names]
        for piece in text.split(","):
            first, dots, last = piece.partition("..")
            starts, ends = self.find(first), self.find(last if dots else first)
            for view in starts.keys() & ends.keys():
                count = len(self.names[view])
                views[view] += [(starts[view] + k) % count for k in range((ends[view] - starts[view]) % count + 1)]
        part = [np.array(list(dict.fromkeys(row)) if len(set(row)) >= 3 else [], int) for row in views]
        if not any(map(len, part)):
            raise InputError(f"expected a part of at least 3 landmarks of one view, such as 10..20, got {text!r}")
        return part
