"""Writing a native data set folder."""

import json
from collections.abc import Iterable
from pathlib import Path

from ism_perception.annotation import AnnotatedImage
from ism_perception.core.files import atomic_folder
from ism_perception.data.flatten import Flattener
from ism_perception.data.output_folder import NativeFolder


def write_dataset(folder: Path | str, images: Iterable[AnnotatedImage], *, overwrite: bool = False) -> int:
    """Write a data set whole or not at all, and return the number of photos. `overwrite` replaces a data set only."""
    with atomic_folder(folder, replace=overwrite and (Path(folder) / "images").is_dir()) as staged:
        return write_into(staged, images)


def write_into(folder: Path, images: Iterable[AnnotatedImage]) -> int:
    """Add a data set's files to an existing folder, and return the number of photos."""
    output, flatten, count = NativeFolder(folder), Flattener(), 0
    for annotated in images:
        name = annotated.frame.name
        instances, channels, details = flatten(annotated)
        output.add_photo(annotated.frame)
        output.add_instances(name, instances)
        output.add_file("objects", name, ".json", json.dumps(details).encode())
        for channel, values in channels.items():
            output.add_channel(channel, name, values)
        count += 1
    output.finish(flatten.labels)
    return count
