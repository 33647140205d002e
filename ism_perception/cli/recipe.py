"""What makes two runs the same, so that one may go on from the other."""

import hashlib
import json
from collections.abc import Container, Mapping, Sequence
from pathlib import Path
from typing import Any

from ism_perception import __version__
from ism_perception.core.address import Address
from ism_perception.data.depth import DEPTH_SUFFIXES
from ism_perception.data.folders import list_files, list_folders
from ism_perception.data.images import IMAGE_SUFFIXES
from ism_perception.data.output_folder import checksum
from ism_perception.data.photos import PHOTO_FOLDERS

_MAX_READ = 2**26
"""Bytes. A larger file is known by its size and its time."""
_INPUT_FOLDERS = (*PHOTO_FOLDERS, "calib", "camera_info")
_SUFFIXES = {*IMAGE_SUFFIXES, *DEPTH_SUFFIXES, ".yaml", ".yml", ".mcap", ".db3", ".zstd"}
"""Of the files in an input folder that count. A log or a note may be saved beside them."""


def settings_of(parameters: Mapping[str, Any], out: Path, free: Container[str]) -> dict[str, Any]:
    """A command's parameters but the `free` ones as JSON values, with files known by their content."""
    names = {"models": "MODEL", "source": "INPUT"}
    return {"version": __version__} | {
        names.get(name, f"--{name.replace('_', '-')}"): _identity(value, out)
        for name, value in parameters.items()
        if name not in free
    }


def models_named(models: Sequence[str]) -> list[Any]:
    """The files and the classes in MODEL arguments, which may be FILE:CLASS."""
    return [Path(model) if Path(model).exists() else [*map(Path, model.rsplit(":", 1))] for model in models]


def _identity(value: Any, out: Path) -> Any:
    if isinstance(value, list | tuple):
        return [_identity(each, out) for each in value]
    if isinstance(value, Path) and value.is_dir():
        folders = [value, *(folder for folder in list_folders(value) if folder.name in _INPUT_FOLDERS)]
        files = [file for folder in folders for file in list_files(folder, _SUFFIXES) if not _is_output(file, out)]
        listed = [(file.name, file.stat().st_size, file.stat().st_mtime_ns) for file in files if file.exists()]
        return hashlib.sha256(json.dumps(listed).encode()).hexdigest()
    if isinstance(value, Path) and value.is_file():
        status = value.stat()
        return [status.st_size, checksum(value) if status.st_size <= _MAX_READ else status.st_mtime_ns]
    return str(value) if isinstance(value, Path | Address) else value


def _is_output(file: Path, out: Path) -> bool:
    return file.name in (out.name, f"{out.stem}.partial{out.suffix}")
