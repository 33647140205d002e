"""Photos: any common file to upright 8-bit BGR."""

import io
import logging
import re
import struct
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import cv2
import numpy as np
from PIL import ExifTags, Image, ImageFile, UnidentifiedImageError

from ism_perception.core.arrays import Array
from ism_perception.core.frame import MAX_PIXELS, check_frame_size
from ism_perception.data.contrast import Contrast
from ism_perception.data.folders import list_files
from ism_perception.errors import InputError

logger = logging.getLogger(__name__)

# HEIC cannot be decoded. It is listed so that such a photo gets a message instead of being passed over.
IMAGE_SUFFIXES = frozenset(
    {".jpg", ".jpeg", ".jfif", ".png", ".bmp", ".tif", ".tiff", ".webp", ".pgm", ".ppm", ".pbm", ".pnm", ".heic"}
)
_FORMATS = ("JPEG", "PNG", "BMP", "PPM", "TIFF", "WEBP")


def list_images(folder: Path, depth: int = 0) -> list[Path]:
    """The pictures in a folder, in natural order."""
    return list_files(folder, IMAGE_SUFFIXES, depth)


def read_image(path: Path | str, contrast: Contrast | None = None) -> Array:
    """(H, W, 3) uint8 BGR, turned as its EXIF tag says. The photos of one sequence share a `contrast`."""
    return _upright_bgr(Path(path), str(path), contrast)


def decode_picture(content: Path | bytes, source: str) -> tuple[Array, int]:
    """(H, W) grey or (H, W, 3) BGR with all their bits and no alpha, and the EXIF orientation still to be applied."""
    try:
        with open_picture(content, source) as picture:
            pixels, orientation = _pixels(picture, content), orientation_of(picture)
            # A phone's JPEG carries its preview or its gain map as a further picture.
            if picture.format != "MPO" and getattr(picture, "is_animated", False):
                logger.warning("%s: only the first of its pictures is read", source)
            return pixels, orientation
    except InputError:
        if not (jpeg := _bytes(content, source)).startswith(b"\xff\xd8"):
            raise
        # Some cameras leave out the end marker. Every pixel is there if what we put before it makes no difference.
        with (
            open_picture(jpeg + b"\xff\xd9", source) as picture,
            open_picture(jpeg + b"\x55" * 64 + b"\xff\xd9", source) as padded,
        ):
            pixels = _pixels(picture, jpeg)
            if np.array_equal(pixels, _pixels(padded, jpeg)):
                return pixels, orientation_of(picture)
        raise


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


def _upright_bgr(content: Path | bytes, source: str, contrast: Contrast | None = None) -> Array:
    pixels, orientation = decode_picture(content, source)
    pixels = upright((contrast or Contrast())(pixels), orientation)
    return cv2.cvtColor(pixels, cv2.COLOR_GRAY2BGR) if pixels.ndim == 2 else pixels


def _pixels(picture: Image.Image, content: Path | bytes) -> Array:
    if picture.mode in ("L", "F") or picture.mode.startswith("I"):
        return np.asarray(picture)
    # Pillow keeps only the top byte of 16-bit colour, and many cameras fill only the low bits.
    if isinstance(picture, ImageFile.ImageFile) and re.search(r";16[BLN]|, 65535\)", str(picture.tile)):
        picture.load()
        pixels = cv2.imdecode(np.frombuffer(_bytes(content, ""), np.uint8), cv2.IMREAD_UNCHANGED)
        if pixels is not None and pixels.shape[:2] == (picture.height, picture.width) and pixels.ndim == 3:
            return pixels[..., :3]
    return cv2.cvtColor(np.asarray(picture if picture.mode == "RGB" else picture.convert("RGBA")), cv2.COLOR_RGB2BGR)


def _bytes(content: Path | bytes, source: str) -> bytes:
    try:
        return content.read_bytes() if isinstance(content, Path) else content
    except OSError as error:
        raise InputError(f"{source}: {error.strerror}") from None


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
        return _upright_bgr(self.content or self.path, str(self.path))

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
