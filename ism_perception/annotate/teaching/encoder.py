"""SAM with its frames encoded ahead, on a thread, so that a click waits only for the mask decoder."""

import threading
from collections.abc import Sequence
from pathlib import Path

from ism_perception.annotate.sam import Embedding, Prompt, Sam
from ism_perception.core.arrays import Array
from ism_perception.data.images import read_image
from ism_perception.errors import InputError

MAX_EMBEDDINGS = 32


class _Abandoned(Exception):
    """The picture that is being encoded has to make way."""


class Encoder:
    """Any thread may call it. Pictures are known by their files."""

    def __init__(self) -> None:
        self._changed = threading.Condition()
        self._embeddings: dict[Path, Embedding | Exception] = {}
        self._ahead: Sequence[Path] = ()
        self._clicked: list[Path] = []
        self._current: Path | None = None
        self._closed = False
        self._sam = Sam(self._give_way)
        self._thread = threading.Thread(target=self._run, name="encoder", daemon=True)
        self._thread.start()

    def close(self) -> None:
        with self._changed:
            self._closed = True
            self._changed.notify_all()
        self._thread.join()

    def prepare(self, pictures: Sequence[Path]) -> None:
        """Encode these next, in order, in place of those that were asked for before."""
        with self._changed:
            self._ahead = pictures[: MAX_EMBEDDINGS // 2]
            self._changed.notify_all()

    def ready(self, picture: Path) -> bool:
        return picture in self._embeddings

    def masks(self, picture: Path, prompt: Prompt) -> list[Array]:
        """As `Sam.masks`. It waits if the picture is not yet encoded."""
        try:
            with self._changed:
                self._clicked.append(picture)
                self._changed.notify_all()
                self._changed.wait_for(lambda: self.ready(picture) or self._closed)
                embedding = self._embeddings.get(picture, InputError("`ism teach` is ending"))
                if isinstance(embedding, Exception):
                    self._embeddings.pop(picture, None)  # The next click tries again.
                    raise embedding
            return self._sam.masks(embedding, prompt)
        finally:
            with self._changed:
                self._clicked.remove(picture)
                self._changed.notify_all()

    def _wanted(self) -> list[Path]:
        return [picture for picture in (*self._clicked, *self._ahead) if not self.ready(picture)]

    def _give_way(self) -> None:
        """Leave the processor to a click that is being answered, and to a picture that is more urgent."""
        with self._changed:
            self._changed.wait_for(lambda: not any(map(self.ready, self._clicked)))
            if self._closed or self._wanted()[:1] != [self._current]:
                raise _Abandoned

    def _run(self) -> None:
        while True:
            with self._changed:
                self._changed.wait_for(lambda: self._closed or self._wanted())
                if self._closed:
                    return
                self._current = picture = self._wanted()[0]
            result: Embedding | Exception
            try:
                result = self._sam.encode(read_image(picture))
            except _Abandoned:
                continue
            except Exception as error:  # Whoever clicks on the picture is told.
                result = error
            with self._changed:
                self._embeddings[picture] = result
                if len(self._embeddings) > MAX_EMBEDDINGS:
                    needed = {*self._clicked, *self._ahead}
                    del self._embeddings[next(old for old in self._embeddings if old not in needed)]
                self._changed.notify_all()
