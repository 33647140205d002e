# One value of a label image.

uint8 value               # The pixel value; 0 is the background.
string name               # What the value stands for.
std_msgs/ColorRGBA color  # The colour in which it is drawn, each component from 0 to 1.
