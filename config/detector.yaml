# The detector's usual parameters at their defaults. Copy this file, and pass it as params_file:=FILE.
# docs/ros.md describes them all.
/**:
  ros__parameters:
    model: car              # or a file, or a list such as [car, /home/robot/horse.ism]
    min_score: 0.5
    min_height: 0           # pixels; 0 takes the model's
    threads: 1
    image_transport: raw    # or compressed
    depth_topic: ""         # registered to the image, such as /camera/aligned_depth_to_color/image_raw
    rectified: false        # a topic named like image_rect is taken as rectified anyway
    mounting_height: 0.0    # metres above the road; 0 for unknown
    mounting_pitch: 0.0     # radians below the horizon
    mounting_roll: 0.0      # radians clockwise, seen from behind
