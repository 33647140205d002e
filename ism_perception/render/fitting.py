"""Depth for photos that have only masks: choose the mesh, pose and camera whose silhouette explains each mask."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

import cv2
import numpy as np
from scipy.ndimage import distance_transform_edt

from ism_perception.annotation import DEPTH, NORMALS, AnnotatedImage, AnnotatedObject
from ism_perception.core.arrays import Array, Box, outer_contour, region
from ism_perception.core.camera import Camera
from ism_perception.core.scene import Cuboid
from ism_perception.render.alignment import DISTANCE, STRETCH, YAW, ZOOM, Alignment, Silhouette, ideal_view, placement
from ism_perception.render.meshes import Mesh
from ism_perception.render.raster import empty_depth, rasterise
from ism_perception.render.surfaces import unit

MIN_SCORE = 0.92
MIN_SIDE = 24
MIN_OPEN_SHARE = 0.72
"""Smaller objects, in pixels, and those with less of their own outline in view, are not fitted."""
MAX_SLOPE = 4.0
"""Meshes are drawn by a pinhole, which stretches without bound toward a right angle from its axis."""
MIN_MARGIN = 5.0
"""The energy by which a pose has to beat one that faces another way, for its heading to be believed."""
MAX_DISAGREEMENT = 0.06
"""Two poses give the same depth when they differ by less than this share of the mesh's longest side, on average."""


@dataclass(frozen=True, kw_only=True, eq=False)
class Fit:
    """What became of one object."""

    object: AnnotatedObject
    """With depth, normals and a cuboid unless there is a `problem`. An unclear heading leaves the rotation None."""
    problem: str | None = None
    """Why the fit was left out."""
    mesh: str | None = None
    score: float = 0.0
    """Intersection over union of the mask and the mesh's silhouette, where nothing hides the object."""
    outline: Array | None = None
    """(N, 2) points around the mesh in the photo."""


def fit_meshes(
    annotated: AnnotatedImage,
    meshes: Sequence[Mesh],
    *,
    min_score: float = MIN_SCORE,
    facing: Mapping[int, bool] | None = None,
) -> tuple[Camera | None, list[Fit]]:
    """The photo's camera, and a fit for each of its objects in order. What an object already has is kept.

    A photo without a camera takes the focal length of its largest well-fitted object, or stays without.
    `facing` tells, by id, whether an object turns its front to the camera, which a silhouette may leave open.
    """
    camera, objects = annotated.frame.camera, annotated.objects
    height, width = annotated.frame.image.shape[:2]
    focal = float(max(width, height))
    guess = Camera(fx=focal, fy=focal, cx=(width - 1) / 2, cy=(height - 1) / 2, size=(width, height))
    fits = {}
    for target in sorted(objects, key=lambda o: -(o.box[2] - o.box[0]) * (o.box[3] - o.box[1])):
        if problem := _obstacle(target, camera or guess):
            fits[target] = Fit(object=target, problem=problem)
            continue
        silhouette = Silhouette(*_layers(annotated, target), camera or guess, calibrated=camera is not None)
        if silhouette.open_share < MIN_OPEN_SHARE:
            fits[target] = Fit(object=target, problem="hidden")
            continue
        best, *rivals = _search(silhouette, meshes, (facing or {}).get(target.id))
        zoomed = focal * float(np.exp(best.pose[ZOOM]))
        fitted = camera or replace(guess, fx=zoomed, fy=zoomed)
        fits[target] = _judge(target, silhouette, best, rivals, fitted, min_score)
        if fits[target].problem is None:
            camera = fitted
    return camera, [fits[target] for target in objects]


def _obstacle(target: AnnotatedObject, camera: Camera) -> str | None:
    if DEPTH in target.channels:
        return "already has depth"
    if target.mask is None:
        return "no mask"
    if min(target.mask.shape) < MIN_SIDE:
        return "too small"
    rays = camera.rays(np.dstack(np.meshgrid(target.box[::2], target.box[1::2])))
    return "too far off axis" if np.hypot(rays[:, 0], rays[:, 1]).max() > MAX_SLOPE else None


def _layers(annotated: AnnotatedImage, target: AnnotatedObject) -> tuple[Array, Array]:
    """The object's mask and what may hide it, both the size of the image."""
    mask = np.zeros(annotated.frame.image.shape[:2], bool)
    hidden = mask.copy() if annotated.ignore is None else annotated.ignore.copy()
    mask[region(target.box)] = target.mask
    for other in annotated.objects:
        # Of two objects on the ground, the one that reaches lower in the image is the nearer.
        if other is not target and other.box[3] >= target.box[3]:
            hidden[region(other.box)] |= True if other.mask is None else other.mask
    return mask, hidden


