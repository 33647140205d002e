"""A depth-buffered triangle rasteriser for a pinhole camera."""

from dataclasses import dataclass

import numpy as np

from ism_perception.core.arrays import Array
from ism_perception.core.camera import Camera
from ism_perception.jit.kernels import kernel

NEAR = 0.05
"""Nothing nearer than this many metres is drawn."""


@dataclass(frozen=True, eq=False)
class Fragments:
    """The P pixels at which a mesh is the nearest surface."""

    rows: Array
    columns: Array
    faces: Array
    """(P,) the triangle that each pixel shows."""
    weights: Array
    """(P, 3) perspective-correct weights of that triangle's corners."""


def rasterise(vertices: Array, faces: Array, camera: Camera, depth: Array) -> Fragments:
    """Draw triangles, from either side, into `depth`, sampling at pixel centres and ignoring the camera's lens.

    `vertices` are (N, 3) in the optical frame and `faces` (F, 3) indices into them. `depth` is (H, W) float32 metres,
    infinite where it is empty, and is updated in place.
    """
    homogeneous = np.ascontiguousarray(vertices @ camera.matrix.T, np.float64)
    return Fragments(*_rasterise(homogeneous, np.ascontiguousarray(faces, np.int32), depth))


def empty_depth(size: tuple[int, int]) -> Array:
    """A depth buffer of (width, height) `size` with nothing in it."""
    return np.full(size[::-1], np.inf, np.float32)


@kernel
def _rasterise(points: Array, faces: Array, depth: Array) -> tuple[Array, Array, Array, Array]:
    # Edge functions in homogeneous coordinates (x z, y z, z) need no clipping of triangles that pass behind the camera.
    height, width = depth.shape
    boxes = _boxes(points, faces, width, height)
    left, top, right, bottom = width, height, 0, 0
    for face in range(len(faces)):
        if boxes[face, 2]:
            left, top = min(left, boxes[face, 0]), min(top, boxes[face, 1])
            right, bottom = max(right, boxes[face, 2]), max(bottom, boxes[face, 3])

    winners = np.zeros((max(bottom - top, 0), max(right - left, 0)), np.int32)
    edges = np.empty((len(faces), 3, 3))
    count = 0
    for face in range(len(faces)):
        if boxes[face, 2] == 0:
            continue
        for k in range(3):
            p, q = faces[face, (k + 1) % 3], faces[face, (k + 2) % 3]
            edges[face, k, 0] = points[p, 1] * points[q, 2] - points[p, 2] * points[q, 1]
            edges[face, k, 1] = points[p, 2] * points[q, 0] - points[p, 0] * points[q, 2]
            edges[face, k, 2] = points[p, 0] * points[q, 1] - points[p, 1] * points[q, 0]
        p = faces[face, 0]
        volume = edges[face, 0, 0] * points[p, 0] + edges[face, 0, 1] * points[p, 1] + edges[face, 0, 2] * points[p, 2]
        if abs(volume) < 1e-9:
            continue
        for k in range(3):
            for axis in range(3):
                edges[face, k, axis] /= volume
        for y in range(boxes[face, 1], boxes[face, 3]):
            for x in range(boxes[face, 0], boxes[face, 2]):
                u = edges[face, 0, 0] * x + edges[face, 0, 1] * y + edges[face, 0, 2]
                v = edges[face, 1, 0] * x + edges[face, 1, 1] * y + edges[face, 1, 2]
                w = edges[face, 2, 0] * x + edges[face, 2, 1] * y + edges[face, 2, 2]
                nearness = u + v + w
                if min(u, v, w) >= -1e-7 * nearness and nearness * NEAR < 1 < nearness * depth[y, x]:
                    depth[y, x] = 1 / nearness
                    count += winners[y - top, x - left] == 0
                    winners[y - top, x - left] = face + 1

    rows, columns, shown = np.empty(count, np.int32), np.empty(count, np.int32), np.empty(count, np.int32)
    weights = np.empty((count, 3), np.float32)
    count = 0
    for y in range(top, bottom):
        for x in range(left, right):
            face = winners[y - top, x - left] - 1
            if face >= 0:
                rows[count], columns[count], shown[count] = y, x, face
                for k in range(3):
                    weights[count, k] = (edges[face, k, 0] * x + edges[face, k, 1] * y + edges[face, k, 2]) * depth[
                        y, x
                    ]
                count += 1
    return rows, columns, shown, weights


@kernel
def _boxes(points: Array, faces: Array, width: int, height: int) -> Array:
    """(F, 4) boxes of the pixels that each triangle's part beyond the near plane can cover; zeros for none."""
    xs, ys = points[:, 0] / points[:, 2], points[:, 1] / points[:, 2]
    boxes = np.zeros((len(faces), 4), np.int32)
    for face in range(len(faces)):
        x0, y0, x1, y1 = float(width), float(height), -1.0, -1.0
        for k in range(3):
            p, q = faces[face, k], faces[face, (k + 1) % 3]
            if points[p, 2] >= NEAR:
                x0, y0, x1, y1 = min(x0, xs[p]), min(y0, ys[p]), max(x1, xs[p]), max(y1, ys[p])
            if (points[p, 2] >= NEAR) != (points[q, 2] >= NEAR):
                along = (NEAR - points[p, 2]) / (points[q, 2] - points[p, 2])
                x = (points[p, 0] + along * (points[q, 0] - points[p, 0])) / NEAR
                y = (points[p, 1] + along * (points[q, 1] - points[p, 1])) / NEAR
                x0, y0, x1, y1 = min(x0, x), min(y0, y), max(x1, x), max(y1, y)
        x0, y0 = np.ceil(max(x0 - 1e-6, 0.0)), np.ceil(max(y0 - 1e-6, 0.0))
        x1, y1 = min(x1 + 1e-6, width - 1.0), min(y1 + 1e-6, height - 1.0)
        if x0 <= x1 and y0 <= y1:
            boxes[face, 0], boxes[face, 1], boxes[face, 2], boxes[face, 3] = x0, y0, int(x1) + 1, int(y1) + 1
    return boxes
