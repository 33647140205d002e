"""Aligning one mesh to one silhouette, by Gauss-Newton steps on the distances between the two outlines."""

from dataclasses import dataclass

import cv2
import numpy as np
from scipy.spatial.distance import cdist
from scipy.spatial.transform import Rotation

from ism_perception.core.arrays import Array, Box, bounding_box, region
from ism_perception.core.camera import Camera
from ism_perception.render.meshes import Mesh
from ism_perception.render.raster import empty_depth, rasterise

YAW, PITCH, ROLL, COLUMN, ROW, DISTANCE, ZOOM = range(7)
STRETCH = slice(7, 10)
"""A pose is these ten numbers. Yaw 0 heads along the optical axis. Column and row place the mesh's centre on the grid.
Distance, zoom (of the focal length) and the stretch of length, width and height are logarithms."""

GRID = 72
"""The side, in grid pixels, of a square with the area of the object's box."""
EVIDENCE = 30
"""How many independent measurements an outline is worth against the priors."""
_LEVEL = np.array([[0.0, -1, 0], [0, 0, -1], [1, 0, 0]])
_STEPS = np.vstack([np.zeros(10), 1e-4 * np.eye(10)])
_DAMPING = np.diag(1 / np.array([0.15, 0.1, 0.1, 10, 10, 0.2, 0.3, 0.1, 0.1, 0.1]) ** 2)


@dataclass(frozen=True, eq=False)
class Alignment:
    """A mesh in a pose."""

    mesh: Mesh
    pose: Array
    energy: float
    """Twice the negative logarithm of its posterior, up to a constant."""
    depth: Array
    """Its depth on the silhouette's grid."""


def placement(poses: Array, grid: Camera) -> tuple[Array, Array, Array]:
    """(N, 10) poses as (N, 3, 3) rotations into the optical frame, (N, 3) centres and (N, 2) focal lengths."""
    rotations = _LEVEL @ Rotation.from_euler("zyx", poses[:, :3] * (1, -1, 1)).as_matrix()
    focal = np.exp(poses[:, ZOOM, None]) * (grid.fx, grid.fy)
    rays = np.column_stack([(poses[:, [COLUMN, ROW]] - (grid.cx, grid.cy)) / focal, np.ones(len(poses))])
    return rotations, rays * np.exp(poses[:, DISTANCE] + poses[:, ZOOM])[:, None], focal


def ideal_view(camera: Camera, box: Box, scale: float, margin: int) -> Camera:
    """A camera without a lens that shows `box`, magnified by `scale`, with `margin` of its own pixels around."""
    x, y = np.meshgrid(np.linspace(box[0], box[2] - 1, 3), np.linspace(box[1], box[3] - 1, 3))
    points = camera.rays(np.dstack([x, y]))[:, :2] * (camera.fx, camera.fy) * scale
    cx, cy = margin - points.min(axis=0)
    width, height = np.round(np.ptp(points, axis=0)).astype(int) + 1 + 2 * margin
    return Camera(fx=camera.fx * scale, fy=camera.fy * scale, cx=cx, cy=cy, size=(width, height))


