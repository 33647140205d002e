# One object. 3D fields are in the frame that the DetectionArray's header names: the camera's optical frame (x right,
# y down, z forward), or the adapter's target_frame. A field whose has_ flag is false holds no information.

uint16 id                 # Its value in ism/instances/image, from 1.
uint32 track_id           # The same from frame to frame, from 1; 0 for none.
string class_name         # The object's class.
float64 score             # The probability that the object is real, from 0 to 1.
Box box                   # Bounds the visible object, in pixels of the input image.
bool cut_off              # Whether the object reaches the image's border.
bool has_angle            # Whether angle is known. It needs a model that was trained for any angle.
float64 angle             # Radians from upright in the image, from -pi to pi, anticlockwise as one sees it.

bool has_pose             # Whether pose.pose.position is known. It needs a calibrated camera.
string position_source    # Where the metres came from: depth (measured), road or appearance; empty without a pose.
bool has_orientation      # Whether the heading is known too. If not, the axes stand upright, with x across the view.
# The whole object's centre in metres, and its axes: x forward, y left, z up. The covariance is in square metres
# and square radians about the frame's axes; a variance of 1e6 marks what is not estimated.
geometry_msgs/PoseWithCovariance pose

bool has_size                   # Whether size is known.
geometry_msgs/Vector3 size      # Length, width and height in metres, along the object's own x, y and z.

bool has_velocity               # Whether velocity is known. It needs a track and a pose.
geometry_msgs/Vector3 velocity  # Metres a second, relative to the frame.

bool has_road_motion      # Whether speed and heading are known. They need a velocity and the camera's mounting.
float64 speed             # Metres a second in the road's plane.
float64 heading           # Direction of travel in the road's plane, radians: 0 is away from the camera, pi/2 to its left.
                          # In a target_frame, both lie in its xy plane, and 0 is along its x.

Part[] parts              # One for each part label that the object shows.
Landmark[] landmarks      # The outline in order. Point k is the same place on every object of one class and view.
uint16 view               # Which of the model's shape models the landmarks belong to, from 0.
bool mirrored             # Whether the object is the mirror image of that view.
string descriptive_class  # The answer of the model's outline classifier; empty if it has none.
