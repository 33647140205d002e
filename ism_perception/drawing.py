"""Pictures for people: overlays, coloured depth and contact sheets. Images and colours are 8-bit BGR."""

import colorsys
import math
import re
import unicodedata
import zlib
from collections.abc import Iterable, Sequence
from functools import lru_cache

import cv2
import numpy as np
from PIL import Image, ImageDraw, ImageFont

from ism_perception.annotation import BACKGROUND, PARTS, AnnotatedImage, LabelSets
from ism_perception.core.arrays import Array, Box, box_intersections, region
from ism_perception.core.scene import Detection, Landmarks, Scene

Colour = tuple[int, int, int]

WHITE, INK, PAPER = (255, 255, 255), (28, 24, 22), (40, 36, 34)
OPACITY = 0.5
_PALETTE = [
    tuple(reversed(bytes.fromhex(rgb)))
    for rgb in (
        *("3987f5", "ff8a1f", "ffe433", "2ee6d6", "b45cff", "ff2d55", "46d160", "ff8fd0", "a8e63a", "9c6b3c"),
        *("a9c7ff", "0f8f7f", "ffc9a0", "5b3fd1", "c2178a", "8f9a1c", "c4ffd6", "a32020", "e3c4ff", "14607f"),
    )
]
_CAR_PARTS = ("body", "bumper", "light", "window", "wheel", "plate")
_SHIFT = 4  # OpenCV draws at 1/16 pixel


def part_colours(part_names: Sequence[str]) -> Array:
    """(N, 3) uint8, a colour for each name. The first name is the background, and is black.

    A name keeps its colour from one list to another, unless another name has taken it. Their order is no matter.
    """
    return _part_colours(tuple(part_names))[: len(part_names)].copy()


def identity_colour(number: int) -> Colour:
    """A light colour for a track or an instance. Neighbouring numbers differ clearly."""
    red, green, blue = colorsys.hsv_to_rgb((0.72 + int(number) * 0.381966) % 1, 0.55, 255)
    return int(blue), int(green), int(red)


def overlay(image: Array, scene: Scene) -> Array:
    """A copy of `image` with each detection's parts, outline, landmarks, track, score and distance."""
    picture, colours, unit = image.copy(), _part_colours(scene.part_names), stroke_unit(image)
    for detection in scene.detections:
        inside = region(detection.box)
        _tint(picture[inside], scene.instances[inside] == detection.id, scene.parts[inside], colours)
    for detection in reversed(scene.detections):
        _draw_landmarks(picture, detection.landmarks, _colour_of(detection), unit)
    _draw_captions(picture, scene.detections, unit)
    return picture


def overlay_annotation(annotated: AnnotatedImage) -> Array:
    """A copy of the photo with its objects' parts and contours, or their boxes. Ignored pixels are greyed."""
    picture = annotated.frame.image.copy()
    thickness = round(1.5 * stroke_unit(picture))
    if annotated.ignore is not None:
        picture[annotated.ignore] = picture[annotated.ignore] // 4 + 96
    for item in annotated.objects:
        view, colour, parts = picture[region(item.box)], identity_colour(item.id), item.channels.get(PARTS)
        if isinstance(parts, LabelSets):
            shown = np.zeros(256, bool)
            shown[: len(parts.sets)] = [bool(names) for names in parts.sets]
            where = shown[parts.values] if item.mask is None else shown[parts.values] & item.mask
            _tint(view, where, parts.values, _set_colours(parts.sets))
        elif item.mask is not None:
            _tint(view, item.mask, np.zeros(item.mask.shape, np.uint8), np.full((256, 3), colour, np.uint8))
        shape = np.ones(view.shape[:2], np.uint8) if item.mask is None else item.mask.astype(np.uint8)
        contours = cv2.findContours(shape, cv2.RETR_LIST, cv2.CHAIN_APPROX_SIMPLE, offset=item.box[:2])[0]
        cv2.polylines(picture, contours, True, colour, thickness, cv2.LINE_AA)
    return picture


def colour_depth(depth: Array, span: tuple[float, float] | None = None, background: Array | None = None) -> Array:
    """(H, W) metres as colours, from red at the near end of `span` to blue at the far end.

    `span` defaults to nearly all of the values. Where depth is NaN, the picture is a dimmed `background`, or black.
    """
    picture = np.zeros((*depth.shape, 3), np.uint8) if background is None else background // 2
    known = np.isfinite(depth)
    if known.any():
        values = depth[known]
        near, far = span or np.percentile(values, (1, 99))
        nearness = np.clip((far - values) / max(far - near, 1e-6), 0, 1)
        levels = (20 + 215 * nearness[:, None]).astype(np.uint8)
        picture[known] = cv2.applyColorMap(levels, cv2.COLORMAP_TURBO)[:, 0]
    return picture


