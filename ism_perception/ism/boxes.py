"""What both verifiers do with (N, 4) float32 boxes: correct them, keep them in the image, and suppress repeats."""

from collections.abc import Sequence

import numpy as np

from ism_perception.core.arrays import Array, Box
from ism_perception.jit.kernels import kernel


def box_corrections(boxes: Array, true_boxes: Array) -> Array:
    """(N, 4) what a verifier should answer to turn `boxes` into `true_boxes`, in tenths of a side."""
    return 10 * (true_boxes - boxes) / np.tile(boxes[:, 2:] - boxes[:, :2], 2)


@kernel
def corrected(boxes: Array, answers: Array, width: int, height: int) -> Array:
    """Apply the corrections that end a verifier's (N, K + 4) answers, as far as an image of that size allows."""
    moved = np.empty_like(boxes)
    for n in range(len(boxes)):
        for side in range(4):
            moved[n, side] = boxes[n, side] + (boxes[n, side | 2] - boxes[n, side & 1]) / 10 * answers[n, side - 4]
    return clipped(moved, width, height)


def corrected_turned(boxes: Array, angles: Array, answers: Array, width: int, height: int) -> Array:
    """`corrected` for boxes that are turned about their centres, whose centres stay in the image."""
    sides = boxes[:, 2:] - boxes[:, :2]
    moves = answers[:, -4:] * np.tile(sides, 2) / 10
    shifts = turned((moves[:, :2] + moves[:, 2:]) / 2, angles)
    centres = ((boxes[:, :2] + boxes[:, 2:]) / 2 + shifts).clip(0, (width, height))
    halves = (sides + moves[:, 2:] - moves[:, :2]).clip(2, 2 * max(width, height)) / 2
    return np.c_[centres - halves, centres + halves].astype(np.float32)


def turned(vectors: Array, angles: Array) -> Array:
    """(N, 2) image directions, each turned by its angle in radians, anticlockwise as seen."""
    points = (vectors[:, 0] + 1j * vectors[:, 1]) * np.exp(-1j * angles)
    return np.c_[points.real, points.imag]


def enclosing(boxes: Array, angles: Array) -> Array:
    """(N, 4) float32 boxes around the ellipses that fill turned boxes."""
    squares, shares = ((boxes[:, 2:] - boxes[:, :2]) / 2) ** 2, np.sin(angles)[:, None] ** 2
    centres, halves = (boxes[:, :2] + boxes[:, 2:]) / 2, np.sqrt((1 - shares) * squares + shares * squares[:, ::-1])
    return np.c_[centres - halves, centres + halves].astype(np.float32)


@kernel
def clipped(boxes: Array, width: int, height: int) -> Array:
    """Each box inside an image of that size, and at least a pixel large."""
    result = np.empty_like(boxes)
    for n in range(len(boxes)):
        for axis, limit in enumerate((width, height)):
            result[n, axis] = min(max(boxes[n, axis], 0), limit - 1)
            result[n, axis + 2] = min(max(boxes[n, axis + 2], result[n, axis] + 1), limit)
    return result


def inside(boxes: Array, image: Array) -> Array:
    """(..., 4) boxes of any type, `clipped` to an image."""
    return clipped(np.array(boxes, np.float32).reshape(-1, 4), image.shape[1], image.shape[0]).reshape(boxes.shape)


def whole_boxes(boxes: Sequence[Array], image: Array) -> list[Box]:
    """Boxes rounded to whole pixels inside an image."""
    return [
        (x0, y0, x1, y1) for x0, y0, x1, y1 in inside(np.reshape(boxes, (-1, 4)).round(), image).astype(int).tolist()
    ]


@kernel
def non_maximum_suppression(boxes: Array, iou: float) -> Array:
    """The indices of the boxes that have no more than that IoU with an earlier one of them."""
    kept, count = np.empty(len(boxes), np.int64), 0
    for n in range(len(boxes)):
        x0, y0, x1, y1 = boxes[n]
        for other in kept[:count]:
            u0, v0, u1, v1 = boxes[other]
            shared = max(min(x1, u1) - max(x0, u0), 0) * max(min(y1, v1) - max(y0, v0), 0)
            if shared > iou * ((x1 - x0) * (y1 - y0) + (u1 - u0) * (v1 - v0) - shared):
                break
        else:
            kept[count] = n
            count += 1
    return kept[:count]
