import hashlib
import json
import os
import pickle
import struct
import tracemalloc
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
import pytest
import safetensors.numpy
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra import numpy as hnp

from ism_perception.core.arrays import Array
from ism_perception.errors import InputError
from ism_perception.model import model_file
from ism_perception.model.model_file import zstd

quick = settings(derandomize=True, deadline=None, max_examples=100, database=None)


@dataclass(frozen=True)
class Stored:
    values: Array
    name: str = "car"
    info: dict[str, Any] = field(default_factory=dict)

    def __post_init__(self):
        if self.name.startswith("bad"):
            raise InputError(f"expected a good name, got {self.name}")


@pytest.fixture(scope="module")
def path(tmp_path_factory):
    return tmp_path_factory.mktemp("models") / "my modèl.ism"


@pytest.fixture(scope="module")
def sound(path):
    model_file.write(path, Stored(np.arange(50.0)))
    return path.read_bytes()


def sealed(content, *, version=1, packed=None, size=None):
    """A file with a right checksum, built from docs/model-file.md alone."""
    packed = zstd.compress(content) if packed is None else packed
    header = b"P*M\x18H\0\0\0ism_perception model"
    header += struct.pack("<IQQ", version, len(packed), len(content) if size is None else size)
    return header + hashlib.sha256(header + bytes(32) + packed).digest() + packed


def content_of(text=None, **arrays):
    text = text or json.dumps({"$class": "Stored", "values": {"$array": "a"}})
    return safetensors.numpy.save({"json": np.frombuffer(text.encode(), np.uint8), "a": np.ones(2)} | arrays)


def refusal(path, data=None):
    if data is not None:
        path.write_bytes(data)
    with pytest.raises(InputError) as caught:
        model_file.read(path, Stored)
    message = str(caught.value)
    assert message.startswith(f"{path}: ")
    assert message.isprintable() and len(message) < 700
    return message


@quick
@given(
    hnp.arrays(
        st.sampled_from(["?", "u1", "i1", "u2", "i2", "i4", "i8", "f2", "f4", "f8"]),
        hnp.array_shapes(min_dims=0, min_side=0),
    ),
    st.text().filter(lambda name: not name.startswith("bad")),
)
def test_values_come_back_in_the_one_layout_that_kernels_are_compiled_for(path, values, name):
    model_file.write(path, Stored(values.T, name))
    loaded = model_file.read(path, Stored)
    np.testing.assert_array_equal(loaded.values, values.T, strict=True)
    assert loaded.values.flags.c_contiguous and loaded.values.flags.writeable and loaded.values.flags.aligned
    assert loaded.name == name


def test_the_documented_layout_opens(path):
    path.write_bytes(sealed(content_of()))
    assert model_file.read(path, Stored).values.tolist() == [1, 1]


def test_a_file_is_compressed_repeatable_and_plain_zstandard(path):
    model_file.write(path, Stored(np.tile(np.arange(100), 1000), info={"b": 1, "a": [None]}))
    first = path.read_bytes()
    model_file.write(path, model_file.read(path, Stored))
    assert path.read_bytes() == first
    assert len(first) < 2000
    assert safetensors.numpy.load(zstd.decompress(first))["0"].shape == (100_000,)


def test_every_cut_is_named(path, sound):
    for length in range(len(sound)):
        assert "cut short" in refusal(path, sound[:length])


def test_every_altered_byte_is_refused(path, sound):
    for index in range(len(sound)):
        message = refusal(path, sound[:index] + bytes([sound[index] ^ 1]) + sound[index + 1 :])
        assert index < 48 or "checksum" in message


def test_a_newer_format_asks_for_an_upgrade(path):
    assert "format 3; upgrade" in refusal(path, sealed(content_of(), version=3))


def test_a_pickle_is_not_run(path, tmp_path):
    class Payload:
        def __reduce__(self):
            return os.mkdir, (str(tmp_path / "ran"),)

    assert "another kind of file" in refusal(path, pickle.dumps(Payload()))
    assert "not a valid model" in refusal(path, sealed(pickle.dumps(Payload())))
    assert not (tmp_path / "ran").exists()


def test_what_is_no_file_is_refused_without_waiting(tmp_path):
    os.mkfifo(tmp_path / "pipe")
    assert "device" in refusal(tmp_path / "pipe")
    assert "folder" in refusal(tmp_path)
    assert "No such file" in refusal(tmp_path / "absent.ism")


def test_oversized_files_and_bombs_are_refused_before_they_take_memory(path, sound):
    bomb = zstd.compress(bytes(2**27), level=1)
    tracemalloc.start()
    try:
        assert "too large" in refusal(path, sealed(b"", packed=bomb, size=2**27))
        assert "does not unpack" in refusal(path, sealed(b"", packed=bomb, size=1000))
        path.write_bytes(sound)
        os.truncate(path, 2**33)
        assert "too long" in refusal(path)
        assert tracemalloc.get_traced_memory()[1] < 2**20
    finally:
        tracemalloc.stop()


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (content_of("[" * 100_000), "RecursionError"),
        (content_of(" " * 2**22), "bytes of JSON"),
        (content_of('"\\ud800"'), "UnicodeEncodeError"),
        (content_of("[]"), "expected Stored"),
        (content_of(spare=np.ones(1)), "a field for every array"),
        (content_of(a=np.array([2], np.uint8).view(bool)), "booleans"),
        (content_of().replace(b'"F64","shape":[2]', b'"BF16","shape":[8]').replace(b"} ", b"}"), "arrays and JSON"),
        (content_of().replace(b'"shape":[2]', b'"shape":[9]'), "arrays and JSON"),
        (safetensors.numpy.save({"a": np.ones(1)}), "json"),
        (content_of('{"$class":"","values":{"$array":"a"},"name":"bad\\n\\u001b[2J"}'), "expected a good name"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_wrong_content_behind_a_right_checksum_is_named(path, content, cause):
    assert cause in refusal(path, sealed(content))


@quick
@given(st.data())
def test_any_edit_behind_a_right_checksum_loads_or_is_refused(path, data):
    content = content_of()
    start = data.draw(st.integers(0, len(content)))
    edit = data.draw(st.binary(min_size=1, max_size=4) | st.sampled_from([b"9", b"-", b'"', b"[", b"U"]))
    path.write_bytes(sealed(content[:start] + edit + content[start + len(edit) :]))
    try:
        assert isinstance(model_file.read(path, Stored).values, np.ndarray)
    except InputError:
        refusal(path)


@quick
@given(st.binary(max_size=40))
def test_bytes_that_are_not_zstandard_are_refused(path, packed):
    refusal(path, sealed(b"content", packed=packed))


def test_a_value_that_could_not_be_read_back_leaves_the_old_file(path, sound):
    path.write_bytes(sound)
    with pytest.raises(InputError, match=r"cannot store.*Stored\.values: expected array"):
        model_file.write(path, Stored([1, 2]))
    assert path.read_bytes() == sound


def test_a_full_disk_leaves_the_old_file(path, sound, monkeypatch):
    def fill(file, data):
        file.touch()
        raise OSError(28, "No space left on device")

    path.write_bytes(sound)
    monkeypatch.setattr(Path, "write_bytes", fill)
    with pytest.raises(OSError, match=r"disk is full.*my modèl\.ism"):
        model_file.write(path, Stored(np.ones(1)))
    assert path.read_bytes() == sound
    assert list(path.parent.iterdir()) == [path]
