import math
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from planted import find, scene_of
from scipy.spatial.transform import Rotation

from ism_perception.core.camera import Camera, Mounting
from ism_perception.core.scene import Cuboid, Landmarks, Part
from ism_perception.data.bags.writer import make
from ism_perception.data.calibration import camera_from_info
from ism_perception.msgs import messages

HEADER = messages.header_message(make, 12.5, "camera")
CAMERA = Camera(fx=100, fy=110, cx=99, cy=49, size=(200, 100))
CUBOID = Cuboid(
    centre=np.array([1.0, 0.5, 9.0]),
    size=np.array([4.0, 1.8, 1.5]),
    rotation=Rotation.from_rotvec([1.2, 0.3, -0.4]).as_matrix(),
    covariance=np.diag([0.1, 0.2, 0.9]),
    heading_deviation=0.25,
    source="depth",
)
LANDMARKS = Landmarks(
    points=np.array([[1.5, 2.0], [30.0, 4.0]], np.float32),
    confidences=np.array([0.75, 0.25], np.float32),
    visible=np.array([True, False]),
    names=("nose", ""),
    view=2,
    mirrored=True,
    positions=np.array([[1, 2, 3], [np.nan] * 3], np.float32),
)


def there_and_back(scene, camera):
    labels = {messages.LABELS: messages.labels_message(make, scene.part_names, {})}
    return messages.scene_from_messages(messages.scene_messages(make, HEADER, scene, camera) | labels)


def test_every_field_survives():
    light = Part(name="light", value=2, box=(11, 21, 15, 25), position=np.array([0.0, 1.0, 8.0]))
    fields = {"cuboid": CUBOID, "landmarks": LANDMARKS, "velocity": np.array([1.0, 0, -2])}
    plain = {"track_id": 7, "cut_off": True, "descriptive_class": "van", "angle": -0.5}
    scene = scene_of(find((10, 20, 60, 50), 0.875, parts=2, depth=8.5, **fields, **plain))
    scene = replace(scene, detections=(replace(scene.detections[0], parts=(light,)),))
    back = there_and_back(scene, CAMERA)
    for name in ("instances", "parts", "depth", "relative_depth", "part_names"):
        np.testing.assert_array_equal(getattr(back, name), getattr(scene, name), strict=True)
    (found,) = back.detections
    assert (found.id, found.class_name, found.score, found.box) == (1, "car", 0.875, (10, 20, 60, 50))
    assert {name: getattr(found, name) for name in plain} == plain
    np.testing.assert_equal(vars(found.landmarks), vars(LANDMARKS))
    np.testing.assert_equal(vars(found.parts[0]), vars(light))
    np.testing.assert_equal(found.velocity, fields["velocity"])
    assert found.position_source == "depth"
    for name in vars(CUBOID).keys() - {"source"}:
        np.testing.assert_allclose(getattr(found.cuboid, name), getattr(CUBOID, name), atol=1e-6)


def test_what_is_unknown_stays_unknown():
    scene = scene_of(find((0, 0, 9, 9)), find((20, 0, 29, 9), cuboid=Cuboid(centre=np.ones(3))))
    assert {messages.DEPTH, messages.DEPTH_INFO}.isdisjoint(messages.scene_messages(make, HEADER, scene, None))
    flat, placed = there_and_back(scene, None).detections
    assert flat.cuboid is flat.velocity is flat.track_id is flat.descriptive_class is flat.landmarks.positions is None
    assert flat.angle is flat.position_source is None
    assert [name for name, value in vars(placed.cuboid).items() if value is not None] == ["centre"]


@pytest.mark.parametrize(
    ("angle", "mounting", "forward", "up"),
    [
        (None, None, (1, 0, 0), (0, -1, 0)),
        (None, Mounting(height=2, pitch=math.pi / 2), (1, 0, 0), (0, 0, -1)),
        (math.pi / 2, None, (0, -1, 0), (-1, 0, 0)),
    ],
)
def test_an_object_without_a_heading_has_its_height_upright(angle, mounting, forward, up):
    scene = scene_of(find((0, 0, 9, 9), angle=angle, cuboid=replace(CUBOID, rotation=None)))
    built = messages.scene_messages(make, HEADER, scene, replace(CAMERA, mounting=mounting))
    (found,) = built[messages.DETECTIONS].detections
    turn = found.pose.pose.orientation
    axes = Rotation.from_quat([turn.x, turn.y, turn.z, turn.w]).as_matrix().T
    np.testing.assert_allclose(axes[::2], [forward, up], atol=1e-9)
    assert not found.has_orientation
    assert (found.pose.covariance.reshape(6, 6).diagonal()[3:] == messages.UNKNOWN_VARIANCE).all()


