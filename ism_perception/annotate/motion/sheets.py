"""Contact sheets of numbered objects, for picking out bad ones."""

from collections.abc import Iterator, Sequence
from pathlib import Path

import cv2
import numpy as np

from ism_perception.annotation import AnnotatedImage
from ism_perception.core.arrays import Array, outer_contour, region
from ism_perception.drawing import contact_sheet, crop_around, resized_to_fit

SHEETS = "sheets"
_TILE = 128, 112
_COLUMNS, _ROWS = 12, 8


def sheet_name(page: int) -> str:
    return f"{SHEETS}/objects-{page:02d}.jpg"


def object_tiles(annotated: AnnotatedImage) -> Iterator[Array]:
    """Each object's surroundings. Its outline is drawn after enlarging, so that it does not hide a small object."""
    image = annotated.frame.image
    for found in annotated.objects:
        figure = np.zeros(image.shape[:2], np.uint8)
        figure[region(found.box)][found.mask] = 255
        tile, mask = (resized_to_fit(crop_around(picture, found.box), _TILE) for picture in (image, figure))
        yield cv2.polylines(tile, [outer_contour(mask > 127).astype(np.int32)], True, (0, 255, 0))


def write_sheets(folder: Path, tiles: Sequence[Array], captions: Sequence[str]) -> None:
    (folder / SHEETS).mkdir()
    for page, start in enumerate(range(0, len(tiles), _COLUMNS * _ROWS), 1):
        shown = slice(start, start + _COLUMNS * _ROWS)
        sheet = contact_sheet(tiles[shown], captions[shown], tile_size=_TILE, columns=_COLUMNS)
        (folder / sheet_name(page)).write_bytes(cv2.imencode(".jpg", sheet)[1].tobytes())
