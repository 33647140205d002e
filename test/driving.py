"""A robot that drives a bend past two cars, and what its camera reports of them."""

import numpy as np
from planted import find, scene_of
from scipy.spatial.transform import Rotation

from ism_perception.core.scene import Cuboid, Part
from ism_perception.msgs import messages

OPTICAL = Rotation.from_matrix([[0, 0, 1], [-1, 0, 0], [0, -1, 0]])
"""From the optical frame to the robot's base."""
MOUNT = np.array([0.3, 0.0, 1.2])
PARKED, VELOCITY, YAW = np.array([15.0, 4.0, 0.7]), np.array([0.0, -3.0, 0.0]), Rotation.from_euler("z", 0.4)
COVARIANCE = np.diag([0.9, 0.1, 0.01])


def base(seconds):
    """The robot's turn and position in the map. It speeds up as it goes."""
    return Rotation.from_euler("z", 0.5 * seconds), np.array([2 * seconds + seconds**2, 0.5 * seconds, 0.0])


def camera(seconds):
    turn, position = base(seconds)
    return turn * OPTICAL, position + turn.apply(MOUNT)


def transform(make, stamp, parent, child, turn, position):
    rotation = make("geometry_msgs/msg/Quaternion", **dict(zip("xyzw", turn.as_quat().tolist(), strict=True)))
    shift = messages.xyz_message(make, "Vector3", position)
    return make(
        "geometry_msgs/msg/TransformStamped",
        header=messages.header_message(make, stamp, parent),
        child_frame_id=child,
        transform=make("geometry_msgs/msg/Transform", translation=shift, rotation=rotation),
    )


def seen(make, stamp, seconds, frame_id="optical", source="appearance"):
    """A DetectionArray of a parked car, of one that drives, and of an object with no pose."""
    turn, position = camera(seconds)
    back, finds = turn.inv().as_matrix(), []
    for track, centre in enumerate((PARKED, PARKED + seconds * VELOCITY), 1):
        cuboid = Cuboid(
            centre=back @ (centre - position),
            size=np.array([4.0, 1.8, 1.4]),
            rotation=back @ YAW.as_matrix(),
            covariance=back @ COVARIANCE @ back.T,
            heading_deviation=0.1,
            source=source,
        )
        fields = {"cuboid": cuboid, "track_id": track, "velocity": np.array([0, 0, -2.0])}
        finds.append(find((0, 0, 9, 9), **fields))
        roof = Part(name="roof", value=1, box=(0, 0, 9, 9), position=back @ (centre + np.array([0, 0, 0.7]) - position))
        finds[-1][0]["parts"] = (roof,)
    scene = scene_of(*finds, find((20, 0, 29, 9), track_id=3))
    header = messages.header_message(make, stamp, frame_id)
    return messages.scene_messages(make, header, scene, None, {messages.DETECTIONS})[messages.DETECTIONS]


def check_in_map(array, seconds):
    """The parked car stands still, and the other has its own velocity."""
    parked, driving, flat = map(messages.read_detection, array.detections)
    assert (array.header.frame_id, flat.cuboid, flat.velocity) == ("map", None, None)
    np.testing.assert_allclose([parked.position, driving.position], [PARKED, PARKED + seconds * VELOCITY], atol=0.01)
    np.testing.assert_allclose([parked.velocity, driving.velocity], [np.zeros(3), VELOCITY], atol=0.02)
    np.testing.assert_allclose(parked.parts[0].position - PARKED, (0, 0, 0.7), atol=0.01)
    np.testing.assert_allclose(parked.cuboid.rotation, YAW.as_matrix(), atol=1e-3)
    np.testing.assert_allclose(parked.cuboid.covariance, COVARIANCE, atol=1e-3)
    np.testing.assert_allclose(array.detections[0].pose.covariance[35], 0.1**2, atol=1e-3)
    np.testing.assert_allclose((array.detections[1].speed, array.detections[1].heading), (3, -np.pi / 2), atol=0.02)
