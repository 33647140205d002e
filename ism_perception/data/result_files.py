"""Results as one file: only the JSON records, or only a video."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from ism_perception.core.address import Source
from ism_perception.data.partial import partial_file
from ism_perception.data.progress import Recipe, Writer
from ism_perception.data.records import count_records, record_writer
from ism_perception.data.results import Overlay
from ism_perception.data.video_writer import VideoWriter, count_packets


@contextmanager
def write_result_records(
    out: Path | str, *, source: Source | None = None, overwrite: bool = False, recipe: Recipe | None = None
) -> Iterator[Writer]:
    """As `results.write_results`, for the folder's ``detections.jsonl`` alone."""
    with (
        partial_file(Path(out), source, recipe, overwrite, count_records) as (path, _, progress),
        record_writer(path, progress.done) as write,
        progress.writing(write) as writer,
    ):
        yield writer


@contextmanager
def write_result_video(
    out: Path | str,
    *,
    overlay: Overlay,
    source: Source | None = None,
    overwrite: bool = False,
    recipe: Recipe | None = None,
) -> Iterator[Writer]:
    """As `results.write_results`, for the overlays alone, as an MP4 with the input's times."""
    with (
        partial_file(Path(out), source, recipe, overwrite, count_packets) as (path, scratch, progress),
        VideoWriter(scratch / path.name if progress.done else path) as video,
    ):
        if progress.done:
            # An MP4 cannot be appended to, so a copy takes its place and stays open.
            video.copy(path, progress.done, progress.stamp)
            (scratch / path.name).replace(path)
        with progress.writing(lambda frame, scene: video.add(overlay(frame.image, scene), frame.stamp)) as writer:
            yield writer
