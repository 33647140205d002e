"""Times the stages of a frame."""

import time
from collections import defaultdict
from dataclasses import dataclass, field


@dataclass
class Stopwatch:
    """Seconds by stage."""

    timings: dict[str, float] = field(default_factory=lambda: defaultdict(float))
    _last: float = field(default_factory=time.perf_counter)

    def lap(self, stage: str) -> None:
        now = time.perf_counter()
        self.timings[stage] += now - self._last
        self._last = now
