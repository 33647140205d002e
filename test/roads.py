"""Traffic as white silhouettes on black, and a detector of those: exact inputs for counting and calibrating."""

import math
from functools import cache

import cv2
import numpy as np
from scipy.spatial import ConvexHull

from ism_perception import Camera, Detection, Mounting, Scene
from ism_perception.core.scene import Landmarks, Part
from ism_perception.pose.model import cut_sides
from ism_perception.pose.road import to_image
from ism_perception.render.cars import make_car
from ism_perception.render.surfaces import turn_about_z

CAMERA = Camera(
    fx=520, fy=520, cx=239.5, cy=179.5, size=(480, 360), mounting=Mounting(height=7.0, pitch=0.42, roll=0.03)
)
SPEED = 12.0
_LANDMARKS = Landmarks(points=np.zeros((1, 2)), confidences=np.ones(1), visible=np.ones(1, bool), names=("",))


def vehicle(box, track=None, name="car", *, plate=None, **fields):
    parts = () if plate is None else (Part(name=f"{name}/plate", value=1, box=plate),)
    fields = {"id": 1, "score": 0.9, "landmarks": _LANDMARKS, "parts": parts, **fields}
    return Detection(class_name=name, box=tuple(map(round, box)), track_id=track, **fields)


@cache
def hull(number):
    vertices = np.concatenate([each.vertices for each in make_car(np.random.default_rng(number)).surfaces])
    return vertices[ConvexHull(vertices).vertices]


def outline(number, place, heading, camera=CAMERA):
    """The points of a car at (x, y) metres in the road's frame."""
    return to_image(camera, hull(number % 8) @ turn_about_z(heading).T + (*place, 0))


def box_of(points):
    return (*np.rint(points.min(0) + 0.5), *np.rint(points.max(0) + 0.5))


def road_frames(cars, *, fps=5, heading=1.3, camera=CAMERA):
    """Pictures of cars that pass one by one at `SPEED`, in two lanes and both ways. Each takes two seconds."""
    along = np.array([math.cos(heading), math.sin(heading)])
    middle = np.array([0, camera.mounting.height / math.tan(camera.mounting.pitch)]) + 4 * along
    for number in range(cars):
        way = 1 if number % 2 else -1
        for step in range(2 * fps):
            place = middle + way * (SPEED * (step / fps - 0.8) * along + 2 * along[::-1] * (1, -1))
            points = outline(number, place, heading + math.pi * (way < 0), camera)
            image = np.zeros((*camera.size[::-1], 3), np.uint8)
            if step < 1.7 * fps:
                inside = np.zeros(np.multiply(image.shape[:2], 4), np.uint8)
                cv2.fillConvexPoly(inside, cv2.convexHull(np.rint(4 * points + 1.5).astype(np.int32)), 255)
                image[:] = cv2.resize(inside, camera.size, interpolation=cv2.INTER_AREA)[..., None]
            yield image


def white_shapes(image):
    """The scene in which each white shape is a car."""
    _, labels, boxes, _ = cv2.connectedComponentsWithStats((image[..., 0] > 150).view(np.uint8), ltype=cv2.CV_16U)
    boxes = [(x, y, x + width, y + height) for x, y, width, height, _ in boxes[1:].tolist()]
    cut = [any(cut_sides(box, image.shape[1::-1])) for box in boxes]
    nothing = np.zeros(labels.shape, np.float32)
    return Scene(
        detections=tuple(vehicle(box, id=k + 1, cut_off=cut[k]) for k, box in enumerate(boxes)),
        instances=labels,
        parts=(labels > 0).view(np.uint8),
        part_names=("background", "body"),
        depth=nothing,
        relative_depth=nothing,
    )


class WhiteShapes:
    """In place of a `Pipeline`."""

    def __init__(self, model, **settings):
        self.models, self.min_height = (model,), None

    def __call__(self, image, camera=None, **options):
        return white_shapes(image)
