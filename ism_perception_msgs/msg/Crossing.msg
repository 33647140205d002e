# A vehicle has crossed a line. It is published when the vehicle has left the picture, or 30 s after it crossed.

std_msgs/Header header  # The moment of the crossing, and the optical frame of the images.
uint32 track_id         # As in Detection.
string class_name       # The class that most of the track's frames gave.
string line             # The line's name.
string direction        # up, down, left or right in the picture.

bool has_speed          # Whether speed is known. It needs a calibrated camera.
float64 speed           # Metres a second at the line.

string plate            # The file with the sharpest crop of its number plate; empty if none was saved.
