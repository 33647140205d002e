"""The names and types of the topics that the nodes share. Those that bags hold too are named in `messages`."""

from rclpy.qos import DurabilityPolicy, QoSProfile
from sensor_msgs.msg import CameraInfo, CompressedImage, Image, PointCloud2
from visualization_msgs.msg import MarkerArray

from ism_perception.msgs import messages
from ism_perception_msgs.msg import DetectionArray

OVERLAY = "ism/overlay/image"
OVERLAY_JPEG = "ism/overlay/image/compressed"
POINTS = "ism/points"
MARKERS = "ism/markers"
TYPES = {
    messages.DETECTIONS: DetectionArray,
    messages.INSTANCES: Image,
    messages.PARTS: Image,
    messages.DEPTH: Image,
    messages.DEPTH_RECT: Image,
    messages.DEPTH_INFO: CameraInfo,
    messages.RELATIVE_DEPTH: Image,
    MARKERS: MarkerArray,
    POINTS: PointCloud2,
    OVERLAY: Image,
    OVERLAY_JPEG: CompressedImage,
}
"""What the detector publishes for each frame, apart from users' channels."""

TRANSFORMED = "ism/detections_transformed"
"""A DetectionArray from the adapter, in its `target_frame`."""

TAKEN = "player/taken"
"""A Header from an observer: first any, to say that it is ready, then that of each frame it has dealt with."""
SENT = "player/sent"
"""A UInt32 from the player at the end of its input: the number of frames."""

LATCHED = QoSProfile(depth=1, durability=DurabilityPolicy.TRANSIENT_LOCAL)
