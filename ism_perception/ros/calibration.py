"""The camera that a frame is given."""

from dataclasses import replace

from ism_perception.core.arrays import Array
from ism_perception.core.camera import Camera
from ism_perception.data.calibration import camera_from_info, check_fit, is_rectified
from ism_perception.msgs.messages import Message
from ism_perception.ros.settings import CameraSettings


def camera_for(image: Array, info: Message, settings: CameraSettings, topic: str = "") -> Camera:
    """The camera that `info` describes for an image on `topic`. Raises `InputError` unless it can be that image's."""
    camera = camera_from_info(info, rectified=settings.rectified or is_rectified(topic))
    check_fit(camera, image)
    return replace(camera, mounting=settings.mounting)
