"""Reports how far training is."""

import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from threading import Lock

from tqdm import tqdm

Progress = bool | Callable[[float], None]
"""Whether to show it on standard error, or a function that is told the share done."""


@contextmanager
def reporter(progress: Progress, total: float) -> Iterator[Callable[[float], None]]:
    """Yields the function that any thread tells the work it has just done. A log gets a line for each tenth."""
    terminal = progress is True and sys.stderr.isatty()
    done, percent, lock = 0.0, 0, Lock()

    def advance(work: float) -> None:
        nonlocal done, percent
        with lock:
            done += work
            before, percent = percent, min(int(100 * done / total), 100)
            if percent == before:
                return
            bar.update(percent - before)
            if callable(progress):
                progress(percent / 100)
            elif progress and not terminal and percent // 10 > before // 10:
                print(f"Training {percent // 10 * 10}%", file=sys.stderr, flush=True)

    with tqdm(total=100, bar_format="Training {percentage:3.0f}%|{bar}| {elapsed}", disable=not terminal) as bar:
        yield advance
