"""Every use of rclpy's private parts, and the releases of ROS 2 that they are known to hold for."""

from collections.abc import Mapping
from functools import cache
from xml.etree import ElementTree

from ament_index_python import get_package_share_path
from rclpy.impl.implementation_singleton import rclpy_implementation
from rclpy.node import Node
from rclpy.parameter import Parameter

from ism_perception.errors import InputError

JAZZY, KILTED = 7, 9
"""The major versions of rclpy in the oldest and the newest release that we support."""

RCLError: type[Exception] = rclpy_implementation.RCLError
"""What rclpy raises when rcl refuses a call."""


@cache
def rclpy_version() -> tuple[int, ...]:
    manifest = ElementTree.parse(get_package_share_path("rclpy") / "package.xml")
    return tuple(map(int, manifest.findtext("version", "").split(".")))


def check_release() -> str | None:
    """Refuse a ROS 2 that is too old. Returns a warning for one that is newer than those we test."""
    version = rclpy_version()
    text = f"ROS 2 Jazzy and Kilted are supported (rclpy {JAZZY} to {KILTED}), got rclpy {'.'.join(map(str, version))}"
    if version[0] < JAZZY:
        raise InputError(f"{text}; source a newer ROS 2, or run in a container that has one")
    return f"{text}, which is untested" if version[0] > KILTED else None


def given_parameters(node: Node) -> Mapping[str, Parameter]:
    """The parameters from the command line and from files, declared or not. rclpy has no public view of them."""
    return node._parameter_overrides
