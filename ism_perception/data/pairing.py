"""Giving frames their measured depth, from a folder or from a bag's topic."""

import logging
from collections.abc import Callable, Generator
from contextlib import closing
from dataclasses import replace
from pathlib import Path
from typing import Any

from ism_perception.core.arrays import Array
from ism_perception.core.frame import Frame, Header
from ism_perception.data.bags.frames import header_of
from ism_perception.data.bags.storage import Bag
from ism_perception.data.depth import DEPTH_SUFFIXES, MAX_DEPTH_OFFSET, check_registered, decode_depth, read_depth_file
from ism_perception.data.folders import by_name, list_files, single
from ism_perception.data.text import expecting, listing
from ism_perception.errors import InputError
from ism_perception.pose.measured import check_depth

logger = logging.getLogger(__name__)

_MAX_DELAY = 2 * 10**9
"""Nanoseconds by which depth may have been recorded before its image."""


class _Absent(InputError):
    """A frame has no depth image, which says nothing of the others."""


class DepthFolder:
    """Depth images that are named like their frames. For a `lone` photo, `path` may be the file."""

    def __init__(self, path: Path, *, lone: bool) -> None:
        self.name, self._file = str(path), path if lone and path.is_file() else None
        self._files = by_name(list_files(path, DEPTH_SUFFIXES))
        if not (self._files or self._file):
            raise InputError(f"{path}: expected a folder of depth images ({listing(sorted(DEPTH_SUFFIXES))}), got none")

    def __call__(self, frame: Frame) -> Array:
        if not self._file and frame.name not in self._files:
            raise _Absent(f"{self.name}: expected a file named {frame.name}, got {listing(self._files, 3)}")
        return read_depth_file(self._file or single(self._files[frame.name]))

    def close(self) -> None:
        pass


class DepthTopic:
    """One pass over a depth topic, which gives each frame in turn the depth with the nearest stamp."""

    def __init__(self, bag: Bag, topic: str) -> None:
        self.name = f"{bag.path}: {topic}"
        self._messages = self._read(bag, topic)
        self._nearest, self._next = next(self._messages, None), next(self._messages, None)
        self._depth: Array | None = None

    def __call__(self, frame: Frame) -> Array:
        wanted = frame.header
        assert wanted is not None
        # The time of recording carries the search over a clock that jumps back.
        while (
            self._nearest
            and self._next
            and (
                _offset(self._next[0], wanted) <= _offset(self._nearest[0], wanted)
                or self._nearest[0].recorded < wanted.recorded - _MAX_DELAY
            )
        ):
            self._nearest, self._next, self._depth = self._next, next(self._messages, None), None
        if self._nearest is None:
            raise InputError(f"{self.name}: no message can be read")
        header, message = self._nearest
        check_registered(header.frame_id, wanted.frame_id, self.name)
        if (offset := _offset(header, wanted)) > MAX_DEPTH_OFFSET + 1e-6:
            raise _Absent(
                f"{self.name}: expected a stamp within {MAX_DEPTH_OFFSET} s of the frame's, got {offset:.3g} s"
            )
        if self._depth is None:
            self._depth = decode_depth(message, self.name)
        return self._depth

    def close(self) -> None:
        self._messages.close()

    @staticmethod
    def _read(bag: Bag, topic: str) -> Generator[tuple[Header, Any], None, None]:
        with closing(bag.messages({topic})) as messages:
            for raw in messages:
                try:
                    message = bag.decode(raw)
                except InputError:
                    continue  # The frames that it leaves without depth are counted.
                yield header_of(message, raw), message


def with_depth(
    stream: Callable[[], Generator[Frame, None, None]], open_depth: Callable[[], DepthFolder | DepthTopic]
) -> Generator[Frame, None, None]:
    """The frames, with depth where they have some. The others are counted, and go on from their looks alone."""
    count = missing = 0
    with closing(stream()) as frames, closing(open_depth()) as depth_of:
        for count, frame in enumerate(frames, 1):
            try:
                depth = depth_of(frame)
                with expecting(depth_of.name, "depth"):
                    check_depth(depth, (frame.image.shape[1], frame.image.shape[0]))
            except InputError as error:
                # Depth of the wrong kind is refused at once, before any work is done with none.
                if count == 1 and not isinstance(error, _Absent):
                    raise
                if not missing:
                    logger.warning("frame %s has no measured depth: %s", frame.name, error)
                missing += 1
                yield frame
            else:
                yield replace(frame, depth=depth)
    if missing:
        logger.warning(
            "%s: %d of %d frames have no measured depth, so they are placed by their looks",
            depth_of.name,
            missing,
            count,
        )


def _offset(depth: Header, image: Header) -> float:
    """Seconds between two messages: by their stamps, or by the times of recording if a driver left its stamp empty."""
    return abs(depth.stamp - image.stamp if depth.stamp and image.stamp else depth.recorded - image.recorded) / 1e9
