"""Frames from a photo or a folder of photos."""

import logging
from collections.abc import Callable, Container, Generator
from contextlib import suppress
from functools import cache
from pathlib import Path

from ism_perception.core.camera import Camera
from ism_perception.core.frame import Frame
from ism_perception.data.contrast import Contrast
from ism_perception.data.folders import by_name, file_name, list_files, list_folders, name_of, single
from ism_perception.data.formats.kitti import read_calibration
from ism_perception.data.formats.native import folder_cameras
from ism_perception.data.images import IMAGE_SUFFIXES, Photo, list_images, read_image
from ism_perception.data.skipped import Skipped
from ism_perception.data.text import listing
from ism_perception.data.video import VIDEO_SUFFIXES
from ism_perception.errors import InputError

logger = logging.getLogger(__name__)

Cameras = Callable[[str], Camera | None]
PHOTO_FOLDERS = ("images", "image_2", "JPEGImages")
_BAG_SUFFIXES = (".mcap", ".db3", ".bag")
_UNREAD_PICTURES = ".gif .avif .heif .jp2 .jxl .exr .dng .cr2 .cr3 .nef .arw .raf .orf .rw2".split()  # noqa: SIM905


def list_photos(path: Path) -> list[Path]:
    """The photo, or those in the folder or in its ``images/``. Pictures and recordings beside them are named."""
    if not path.is_dir():
        if path.suffix.lower() not in IMAGE_SUFFIXES:
            known = listing([*sorted(IMAGE_SUFFIXES), *sorted(VIDEO_SUFFIXES), *_BAG_SUFFIXES], 60)
            raise InputError(f"{path}: expected a photo, a video or a bag, with one of the extensions {known}")
        return [path]
    for folder in (*(path / name for name in PHOTO_FOLDERS), path):
        if photos := list_images(folder):
            others = list_files(folder, {*_UNREAD_PICTURES, *VIDEO_SUFFIXES, *_BAG_SUFFIXES})
            others += sorted({photo.parent for photo in list_images(folder, 3)} - {folder})
            others += list_images(path) if folder != path else []
            if others:
                names = listing(entry.relative_to(path) for entry in others)
                logger.warning("%s: only the photos in this folder are read, and not %s", folder, names)
            return [single(paths) for paths in by_name(photos).values()]
    inside = list_files(path, {*VIDEO_SUFFIXES, ".bag"}) or list_folders(path / "images") or list_folders(path)
    hint = f"; name one of {listing(str(entry.relative_to(path)) for entry in inside)} in it" if inside else ""
    raise InputError(f"{path}: expected photos in this folder or in its images/, got none{hint}")


def any_fits(camera: Camera, paths: list[Path]) -> bool:
    """Whether one of the photos has the camera's size."""
    for path in paths:
        with suppress(InputError):
            if camera.size in (None, Photo(path).shape[::-1]):
                return True
    return False


def photo_cameras(folder: Path, rectified: bool) -> Cameras:
    """Looks up a photo's calibration in a data set's folder. One that cannot be used is named, once."""
    kitti = by_name(list_files(folder / "calib", {".txt"}))
    native = folder_cameras(folder, rectified=rectified)
    warn = cache(lambda text: logger.warning("%s; its frames get no depth or position", text))

    def camera(name: str) -> Camera | None:
        try:
            return read_calibration(single(kitti[name]))[0] if name in kitti else native(name)
        except InputError as error:
            warn(str(error))
            return None

    return camera


def photo_frames(
    paths: list[Path], cameras: Cameras | None, fps: float | None, only: Container[str] | None
) -> Generator[Frame, None, None]:
    """The photos that can be read. With `fps` they are a sequence, in which a bad photo keeps its place."""
    contrast, skipped, count = Contrast() if fps else None, Skipped(), 0
    for index, path in enumerate(paths):
        if only is not None and name_of(path) not in only:
            continue
        try:
            name, image = file_name(name_of(path)), read_image(path, contrast)
        except InputError as error:
            skipped.add(error, count)
        else:
            yield Frame(image=image, name=name, stamp=index / fps if fps else None, camera=cameras and cameras(name))
        count += 1
    skipped.report(count)
