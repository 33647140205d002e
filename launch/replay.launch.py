"""Replays a bag from `ism bag` through the detector, writes the evaluation report and ends."""

from launch.actions import DeclareLaunchArgument, IncludeLaunchDescription, Shutdown
from launch.substitutions import LaunchConfiguration, PathJoinSubstitution
from launch_ros.actions import Node
from launch_ros.parameter_descriptions import ParameterValue
from launch_ros.substitutions import FindPackageShare

from launch import LaunchDescription


def generate_launch_description():
    detector = PathJoinSubstitution([FindPackageShare("ism_perception"), "launch", "detector.launch.py"])
    bag, out = (ParameterValue(LaunchConfiguration(name), value_type=str) for name in ("bag", "out"))
    shared = {"package": "ism_perception", "namespace": LaunchConfiguration("namespace"), "output": "screen"}
    playing = {name: LaunchConfiguration(name) for name in ("lock_step", "rate")}
    playing |= {"input": bag, "observed": True, "clock": True}
    evaluating = {"bag": bag, "out": out, "overwrite": LaunchConfiguration("overwrite")}
    return LaunchDescription(
        [
            DeclareLaunchArgument("bag", description="A bag with ground truth."),
            DeclareLaunchArgument("out", default_value="out/replay", description="The folder for the report."),
            DeclareLaunchArgument("overwrite", default_value="false", description="Replace a changed report too."),
            DeclareLaunchArgument("lock_step", default_value="true", description="false plays in real time."),
            DeclareLaunchArgument("rate", default_value="1.0", description="A multiple of real time; 0 for no pauses."),
            DeclareLaunchArgument("min_score", default_value="0.01", description="As in `ism evaluate`."),
            IncludeLaunchDescription(detector, launch_arguments={"use_sim_time": "true"}.items()),
            Node(executable="evaluator", parameters=[evaluating], on_exit=Shutdown(), **shared),
            Node(executable="player", parameters=[playing], on_exit=Shutdown(), **shared),
        ]
    )
