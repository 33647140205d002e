"""A model: one search and verifier, and the classes of object that they find."""

from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from ism_perception.annotation import BACKGROUND
from ism_perception.errors import InputError
from ism_perception.features.extractors import Extractor, LearnedFeatures
from ism_perception.ism.dense_search import DenseSearch
from ism_perception.ism.search import Search
from ism_perception.ism.verification import Verifier
from ism_perception.loops.model import OutlineModel
from ism_perception.loops.naming import OutlineNames
from ism_perception.model.migrations import migrated
from ism_perception.model.model_file import read, write
from ism_perception.model.object_class import ObjectClass, check_name
from ism_perception.pose.model import MetricModel

BUNDLED = Path(__file__).parents[1] / "models"
TRAFFIC = "traffic"
TRAFFIC_CLASSES = "car", "truck", "bus", "motorcycle", "bicycle", "person"
MAX_CLASSES = 62


@dataclass(frozen=True, kw_only=True, eq=False)
class Model:
    """Everything that was learned about one or more classes of object.

    >>> model = Model.load("car")
    >>> model.class_names, model.part_names[:3]
    (('car',), ('background', 'body', 'bumper'))
    """

    name: str
    """With one class, this is also the class of its detections."""
    extractor: Extractor
    search: Search | DenseSearch
    verifier: Verifier | None
    """The second verifier, which a dense search does without."""
    classes: tuple[ObjectClass, ...]
    """Those that it reports. The verifiers may know more, which it then tells apart from these."""
    description: OutlineNames | None = None
    """Of the outlines of its one class."""
    info: dict[str, Any] = field(default_factory=dict)
    """How it was trained, its metrics on validation photos, and its terms."""

    def __post_init__(self) -> None:
        check_name(self.name)
        if len(self.classes) == 1:
            object.__setattr__(self, "classes", (replace(self.classes[0], name=self.name),))
        elif self.description is not None:
            raise InputError("expected named landmarks only in a model of one class")
        count, indices = self.search.class_count, {kind.index for kind in self.classes}
        if (self.verifier is None) != isinstance(self.search, DenseSearch):
            raise InputError("expected a second verifier, or a dense search without one")
        if self.verifier is not None:
            self.verifier.network.check(outputs=self.search.verifier.outputs)
        if not (0 < len(self.classes) == len(set(self.class_names)) == len(indices) and indices <= set(range(count))):
            raise InputError(f"expected 1 to {count} classes with different names and indices, got {self.class_names}")
        if not self.search.codebook.occurrences.figure_only:
            for kind in self.classes:
                kind.detail.channels.check(self.search.codebook.occurrences)

    @classmethod
    def load(cls, source: str | Path, *, backbone: str | Path | None = None, download: bool = True) -> "Model":
        """Read a model.

        Args:
            source: A file, or a bundled name: `traffic` or one of its classes. ``FILE:CLASS`` takes one class.
            backbone: Only for a format-1 file that names its backbone and lacks it: the folder with those weights.
            download: Whether such a backbone may come from the hub, if neither that folder nor the hub's cache has it.
        """
        model = cls.read(source)
        if not isinstance(model.extractor, LearnedFeatures):
            return model
        folder = None if backbone is None else Path(backbone).expanduser()
        return replace(model, extractor=LearnedFeatures(model.extractor.backbone.fetched(folder, download=download)))

    @classmethod
    def read(cls, source: str | Path) -> "Model":
        """The model as its file holds it, with no backbone fetched."""
        path, name = Path(source).expanduser(), str(source)
        if not path.is_file() and name in (TRAFFIC, *TRAFFIC_CLASSES):
            traffic = read(BUNDLED / f"{TRAFFIC}.ism", cls, migrated)
            return traffic if name == TRAFFIC else traffic.select([name])
        if path.exists():
            return read(path, cls, migrated)
        file, _, class_name = name.rpartition(":")
        if Path(file).expanduser().is_file():
            return cls.read(file).select([class_name])
        raise InputError(
            f"{source}: no such model file; name a .ism file or a bundled model "
            f"({TRAFFIC}, {', '.join(TRAFFIC_CLASSES)})"
        )

    def save(self, path: str | Path) -> None:
        """Write the model atomically, as one file that needs no other."""
        write(path, self)

    def select(self, names: Iterable[str]) -> "Model":
        """The model that reports only these of its classes."""
        names = list(names)
        if not names or set(names) - set(self.class_names):
            raise InputError(f"expected classes among {', '.join(self.class_names)}, got {names}")
        classes = tuple(kind for kind in self.classes if kind.name in names)
        if len(classes) > 1:
            return replace(self, classes=classes)
        return replace(self, name=classes[0].name, classes=classes, info=self.info | classes[0].info)

    @property
    def class_names(self) -> tuple[str, ...]:
        return tuple(kind.name for kind in self.classes)

    @property
    def min_height(self) -> int:
        """The least of its classes' defaults for the shortest object searched for, in pixels."""
        return min(kind.min_height for kind in self.classes)

    @property
    def part_names(self) -> tuple[str, ...]:
        """'background', then the parts. With several classes, a part is named ``class/part``."""
        return BACKGROUND, *(name for kind in self.classes for name in named_parts(kind, len(self.classes) > 1))

    @property
    def channel_names(self) -> tuple[str, ...]:
        """The channels that it transfers beside figure, parts and depth."""
        return tuple(dict.fromkeys(name for kind in self.classes for name in kind.channel_names))

    @property
    def outlines(self) -> OutlineModel:
        """The outline model of its one class."""
        return self._only_class.outlines

    @property
    def metric(self) -> MetricModel | None:
        """What its one class knows of its size."""
        return self._only_class.metric

    @property
    def _only_class(self) -> ObjectClass:
        if len(self.classes) > 1:
            raise InputError(
                f"expected a model of one class, got {', '.join(self.class_names)}; "
                f"name one, as in FILE.ism:{self.class_names[0]}"
            )
        return self.classes[0]


def named_parts(kind: ObjectClass, among_others: bool) -> tuple[str, ...]:
    """The names that a class's parts have in a scene."""
    return tuple(f"{kind.name}/{name}" if among_others and name != kind.name else name for name in kind.part_names)