def _search(silhouette: Silhouette, meshes: Sequence[Mesh], facing: bool | None) -> list[Alignment]:
    """The best alignment for each of up to three distinct headings, best first."""
    by_shape = sorted(meshes, key=lambda mesh: mesh.size[2] / mesh.size[0])
    scouts = list(dict.fromkeys(by_shape[int(share * len(meshes))] for share in (0.2, 0.75)))
    ahead = silhouette.start(meshes[0], 0.0)[YAW]

    def allowed(yaw: float) -> bool:
        return facing is None or _turn(yaw - ahead, np.pi * facing) < np.radians(100)

    starts = [angle for angle in np.radians(np.arange(15, 360, 30)) if allowed(angle + ahead)]
    tried = [silhouette.align(mesh, silhouette.start(mesh, angle), 6) for mesh in scouts for angle in starts]
    results = []
    for scout in _distinct([a for a in tried if allowed(a.pose[YAW])] or tried)[:3]:
        swapped = [silhouette.align(mesh, _same_box(scout, mesh), 0) for mesh in meshes]
        shortlist = sorted(swapped, key=lambda a: a.energy)[:4]
        results.append(min((silhouette.align(a.mesh, a.pose, 6) for a in [scout, *shortlist]), key=lambda a: a.energy))
    return _distinct([a for a in results if allowed(a.pose[YAW])] or results)


def _same_box(alignment: Alignment, mesh: Mesh) -> Array:
    """The pose in which another mesh fills the same box in the image, by standing nearer or farther and stretching."""
    pose = alignment.pose.copy()
    stretch = pose[STRETCH] + np.log(alignment.mesh.size / mesh.size)
    pose[STRETCH] = stretch - stretch.mean()
    pose[DISTANCE] -= stretch.mean()
    return pose


def _distinct(alignments: Sequence[Alignment]) -> list[Alignment]:
    kept: list[Alignment] = []
    for alignment in sorted(alignments, key=lambda a: a.energy):
        if all(_turn(alignment.pose[YAW], other.pose[YAW]) > np.radians(30) for other in kept):
            kept.append(alignment)
    return kept


def _turn(first: float, second: float) -> float:
    return abs((first - second + np.pi) % (2 * np.pi) - np.pi)


def _judge(
    target: AnnotatedObject,
    silhouette: Silhouette,
    best: Alignment,
    rivals: Sequence[Alignment],
    camera: Camera,
    min_score: float,
) -> Fit:
    if not np.isfinite(best.depth[silhouette.mask]).any():
        return Fit(object=target, problem="poor fit")
    rotation, centre, focal = (value[0] for value in placement(best.pose[None], silhouette.grid))
    contour = outer_contour(np.isfinite(best.depth))
    outline = camera.project(replace(silhouette.grid, fx=focal[0], fy=focal[1]).rays(contour))
    fit = Fit(object=target, mesh=best.mesh.name, score=silhouette.overlap(best), outline=outline)
    if fit.score < min_score:
        return replace(fit, problem="poor fit")
    # Seen end-on, front and back look alike and have much the same depth. Seen at an angle, they slope opposite ways.
    close = [rival for rival in rivals if rival.energy < best.energy + MIN_MARGIN]
    for rival in close:
        shared = np.isfinite(best.depth + rival.depth)
        gaps = best.depth[shared] - rival.depth[shared]
        if not shared.any() or np.abs(gaps - np.median(gaps)).mean() > MAX_DISAGREEMENT * best.mesh.size.max():
            return replace(fit, problem="ambiguous")
    stretch = np.exp(best.pose[STRETCH])
    cuboid = Cuboid(centre=centre, size=best.mesh.size * stretch, rotation=None if close else rotation)
    depth, normals = draw_mesh(
        (best.mesh.vertices * stretch) @ rotation.T + centre, best.mesh.faces, camera, target.box
    )
    if not np.isfinite(depth).any():
        return replace(fit, problem="poor fit")
    nearest = tuple(distance_transform_edt(np.isnan(depth), return_distances=False, return_indices=True))
    depth, normals = depth[nearest], normals[nearest]
    assert target.mask is not None
    depth[~target.mask] = normals[~target.mask] = np.nan
    channels = {DEPTH: depth, NORMALS: normals, **target.channels}
    return replace(fit, object=replace(target, channels=channels, cuboid=target.cuboid or cuboid))


def draw_mesh(vertices: Array, faces: Array, camera: Camera, box: Box) -> tuple[Array, Array]:
    """Box-sized float32 depth and normals, NaN off the mesh, of (N, 3) vertices in the optical frame."""
    view = ideal_view(camera, box, 1.0, 1)
    assert view.size is not None
    depth = empty_depth(view.size)
    seen = rasterise(vertices, faces, view, depth)
    a, b, c = vertices[faces.T]
    normals = unit(np.cross(b - a, c - a))
    normals *= -np.sign((normals * a).sum(axis=1, keepdims=True))
    layers = np.full((*depth.shape, 4), np.nan, np.float32)
    layers[seen.rows, seen.columns] = np.column_stack([depth[seen.rows, seen.columns], normals[seen.faces]])
    points = np.dstack(np.meshgrid(np.arange(box[0], box[2]), np.arange(box[1], box[3])))
    x, y = view.project(camera.rays(points)).T.reshape(2, *points.shape[:2]).astype(np.float32)
    layers = cv2.remap(layers, x, y, cv2.INTER_NEAREST, borderMode=cv2.BORDER_REPLICATE)
    return layers[..., 0].copy(), layers[..., 1:].copy()
