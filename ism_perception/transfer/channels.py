"""The named kinds of meta-data that a model transfers, and where each lies in an occurrence's patches."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from ism_perception.errors import InputError
from ism_perception.ism.codebook import Occurrences

FIGURE = "figure"
RELATIVE_DEPTH = "relative_depth"
MAX_LABELS = 63
MAX_COMPONENTS = 4


@dataclass(frozen=True)
class DiscreteChannel:
    name: str
    labels: tuple[str, ...]

    def __post_init__(self) -> None:
        if not 1 <= len(self.labels) <= MAX_LABELS:
            raise InputError(f"channel {self.name!r}: expected 1 to {MAX_LABELS} labels, got {len(self.labels)}")


@dataclass(frozen=True)
class ContinuousChannel:
    """Real-valued with one component, else vector-valued. Patches span each component's range in 256 steps."""

    name: str
    low: tuple[float, ...]
    high: tuple[float, ...]

    def __post_init__(self) -> None:
        if not 1 <= len(self.low) == len(self.high) <= MAX_COMPONENTS:
            raise InputError(
                f"channel {self.name!r}: expected 1 to {MAX_COMPONENTS} components, got {len(self.low)}; split it"
            )


@dataclass(frozen=True)
class Channels:
    """All of a model's channels. The first is figure and ground: segmentation is meta-data like any other."""

    discrete: tuple[DiscreteChannel, ...]
    continuous: tuple[ContinuousChannel, ...]

    def __post_init__(self) -> None:
        if self.discrete[:1] != (FIGURE_AND_GROUND,):
            raise InputError("expected figure and ground as the first channel")

    @cached_property
    def label_planes(self) -> tuple[int, ...]:
        """Discrete channel k has the planes from entry k up to entry k + 1."""
        return tuple(np.cumsum([0, *(len(channel.labels) for channel in self.discrete)]).tolist())

    @cached_property
    def value_planes(self) -> tuple[int, ...]:
        """Likewise for continuous channels, each of whose first plane says how much of it is known."""
        return tuple(np.cumsum([0, *(1 + len(channel.low) for channel in self.continuous)]).tolist())

    def check(self, occurrences: Occurrences) -> None:
        """Refuse patches that were not made for these channels."""
        if (occurrences.labels.shape[3], occurrences.values.shape[3]) != (self.label_planes[-1], self.value_planes[-1]):
            raise InputError("expected patches with a plane for each of the channels' labels and components")


FIGURE_AND_GROUND = DiscreteChannel(FIGURE, ("ground", "figure"))
