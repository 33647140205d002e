"""What every stage of training is given."""

import zlib
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from threading import Event

import numpy as np

from ism_perception.annotation import AnnotatedObject
from ism_perception.features.extractors import Extractor
from ism_perception.training.augmentation import Augmenter
from ism_perception.transfer.channels import Channels


@dataclass(frozen=True, kw_only=True, eq=False)
class TrainingContext:
    extractor: Extractor
    class_names: tuple[str, ...]
    """With several, each object's `class_name` is one of them."""
    any_angle: bool = False
    """Whether the objects, which are upright in the photos, are to be found at any angle."""
    channels: Channels
    size: tuple[int, int]
    """An ROI crop's width and height."""
    augmenter: Augmenter
    effort: float
    """The factor on the numbers of views and of steps."""
    seed: int
    advance: Callable[[float], None]
    """Reports work that has just been done, in units of about a second at an effort of 1."""
    stopped: Event

    def class_index(self, obj: AnnotatedObject) -> int:
        return self.class_names.index(obj.class_name or "") if len(self.class_names) > 1 else 0

    def objects_of(self, index: int) -> list[AnnotatedObject]:
        """The training objects of one class."""
        return [obj for _, obj in self.augmenter.subjects if self.class_index(obj) == index]

    def at(self, factor: float) -> "TrainingContext":
        """The same at `factor` times the effort, whose work counts as many times."""
        return replace(self, effort=self.effort * factor, advance=lambda work: self.advance(work * factor))

    def rng(self, purpose: str) -> np.random.Generator:
        """A generator of its own for each purpose, so that stages can run in any order."""
        return np.random.default_rng([self.seed, zlib.crc32(purpose.encode())])

    def scaled(self, count: float) -> int:
        return max(round(count * self.effort), 16)

    def rounds(self, count: int, work: float) -> Iterator[int]:
        """Go `through` the numbers up to `count`, scaled by the effort."""
        return self.through(range(self.scaled(count)), work)

    def through[Item](self, items: Sequence[Item], work: float) -> Iterator[Item]:
        """Yield `items`, which together are that much `work`, and end training when told to."""
        for item in items:
            if self.stopped.is_set():
                raise InterruptedError("training was stopped")
            yield item
            self.advance(work / len(items))
