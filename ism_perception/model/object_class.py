"""What a model knows about one class of object, once the search has found it."""

from dataclasses import dataclass, field
from typing import Any

from ism_perception.annotation import BACKGROUND, PARTS
from ism_perception.errors import InputError
from ism_perception.loops.model import OutlineModel
from ism_perception.pose.angle import UprightShapes
from ism_perception.pose.model import MetricModel
from ism_perception.segmentation.roi_model import RoiModel
from ism_perception.transfer.channels import RELATIVE_DEPTH

MAX_NAME = 64
MIN_HEIGHT = 8


@dataclass(frozen=True, kw_only=True, eq=False)
class ObjectClass:
    name: str
    index: int = 0
    """Which of the verifiers' class logits is this class's."""
    detail: RoiModel
    small_detail: RoiModel | None = None
    """The same at half the pixels or fewer, for a class whose objects often have no more than that."""
    outlines: OutlineModel
    metric: MetricModel | None
    upright: UprightShapes | None = None
    """For a class that may lie at any angle."""
    aspect: float
    """Width over height of its narrower objects, at most 1.5. With the least height, it sets the search's scale."""
    min_height: int
    """The default for the shortest object searched for, in pixels."""
    info: dict[str, Any] = field(default_factory=dict)
    """What differs from the model's own `info`, such as the class's terms."""

    def __post_init__(self) -> None:
        check_name(self.name)
        if self.small_detail is not None and self.small_detail.channels != self.detail.channels:
            raise InputError("expected the same channels in ROI crops of both sizes")
        if not (0.1 <= self.aspect <= 10 and self.min_height >= MIN_HEIGHT):
            raise InputError(f"expected a plausible aspect and least height, got {self.aspect} and {self.min_height}")

    @property
    def part_names(self) -> tuple[str, ...]:
        """Its parts. An object that was taught without parts is one part, of the class's name."""
        parts = [channel.labels for channel in self.detail.channels.discrete if channel.name == PARTS]
        return parts[0] if parts else (self.name,)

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
