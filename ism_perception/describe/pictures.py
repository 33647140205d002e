"""The numbered mean shape, and contact sheets of outlines."""

from collections.abc import Sequence

import cv2
import numpy as np

from ism_perception import drawing
from ism_perception.core.arrays import Array
from ism_perception.describe.collection import Collection, Instance
from ism_perception.describe.description import Description
from ism_perception.describe.features import Part
from ism_perception.loops.shape import Shape

TILE = (240, 180)
PANEL = (1200, 860)
BODY, MARK, NAMED = (84, 76, 72), (60, 200, 255), (130, 230, 120)


def numbered_shapes(shapes: Sequence[Shape], description: Description) -> Array:
    """A picture of each view's mean shape, with every landmark's number and name."""
    panels = [_numbered(shape, names) for shape, names in zip(shapes, description.names, strict=True)]
    for view, panel in enumerate(panels if len(panels) > 1 else ()):
        drawing.label(panel, f"View {view}: write landmark 7 as {view}:7", (10, 10), size=18)
    return np.vstack(panels)


def _numbered(shape: Shape, names: Sequence[str]) -> Array:
    points = shape.mean * (shape.stretch, 1)
    points -= (points.min(0) + points.max(0)) / 2
    points = points * np.min((np.array(PANEL) - 220) / np.maximum(np.ptp(points, axis=0), 1e-6)) + np.array(PANEL) / 2
    corners = np.rint(points).astype(np.int32)
    panel = np.full((PANEL[1], PANEL[0], 3), drawing.PAPER, np.uint8)
    cv2.fillPoly(panel, [corners], BODY, cv2.LINE_AA)
    cv2.polylines(panel, [corners], True, drawing.WHITE, 1, cv2.LINE_AA)

    texts = [f"{number} {name}".strip() for number, name in enumerate(names)]
    halves = np.array([(4 * len(text) + 6, 10) for text in texts])
    centres = _place_labels(points, halves)
    for corner, centre in zip(corners.tolist(), np.rint(centres).astype(int).tolist(), strict=True):
        cv2.line(panel, corner, centre, (150, 150, 150), 1, cv2.LINE_AA)
        cv2.circle(panel, corner, 3, MARK, -1, cv2.LINE_AA)
    for text, name, (x, y) in zip(texts, names, np.rint(centres - halves).astype(int).tolist(), strict=True):
        drawing.label(panel, text, (x, y), NAMED if name else drawing.WHITE)
    return panel


def _place_labels(points: Array, halves: Array) -> Array:
    """(N, 2) centres for labels of (N, 2) half sizes: near their points, outward if free, and covering nothing."""
    along = (np.roll(points, -1, 0) - np.roll(points, 1, 0)) @ np.array([1, 1j])
    turns, reaches = (grid.ravel() for grid in np.meshgrid(np.linspace(-np.pi, np.pi, 25), np.arange(20, 110, 8)))
    taken, sizes = points, np.full(points.shape, 4)
    for point, half, outward in zip(points, halves, np.angle(along) + np.pi / 2, strict=True):
        places = point + reaches[:, None] * np.c_[np.cos(outward + turns), np.sin(outward + turns)]
        covers = (abs(places[:, None] - taken) < half + sizes).all(2).sum(1)
        best = places[np.argmin(1000 * covers + reaches + 15 * abs(turns))]
        taken, sizes = np.vstack([taken, best]), np.vstack([sizes, half])
    return taken[len(points) :]


def outline_tiles(collection: Collection, instances: Sequence[Instance], part: Part) -> list[Array]:
    """A small picture of each instance for `drawing.contact_sheet`, with its outline, and the part picked out."""
    tiles = {}
    for index, image in collection.pictures(instances):
        outline = instances[index].landmarks
        last = np.array(image.shape[1::-1]) - 1
        points = np.clip(outline.points, 0, last)
        margin = 0.08 * np.ptp(points, axis=0).max()
        (x0, y0), (x1, y1) = np.clip([points.min(0) - margin, points.max(0) + margin], 0, last).astype(int)
        tile = drawing.resized_to_fit(image[y0 : y1 + 1, x0 : x1 + 1], TILE)
        corners = np.rint((points - (x0, y0) + 0.5) * tile.shape[1] / (x1 + 1 - x0) - 0.5).astype(np.int32)
        cv2.polylines(tile, [corners], True, drawing.WHITE, 1, cv2.LINE_AA)
        for corner in corners[part[outline.view]].tolist():
            cv2.circle(tile, corner, 2, MARK, -1, cv2.LINE_AA)
        tiles[index] = tile
    return [tiles[index] for index in range(len(instances))]
