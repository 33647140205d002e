# The state of the zones in one frame.

std_msgs/Header header  # That of the frame's detections.
ZoneCount[] areas       # The vehicles in each area now.
ZoneCount[] lines       # The vehicles that have crossed each line since the counter started.
