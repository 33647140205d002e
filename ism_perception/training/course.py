"""What every stage of training is given."""

import zlib
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from threading import Event

import numpy as np

from ism_perception.features.extractors import Extractor
from ism_perception.training.views import Views
from ism_perception.transfer.channels import Channels


@dataclass(frozen=True, kw_only=True, eq=False)
class Course:
    extractor: Extractor
    channels: Channels
    size: tuple[int, int]
    """A close-up's width and height."""
    views: Views
    effort: float
    """The factor on the numbers of views and of steps."""
    seed: int
    advance: Callable[[float], None]
    """Reports the percentage of all training that has just been done."""
    stopped: Event

    def rng(self, purpose: str) -> np.random.Generator:
        """A generator of its own for each purpose, so that stages can run in any order."""
        return np.random.default_rng([self.seed, zlib.crc32(purpose.encode())])

    def scaled(self, count: int) -> int:
        return max(round(count * self.effort), 16)

    def rounds(self, count: int, percent: float) -> Iterator[int]:
        """`count` rounds at an effort of 1, which together are `percent` of training. Ends training when told to."""
        total = self.scaled(count)
        for index in range(total):
            if self.stopped.is_set():
                raise InterruptedError("training was stopped")
            yield index
            self.advance(percent / total)