class Silhouette:
    """An object's mask on a small grid, with the pixels where it may go on unseen.

    `mask` and `hidden` are booleans the size of the image. Unless `calibrated`, the camera's focal length is a guess.
    """

    def __init__(self, mask: Array, hidden: Array, camera: Camera, calibrated: bool) -> None:
        box = bounding_box(mask)
        scale = GRID / np.sqrt(mask[region(box)].size)
        self.grid = ideal_view(camera, box, scale, GRID // 2)
        assert self.grid.size is not None
        self._size, self._mounting, self._calibrated = self.grid.size, camera.mounting, calibrated
        self._noise = np.hypot(0.8, 0.5 * scale)
        points = np.dstack(np.meshgrid(*map(np.arange, self._size)))
        x, y = camera.project(self.grid.rays(points)).T.reshape(2, *points.shape[:2]).astype(np.float32)
        shares = [
            cv2.remap(layer.view(np.uint8) * np.uint8(255), x, y, cv2.INTER_LINEAR, borderValue=(beyond,))
            for layer, beyond in ((mask, 0), (hidden, 255))
        ]
        self.mask = shares[0] > 127
        self.hidden = (shares[1] > 0) & ~self.mask
        self._near_hidden = cv2.dilate(self.hidden.view(np.uint8), np.ones((3, 3), np.uint8), iterations=2) > 0
        self._outline = _outline(self.mask)
        tangents = np.roll(self._outline, -3, axis=0) - np.roll(self._outline, 3, axis=0)
        self._normals = tangents[:, ::-1] * (1, -1) / np.maximum(np.hypot(*tangents.T), 1)[:, None]
        self._open = np.flatnonzero(~self._near_hidden[self._outline[:, 1], self._outline[:, 0]])[::2]

    @property
    def open_share(self) -> float:
        """The share of the outline that is the object's own, and not that of what hides it."""
        return 2 * len(self._open) / max(len(self._outline), 1)

    def overlap(self, alignment: Alignment) -> float:
        """Intersection over union with the mesh's silhouette, outside the hidden pixels."""
        drawn = np.isfinite(alignment.depth) & ~self.hidden
        return float((drawn & self.mask).sum() / (drawn | self.mask).sum())

    def start(self, mesh: Mesh, heading: float) -> Array:
        """A pose that roughly covers the mask, `heading` radians to the left of the line of sight."""
        x0, y0, x1, y1 = bounding_box(self.mask)
        pose = np.zeros(10)
        pose[[COLUMN, ROW]] = (x0 + x1 - 1) / 2, (y0 + y1 - 1) / 2
        pose[YAW] = heading - np.arctan((pose[COLUMN] - self.grid.cx) / self.grid.fx)
        pose[PITCH] = 0.1 if self._mounting is None else self._mounting.pitch
        extent = np.abs(placement(pose[None], self.grid)[0][0]) @ mesh.size
        pose[DISTANCE] = np.log(0.9 * self.grid.fy * extent[1] / (y1 - y0) + 0.3 * extent[2])
        return pose

    def align(self, mesh: Mesh, pose: Array, steps: int) -> Alignment:
        """The best of the poses that `steps` steps from `pose` pass through."""
        best = Alignment(mesh, pose, np.inf, empty_depth(self._size))
        for remaining in range(steps, -1, -1):
            poses = pose + _STEPS
            rotations, centres, focal = placement(poses, self.grid)
            linear = rotations * np.exp(poses[:, None, STRETCH])
            camera = Camera(fx=focal[0, 0], fy=focal[0, 1], cx=self.grid.cx, cy=self.grid.cy)
            depth = empty_depth(self._size)
            rasterise(mesh.coarse.vertices @ linear[0].T + centres[0], mesh.coarse.faces, camera, depth)
            drawn = _outline(np.isfinite(depth))
            if not len(drawn):
                break

            # Each outline's points are paired with the nearest of the other, except where the object is hidden.
            distances = cdist(drawn, self._outline, "sqeuclidean")
            exposed = np.flatnonzero(~self._near_hidden[drawn[:, 1], drawn[:, 0]])[::2]
            theirs = np.concatenate([distances[:, self._open].argmin(axis=0), exposed])
            ours = np.concatenate([self._open, distances[exposed].argmin(axis=1)])
            squares = distances[theirs, ours] / self._noise**2
            heights = mesh.size[2] * np.exp(poses[:, STRETCH][:, 2])
            priors = self._priors(poses, -(rotations[:, :, 2] * centres).sum(axis=1) + heights / 2, heights)
            energy = EVIDENCE * np.mean(8 * (np.sqrt(1 + squares / 4) - 1)) + priors[0] @ priors[0]
            if energy < best.energy:
                best = Alignment(mesh, pose, energy, depth)
            if not remaining:
                break

            points = drawn[theirs]
            on_mesh = (camera.rays(points) * depth[points[:, 1], points[:, 0], None] - centres[0]) @ np.linalg.inv(
                linear[0]
            ).T
            moved = on_mesh @ linear.transpose(0, 2, 1) + centres[:, None]
            gaps = moved[..., :2] / moved[..., 2:] * focal[:, None] + (camera.cx, camera.cy) - self._outline[ours]
            weights = np.sqrt(EVIDENCE / len(ours) / np.sqrt(1 + squares / 4)) / self._noise
            residuals = np.hstack([np.einsum("pnk,nk->pn", gaps, self._normals[ours]) * weights, priors])
            jacobian = (residuals[1:] - residuals[0]) / _STEPS[1, 0]
            step = np.linalg.solve(jacobian @ jacobian.T + _DAMPING, jacobian @ residuals[0])
            pose = pose - step / max(1.0, np.sqrt(step @ _DAMPING @ step) / 4)
        return best

    def _priors(self, poses: Array, camera_heights: Array, object_heights: Array) -> Array:
        """(N, 7) standard deviations by which poses depart from an upright, unstretched mesh seen from above ground."""
        if self._mounting is None:
            pitch, roll = (poses[:, PITCH] - 0.1) / 0.25, poses[:, ROLL] / 0.06
            height = np.minimum(camera_heights / object_heights - 0.5, 0) / 0.15
        else:
            pitch, roll = (poses[:, PITCH] - self._mounting.pitch) / 0.025, poses[:, ROLL] / 0.03
            height = (camera_heights / self._mounting.height - 1) / 0.25
        zoom = poses[:, ZOOM] / (1e-4 if self._calibrated else 0.5)
        return np.column_stack([pitch, roll, height, zoom, poses[:, STRETCH] / 0.04])


def _outline(mask: Array) -> Array:
    """(N, 2) whole points along the outer boundaries of all of a mask's pieces."""
    contours = cv2.findContours(mask.view(np.uint8), cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_NONE)[0]
    return np.concatenate([np.empty((0, 1, 2), np.int32), *contours])[:, 0]
