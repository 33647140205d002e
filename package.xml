<?xml version="1.0"?>
<package format="3">
  <name>ism_perception</name>
  <version>0.1.0</version>
  <description>
    Detections, masks, parts, depth, tracks and outlines from one camera, on a CPU, by an Implicit Shape Model.
    The code is Apache-2.0. The bundled car model is for research and evaluation only, because some of its
    training data is non-commercial.
  </description>
  <maintainer email="maintainers@example.org">The ism_perception maintainers</maintainer>
  <license file="LICENSE">Apache-2.0</license>
  <license>Research and evaluation only (the bundled model, ism_perception/models/car.ism)</license>

  <!-- The Python libraries are in requirements/runtime.txt, because several have no rosdep key. -->
  <exec_depend>ism_perception_msgs</exec_depend>
  <exec_depend>rclpy</exec_depend>

  <export>
    <build_type>ament_python</build_type>
  </export>
</package>
