"""The detector's and the adapter's parameters."""

import math
import re
from dataclasses import dataclass, replace
from typing import Any

from rclpy.node import Node

from ism_perception.core.camera import Mounting
from ism_perception.core.frame import MAX_SIDE
from ism_perception.data.messages import ENCODINGS
from ism_perception.errors import InputError
from ism_perception.model.object_class import MIN_HEIGHT
from ism_perception.ros.parameters import Spec, declare

MAX_CAMERAS = 64

NODE = {
    "model": Spec(("car",), "A model file or a bundled model's name, or a list of them.", live=True),
    "backbone": Spec("", "A folder with the backbone's weights, for a format-1 model that does not hold them."),
    "min_score": Spec(0.5, "The lowest probability that is reported.", live=True, limits=(0, 1)),
    "min_height": Spec(
        0,
        "The shortest object searched for, in pixels; 0 takes the model's.",
        live=True,
        limits=(MIN_HEIGHT, MAX_SIDE),
        or_zero=True,
    ),
    "threads": Spec(1, "Threads that compute, on a frame each.", limits=(1, 256)),
    "autostart": Spec(True, "Configure and activate without a lifecycle manager."),
    "cameras": Spec((), "Names of several cameras, each of which becomes a namespace for its topics."),
}
CAMERA = {
    "image_topic": Spec("image", "The image topic, without `/compressed`."),
    "camera_info_topic": Spec("camera_info", "The calibration's topic."),
    "depth_topic": Spec("", "Depth that is registered to the image: raw, or a name that ends in `/compressedDepth`."),
    "image_transport": Spec(
        "raw", "Whether to read the image topic or its `/compressed`.", choices=("raw", "compressed")
    ),
    "encoding": Spec(
        "", "The pixels' true encoding, if the driver mislabels them.", live=True, choices=("", *ENCODINGS)
    ),
    "rectified": Spec(
        False, "Whether P applies in place of K and D. A topic's name, such as `image_rect`, says so too.", live=True
    ),
    "exclude": Spec("", "A picture whose white marks where no object is wanted."),
    "mounting_height": Spec(0.0, "A fixed camera's metres above the road; 0 for unknown.", live=True, limits=(0, 1000)),
    "mounting_pitch": Spec(
        0.0, "A fixed camera's radians below the horizon.", live=True, limits=(-math.pi / 2, math.pi / 2)
    ),
    "mounting_roll": Spec(
        0.0, "A fixed camera's radians clockwise, seen from behind.", live=True, limits=(-math.pi / 2, math.pi / 2)
    ),
}
ADAPTER = {"target_frame": Spec("", "The tf frame for 3D results, such as `base_link` or `map`; else the camera's.")}


@dataclass(frozen=True, kw_only=True)
class CameraSettings:
    """One camera's values of `CAMERA`. Its name is empty when it is the node's only one."""

    name: str
    image_topic: str
    camera_info_topic: str
    depth_topic: str
    image_transport: str
    encoding: str
    rectified: bool
    exclude: str
    mounting_height: float
    mounting_pitch: float
    mounting_roll: float

    @property
    def mounting(self) -> Mounting | None:
        if not self.mounting_height:
            return None
        return Mounting(height=self.mounting_height, pitch=self.mounting_pitch, roll=self.mounting_roll)


def in_namespace(camera: str, topic: str) -> str:
    """A camera's topic: relative ones lie under its name."""
    return f"{camera}/{topic}" if camera and not topic.startswith(("/", "~")) else topic


def camera_names(cameras: tuple[str, ...]) -> tuple[str, ...]:
    """The value of `cameras`, checked. With none, there is one camera without a name."""
    usable = all(re.fullmatch(r"[A-Za-z](_?[A-Za-z0-9])*", name) for name in cameras)
    if not usable or len(set(cameras)) < len(cameras) or len(cameras) > MAX_CAMERAS:
        raise InputError(
            f"parameter cameras: expected up to {MAX_CAMERAS} different names of letters, digits and underscores "
            f"that start with a letter, got {list(cameras)}"
        )
    return cameras or ("",)


def declare_settings(node: Node) -> tuple[dict[str, Spec], dict[str, Any]]:
    """Declare all of the detector's parameters, and return their specifications and values by name.

    A named camera has its own ``NAME.rectified`` and so on. The plain ones are then only its defaults.
    """
    values = declare(node, NODE)
    camera_names(values["cameras"])
    shared = {key: replace(spec, live=spec.live and not values["cameras"]) for key, spec in CAMERA.items()}
    values |= declare(node, shared)
    per_camera = {
        f"{name}.{key}": replace(CAMERA[key], default=values[key]) for name in values["cameras"] for key in CAMERA
    }
    return NODE | shared | per_camera, values | declare(node, per_camera)


def camera_settings(values: dict[str, Any], name: str) -> CameraSettings:
    """The settings of one camera among the node's values; without a name, the plain ones."""
    return CameraSettings(name=name, **{key: values[f"{name}.{key}" if name else key] for key in CAMERA})
