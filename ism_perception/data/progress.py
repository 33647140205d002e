"""How far a run has come, so that the same command can go on from there, even after it was killed."""

import json
import logging
from collections import deque
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any, NamedTuple

from ism_perception.core.frame import Frame
from ism_perception.core.scene import Scene
from ism_perception.data.text import listing
from ism_perception.data.threads import write_behind
from ism_perception.errors import InputError

logger = logging.getLogger(__name__)

PROGRESS = ".ism-progress"
_CHECKPOINTS = 500
"""How many are kept: more than the frames that an output may hold back in its buffers."""


class Recipe(NamedTuple):
    """All that decides a run's results, as JSON values by name. Those of a `live` run cannot be made again."""

    settings: dict[str, Any]
    live: bool = False


class Writer:
    """Call it with each frame and its scene, and with any JSON `state` that the next frame depends on."""

    def __init__(self, submit: Callable[..., None], progress: "Progress") -> None:
        self._submit = submit
        self.done, self.stamp, self.state = progress.done, progress.stamp, progress.state
        """The frames that an interrupted run has left, and the stamp and state of the last of them."""

    def __call__(self, frame: Frame, scene: Scene, state: Any = None) -> None:
        self._submit(frame, scene, state)


class Progress:
    """A file of the recipe, and then of a checkpoint for each recent frame, which is written before that frame.

    `held` is the number of whole frames in the partial output `shown`. Those of another recipe are refused
    without `overwrite`.
    """

    def __init__(self, path: Path, shown: Path, recipe: Recipe | None, held: int, overwrite: bool) -> None:
        self._path, self._shown = path, shown
        self._settings = json.loads(json.dumps(recipe and recipe.settings))
        earlier, *checkpoints = read_log(path) or [None]
        checkpoints = [each for each in checkpoints if each[0] <= held]
        self.continues = recipe is not None and earlier == self._settings and bool(checkpoints or not held)
        """Whether what is there belongs to this run."""
        if held and earlier is not None and not (self.continues or overwrite):
            ours = self._settings or {}
            others = [key for key in {**earlier, **ours} if earlier.get(key) != ours.get(key)]
            why = f"differs in {listing(others)}; repeat its command to go on," if others else "cannot go on;"
            raise InputError(
                f"{shown}: it holds {held} frames of an interrupted run that {why} name another output, "
                "or give --overwrite to start again"
            )
        checkpoints = checkpoints if self.continues else []
        last: list[Any] = checkpoints[-1] if checkpoints else [0, None, None]
        self.done, self.stamp, self.state = last
        self._recent = deque(map(json.dumps, checkpoints), _CHECKPOINTS)

    def save(self) -> None:
        """Write the file anew, with only the recent checkpoints."""
        fresh = self._path.with_name(f"{self._path.name}-new")
        try:
            fresh.write_text("\n".join([json.dumps(self._settings), *self._recent, ""]), encoding="utf-8")
            fresh.replace(self._path)
        finally:
            fresh.unlink(missing_ok=True)

    @contextmanager
    def writing(self, write: Callable[[Frame, Scene], None]) -> Iterator[Writer]:
        """Have `write` called on another thread, each time after a checkpoint. `done` follows it."""

        def step(frame: Frame, scene: Scene, state: Any) -> None:
            if self.done % _CHECKPOINTS == _CHECKPOINTS - 1:
                self.save()
            self._recent.append(json.dumps([self.done + 1, frame.stamp, state]))
            append_line(self._path, self._recent[-1])
            write(frame, scene)
            self.done += 1

        try:
            with write_behind(step) as submit:
                yield Writer(submit, self)
        except BaseException:
            if self.done:
                hint = "; repeat the command to go on" if self._settings is not None else ""
                logger.warning("the results of %d frames are kept in %s%s", self.done, self._shown, hint)
            raise


def append_line(path: Path, line: str) -> None:
    """Add a line that outlives this process."""
    with path.open("a", encoding="utf-8") as file:
        file.write(f"{line}\n")


def read_log(path: Path) -> list[Any]:
    """The JSON value on each line of a file, if there is one. A line that a kill has cut is passed over."""
    values = []
    for line in path.read_bytes().splitlines() if path.exists() else ():
        with suppress(ValueError):
            values.append(json.loads(line))
    return values
