"""What happened to one camera's frames, for the log and for /diagnostics."""

import math
import re
import threading
import time
import traceback
from collections import Counter, defaultdict, deque
from collections.abc import Callable, Mapping
from statistics import median

from diagnostic_msgs.msg import DiagnosticStatus, KeyValue

from ism_perception.errors import InputError

COUNTS = ("received", "answered", "dropped", "refused", "ignored")
"""Every frame is `received`, even one that the middleware lost, and then ends as one of the others."""

_REPEAT = 30.0
"""Seconds before the same problem is logged again."""
_WINDOW = 5
"""Reports over which rates and times are taken."""
LINGER = 3.0
"""Seconds for which one frame's problem stays in the status."""


def explain(error: Exception) -> str:
    """One line for bad input, and the traceback for a fault of ours."""
    return str(error) if isinstance(error, (InputError, OSError)) else "".join(traceback.format_exception(error))


class Health:
    """Counts, times and present problems. Any thread may call it."""

    def __init__(self, log: Callable[[str], object]) -> None:
        self._log = log
        self._lock = threading.Lock()
        self._counts: Counter[str] = Counter()
        self._history = deque([(time.monotonic(), Counter[str]())], maxlen=_WINDOW)
        self._seconds: dict[str, deque[float]] = defaultdict(lambda: deque(maxlen=100))
        self._problems: dict[str, tuple[bytes, str, float]] = {}
        self._logged: dict[str, float] = {}
        self._announced: dict[str, str] = {}

    def count(self, outcome: str, frames: int = 1) -> None:
        with self._lock:
            self._counts[outcome] += frames

    def answered(self, seconds: Mapping[str, float]) -> None:
        """Count an answered frame, with the time that each of its stages took."""
        with self._lock:
            self._counts["answered"] += 1
            for stage, value in seconds.items():
                self._seconds[stage].append(value)

    def refused(self, cause: str) -> None:
        self.report("frame", DiagnosticStatus.ERROR, cause, lasting=LINGER)
        self.count("refused")

    def report(self, subject: str, level: bytes, text: str | None, *, lasting: float = math.inf) -> None:
        """Set the present problem with `subject`, or clear it with None.

        One that lasts until it is cleared is logged once, and one that passes by itself once in a while.
        """
        now = time.monotonic()
        with self._lock:
            if text is None:
                self._problems.pop(subject, None)
                self._announced.pop(subject, None)
                return
            self._problems[subject] = level, text, now + lasting
            cause = re.sub(r"\d+", "", text)
            self._logged = {each: when for each, when in self._logged.items() if now - when < _REPEAT}
            if cause in self._logged or self._announced.get(subject) == cause:
                return
            self._logged[cause] = now
            if math.isinf(lasting):
                self._announced[subject] = cause
        self._log(text)

    def status(self, name: str, hardware: str, facts: Mapping[str, str]) -> DiagnosticStatus:
        """The present status. Call it at a steady rate."""
        now = time.monotonic()
        with self._lock:
            counts, (then, before) = self._counts.copy(), self._history[0]
            self._history.append((now, counts))
            problems = sorted((each for each in self._problems.values() if each[2] > now), reverse=True)
            times = {f"{stage} (ms)": f"{1000 * median(values):.1f}" for stage, values in self._seconds.items()}
        recent = counts - before
        rates = {
            f"{label} rate (Hz)": f"{recent[key] / (now - then):.1f}"
            for label, key in (("input", "received"), ("output", "answered"))
        }
        values = {f"frames {key}": str(counts[key]) for key in COUNTS} | rates | times | dict(facts)
        return DiagnosticStatus(
            level=problems[0][0] if problems else DiagnosticStatus.OK,
            name=name,
            message="; ".join(text for _, text, _ in problems) or "OK",
            hardware_id=hardware,
            values=[KeyValue(key=key, value=value) for key, value in values.items()],
        )
