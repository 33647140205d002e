# The objects in one camera frame. It is published for frames with no object too.

std_msgs/Header header  # The input image's stamp, and its optical frame or the adapter's target_frame.
Detection[] detections  # In order of falling score.
