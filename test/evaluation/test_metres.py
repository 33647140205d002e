import numpy as np
import pytest
from planted import find, scene_of, thing
from scipy.spatial.transform import Rotation

from ism_perception.core.scene import Cuboid
from ism_perception.evaluation.metres import cuboid_errors, depth_errors

BOX = (10, 10, 50, 50)
RELIEF = np.tile([-0.4, 0.4], 20)


def errors(true, found, box=BOX):
    scene = scene_of(find(box, depth=found))
    return depth_errors(scene.detections[0], thing(box, depth=true), scene)


def test_depth_error_splits_into_distance_and_shape():
    expected = {"distance_error": 0.1, "depth_shape_error_m": 0.1, "flat_shape_error_m": 0.4}
    assert errors(10 + RELIEF, 11 + 0.75 * RELIEF) == pytest.approx(expected, abs=1e-5)


def test_what_lidar_saw_through_a_window_is_left_out():
    assert errors(np.r_[[10] * 30, [25] * 10], 10)["depth_shape_error_m"] == 0


def test_no_answer_is_wholly_wrong_and_no_truth_is_no_figure():
    assert errors(10, np.nan)["distance_error"] == 1
    assert errors(np.r_[10, [np.nan] * 39], 10) == {}


def test_an_object_at_the_border_has_a_figure_of_its_own():
    assert errors(10, 12, (160, 10, 200, 50)) == pytest.approx({"distance_error_cut_off": 0.2})


def test_cuboids_differ_in_position_size_and_heading():
    level = np.array([[0, -1, 0], [0, 0, -1], [1, 0, 0.0]])
    turned = level @ Rotation.from_euler("z", -170, degrees=True).as_matrix()
    true = Cuboid(centre=np.array([6, 0, 8.0]), size=np.array([4, 2, 1.5]), rotation=level)
    found = Cuboid(centre=np.array([5.4, 0, 7.2]), size=np.array([4.3, 2, 1.5]), rotation=turned)
    distances = {"position_error_m": 1, "centre_distance_error": 0.1}
    rest = {"size_error_m": 0.1, "heading_error_deg": 170, "axis_error_deg": 10}
    assert cuboid_errors(found, true) == pytest.approx(distances | rest)
    assert cuboid_errors(Cuboid(centre=found.centre), true) == pytest.approx(distances)
    assert cuboid_errors(None, true) == {}
