# The objects in one camera frame. It is published for frames with no object too.

std_msgs/Header header  # The stamp and the optical frame of the input image.
Detection[] detections  # In order of falling score.
