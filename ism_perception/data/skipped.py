"""Frames that cannot be read. They are passed over and named, so that one bad frame does not cost the others."""

import logging

from ism_perception.errors import InputError

logger = logging.getLogger(__name__)

_MAX_NAMED = 20


class Skipped:
    """The bad frames of one pass over a source."""

    def __init__(self) -> None:
        self._count, self._unnamed = 0, list[InputError]()

    def add(self, error: InputError, number: int) -> None:
        """Note the frame `number`. Its warning waits while all have been bad, which would be an error."""
        self._count += 1
        if self._count <= _MAX_NAMED:
            self._unnamed.append(error)
        if self._count <= number:
            self._name()

    def report(self, total: int) -> None:
        """Sum up after `total` frames. If all were bad, raise the first one's error."""
        if self._count and self._count == total:
            raise self._unnamed[0]
        self._name()
        if self._count:
            logger.warning("%d of %d frames were passed over, because they cannot be read", self._count, total)

    def _name(self) -> None:
        for error in self._unnamed:
            logger.warning("%s", error)
        self._unnamed.clear()