@pytest.mark.parametrize(
    "lens",
    [{"distortion": (-0.2, 0.03, 0.0, 0.0, 0.0)}, {"distortion_model": "equidistant", "distortion": (0.1, 0, 0, 0)}],
)
def test_rectified_depth_gives_the_same_points_by_p_alone(lens):
    camera, scene = replace(CAMERA, **lens), scene_of(find((165, 10, 175, 20), depth=8.5))
    built = messages.scene_messages(make, HEADER, scene, camera)
    np.testing.assert_array_equal(messages.image_array(built[messages.DEPTH]), scene.depth)
    rows, columns = np.nonzero(messages.image_array(built[messages.DEPTH_RECT]) == 8.5)
    middle = np.linalg.solve(built[messages.DEPTH_INFO].p.reshape(3, 4)[:, :3], (columns.mean(), rows.mean(), 1))
    np.testing.assert_allclose(middle, camera.rays([169.5, 14.5])[0], atol=0.01)
    assert abs(middle[0] - CAMERA.rays([169.5, 14.5])[0, 0]) > 0.05
    assert messages.DEPTH_RECT not in messages.scene_messages(make, HEADER, scene, CAMERA)


def test_only_the_topics_asked_for_are_built():
    assert list(messages.scene_messages(make, HEADER, scene_of(), CAMERA, {messages.PARTS})) == [messages.PARTS]


@pytest.mark.parametrize(("along", "left", "heading"), [(10, 0, 0), (0, 10, math.pi / 2), (-6, -8, math.atan2(-8, -6))])
@pytest.mark.parametrize("roll", [0, 0.3])
def test_speed_and_heading_lie_in_the_road(along, left, heading, roll):
    pitch = 0.4
    velocity = np.array([-left, -along * math.sin(pitch), along * math.cos(pitch)])
    velocity = Rotation.from_euler("z", -roll).apply(velocity)
    camera = replace(CAMERA, mounting=Mounting(height=6, pitch=pitch, roll=roll))
    scene = scene_of(find((0, 0, 9, 9), velocity=velocity))
    (found,) = messages.scene_messages(make, HEADER, scene, camera)[messages.DETECTIONS].detections
    assert (found.has_road_motion, found.speed, found.heading) == (
        True,
        pytest.approx(10),
        pytest.approx(heading, abs=1e-9),
    )


@settings(derandomize=True, deadline=None)
@given(st.integers(0, 2**31 - 2), st.integers(0, 10**9 - 1))
def test_a_stamp_read_from_a_header_survives_another_header(sec, nanosec):
    stamp = sec + nanosec / 1e9
    header = messages.header_message(make, stamp, "")
    assert messages.stamp_seconds(header) == stamp
    assert 0 <= header.stamp.nanosec < 10**9


@pytest.mark.parametrize(
    "lens",
    [
        {},
        {"distortion_model": "equidistant", "distortion": (0.1, 0.0, 0.0, 0.01)},
        {"baseline": (0.25, 0.0)},
        {"cx": -40},
    ],
)
def test_camera_info_gives_the_camera_back(lens):
    camera = replace(CAMERA, **lens)
    info = messages.camera_info_message(make, HEADER, camera, camera.size)
    assert camera_from_info(info, rectified="baseline" in lens) == camera


def test_a_vector_channel_is_a_float_image_of_that_depth():
    normals = np.arange(24, dtype=np.float32).reshape(2, 4, 3)[:, ::2]
    message = messages.image_message(make, HEADER, normals)
    assert (message.encoding, message.width, message.step) == ("32FC3", 2, 24)
    np.testing.assert_array_equal(messages.image_array(message), normals)


@pytest.mark.parametrize(
    ("name", "token"), [("rust", "rust"), ("rust level!", "rust_level"), ("../3d", "c3d"), ("größe", "gr_xf6_xdfe")]
)
def test_any_channel_name_gives_a_valid_topic(name, token):
    assert messages.channel_topic(name) == f"ism/channels/{token}/image"
