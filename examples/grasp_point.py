"""Publishes where to grasp: the surface point of a named part on the likeliest object that depth has measured.

    python examples/grasp_point.py --ros-args -p class_name:=mug -p part:=handle \
        -r ism/detections:=ism/detections_transformed

The point is on `grasp_point`, in the frame of the detections.
"""

from contextlib import suppress

import rclpy
from geometry_msgs.msg import PointStamped
from rclpy.executors import ExternalShutdownException
from rclpy.node import Node

from ism_perception_msgs.msg import DetectionArray


class GraspPoint(Node):
    def __init__(self) -> None:
        super().__init__("grasp_point")
        self._class_name = self.declare_parameter("class_name", "").value
        self._part = self.declare_parameter("part", "handle").value
        self._publisher = self.create_publisher(PointStamped, "grasp_point", 5)
        self.create_subscription(DetectionArray, "ism/detections", self._on_detections, 5)

    def _on_detections(self, array: DetectionArray) -> None:
        wanted = [each for each in array.detections if self._class_name in ("", each.class_name)]
        # A distance from appearance is off by centimetres, which is more than a gripper forgives.
        measured = [each for each in wanted if each.position_source == "depth"]
        points = [part.position for each in measured for part in each.parts if part.name == self._part]
        if points:
            self._publisher.publish(PointStamped(header=array.header, point=points[0]))
        elif wanted:
            seen = sorted({part.name for each in measured for part in each.parts})
            cause = f"no {self._part} among the parts {seen}" if measured else "no measured depth; set depth_topic"
            self.get_logger().warning(f"no grasp point: {cause}", throttle_duration_sec=10)


if __name__ == "__main__":
    rclpy.init()
    with suppress(KeyboardInterrupt, ExternalShutdownException):
        rclpy.spin(GraspPoint())
    rclpy.try_shutdown()
