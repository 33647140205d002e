"""A folder of mesh files, brought to metres and to an object's own axes: x forward, y left, z up."""

import io
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import numpy as np

from ism_perception.core.arrays import Array
from ism_perception.errors import InputError

SUFFIXES = (".obj", ".ply", ".stl", ".off", ".glb")
AXES = {sign + name: np.eye(3)[k] * float(sign + "1") for k, name in enumerate("xyz") for sign in "+-"}
MAX_MESHES = 1000
MAX_BYTES = 256 * 2**20
MAX_SIZE_RATIO = 2.4
"""Meshes that differ from the median length by more than this are taken to be in another unit; an inch is 2.54 cm."""


@dataclass(frozen=True, eq=False)
class Mesh:
    """(N, 3) vertices in metres about the centre of their bounding box, and (F, 3) int32 triangles."""

    name: str
    vertices: Array
    faces: Array

    @cached_property
    def size(self) -> Array:
        """(3,) length, width and height."""
        return np.ptp(self.vertices, axis=0)

    @cached_property
    def coarse(self) -> "Mesh":
        """The same shape with near vertices merged, whose cost to draw does not depend on the file's detail."""
        cells = np.round(self.vertices / self.size.max() * 48).astype(int) @ (1, 64, 64 * 64)
        _, merged, counts = np.unique(cells, return_inverse=True, return_counts=True)
        vertices = np.column_stack([np.bincount(merged, axis) / counts for axis in self.vertices.T])
        faces = np.unique(np.sort(merged[self.faces]), axis=0)
        return Mesh(self.name, vertices, faces[np.diff(faces).all(axis=1)].astype(np.int32))


def read_meshes(folder: Path, *, length: float, up: str = "+y", forward: str = "+z") -> list[Mesh]:
    """Every mesh in `folder`, scaled together so that their median length is `length` metres.

    `up` and `forward` name the files' axes, from `AXES`. The defaults are those of glTF.
    """
    if up[1] == forward[1]:
        raise InputError(f"expected up and forward along different axes, got {up} and {forward}")
    if not 0 < length < np.inf:
        raise InputError(f"expected the objects' length as a positive number of metres, got {length}")
    if not folder.is_dir():
        raise InputError(f"{folder}: expected a folder of meshes, got {'a file' if folder.exists() else 'nothing'}")
    paths = sorted(p for p in folder.iterdir() if p.suffix.lower() in SUFFIXES and not p.name.startswith("."))
    if not 0 < len(paths) <= MAX_MESHES:
        raise InputError(f"{folder}: expected 1 to {MAX_MESHES} meshes ({', '.join(SUFFIXES)}), found {len(paths)}")
    axes = np.column_stack([AXES[forward], np.cross(AXES[up], AXES[forward]), AXES[up]])
    meshes = [_read(path, axes) for path in paths]
    median = np.median([mesh.size[0] for mesh in meshes])
    for path, mesh in zip(paths, meshes, strict=True):
        if not 1 / MAX_SIZE_RATIO < mesh.size[0] / median < MAX_SIZE_RATIO:
            raise InputError(
                f"{path}: expected about the median length of the folder's meshes, {median:.3g}, got "
                f"{mesh.size[0]:.3g}; save them all in one unit and facing one way"
            )
    return [Mesh(mesh.name, mesh.vertices * length / median, mesh.faces) for mesh in meshes]


def _read(path: Path, axes: Array) -> Mesh:
    import trimesh

    if path.stat().st_size > MAX_BYTES:
        raise InputError(f"{path}: expected a mesh of at most {MAX_BYTES // 2**20} MB; simplify it")
    content, kind = path.read_bytes(), path.suffix[1:].lower()
    if kind in ("obj", "off"):
        content = content.decode("utf-8-sig", "replace").encode()
    try:
        mesh = trimesh.load_mesh(io.BytesIO(content), kind, skip_materials=True, process=False)
        used, faces = np.unique(np.asarray(mesh.faces).ravel(), return_inverse=True)
        vertices = np.asarray(mesh.vertices, float)[used]
    except Exception as error:  # trimesh's parsers raise whatever a damaged file leads them to
        raise InputError(
            f"{path}: expected a triangle mesh, but cannot read it ({error!r}); export it again"
        ) from error
    if not (len(faces) and np.isfinite(vertices).all() and np.ptp(vertices, axis=0).all()):
        raise InputError(f"{path}: expected triangles with finite corners that span three dimensions; export it again")
    vertices = vertices @ axes
    centre = (vertices.min(axis=0) + vertices.max(axis=0)) / 2
    return Mesh(path.name, vertices - centre, faces.reshape(-1, 3).astype(np.int32))
