"""The camera that a frame is given."""

from dataclasses import replace

from ism_perception.core.arrays import Array
from ism_perception.core.camera import Camera
from ism_perception.data.calibration import camera_from_info
from ism_perception.errors import InputError
from ism_perception.msgs.messages import Message
from ism_perception.ros.settings import CameraSettings


def camera_for(image: Array, info: Message, settings: CameraSettings) -> Camera:
    """The camera that `info` describes. Raises `InputError` unless it is calibrated for this image."""
    camera = camera_from_info(info, rectified=settings.rectified)
    if camera.size is not None and not camera.fits(image):
        raise InputError(
            f"the CameraInfo is for {camera.size[0]}x{camera.size[1]} pixels after its binning and ROI, but the image "
            f"has {image.shape[1]}x{image.shape[0]}; calibrate the camera at this resolution"
        )
    return replace(camera, mounting=settings.mounting)
