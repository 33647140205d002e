"""Photos: any common file to upright 8-bit BGR."""

import io
import struct
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import cv2
import numpy as np
from PIL import ExifTags, Image, UnidentifiedImageError

from ism_perception.core.arrays import Array
from ism_perception.core.frame import MAX_PIXELS, check_frame_size
from ism_perception.data.folders import list_files
from ism_perception.errors import InputError

# HEIC cannot be decoded. It is listed so that such a photo gets a message instead of being passed over.
IMAGE_SUFFIXES = frozenset(
    {".jpg", ".jpeg", ".jfif", ".png", ".bmp", ".tif", ".tiff", ".webp", ".pgm", ".ppm", ".pbm", ".pnm", ".heic"}
)
_FORMATS = ("JPEG", "PNG", "BMP", "PPM", "TIFF", "WEBP")


def list_images(folder: Path, depth: int = 0) -> list[Path]:
    """The pictures in a folder, in natural order."""
    return list_files(folder, IMAGE_SUFFIXES, depth)


def read_image(path: Path | str) -> Array:
    """(H, W, 3) BGR, turned as its EXIF tag says."""
    with open_picture(Path(path), str(path)) as picture:
        return upright(to_bgr(picture), orientation_of(picture))


@contextmanager
def open_picture(content: Path | bytes, source: str) -> Iterator[Image.Image]:
    """A picture whose header is read and checked. Errors in decoding it become an `InputError` that names `source`."""
    try:
        with Image.open(content if isinstance(content, Path) else io.BytesIO(content), formats=_FORMATS) as picture:
            check_frame_size(picture.width, picture.height, source)
            yield picture
    except InputError:
        raise
    except UnidentifiedImageError:
        raise InputError(
            f"{source}: expected a JPEG, PNG, BMP, PNM, TIFF or WebP picture, got something else or a broken one"
        ) from None
    except (Image.DecompressionBombError, Image.DecompressionBombWarning):
        raise InputError(f"{source}: expected a frame of at most {MAX_PIXELS} pixels, got a larger one") from None
    except (OSError, SyntaxError, ValueError, struct.error, UserWarning) as error:
        cause = getattr(error, "strerror", None) or f"the picture is broken or cut short: {error}"
        raise InputError(f"{source}: {cause}") from None


def to_bgr(picture: Image.Image) -> Array:
    """(H, W, 3) BGR as stored. Alpha is dropped."""
    if picture.mode == "F":
        raise ValueError("its pixels are floating-point, as in a depth map")
    if picture.mode == "L" or picture.mode.startswith("I"):
        return cv2.cvtColor(to_8_bits(np.asarray(picture)), cv2.COLOR_GRAY2BGR)
    return cv2.cvtColor(np.asarray(picture if picture.mode == "RGB" else picture.convert("RGBA")), cv2.COLOR_RGB2BGR)


def to_8_bits(values: Array) -> Array:
    """The top 8 of the 10, 12, 14 or 16 bits in use: many cameras fill only the low bits of a 16-bit pixel."""
    if values.dtype == np.uint8:
        return values
    spare = max(int(values.max()).bit_length() - 8, 0)
    return (values >> (spare + spare % 2)).astype(np.uint8)


def orientation_of(picture: Image.Image) -> int:
    """The EXIF orientation that is still to be applied, from 1 to 8. Pillow turns a TIFF by itself."""
    tagged = picture.format != "TIFF" and "exif" in picture.info
    orientation = picture.getexif().get(ExifTags.Base.Orientation) if tagged else None
    return int(orientation) if orientation is not None and orientation in range(1, 9) else 1


def upright(array: Array, orientation: int) -> Array:
    """Apply an EXIF orientation to the first two axes."""
    if orientation >= 5:
        array = array.swapaxes(0, 1)
    rows, columns = ((1, 1), (1, -1), (-1, -1), (-1, 1))[(orientation - 1) % 4]
    return np.ascontiguousarray(array[::rows, ::columns])


@dataclass(frozen=True)
class Photo:
    """An annotated photo, whose size can be had without decoding it. `content` is set if it is embedded in `path`."""

    path: Path
    content: bytes | None = None

    @cached_property
    def _header(self) -> tuple[tuple[int, int], int]:
        with open_picture(self.content or self.path, str(self.path)) as picture:
            return (picture.height, picture.width), orientation_of(picture)

    @property
    def shape(self) -> tuple[int, int]:
        """(H, W) when upright."""
        (height, width), orientation = self._header
        return (width, height) if orientation >= 5 else (height, width)

    def read(self) -> Array:
        """(H, W, 3) upright BGR."""
        with open_picture(self.content or self.path, str(self.path)) as picture:
            return upright(to_bgr(picture), self._header[1])

    def orientation_for(self, shape: tuple[int, ...], source: Path) -> int:
        """How to turn an annotation of this shape onto the photo: some tools ignore the EXIF tag."""
        if shape[:2] == self.shape:
            return 1
        if shape[:2] == self._header[0]:
            return self._header[1]
        raise InputError(
            f"{source}: expected the size of {self.path.name}, {self.shape[1]}x{self.shape[0]}, "
            f"got {shape[1]}x{shape[0]}; export the annotation at the photo's size"
        )

    def align(self, annotation: Array, source: Path) -> Array:
        """An annotation image, lined up with the upright photo."""
        return upright(annotation, self.orientation_for(annotation.shape, source))
