# One point of an outline.

string name                   # The name that was saved into the model, or empty.
float64 x                     # Column in the input image, pixels; pixel centres are whole numbers.
float64 y                     # Row in the input image, pixels.
float64 confidence            # From 0 to 1.
bool visible                  # False where the point is hidden or cut off by the frame.
bool has_position             # Whether position is known.
geometry_msgs/Point position  # Metres, in the DetectionArray's frame.
