from types import SimpleNamespace

import numpy as np
import pytest
from exports import write

from ism_perception.core.camera import Camera, Mounting
from ism_perception.data.calibration import camera_from_info, read_camera, write_camera
from ism_perception.errors import InputError

K = [500.0, 0, 320, 0, 510, 240, 0, 0, 1]
P = [450.0, 0, 310, 0, 0, 460, 230, 0, 0, 0, 1, 0]
D = [-0.2, 1e-05, 0, 0, 0]
CAMERA = Camera(fx=500, fy=510, cx=320, cy=240, size=(640, 480), distortion=tuple(D))
ROS = f"""image_width: 640
image_height: 480
camera_matrix: {{rows: 3, cols: 3, data: {K}}}
distortion_model: plumb_bob
distortion_coefficients: {{rows: 1, cols: 5, data: {D}}}
"""
OPENCV = f"""%YAML:1.0
---
image_width: 640
image_height: 480
camera_matrix: !!opencv-matrix
   dt: d
   data: {K}
distortion_coefficients: !!opencv-matrix
   data: {D}
"""
ECHO = f"height: 480\nwidth: 640\ndistortion_model: plumb_bob\nd: {D}\nk: {K}\nbinning_x: 0\n---\n"


def info(roi=(0, 0, 0, 0), **changes):
    fields = {"width": 640, "height": 480, "k": K, "d": D, "p": P, "distortion_model": "plumb_bob"}
    region = SimpleNamespace(**dict(zip(("x_offset", "y_offset", "width", "height"), roi, strict=True)))
    return SimpleNamespace(**{**fields, "binning_x": 0, "binning_y": 0, **changes}, roi=region)


@pytest.mark.parametrize("text", [ROS, "\ufeff" + ROS.replace("\n", "\r\n\r\n"), OPENCV, ECHO])
def test_the_files_that_calibration_tools_write(tmp_path, text):
    assert read_camera(write(tmp_path / "camera.yaml", text)) == CAMERA


def test_a_written_camera_comes_back(tmp_path):
    lens = {"distortion_model": "equidistant", "distortion": (0.0,) * 4}
    camera = Camera(fx=np.float32(300), fy=300, cx=1.5, cy=2, **lens, mounting=Mounting(height=6, pitch=0.3))
    write_camera(tmp_path / "camera.yaml", camera)
    assert read_camera(tmp_path / "camera.yaml") == camera


def test_rectified_images_use_p_and_no_lens():
    assert camera_from_info(info()) == CAMERA
    assert camera_from_info(info(), rectified=True) == Camera(fx=450, fy=460, cx=310, cy=230, size=(640, 480))


def test_a_point_lands_on_the_same_spot_of_the_sensor_with_binning_and_roi():
    camera = camera_from_info(info(roi=(100, 40, 400, 300), binning_x=2, binning_y=4))
    point = np.array([0.3, -0.2, 2])
    assert camera.size == (200, 75)
    np.testing.assert_allclose((camera.project(point) + 0.5) * (2, 4) + (100, 40), CAMERA.project(point) + 0.5)


def test_a_fisheye_with_a_fifth_zero_coefficient():
    assert camera_from_info(info(distortion_model="equidistant")).distortion == tuple(D[:4])


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("", "no keys"),
        ("fx: 500", "'camera_matrix' is missing"),
        (ROS.replace(str(K), str([0] * 9)), "not calibrated"),
        (ROS.replace("500.0", "500,5"), "9 numbers"),
        (ROS.replace(str(K), str(np.reshape(K, (3, 3)).T.tolist())), "transpose"),
        (ROS.replace("plumb_bob", "omni"), "omni"),
        (ROS.replace("}", ""), "expected YAML"),
    ],
)
def test_a_bad_file_is_named_with_the_cause(tmp_path, text, cause):
    with pytest.raises(InputError, match=rf"camera\.yaml.*{cause}"):
        read_camera(write(tmp_path / "camera.yaml", text))
