"""Counts the traffic in a stream, a recording or an image topic."""

from launch.actions import DeclareLaunchArgument, IncludeLaunchDescription, OpaqueFunction, Shutdown
from launch.substitutions import LaunchConfiguration, PathJoinSubstitution
from launch_ros.actions import Node
from launch_ros.parameter_descriptions import ParameterValue
from launch_ros.substitutions import FindPackageShare

from launch import LaunchDescription

ARGUMENTS = {
    "zones": (None, "The file with the lines and areas."),
    "input": ("", "A stream's address, a video or a bag. Empty reads the topic `image`."),
    "calibration": ("", "A file from `ism calibrate`, for speeds."),
    "out": ("", "A folder for the tables, plates and report."),
    "plates": ("true", "Whether to save crops of number plates in that folder."),
    "model": ("traffic", "A model file or a bundled model's name."),
    "min_score": ("0.25", "The lowest probability that continues a track. Starting one takes 0.5."),
}


def nodes(context):
    given = {name: LaunchConfiguration(name).perform(context) for name in ("input", "image", "image_transport")}
    text = {name: ParameterValue(LaunchConfiguration(name), value_type=str) for name in ("zones", "calibration", "out")}
    counting = text | {"plates": LaunchConfiguration("plates"), "image_transport": given["image_transport"] or "raw"}
    playing = {"input": ParameterValue(LaunchConfiguration("input"), value_type=str), "lock_step": True}
    playing["camera_info"] = text["calibration"]
    shared = {
        "package": "ism_perception",
        "namespace": LaunchConfiguration("namespace"),
        "remappings": [("image", given["image"])],
        "output": "screen",
    }
    counter = Node(executable="counter", parameters=[counting], on_exit=Shutdown(), **shared)
    player = Node(executable="player", parameters=[playing], on_exit=Shutdown(), **shared)
    return [counter, player] if given["input"] else [counter]


def generate_launch_description():
    detector = PathJoinSubstitution([FindPackageShare("ism_perception"), "launch", "detector.launch.py"])
    return LaunchDescription(
        [
            *(
                DeclareLaunchArgument(name, default_value=value, description=text)
                for name, (value, text) in ARGUMENTS.items()
            ),
            IncludeLaunchDescription(detector),
            OpaqueFunction(function=nodes),
        ]
    )
