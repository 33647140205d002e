# The largest region of one part label on one object.

string name                   # As on ism/labels.
uint8 value                   # Its value in ism/parts/image.
Box box                       # Pixels of the input image.
bool has_position             # Whether position is known.
geometry_msgs/Point position  # Metres, in the DetectionArray's frame.