def label(image: Array, text: str, corner: tuple[int, int], colour: Colour = WHITE, size: int = 13) -> None:
    """Write dark `text`, `size` pixels tall, on a plate of `colour` whose top left is `corner`, kept in the image."""
    plate = _plate(text, size, colour, INK)
    _paste(image, plate, _kept_inside(image, plate, *corner))


def crop_around(image: Array, box: Box, margin: float = 0.15) -> Array:
    """A view of `box` with `margin` of its longer side around it."""
    pad = round(margin * max(box[2] - box[0], box[3] - box[1]))
    return image[max(box[1] - pad, 0) : box[3] + pad, max(box[0] - pad, 0) : box[2] + pad]


def resized_to_fit(image: Array, size: tuple[int, int]) -> Array:
    """`image` at the largest size that fits into (width, height), in its own proportions."""
    scale = min(size[0] / image.shape[1], size[1] / image.shape[0])
    fitted = max(round(image.shape[1] * scale), 1), max(round(image.shape[0] * scale), 1)
    return cv2.resize(image, fitted, interpolation=cv2.INTER_AREA if scale < 1 else cv2.INTER_LINEAR)


def contact_sheet(
    tiles: Iterable[Array],
    captions: Iterable[str],
    *,
    tile_size: tuple[int, int] = (240, 180),
    columns: int | None = None,
) -> Array:
    """A grid of pictures, each fitted into (width, height) `tile_size` above its caption. About square by default."""
    (width, height), gap, line = tile_size, 6, 22
    fitted = [resized_to_fit(tile, tile_size) for tile in tiles]
    columns = columns or max(math.ceil(math.sqrt(len(fitted))), 1)
    rows = max(math.ceil(len(fitted) / columns), 1)
    sheet = np.full((rows * (height + line + gap) + gap, columns * (width + gap) + gap, 3), PAPER, np.uint8)
    for index, (tile, caption) in enumerate(zip(fitted, captions, strict=True)):
        x, y = gap + index % columns * (width + gap), gap + index // columns * (height + line + gap)
        cell = sheet[y : y + height + line, x : x + width]
        _paste(cell, tile, ((width - tile.shape[1]) // 2, height - tile.shape[0]))
        text = _plate(_shortened(caption, width - 10, 12), 12, PAPER, WHITE)
        _paste(cell, text, (max(width - text.shape[1], 0) // 2, height + 2))
    return sheet


@lru_cache(maxsize=64)
def _part_colours(names: tuple[str, ...]) -> Array:
    """(256, 3) look-up table."""
    colours, free = np.zeros((256, 3), np.uint8), set[int]()
    for value, name in sorted(enumerate(names[1:], 1), key=lambda part: (part[1] not in _CAR_PARTS, part[1])):
        free = free or set(range(len(_PALETTE)))
        word = re.split(r"[\W_]", name)[-1]
        wish = _CAR_PARTS.index(word) if word in _CAR_PARTS else zlib.crc32(name.encode()) % 9
        wish = wish if len(names) > 2 else 0  # A lone part is the whole object, and is coloured like a body.
        choice = min((index for index in free if index >= wish), default=min(free))
        free.remove(choice)
        colours[value] = _PALETTE[choice]
    return colours


def _set_colours(sets: Sequence[frozenset[str]]) -> Array:
    """(256, 3) look-up table, in which a choice between several parts has the mean of their colours."""
    names = ("", *sorted({"body"}.union(*sets) - {BACKGROUND}))
    colours, table = _part_colours(names), np.zeros((256, 3), np.uint8)
    for value, choices in enumerate(sets):
        if chosen := [index for index, name in enumerate(names) if name in choices]:
            table[value] = colours[chosen].mean(axis=0)
    return table


def stroke_unit(image: Array) -> float:
    """The size of strokes and letters: 1 up to about VGA, and in proportion above."""
    return max(math.sqrt(image.shape[0] * image.shape[1]) / 750, 1.0)


def _tint(view: Array, where: Array, values: Array, colours: Array) -> None:
    """Blend the colours of uint8 `values` into `view`, in place."""
    if view.size:
        paint = cv2.LUT(cv2.cvtColor(values, cv2.COLOR_GRAY2BGR), colours[:, None])
        view[:] = cv2.copyTo(cv2.addWeighted(view, 1 - OPACITY, paint, OPACITY, 0), where.view(np.uint8), view.copy())


def _draw_landmarks(picture: Array, landmarks: Landmarks, colour: Colour, unit: float) -> None:
    """The visible stretches of the outline, with a dot on each landmark where there is room, and their names."""
    points, visible = np.rint(landmarks.points * 2**_SHIFT).astype(np.int32), landmarks.visible
    ends = np.arange(len(points))[:, None] - (1, 0)
    segments = points[ends[visible[ends].all(1)]]
    if not len(segments):
        return
    cv2.polylines(picture, list(segments), False, colour, round(1.2 * unit), cv2.LINE_AA, _SHIFT)
    spacing = np.linalg.norm(segments[:, 1] - segments[:, 0], axis=1).mean() / 2**_SHIFT
    if spacing > 6 * unit:
        dots = list(np.repeat(points[visible, None], 2, axis=1))
        cv2.polylines(picture, dots, False, WHITE, round(3 * unit), cv2.LINE_AA, _SHIFT)
    for name, (x, y), shown in zip(landmarks.names, (points >> _SHIFT).tolist(), visible.tolist(), strict=True):
        if name and shown:
            label(picture, name, (x + round(3 * unit), y + round(3 * unit)), size=round(10 * unit))


def _colour_of(detection: Detection) -> Colour:
    return identity_colour(detection.track_id or detection.id)


def _caption(detection: Detection, brief: bool) -> str:
    track = f"#{detection.track_id}" if detection.track_id else None
    name = " ".join(filter(None, [detection.class_name, track, detection.descriptive_class]))
    score = f"{detection.score:.0%}"
    distance = None if detection.position is None else f"{np.linalg.norm(detection.position):.1f} m"
    return " · ".join(filter(None, [track or score, distance] if brief else [name, score, distance]))


def _draw_captions(picture: Array, detections: Sequence[Detection], unit: float) -> None:
    """Put each caption above its box or, if it would hide its object or another caption, where it hides least."""
    taken = np.zeros((0, 4))
    for detection in detections:
        x0, y0, x1, y1 = detection.box
        text = _caption(detection, brief=len(detections) > 3 and x1 - x0 < 80 * unit)
        plate = _plate(text, round(12 * unit), _colour_of(detection), INK)
        (height, width), gap = plate.shape[:2], round(3 * unit)
        rows = y0 - height - gap, y1 + gap, y0 - 2 * (height + gap), y1 + height + 2 * gap
        corners = [_kept_inside(picture, plate, (x0 + x1 - width) // 2, y) for y in rows]
        places = np.array([(x, y, x + width, y + height) for x, y in corners])
        best = int(box_intersections(places, np.vstack([taken, detection.box])).sum(axis=1).argmin())
        taken = np.vstack([taken, places[best]])
        _paste(picture, plate, corners[best])


def _kept_inside(image: Array, patch: Array, x: int, y: int) -> tuple[int, int]:
    return max(min(x, image.shape[1] - patch.shape[1]), 0), max(min(y, image.shape[0] - patch.shape[0]), 0)


def _paste(image: Array, patch: Array, corner: tuple[int, int]) -> None:
    view = image[corner[1] : corner[1] + patch.shape[0], corner[0] : corner[0] + patch.shape[1]]
    view[:] = patch[: view.shape[0], : view.shape[1]]


def _plate(text: str, size: int, paper: Colour, ink: Colour) -> Array:
    coverage = np.hstack([_lettering(word, size) for word in ("", *text.split())])
    return _ramp(paper, ink).take(coverage, axis=0)


@lru_cache(maxsize=256)
def _ramp(first: Colour, last: Colour) -> Array:
    return np.linspace(first, last, 256).round().astype(np.uint8)


@lru_cache(maxsize=2048)
def _lettering(word: str, size: int) -> Array:
    """(h, w) uint8 coverage of a word and the space after it. Setting type is slow, and a video's words recur."""
    # The font has no accented letters, so they are shown bare.
    word = "".join(letter for letter in unicodedata.normalize("NFKD", word) if not unicodedata.combining(letter))
    canvas = Image.new("L", (math.ceil(_font(size).getlength(word) + 0.3 * size), round(1.4 * size)))
    ImageDraw.Draw(canvas).text((0, round(1.05 * size)), word, fill=255, font=_font(size), anchor="ls")
    return np.asarray(canvas)


@lru_cache(maxsize=16)
def _font(size: int) -> ImageFont.FreeTypeFont | ImageFont.ImageFont:
    return ImageFont.load_default(size)


def _shortened(text: str, width: int, size: int) -> str:
    """`text`, without its middle if it is wider than `width`: file names differ at their ends."""
    keep, shown = min(len(text), width) // 2, text
    while keep > 1 and _font(size).getlength(shown) + len(shown.split()) > width:
        keep -= 1
        shown = f"{text[:keep]}…{text[-keep:]}"
    return shown
