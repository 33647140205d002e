cmake_minimum_required(VERSION 3.20)
project(ism_perception_msgs)

find_package(ament_cmake REQUIRED)
find_package(rosidl_default_generators REQUIRED)
find_package(geometry_msgs REQUIRED)
find_package(sensor_msgs REQUIRED)
find_package(std_msgs REQUIRED)

rosidl_generate_interfaces(${PROJECT_NAME}
  msg/Box.msg
  msg/ChannelLabels.msg
  msg/Crossing.msg
  msg/Detection.msg
  msg/DetectionArray.msg
  msg/Label.msg
  msg/Labels.msg
  msg/Landmark.msg
  msg/Occupancy.msg
  msg/Part.msg
  msg/ZoneCount.msg
  srv/Detect.srv
  DEPENDENCIES geometry_msgs sensor_msgs std_msgs
)

ament_export_dependencies(rosidl_default_runtime)
ament_package()
