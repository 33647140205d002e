"""Frames from a photo, a folder, a video or a bag."""

import logging
from collections.abc import Callable, Container, Generator, Iterator
from contextlib import closing
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

from ism_perception.core.camera import Camera
from ism_perception.core.frame import Frame
from ism_perception.data.bags.frames import bag_frames, choose_topic
from ism_perception.data.bags.storage import Bag, is_bag
from ism_perception.data.folders import by_name, list_files, list_folders, name_of, single
from ism_perception.data.formats.kitti import read_calibration
from ism_perception.data.formats.native import folder_cameras
from ism_perception.data.images import IMAGE_SUFFIXES, Photo, list_images, read_image
from ism_perception.data.text import listing
from ism_perception.data.threads import read_ahead
from ism_perception.data.video import VIDEO_SUFFIXES, count_frames, video_frames
from ism_perception.errors import InputError

logger = logging.getLogger(__name__)

Stream = Callable[[], Generator[Frame, None, None]]
_PHOTO_FOLDERS = ("images", "image_2", "JPEGImages")


@dataclass(frozen=True)
class Frames:
    """Frames that are decoded ahead, on a thread. Each iteration starts again. `total` is their number, if known."""

    stream: Stream
    total: int | None

    def __iter__(self) -> Iterator[Frame]:
        return read_ahead(self.stream())


def open_frames(
    path: Path | str,
    *,
    camera: Camera | None = None,
    fps: float | None = None,
    topic: str | None = None,
    rectified: bool = False,
    only: Container[str] | None = None,
) -> Frames:
    """The frames of a photo, a folder of photos, a data set folder, a video or a bag.

    Frames have stamps if they form a sequence: in a video or a bag, or with `fps`, which replaces their own times.
    `camera` replaces the input's own calibration, and `rectified` says how to read that. Either applies only
    to frames of its size. `topic` chooses the camera in a bag. `only` keeps just the frames of those names.
    """
    path = Path(path)
    if not path.exists():
        raise InputError(f"{path}: no such file or folder")
    stream: Stream
    total: int | None
    some_fit = False
    if is_bag(path):
        bag = Bag(path)
        topic = choose_topic(bag, topic)
        stream, total = partial(bag_frames, bag, topic, rectified, calibrate=camera is None), bag.topics[topic].messages
    elif topic:
        raise InputError(f"{path}: a topic can be chosen only in a bag; leave out --topic")
    elif path.is_file() and path.suffix.lower() in VIDEO_SUFFIXES:
        stream, total = partial(video_frames, path), count_frames(path)
    else:
        # With a rate, a photo's time is its place among all of them.
        photos = [photo for photo in _list_photos(path) if only is None or fps or name_of(photo) in only]
        cameras = _cameras(path, rectified) if camera is None else lambda _: None
        stream, total = partial(_photo_frames, photos, cameras), len(photos)
        some_fit = camera is not None and any(camera.size in (None, Photo(photo).shape[::-1]) for photo in photos)
    finished = partial(_finish, stream, path, camera, fps, some_fit)
    return Frames(finished, total) if only is None else Frames(lambda: (f for f in finished() if f.name in only), None)


def _list_photos(path: Path) -> list[Path]:
    if not path.is_dir():
        if path.suffix.lower() not in IMAGE_SUFFIXES:
            known = listing([*sorted(IMAGE_SUFFIXES), *sorted(VIDEO_SUFFIXES), ".mcap", ".db3", ".bag"], 40)
            raise InputError(f"{path}: expected a photo, a video or a bag, with one of the extensions {known}")
        return [path]
    for folder in (*(path / name for name in _PHOTO_FOLDERS), path):
        if photos := list_images(folder):
            return [single(paths) for paths in by_name(photos).values()]
    inside = list_files(path, {*VIDEO_SUFFIXES, ".bag"}) or list_folders(path / "images") or list_folders(path)
    hint = f"; name one of {listing(str(entry.relative_to(path)) for entry in inside)} in it" if inside else ""
    raise InputError(f"{path}: expected photos in this folder or in its images/, got none{hint}")


def _cameras(folder: Path, rectified: bool) -> Callable[[str], Camera | None]:
    if kitti := by_name(list_files(folder / "calib", {".txt"})):
        return lambda name: read_calibration(single(kitti[name]))[0] if name in kitti else None
    return folder_cameras(folder, rectified=rectified)


def _photo_frames(paths: list[Path], cameras: Callable[[str], Camera | None]) -> Generator[Frame, None, None]:
    for path in paths:
        yield Frame(image=read_image(path), name=name_of(path), camera=cameras(name_of(path)))


def _finish(
    stream: Stream, path: Path, given: Camera | None, fps: float | None, some_fit: bool
) -> Generator[Frame, None, None]:
    """Apply the user's rate and camera. A camera that the user gives has to fit some of the frames."""
    warned = False
    with closing(stream()) as frames:
        for index, frame in enumerate(frames):
            camera = given or frame.camera
            if camera and camera.size and not camera.fits(frame.image):
                height, width = frame.image.shape[:2]
                misfit = f"{path}: the calibration is for {camera.size[0]}x{camera.size[1]}"
                misfit += f", and frame {frame.name} is {width}x{height}"
                if given and not some_fit:
                    raise InputError(f"{misfit}; give the calibration for that size")
                if not warned:
                    logger.warning("%s; frames of another size get no depth or position", misfit)
                camera, warned = None, True
            some_fit = True
            yield replace(frame, camera=camera, stamp=index / fps if fps else frame.stamp)
