from dataclasses import replace
from types import SimpleNamespace

import numpy as np
import pytest
from exports import write

from ism_perception.core.camera import Camera, Mounting
from ism_perception.data.calibration import camera_from_info, check_fit, is_rectified, read_camera, write_camera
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
    camera = Camera(fx=np.float32(300), fy=300, cx=1.5, cy=2, **lens, mounting=Mounting(height=6, pitch=0.3, roll=-0.1))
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


@pytest.mark.parametrize(
    "typed",
    [
        f"Dist-Coeff: {D}\nmounting_height: 6.5\nMounting pitch: 0.3  # 17,2 degrees",
        f"D: {D}\nmounting:\n  Height: 6.5\n  pitch: 0.3\nuncertainty: {{height: 0.1}}",
    ],
)
def test_keys_as_people_type_them(tmp_path, typed, caplog):
    text = f"image_width: 640\nimage_height: 480\ncameraMatrix: [500,0,320, 0,510,240, 0,0,1]\n{typed}"
    assert read_camera(write(tmp_path / "a.yaml", text)) == replace(CAMERA, mounting=Mounting(height=6.5, pitch=0.3))
    assert not caplog.text


def test_other_keys_are_named(tmp_path, caplog):
    assert read_camera(write(tmp_path / "a.yaml", ROS + "serial: 7")) == CAMERA and "not used: serial" in caplog.text


@pytest.mark.parametrize(
    "changes",
    [
        {"k": [1, 0, 0, 0, 1, 0, 0, 0, 1]},
        {"k": [3.6, 0, 320, 0, 3.6, 240, 0, 0, 1]},
        {"k": [500, 0, 900, 0, 500, 240, 0, 0, 1]},
        {"width": 1280, "height": 960, "binning_x": 2, "binning_y": 2},
        {"width": 1280, "height": 720},
        {"width": 480, "height": 360},
        {"width": 480, "height": 640},
    ],
    ids=["identity", "millimetres", "outside", "binned twice", "enlarged", "shrunk", "turned"],
)
def test_a_matrix_that_cannot_belong_to_the_frame(changes):
    with pytest.raises(InputError, match="cannot belong"):
        camera_from_info(info(**changes))


def test_a_calibration_without_a_size_is_held_against_the_image():
    camera = camera_from_info(info(width=0, height=0))
    check_fit(camera, np.zeros((300, 640)))
    with pytest.raises(InputError, match="cannot belong to a 1920x1080"):
        check_fit(camera, np.zeros((1080, 1920)))


@pytest.mark.parametrize("roi", [(0, 0, 200, 100), (400, 300, 200, 100), (240, 180, 400, 300)])
def test_a_crop_far_from_the_principal_point_comes_back(tmp_path, roi):
    camera = camera_from_info(info(roi=roi))
    write_camera(tmp_path / "a.yaml", camera)
    assert read_camera(tmp_path / "a.yaml") == camera


def test_the_second_camera_of_a_stereo_pair(tmp_path):
    p = np.reshape(P, (3, 4)) - [[0, 0, 0, 450 * 0.125], [0] * 4, [0] * 4]
    camera, point = camera_from_info(info(p=p.ravel()), rectified=True), np.array([0.3, -0.2, 2])
    u, v, w = p @ [*point, 1]
    np.testing.assert_allclose(camera.origin + 2 * camera.rays([u / w, v / w])[0], point)
    write_camera(tmp_path / "a.yaml", camera)
    assert read_camera(tmp_path / "a.yaml", rectified=True) == camera


def test_topics_that_are_rectified():
    rectified = ["/c/image_rect", "/c/image_rect_raw/compressed", "/zed/rgb/rect/image", "left/image_rectified"]
    assert all(map(is_rectified, rectified))
    assert not any(map(is_rectified, ["/c/image_raw", "/rect_cam/image", "/c/image_corrected", "/rect/c/image", ""]))


def test_a_fisheye_with_a_fifth_zero_coefficient():
    assert camera_from_info(info(distortion_model="equidistant")).distortion == tuple(D[:4])


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("", "no keys"),
        ("fx: 500", "'camera_matrix' is missing"),
        (ROS.replace(str(K), str([0] * 9)), "not calibrated"),
        (ROS.replace("500.0", "500,5"), "line 3.*write 500.5"),
        (ROS.replace(str(D), "[-0,3, 0,1, 0,01, 0, 0]"), "write -0.3"),
        (ROS.replace(str(D), "[-0,3,0,1,0,1,0,0]"), "with decimal points"),
        (ROS + "mounting: {height: 6,5, pitch: 0,3}", "write 6.5"),
        (ROS + "mounting: {height: 6.5, pitch: 0.3, rol: 0.1}", "only height, pitch, roll in mounting, got rol"),
        (ROS + "height: 6.5", "expected one image_height"),
        (ROS + "camera_tilt: 0.3", "no key 'camera_tilt'"),
        (ROS.replace("coefficients", "coeficients"), "did you mean distortion_coefficients"),
        (ROS.replace("image_width", "image_widht"), "did you mean image_width"),
        (ROS.replace("image_width: 640", ""), "both image_width and image_height"),
        (ROS.replace(str(K), "[500, 510, 320, 240, 0, 0, 0, 0, 1]"), "fx 0 cx"),
        (ROS.replace(str(K), str(np.reshape(K, (3, 3)).T.tolist())), "transpose"),
        (ROS.replace("plumb_bob", "omni"), "omni"),
        (ROS.replace("}", ""), "expected YAML"),
    ],
)
def test_a_bad_file_is_named_with_the_cause(tmp_path, text, cause):
    with pytest.raises(InputError, match=rf"camera\.yaml.*{cause}"):
        read_camera(write(tmp_path / "camera.yaml", text))
