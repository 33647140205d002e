# Two cameras that share one detector: ros2 launch ism_perception rig.launch.py rig:=FILE
# Each camera's results appear under its name, as in gate/ism/detections.
/**:
  ros__parameters:
    model: car
    cameras: [gate, yard]
    gate:
      image_topic: /gate/image_raw
      camera_info_topic: /gate/camera_info
      mounting_height: 6.0
      mounting_pitch: 0.3
    yard:
      image_topic: /yard/image_rect
      camera_info_topic: /yard/camera_info
      image_transport: compressed
      rectified: true
