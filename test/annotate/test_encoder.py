import threading
from contextlib import closing
from pathlib import Path

import pytest

from ism_perception.annotate.sam import Prompt
from ism_perception.annotate.teaching import encoder as encoding
from ism_perception.errors import InputError


@pytest.fixture
def encoder(monkeypatch):
    """Its network never finishes the picture 'slow', and cannot read 'broken'."""

    class Network:
        def __init__(self, between_layers):
            self.between_layers = between_layers

        def encode(self, name):
            if name == "broken":
                raise InputError("broken picture")
            while name == "slow":
                begun.set()
                self.between_layers()
            return name

        def masks(self, embedding, prompt):
            return [embedding]

    begun = threading.Event()
    monkeypatch.setattr(encoding, "Sam", Network)
    monkeypatch.setattr(encoding, "read_image", str)
    with closing(encoding.Encoder()) as encoder:
        encoder.begun = begun
        yield encoder


def test_frames_are_encoded_ahead_and_a_clicked_one_goes_first(encoder):
    encoder.prepare([Path("next"), Path("slow"), Path("last")])
    assert encoder.begun.wait(30)
    assert encoder.ready(Path("next"))
    assert encoder.masks(Path("clicked"), Prompt()) == ["clicked"]
    assert not encoder.ready(Path("last"))


def test_memory_is_bounded_and_a_failure_reaches_the_click(encoder):
    with pytest.raises(InputError, match="broken picture"):
        encoder.masks(Path("broken"), Prompt())
    pictures = [Path(str(number)) for number in range(50)]
    assert [encoder.masks(picture, Prompt())[0] for picture in pictures] == list(map(str, pictures))
    assert sum(map(encoder.ready, pictures)) == encoding.MAX_EMBEDDINGS
