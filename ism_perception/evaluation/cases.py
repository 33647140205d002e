"""The photos on which a model did worst, as pictures."""

import bisect
from dataclasses import dataclass

import cv2
import numpy as np

from ism_perception import drawing
from ism_perception.annotation import AnnotatedImage
from ism_perception.core.arrays import Array
from ism_perception.core.scene import Scene

PICTURE_SIZE = 800, 480
DIFFERENCES = {"missed": (60, 60, 240), "not the object": (40, 200, 255), "wrong part": (255, 110, 200)}
"""BGR."""


@dataclass(frozen=True, kw_only=True)
class Case:
    name: str
    badness: float
    figures: dict[str, float]
    pictures: dict[str, bytes]
    """JPEG files, by title."""
    wide: bool


class WorstCases:
    """Keeps the `limit` worst cases of a stream, worst first. Only a case that gets in is drawn."""

    def __init__(self, limit: int) -> None:
        self._limit = limit
        self.cases: list[Case] = []

    def offer(
        self, badness: float, figures: dict[str, float], truth: AnnotatedImage, scene: Scene, differences: list[Array]
    ) -> None:
        """`differences` are (H, W) booleans in the order of `DIFFERENCES`; there may be fewer, or none."""
        place = bisect.bisect_right(self.cases, -badness, key=lambda case: -case.badness)
        if badness <= 0 or place >= self._limit:
            return
        image = truth.frame.image
        pictures = {"Annotation": drawing.overlay_annotation(truth), "Result": drawing.overlay(image, scene)}
        if differences:
            pictures["Difference"] = cv2.cvtColor(cv2.cvtColor(image, cv2.COLOR_BGR2GRAY) // 2, cv2.COLOR_GRAY2BGR)
            for where, colour in zip(differences, DIFFERENCES.values(), strict=False):
                pictures["Difference"][where] = colour
        files = {title: _jpeg(picture) for title, picture in pictures.items()}
        wide = image.shape[1] > 2.2 * image.shape[0]
        self.cases.insert(
            place, Case(name=truth.frame.name, badness=badness, figures=figures, pictures=files, wide=wide)
        )
        del self.cases[self._limit :]


def _jpeg(picture: Array) -> bytes:
    if np.greater(picture.shape[1::-1], PICTURE_SIZE).any():
        picture = drawing.resized_to_fit(picture, PICTURE_SIZE)
    return cv2.imencode(".jpg", picture, (cv2.IMWRITE_JPEG_QUALITY, 85))[1].tobytes()
