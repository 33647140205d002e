"""The file of `ism check`'s contact sheet. It is tagged, so that it never counts as a photo of the set beside it."""

from contextlib import suppress
from pathlib import Path

from PIL import ExifTags, Image

from ism_perception.core.arrays import Array
from ism_perception.core.files import atomic_file
from ism_perception.data.images import open_picture
from ism_perception.errors import InputError

_TAG = "ism check"


def write_sheet(path: Path, picture: Array) -> None:
    """Write (H, W, 3) BGR as JPEG or PNG."""
    tags = Image.Exif()
    tags[ExifTags.Base.Software] = _TAG
    with atomic_file(path) as staged:
        kind = "PNG" if path.suffix.lower() == ".png" else "JPEG"
        Image.fromarray(picture[..., ::-1]).save(staged, kind, quality=95, exif=tags)


def is_sheet(path: Path) -> bool:
    """Whether `write_sheet` wrote this picture."""
    with suppress(InputError), open_picture(path, str(path)) as picture:
        return "exif" in picture.info and picture.getexif().get(ExifTags.Base.Software) == _TAG
    return False
