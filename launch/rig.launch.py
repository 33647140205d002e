"""One detector, with one copy of the model, for all the cameras in a YAML file like config/rig.yaml."""

from launch.actions import DeclareLaunchArgument, IncludeLaunchDescription
from launch.substitutions import LaunchConfiguration, PathJoinSubstitution
from launch_ros.substitutions import FindPackageShare

from launch import LaunchDescription


def generate_launch_description():
    detector = PathJoinSubstitution([FindPackageShare("ism_perception"), "launch", "detector.launch.py"])
    return LaunchDescription(
        [
            DeclareLaunchArgument("rig", description="The rig's parameter file."),
            IncludeLaunchDescription(detector, launch_arguments={"params_file": LaunchConfiguration("rig")}.items()),
        ]
    )
