<?xml version="1.0"?>
<package format="3">
  <name>ism_perception</name>
  <version>0.1.0</version>
  <description>
    Detections, masks, parts, depth, tracks and outlines from one camera, on a CPU, by an Implicit Shape Model.
    The code is Apache-2.0. The bundled traffic model is for research and evaluation only, because some of its
    training data is non-commercial.
  </description>
  <maintainer email="maintainers@example.org">The ism_perception maintainers</maintainer>
  <license file="LICENSE">Apache-2.0</license>
  <license>Research and evaluation only (the bundled model, ism_perception/models/traffic.ism)</license>

  <!-- The Python libraries are in requirements/runtime.txt, because several have no rosdep key. -->
  <exec_depend>ament_index_python</exec_depend>
  <exec_depend>builtin_interfaces</exec_depend>
  <exec_depend>diagnostic_msgs</exec_depend>
  <exec_depend>geometry_msgs</exec_depend>
  <exec_depend>ism_perception_msgs</exec_depend>
  <exec_depend>launch</exec_depend>
  <exec_depend>launch_ros</exec_depend>
  <exec_depend>lifecycle_msgs</exec_depend>
  <exec_depend>rcl_interfaces</exec_depend>
  <exec_depend version_gte="7" version_lt="10">rclpy</exec_depend>
  <exec_depend>rosgraph_msgs</exec_depend>
  <exec_depend>rviz2</exec_depend>
  <exec_depend>sensor_msgs</exec_depend>
  <exec_depend>std_msgs</exec_depend>
  <exec_depend>visualization_msgs</exec_depend>

  <!-- For the adapter node. -->
  <exec_depend>tf2_ros_py</exec_depend>
  <exec_depend>tf2_msgs</exec_depend>
  <exec_depend>vision_msgs</exec_depend>

  <test_depend>cv_bridge</test_depend>
  <test_depend>launch_testing</test_depend>
  <test_depend>python3-pytest</test_depend>

  <export>
    <build_type>ament_python</build_type>
  </export>
</package>
