"""The `ism/detect` service: one image on request."""

from ism_perception.data.messages import decode_image
from ism_perception.errors import InputError
from ism_perception.msgs import messages
from ism_perception.msgs.messages import Message
from ism_perception.pipeline import Pipeline
from ism_perception.ros.calibration import camera_for
from ism_perception.ros.depth import registered_depth
from ism_perception.ros.factory import make
from ism_perception.ros.settings import CameraSettings

_FIELDS = {
    messages.DETECTIONS: "detections",
    messages.INSTANCES: "instances",
    messages.PARTS: "parts",
    messages.DEPTH: "depth",
}


def answer(request: Message, response: Message, pipeline: Pipeline, settings: CameraSettings) -> Message:
    """Fill in the response to a `Detect` request."""
    try:
        image = decode_image(request.image, "the request's image", encoding=settings.encoding or None)
    except InputError as error:
        response.message = str(error)
        return response
    try:
        camera = camera_for(image, request.camera_info, settings)
    except InputError as error:
        camera, response.message = None, f"no metric results: {error}"
    depth = None
    if camera is not None and len(request.measured_depth.data):
        try:
            depth = registered_depth(request.measured_depth, "the request's depth", request.image.header, image)
        except InputError as error:
            response.message = f"metres from appearance: {error}"
    scene = pipeline(image, camera, depth=depth, channels=())
    for topic, message in messages.scene_messages(make, request.image.header, scene, camera, _FIELDS).items():
        setattr(response, _FIELDS[topic], message)
    response.success = True
    return response
