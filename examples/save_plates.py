#!/usr/bin/env python3
"""Saves the best view of each car's number plate, as plates/RUN/TRACK.png.

    python3 save_plates.py --ros-args -r image:=/camera/image_raw -p folder:=plates

A picture is replaced whenever the same track shows its plate larger and sharper.
"""

import signal
from collections import OrderedDict
from pathlib import Path
from tempfile import mkdtemp
from threading import Event
from time import strftime

import cv2
import rclpy
from cv_bridge import CvBridge
from rclpy.node import Node
from rclpy.qos import qos_profile_sensor_data
from rclpy.signals import SignalHandlerOptions
from sensor_msgs.msg import Image

from ism_perception_msgs.msg import DetectionArray

FRAMES_KEPT = 30
TRACKS_KEPT = 1000
MARGIN = 0.2


def remember(recent: OrderedDict, key: object, value: object, limit: int) -> None:
    recent[key] = value
    recent.move_to_end(key)
    if len(recent) > limit:
        recent.popitem(last=False)


class PlateSaver(Node):
    def __init__(self) -> None:
        super().__init__("plate_saver")
        # Track ids start again with the detector, so each run gets a folder of its own.
        parent = Path(self.declare_parameter("folder", "plates").value)
        parent.mkdir(parents=True, exist_ok=True)
        self.folder = Path(mkdtemp(prefix=strftime("%Y%m%d-%H%M%S-"), dir=parent))
        self.bridge = CvBridge()
        self.images: OrderedDict = OrderedDict()
        self.best: OrderedDict = OrderedDict()
        self.create_subscription(Image, "image", self.on_image, qos_profile_sensor_data)
        self.create_subscription(DetectionArray, "ism/detections", self.on_detections, 10)

    def on_image(self, image: Image) -> None:
        remember(self.images, (image.header.stamp.sec, image.header.stamp.nanosec), image, FRAMES_KEPT)

    def on_detections(self, array: DetectionArray) -> None:
        # Detections carry the stamp of the image that they came from.
        image = self.images.get((array.header.stamp.sec, array.header.stamp.nanosec))
        plates = [
            (car.track_id, part.box)
            for car in array.detections
            for part in car.parts
            if part.name == "plate" and car.track_id
        ]
        if image is None or not plates:
            return
        pixels = self.bridge.imgmsg_to_cv2(image, "bgr8")
        for track, box in plates:
            pad = round(MARGIN * (box.x1 - box.x0))
            crop = pixels[max(box.y0 - pad, 0) : box.y1 + pad, max(box.x0 - pad, 0) : box.x1 + pad]
            detail = cv2.norm(cv2.Laplacian(crop, cv2.CV_32F), cv2.NORM_L1)
            if detail > self.best.get(track, -1):
                remember(self.best, track, detail, TRACKS_KEPT)
                cv2.imwrite(str(self.folder / f"{track}.png"), crop)
                self.get_logger().info(f"saved {self.folder / f'{track}.png'}")


if __name__ == "__main__":
    rclpy.init(signal_handler_options=SignalHandlerOptions.NO)
    node, stop = PlateSaver(), Event()
    # Ctrl-C only sets a flag: a KeyboardInterrupt inside rclpy can end in a traceback.
    for number in signal.SIGINT, signal.SIGTERM:
        signal.signal(number, lambda *_: stop.set())
    while not stop.is_set():
        rclpy.spin_once(node, timeout_sec=0.2)
    rclpy.shutdown()
