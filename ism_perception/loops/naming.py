"""What a model stores of a user's teaching: names for landmarks, and a descriptive classifier."""

from dataclasses import dataclass, replace

from ism_perception.core.scene import Landmarks
from ism_perception.errors import InputError
from ism_perception.loops.classifier import Classifier


@dataclass(frozen=True, kw_only=True, eq=False)
class OutlineNames:
    """Names and a classifier for each view of an outline model."""

    names: tuple[tuple[str, ...], ...]
    """For each view, the name of each landmark, or ''."""
    classifiers: tuple[Classifier | None, ...]
    """None for a view with no labelled example."""

    def __post_init__(self) -> None:
        if len(self.names) != len(self.classifiers):
            raise InputError(f"expected a classifier or none for {len(self.names)} views, got {len(self.classifiers)}")

    def check(self, outline: Landmarks) -> None:
        """Refuse an outline that cannot be this model's."""
        if not (0 <= outline.view < len(self.names) and len(outline.points) == len(self.names[outline.view])):
            raise InputError(
                f"expected outlines of {[len(view) for view in self.names]} landmarks, by view, "
                f"got {len(outline.points)} in view {outline.view}; use the model that found them"
            )

    def apply(self, landmarks: Landmarks) -> tuple[Landmarks, str | None]:
        """The landmarks with their names, and their descriptive class if there is a classifier for their view."""
        self.check(landmarks)
        classifier = self.classifiers[landmarks.view]
        return replace(landmarks, names=self.names[landmarks.view]), classifier(landmarks) if classifier else None
