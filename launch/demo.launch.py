"""Plays an input through the detector, saves an annotated video and ends."""

from launch.actions import DeclareLaunchArgument, IncludeLaunchDescription, Shutdown
from launch.substitutions import LaunchConfiguration, PathJoinSubstitution
from launch_ros.actions import Node
from launch_ros.parameter_descriptions import ParameterValue
from launch_ros.substitutions import FindPackageShare

from launch import LaunchDescription


def generate_launch_description():
    detector = PathJoinSubstitution([FindPackageShare("ism_perception"), "launch", "detector.launch.py"])
    text = {name: ParameterValue(LaunchConfiguration(name), value_type=str) for name in ("input", "topic", "video")}
    shared = {"package": "ism_perception", "namespace": LaunchConfiguration("namespace"), "output": "screen"}
    playing = {"input": text["input"], "topic": text["topic"], "observed": True, "lock_step": True, "clock": True}
    return LaunchDescription(
        [
            DeclareLaunchArgument(
                "input", default_value="", description="A photo, folder, video, stream or bag; else traffic."
            ),
            DeclareLaunchArgument("topic", default_value="", description="The image topic, in a bag that has several."),
            DeclareLaunchArgument("video", default_value="out/demo.mp4", description="The video to write."),
            IncludeLaunchDescription(detector),
            Node(executable="recorder", parameters=[{"video": text["video"]}], on_exit=Shutdown(), **shared),
            Node(executable="player", parameters=[playing], on_exit=Shutdown(), **shared),
        ]
    )
