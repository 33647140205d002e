"""The pixels around one box, at a canonical size."""

import cv2

from ism_perception.core.arrays import Array, region
from ism_perception.core.roi import Window
from ism_perception.features.pyramid import resized

_BEYOND_THE_FRAME = (104, 116, 124)


def cut_out(image: Array, window: Window) -> Array:
    """What a window from `Window.around` shows; plain grey beyond the frame, so that a cut-off object looks it."""
    if window.angle:
        factor = min(max(int(min(map(abs, window.step)) + 0.7), 1), 4)  # Sampled finely and shrunk, against aliasing.
        fine = window.resized((factor * window.width, factor * window.height))
        return resized(fine.sample(image, smooth=True, fill=_BEYOND_THE_FRAME), window.width, window.height)
    x0, y0, x1, y1 = window.covered((image.shape[1], image.shape[0]))
    left, right = sorted((round(window.x0), round(window.x1)))
    beyond = y0 - round(window.y0), round(window.y1) - y1, x0 - left, right - x1
    pixels = image[region((x0, y0, x1, y1))]
    if any(beyond):
        pixels = cv2.copyMakeBorder(pixels, *beyond, cv2.BORDER_CONSTANT, value=_BEYOND_THE_FRAME)
    pixels = resized(pixels, window.width, window.height)
    return cv2.flip(pixels, 1) if window.mirrored else pixels


def halved(pixels: Array) -> Array:
    return resized(pixels, pixels.shape[1] // 2, pixels.shape[0] // 2)
