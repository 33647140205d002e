"""Simple meshes with a front and a back, and photos of them in a known pose."""

import numpy as np
import trimesh

from ism_perception.annotation import AnnotatedImage, AnnotatedObject
from ism_perception.core.arrays import bounding_box, region
from ism_perception.core.camera import Camera
from ism_perception.core.frame import Frame
from ism_perception.core.scene import Cuboid
from ism_perception.render.canvas import Viewpoint
from ism_perception.render.fitting import draw_mesh
from ism_perception.render.meshes import Mesh
from ism_perception.render.surfaces import turn_about_z

CAMERA = Camera(fx=300, fy=300, cx=159.5, cy=119.5, size=(320, 240))


def wedge(name, length, height, roof):
    """A low nose and a narrower roof that spans `roof`, in shares of the length."""
    side = [
        (0.5, 0.9, -0.5),
        (0.5, 0.9, -0.1),
        (roof[0], 0.6, 0.5),
        (roof[1], 0.6, 0.5),
        (-0.5, 0.9, 0.1),
        (-0.5, 0.9, -0.5),
    ]
    hull = trimesh.convex.convex_hull(np.vstack([np.multiply(side, (length, way, height)) for way in (1, -1)]))
    return Mesh(name, np.array(hull.vertices), np.array(hull.faces, np.int32))


WEDGES = [
    wedge("low", 4.4, 1.3, (0.0, -0.25)),
    wedge("van", 4.0, 1.9, (0.25, -0.5)),
    wedge("estate", 4.2, 1.5, (0.1, -0.42)),
]


def planted(mesh, degrees, *, camera=CAMERA, place=(8, 0.5), name="photo"):
    """A photo whose one object has only a mask, then that object's true depth, normals and cuboid."""
    viewpoint = Viewpoint.looking(np.array([0, 0, 2.2]), 0, 0.15)
    rotation = viewpoint.rotation @ turn_about_z(np.radians(degrees))
    centre = viewpoint.to_optical(np.array([*place, mesh.size[2] / 2]))
    depth, normals = draw_mesh(mesh.vertices @ rotation.T + centre, mesh.faces, camera, (0, 0, *camera.size))
    box = bounding_box(np.isfinite(depth))
    image = np.nan_to_num(127 + 127 * normals).astype(np.uint8)
    thing = AnnotatedObject(box=box, mask=np.isfinite(depth[region(box)]), id=1)
    photo = AnnotatedImage(frame=Frame(image=image, name=name, camera=camera), objects=(thing,))
    return photo, depth[region(box)], normals[region(box)], Cuboid(centre=centre, size=mesh.size, rotation=rotation)


def save(mesh, path, scale=1.0):
    """With glTF's axes: y up and z forward."""
    trimesh.Trimesh(mesh.vertices[:, [1, 2, 0]] * scale, mesh.faces).export(path)
