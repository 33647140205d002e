"""Footage of a fixed camera with planted objects and shadows."""

import cv2
import numpy as np

GROUND = cv2.GaussianBlur(np.random.default_rng(0).normal(130, 25, (120, 200, 1)), (0, 0), 1.5)[..., None] * (
    1,
    1,
    0.95,
)


def photograph(*boxes, colour=(40, 40, 200), exposure=1.0, shadow=0, seed=0):
    """Blocks on the ground, each with a shadow that reaches `shadow` pixels to its left."""
    image = GROUND.copy()
    for x0, y0, _, y1 in boxes:
        image[(y0 + y1) // 2 : y1, max(x0 - shadow, 0) : max(x0, 0)] *= (0.52, 0.5, 0.49)
    for x0, y0, x1, y1 in boxes:
        image[y0:y1, max(x0, 0) : max(x1, 0)] = colour
        image[y0 + 4 : y0 + 9, max(x0 + 3, 0) : max(x1 - 3, 0)] = 70  # a window, as grey as a shadow
    return (image * exposure + np.random.default_rng(seed).normal(0, 1.5, image.shape)).clip(0, 255).astype(np.uint8)


def lane(frame, y=20, speed=9):
    """The box of a block that crosses the picture again and again."""
    x = (frame * speed) % 240 - 35
    return x, y, x + 30, y + 22
