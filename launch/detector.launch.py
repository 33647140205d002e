"""The detector for one camera. The other launch files include this one."""

import yaml
from ament_index_python import get_package_share_path
from launch.actions import DeclareLaunchArgument, OpaqueFunction, Shutdown
from launch.conditions import IfCondition
from launch.substitutions import LaunchConfiguration
from launch_ros.actions import Node
from launch_ros.parameter_descriptions import ParameterValue

from launch import LaunchDescription

CONFIG = get_package_share_path("ism_perception") / "config"
# An argument that is left empty takes its value from the parameter file.
PARAMETERS = {
    "model": "A model file or a bundled model's name, or several as [car, horse.ism].",
    "min_score": "The lowest probability that is reported.",
    "min_height": "The shortest object searched for, in pixels.",
    "threads": "Threads that compute, on a frame each.",
    "depth_topic": "Depth that is registered to the image, raw or /compressedDepth.",
    "encoding": "The pixels' true encoding, if the driver mislabels them.",
    "image_transport": "raw or compressed.",
    "rectified": "Whether the image is rectified.",
    "mounting_height": "A fixed camera's metres above the road.",
    "mounting_pitch": "A fixed camera's radians below the horizon.",
    "mounting_roll": "A fixed camera's radians clockwise, seen from behind.",
    "autostart": "false leaves the detector to a lifecycle manager.",
    "use_sim_time": "Whether time comes from /clock.",
}
WIRING = {
    "image": ("image", "The camera's image topic, without /compressed."),
    "camera_info": ("", "The calibration's topic. The default is camera_info beside the image topic."),
    "namespace": ("", "The namespace of the nodes and their topics."),
    "params_file": (str(CONFIG / "detector.yaml"), "The detector's parameter file."),
    "adapter": ("false", "Also publish vision_msgs and tf."),
    "target_frame": ("", "A tf frame, such as map, for the adapter's 3D results. It starts the adapter."),
    "rviz": ("false", "Open RViz."),
    "fixed_frame": ("camera_optical_frame", "RViz's fixed frame."),
}


def nodes(context):
    given = {name: LaunchConfiguration(name).perform(context) for name in PARAMETERS | WIRING}
    parameters = {name: yaml.safe_load(given[name]) for name in PARAMETERS if given[name] and name != "model"}
    if model := given["model"]:
        parameters["model"] = yaml.safe_load(model) if model.startswith("[") else ParameterValue(model, value_type=str)
    folder, slash, _ = given["image"].removesuffix("/compressed").rpartition("/")
    target = given["target_frame"]
    shared = {
        "package": "ism_perception",
        "namespace": given["namespace"],
        # launch_ros would pass over a parameter file that does not exist. The node refuses it.
        "ros_arguments": ["--params-file", given["params_file"]],
        "output": "screen",
    }
    return [
        Node(
            executable="detector",
            name="detector",
            parameters=[parameters],
            remappings=[
                ("image", given["image"]),
                ("camera_info", given["camera_info"] or f"{folder}{slash}camera_info"),
            ],
            on_exit=Shutdown(),
            **shared,
        ),
        Node(
            executable="adapter",
            parameters=[{"target_frame": ParameterValue(target, value_type=str)} if target else {}],
            condition=IfCondition("true" if target else given["adapter"]),
            **shared,
        ),
        Node(
            package="rviz2",
            executable="rviz2",
            namespace=given["namespace"],
            arguments=["-d", str(CONFIG / "detector.rviz"), "-f", given["fixed_frame"]],
            condition=IfCondition(given["rviz"]),
        ),
    ]


def generate_launch_description():
    arguments = {name: ("", description) for name, description in PARAMETERS.items()} | WIRING
    return LaunchDescription(
        [
            *(
                DeclareLaunchArgument(name, default_value=value, description=text)
                for name, (value, text) in arguments.items()
            ),
            OpaqueFunction(function=nodes),
        ]
    )
