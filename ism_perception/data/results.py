"""The result folder."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

import cv2
import numpy as np
from PIL import Image

from ism_perception.annotation import DEPTH, PARTS
from ism_perception.core.address import Source
from ism_perception.core.arrays import Array
from ism_perception.core.frame import Frame
from ism_perception.core.scene import Scene
from ism_perception.data.folders import file_name, list_folders
from ism_perception.data.formats.native import CHANNELS, CLASSES
from ism_perception.data.label_images import read_depth, read_instances, read_labels, read_values
from ism_perception.data.output_folder import NativeFolder, millimetres
from ism_perception.data.partial import partial_folder
from ism_perception.data.progress import Recipe, Writer
from ism_perception.data.records import DETECTIONS, read_records, record_detection, record_writer
from ism_perception.data.text import expecting, read_names

RELATIVE_DEPTH = "relative_depth"
RELATIVE_DEPTH_ZERO = 32_768
Overlay = Callable[[Array, Scene], Array]


@contextmanager
def write_results(
    out: Path | str,
    *,
    source: Source | None = None,
    keep_images: bool = False,
    overwrite: bool = False,
    overlay: Overlay | None = None,
    recipe: Recipe | None = None,
) -> Iterator[Writer]:
    """Yield ``write(frame, scene)``. The results are marked as partial until the block ends without an error.

    Files are made on another thread, `overlay` included, so the caller must not change what it has passed.

    Args:
        out: The folder.
        source: The input, which is recorded and never replaced.
        keep_images: Whether to add the frames and their calibration.
        overwrite: Whether to replace an earlier result that cannot be made again.
        overlay: Draws a scene on its (H, W, 3) image.
        recipe: With it, a run goes on from an interrupted one of the same recipe, after ``write.done`` frames.
    """
    with partial_folder(Path(out), source, recipe, overwrite) as folder:
        progress = folder.progress
        output = NativeFolder(folder.path, replace=progress.continues)

        def record_files() -> None:
            folder.record(output.written)
            output.written.clear()

        def write(frame: Frame, scene: Scene) -> None:
            try:
                _add_images(output, frame, scene)
                if overlay:
                    _add_overlay(output, frame.name, overlay(frame.image, scene))
                if keep_images:
                    output.add_photo(frame)
                if not progress.done:
                    labels = {name: names for name, names in scene.channel_labels.items() if name in scene.channels}
                    output.add_labels({**labels, PARTS: scene.part_names})
            finally:
                record_files()
            # The line comes last, so a frame that has one is whole.
            add_record(frame, scene)

        try:
            with (
                record_writer(folder.path / DETECTIONS, progress.done) as add_record,
                progress.writing(write) as writer,
            ):
                yield writer
            output.finish({})
        finally:
            output.written.append(folder.path / DETECTIONS)
            record_files()


def _add_images(output: NativeFolder, frame: Frame, scene: Scene) -> None:
    output.add_instances(frame.name, scene.instances)
    for channel, values in {**scene.channels, PARTS: scene.parts}.items():
        output.add_channel(channel, frame.name, values)
    if frame.camera:
        output.add_channel(DEPTH, frame.name, scene.depth)
    elif (relative := millimetres(scene.relative_depth, RELATIVE_DEPTH_ZERO)).any():
        output.add_picture(RELATIVE_DEPTH, frame.name, relative)


def _add_overlay(output: NativeFolder, name: str, picture: Array) -> None:
    # Pillow's encoder is twice as fast as OpenCV 4.6's, and lets other threads run if it has a real file.
    # It takes four bytes a pixel without a copy.
    pixels = cv2.cvtColor(picture, cv2.COLOR_BGR2RGBA)
    with output.create("overlays", name, ".jpg") as file:
        Image.frombuffer("RGBX", pixels.shape[1::-1], pixels.data, "raw", "RGBX", 0, 1).save(file, "JPEG", quality=90)


def read_results(folder: Path | str) -> Iterator[tuple[str, float | None, Scene]]:
    """Each frame's name, stamp and scene. `records.read_records` is much faster where no image is needed."""
    folder = Path(folder)
    for record in read_records(folder):
        with expecting(folder / DETECTIONS, f"the detections of frame {record['frame']!r}"):
            name, detections = file_name(record["frame"]), tuple(map(record_detection, record["detections"]))
        instances = read_instances(folder / "instances" / f"{name}.png")[0]
        part_names = tuple(read_names(folder / CLASSES))
        depth, relative = (
            read_depth(path, check_unit=False) if path.exists() else np.full(instances.shape, np.nan, np.float32)
            for path in (folder / kind / f"{name}.png" for kind in (DEPTH, RELATIVE_DEPTH))
        )
        scene = Scene(
            detections=detections,
            instances=instances,
            parts=read_labels(folder / PARTS / f"{name}.png", len(part_names)),
            part_names=part_names,
            depth=depth,
            relative_depth=relative - np.float32(RELATIVE_DEPTH_ZERO / 1000),
        )
        for place in list_folders(folder / CHANNELS):
            if (place / CLASSES).exists():
                scene.channel_labels[place.name] = names = tuple(read_names(place / CLASSES))
                scene.channels[place.name] = read_labels(place / f"{name}.png", len(names))
            else:
                scene.channels[place.name] = read_values(place / f"{name}.npz", instances.size)
        yield name, record.get("stamp"), scene
