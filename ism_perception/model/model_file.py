"""The model file: a checked header, then arrays and JSON as compressed safetensors. See docs/model-file.md."""

import hashlib
import json
import struct
import sys
import textwrap
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import safetensors.numpy

from ism_perception.core.arrays import Array
from ism_perception.core.files import atomic_file
from ism_perception.errors import InputError
from ism_perception.model.model_json import from_tree, to_tree

if sys.version_info >= (3, 14):
    from compression import zstd
else:
    from backports import zstd

FORMAT = 2
MAX_BYTES = 2**30
"""The most that a file may hold, packed or unpacked."""
MAX_JSON_BYTES = 2**21

_HEADER = struct.Struct("<28sIQQ32s")
"""Signature, format, packed bytes, unpacked bytes, SHA-256."""
_SIGNATURE = struct.pack("<II", 0x184D2A50, _HEADER.size - 8) + b"ism_perception model"
"""Begins a Zstandard skippable frame, so that the zstd program unpacks a model file as it is."""
_JSON = "json"

Migration = Callable[[Any, int], Any]
"""From the JSON of a file and its format to the JSON of today's."""


def write(path: str | Path, value: object) -> None:
    """Store a dataclass atomically. Equal values give equal bytes, and what `read` would refuse is not written."""
    arrays: dict[str, Array] = {}
    text = json.dumps(to_tree(value, arrays), ensure_ascii=False, separators=(",", ":")).encode(errors="replace")
    content = safetensors.numpy.save(arrays | {_JSON: np.frombuffer(text, np.uint8)})
    packed = zstd.compress(content, level=15)
    try:
        _check_sizes(len(packed), len(content))
        _parse(content, type(value))
    except InputError as error:
        raise InputError(f"{path}: cannot store this model: {error}") from error
    fields = _SIGNATURE, FORMAT, len(packed), len(content)
    with atomic_file(path) as temporary:
        temporary.write_bytes(_HEADER.pack(*fields, _checksum(fields, packed)) + packed)


def read[Value](path: str | Path, cls: type[Value], migrate: Migration | None = None) -> Value:
    """Load a `cls` from a file that need not be trusted. Any fault in it is an `InputError` that names the file."""
    try:
        content, version = _unpack(Path(path))
    except OSError as error:
        raise InputError(f"{path}: cannot read the model ({error.strerror}); check the path") from error
    except InputError as error:
        raise InputError(f"{path}: {error}") from error
    try:
        return _parse(content, cls, version, migrate)
    except InputError as error:
        printable = "".join(letter if letter.isprintable() else " " for letter in str(error)[:1000])
        cause = textwrap.shorten(printable, 400)
        raise InputError(f"{path}: not a valid model ({cause}); train it again with `ism train`") from error


def _unpack(path: Path) -> tuple[bytes, int]:
    """The content and the format of a file whose header and checksum are right."""
    size = path.stat().st_size
    if not path.is_file():
        raise InputError("expected a model file, got a folder or a device; name the .ism file")
    with path.open("rb") as file:
        header = file.read(_HEADER.size)
        if not _SIGNATURE.startswith(header[: len(_SIGNATURE)]):
            raise InputError(
                f"expected a model from `ism train`, got another kind of file, which begins {header[:8]!r}"
            )
        if len(header) < _HEADER.size:
            raise InputError(f"the model is cut short at {size} bytes; copy it again")
        signature, version, packed_size, content_size, checksum = _HEADER.unpack(header)
        if version > FORMAT:
            raise InputError(f"expected model format {FORMAT}, got the newer format {version}; upgrade ism_perception")
        _check_sizes(packed_size, content_size)
        if size != (expected := _HEADER.size + packed_size):
            fault = "cut short" if size < expected else "too long"
            raise InputError(f"the model is {fault}: expected {expected} bytes, got {size}; copy it again")
        packed = file.read(packed_size)
    if version < 1 or checksum != _checksum((signature, version, packed_size, content_size), packed):
        raise InputError("the model is damaged or altered: its checksum does not match; copy it again")
    decompressor = zstd.ZstdDecompressor()
    try:
        content = decompressor.decompress(packed, max_length=content_size + 1)
    except zstd.ZstdError as error:
        raise InputError(f"the model cannot be unpacked ({error}); train it again with `ism train`") from error
    if len(content) != content_size or not decompressor.eof or decompressor.unused_data:
        raise InputError(f"the model does not unpack to the {content_size} bytes that it states; train it again")
    return content, version


def _check_sizes(packed: int, unpacked: int) -> None:
    """Refuse an oversized model, and a small file that would unpack into a huge one."""
    limit = min(MAX_BYTES, 2**26 + 100 * packed)
    if max(packed, unpacked) > limit:
        raise InputError(
            f"the model is too large: expected at most {limit} bytes, got {packed} that unpack to {unpacked}; "
            "train it on fewer photos"
        )


def _checksum(fields: tuple[bytes, int, int, int], packed: bytes) -> bytes:
    """SHA-256 of the whole file with zeros in the checksum's own place."""
    digest = hashlib.sha256(_HEADER.pack(*fields, b""))
    digest.update(packed)
    return digest.digest()


def _parse[Value](content: bytes, cls: type[Value], version: int = FORMAT, migrate: Migration | None = None) -> Value:
    if int.from_bytes(content[:8], "little") > MAX_JSON_BYTES:
        raise InputError(f"expected an index of arrays of at most {MAX_JSON_BYTES} bytes")
    try:
        arrays = safetensors.numpy.load(content)
        text = arrays.pop(_JSON).tobytes()
        if len(text) > MAX_JSON_BYTES:
            raise ValueError(f"more than {MAX_JSON_BYTES} bytes of JSON")
        tree = json.loads(text.decode())
        json.dumps(tree, ensure_ascii=False).encode()  # Refuses escapes that stand for no character.
    except (safetensors.SafetensorError, KeyError, ValueError, TypeError, RecursionError) as error:
        raise InputError(f"expected arrays and JSON, got {type(error).__name__}: {error}") from error
    for name, array in arrays.items():
        if array.dtype.kind not in "biuf" or (array.dtype == bool and array.view(np.uint8).max(initial=0) > 1):
            raise InputError(f"expected real numbers or booleans in array {name!r}")
    value = from_tree(migrate(tree, version) if migrate else tree, cls, arrays, cls.__name__)
    if arrays:
        raise InputError(f"expected a field for every array, got {len(arrays)} arrays without one")
    return value
