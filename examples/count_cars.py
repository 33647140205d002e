#!/usr/bin/env python3
"""Counts the cars that cross a line in the image, with their direction and speed.

    python3 count_cars.py --ros-args -p line:=[320,0,320,480]

The line runs from (x0, y0) to (x1, y1) in pixels. `counter/image` shows it on the detector's overlay.
Speeds need a calibrated camera, and are best when the detector knows its mounting.
"""

import math
import signal
from collections import Counter
from threading import Event

import cv2
import rclpy
from cv_bridge import CvBridge
from rclpy.node import Node
from rclpy.signals import SignalHandlerOptions
from sensor_msgs.msg import Image

from ism_perception_msgs.msg import Detection, DetectionArray

FORGET_AFTER = 10.0
"""Seconds."""


def speed_text(car: Detection) -> str:
    if not car.has_velocity:
        return "an unknown speed"
    speed = car.speed if car.has_road_motion else math.hypot(car.velocity.x, car.velocity.y, car.velocity.z)
    return f"{3.6 * speed:.0f} km/h"


class CarCounter(Node):
    def __init__(self) -> None:
        super().__init__("car_counter")
        x0, y0, x1, y1 = self.declare_parameter("line", [320, 0, 320, 480]).value
        self.start, self.end = (x0, y0), (x1, y1)
        self.tracks: dict[int, tuple[float, bool, bool]] = {}  # when it was last seen, on which side, counted yet
        self.counts: Counter[str] = Counter()
        self.bridge = CvBridge()
        self.view = self.create_publisher(Image, "counter/image", 1)
        self.create_subscription(DetectionArray, "ism/detections", self.on_detections, 10)
        self.create_subscription(Image, "ism/overlay/image", self.on_overlay, 1)

    def on_detections(self, array: DetectionArray) -> None:
        now = array.header.stamp.sec + array.header.stamp.nanosec / 1e9
        self.tracks = {track: seen for track, seen in self.tracks.items() if 0 <= now - seen[0] < FORGET_AFTER}
        start, end = complex(*self.start), complex(*self.end)
        for car in array.detections:
            if not car.track_id:
                continue
            # Where the car meets the road: the real part runs from 0 to 1 along the line, the imaginary part across it.
            foot = (complex((car.box.x0 + car.box.x1) / 2, car.box.y1) - start) / (end - start)
            side = foot.imag < 0
            _, last_side, counted = self.tracks.get(car.track_id, (now, side, False))
            if side != last_side and 0 <= foot.real <= 1 and not counted:
                direction, counted = "forward" if side else "back", True
                self.counts[direction] += 1
                self.get_logger().info(
                    f"{car.class_name} {car.track_id} went {direction} at {speed_text(car)}; {self.total()}"
                )
            self.tracks[car.track_id] = now, side, counted

    def on_overlay(self, overlay: Image) -> None:
        picture = self.bridge.imgmsg_to_cv2(overlay, "bgr8").copy()
        cv2.line(picture, self.start, self.end, (0, 255, 255), 2)
        cv2.putText(picture, self.total(), (10, 30), cv2.FONT_HERSHEY_SIMPLEX, 0.8, (0, 255, 255), 2)
        message = self.bridge.cv2_to_imgmsg(picture, "bgr8")
        message.header = overlay.header
        self.view.publish(message)

    def total(self) -> str:
        return f"{self.counts['forward']} forward, {self.counts['back']} back"


if __name__ == "__main__":
    rclpy.init(signal_handler_options=SignalHandlerOptions.NO)
    node, stop = CarCounter(), Event()
    # Ctrl-C only sets a flag: a KeyboardInterrupt inside rclpy can end in a traceback.
    for number in signal.SIGINT, signal.SIGTERM:
        signal.signal(number, lambda *_: stop.set())
    while not stop.is_set():
        rclpy.spin_once(node, timeout_sec=0.2)
    rclpy.shutdown()
