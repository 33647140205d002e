"""A model: everything that was learned about one class of object."""

from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from ism_perception.annotation import BACKGROUND, PARTS
from ism_perception.errors import InputError
from ism_perception.features.extractors import Extractor, LearnedFeatures
from ism_perception.ism.search import Search
from ism_perception.ism.verification import Verifier
from ism_perception.loops.model import OutlineModel
from ism_perception.loops.naming import OutlineNames
from ism_perception.model.model_file import read, write
from ism_perception.pose.model import MetricModel
from ism_perception.segmentation.roi_model import RoiModel
from ism_perception.transfer.channels import RELATIVE_DEPTH

BUNDLED = Path(__file__).parents[1] / "models"
MAX_NAME = 64
MIN_HEIGHT = 8


@dataclass(frozen=True, kw_only=True, eq=False)
class Model:
    name: str
    """The class of its detections."""
    extractor: Extractor
    search: Search
    detail: RoiModel
    small_detail: RoiModel | None = None
    """The same at half the pixels or fewer, for a class whose objects often have no more than that."""
    verifier: Verifier
    outlines: OutlineModel
    metric: MetricModel | None
    aspect: float
    """Width over height of its narrower objects, at most 1.5. With the least height, it sets the search's scale."""
    min_height: int
    """The default for the shortest object searched for, in pixels."""
    description: OutlineNames | None = None
    info: dict[str, Any] = field(default_factory=dict)
    """How it was trained, its figures on validation photos, and its terms."""

    def __post_init__(self) -> None:
        check_name(self.name)
        self.detail.channels.check(self.search.codebook.occurrences)
        if self.small_detail is not None and self.small_detail.channels != self.detail.channels:
            raise InputError("expected the same channels in ROI crops of both sizes")
        if not (0.1 <= self.aspect <= 10 and self.min_height >= MIN_HEIGHT):
            raise InputError(f"expected a plausible aspect and least height, got {self.aspect} and {self.min_height}")

    @classmethod
    def load(cls, source: str | Path, *, backbone: str | Path | None = None, download: bool = True) -> "Model":
        """Read a model file, or a bundled model by its name.

        A bundled model lacks its backbone. That comes from the folder `backbone`, else from the hub's cache, else,
        if `download` allows, from the hub.
        """
        model = cls.read(source)
        if not isinstance(model.extractor, LearnedFeatures):
            return model
        folder = None if backbone is None else Path(backbone).expanduser()
        return replace(model, extractor=LearnedFeatures(model.extractor.backbone.fetched(folder, download=download)))

    @classmethod
    def read(cls, source: str | Path) -> "Model":
        """The model as its file holds it, which for a bundled one is enough to describe it but not to run it."""
        bundled = {path.stem: path for path in BUNDLED.glob("*.ism")}
        path = Path(source).expanduser()
        if not path.is_file() and str(source) in bundled:
            path = bundled[str(source)]
        elif not path.exists():
            raise InputError(
                f"{source}: no such model file; name a .ism file or a bundled model ({', '.join(bundled)})"
            )
        return read(path, cls)

    def save(self, path: str | Path, *, with_backbone: bool = True) -> None:
        """Write the model atomically. Without its backbone, the file only names it."""
        model = self
        if isinstance(self.extractor, LearnedFeatures) and not with_backbone:
            model = replace(self, extractor=LearnedFeatures(replace(self.extractor.backbone, layers={})))
        write(path, model)

    @property
    def part_names(self) -> tuple[str, ...]:
        """'background', then the parts. An object that was taught without parts is one part, of the model's name."""
        parts = [channel.labels for channel in self.detail.channels.discrete if channel.name == PARTS]
        return (BACKGROUND, *(parts[0] if parts else (self.name,)))

    @property
    def channel_names(self) -> tuple[str, ...]:
        """The channels that it transfers beside figure, parts and depth."""
        channels = self.detail.channels
        names = [channel.name for channel in channels.discrete[1:]] + [channel.name for channel in channels.continuous]
        return tuple(name for name in names if name not in (PARTS, RELATIVE_DEPTH))


def check_name(name: str) -> None:
    if not (name.strip() and name.isprintable() and len(name) <= MAX_NAME) or name == BACKGROUND:
        raise InputError(
            f"expected a name of 1 to {MAX_NAME} printable characters other than {BACKGROUND!r}, "
            f"got {name[: 2 * MAX_NAME]!r}"
        )
