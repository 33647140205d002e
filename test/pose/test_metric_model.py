"""Training and locating together. The summaries are planted: they encode the view, as a backbone's features do."""

from dataclasses import replace

import cv2
import numpy as np
import pytest
from scipy.spatial.transform import Rotation

from ism_perception.annotation import DEPTH
from ism_perception.core.arrays import bounding_box, region
from ism_perception.core.camera import Camera, Mounting
from ism_perception.core.roi import RoiCrop, Window
from ism_perception.core.scene import Cuboid
from ism_perception.errors import InputError
from ism_perception.pose.model import cut_sides, features_of
from ism_perception.pose.sight import sight_of
from ism_perception.pose.surface import absolute_depth, relative_depth, rough_centre, surface_distance
from ism_perception.training.metric import train_metric

SIZE = (320, 200)
CAMERA = Camera(fx=260, fy=260, cx=160, cy=100, size=SIZE)
LEVEL = Mounting(height=1.6, pitch=0)
POLE = Mounting(height=6, pitch=0.3)


def crop(car, camera, mirrored=False, informative=True):
    """Its summary knows the view and the share of the brick's height that the box spans, but no size or distance."""
    sight = sight_of(car.box, camera)
    side = np.array([-1 if mirrored else 1, 1, 1])
    forward, _, up = (sight.axes @ car.cuboid.rotation).T * side
    height, distance = car.cuboid.size[2], surface_distance(car, camera)
    offset = (sight.axes @ car.cuboid.centre - (0, 0, distance)) * side / height
    view = [*forward, *np.outer(forward, forward).ravel(), *up, *offset, np.log(distance * sight.height / height)]
    nothing = np.zeros(0)
    return RoiCrop(
        window=Window.around(np.array(car.box), (16, 16), mirrored),
        summary=np.array(view, np.float32) * informative,
        image=nothing,
        descriptors=nothing,
        figure=np.ones((8, 8), np.float32),
    )


def locate(model, car, camera, mirrored=False, informative=True):
    """The cuboid, and the relative error of the depth on the object's pixels."""
    seen = crop(car, camera, mirrored, informative)
    relative = model.behind_centre(seen, car.box, relative_depth(car, camera), SIZE)
    cuboid = model.locate(seen, car.box, car.mask, relative, camera, SIZE)
    return cuboid, np.nanmedian(absolute_depth(relative, car.box, cuboid, camera) / car.channels[DEPTH]) - 1


def relative_miss(cuboid, car):
    return np.linalg.norm(cuboid.centre - car.cuboid.centre) / np.linalg.norm(car.cuboid.centre)


@pytest.fixture(scope="module")
def cars(brick):
    random = np.random.default_rng(0)
    places = zip(random.uniform(-0.7, 0.7, 150), random.uniform(6, 22, 150), random.uniform(0, 7, 150), strict=True)
    cars = [
        brick(
            CAMERA,
            POLE if along > 15 else LEVEL,
            bearing * along,
            along,
            heading,
            random.normal(1, 0.08) * np.array([4, 1.8, 1.5]),
        )
        for bearing, along, heading in places
    ]
    return [car for car in cars if car is not None]


@pytest.fixture(scope="module")
def metric(cars):
    return train_metric([(car, CAMERA, crop(car, CAMERA, flip), SIZE) for car in cars for flip in (False, True)])


@pytest.mark.parametrize("mirrored", [False, True])
@pytest.mark.parametrize(
    "camera",
    [
        CAMERA,
        replace(CAMERA, fx=500, fy=380),
        replace(CAMERA, distortion=(-0.25, 0.08, 0, 0, 0)),
        replace(CAMERA, fx=200, fy=200, distortion_model="equidistant", distortion=(0.02, 0, 0, 0)),
    ],
)
def test_position_size_and_heading_are_recovered_through_any_lens(metric, brick, camera, mirrored):
    car = brick(camera, LEVEL, 2, 13, 2.2)
    cuboid, depth_error = locate(metric, car, camera, mirrored)
    assert abs(depth_error) < 0.04
    assert relative_miss(cuboid, car) < 0.04
    np.testing.assert_allclose(cuboid.size, car.cuboid.size, rtol=0.05)
    np.testing.assert_allclose(cuboid.rotation, car.cuboid.rotation, atol=0.08)
    assert cuboid.heading_deviation < 0.15


def test_a_cut_off_object_keeps_its_whole_centre(metric, brick):
    car = brick(CAMERA, LEVEL, 5.5, 8, 0.1)
    assert any(cut_sides(car.box, SIZE))
    cuboid, depth_error = locate(metric, car, CAMERA)
    assert abs(depth_error) < 0.06
    assert relative_miss(cuboid, car) < 0.06
    assert CAMERA.project(cuboid.centre)[0, 0] > SIZE[0]


def turned(car, angle):
    """The brick's ROI crop, box and mask in a frame that is turned about the principal point."""
    whole = np.zeros(SIZE[::-1], np.uint8)
    whole[region(car.box)] = car.mask
    matrix = cv2.getRotationMatrix2D((CAMERA.cx, CAMERA.cy), np.degrees(angle), 1)
    mask = cv2.warpAffine(255 * whole, matrix, SIZE) > 127
    corners, seen = np.reshape(car.box, (2, 2)), crop(car, CAMERA)
    middle = corners.mean(0) - 0.5
    framed = (corners + matrix @ (*middle, 1) - middle).ravel()
    box = bounding_box(mask)
    return replace(seen, window=Window.around(framed, (16, 16), angle=angle)), box, mask[region(box)]


@pytest.mark.parametrize("degrees", [45, 90, -120, 180])
def test_a_turned_object_has_the_same_cuboid_turned(metric, brick, degrees):
    car, mounted = brick(CAMERA, LEVEL, 1.5, 12, 0.6), replace(CAMERA, mounting=LEVEL)
    upright = metric.locate(crop(car, CAMERA), car.box, car.mask, None, CAMERA, SIZE)
    cuboid = metric.locate(*turned(car, np.radians(degrees)), None, mounted, SIZE)
    turn = Rotation.from_euler("z", -degrees, degrees=True).as_matrix()
    assert cuboid.source == "appearance"
    assert np.linalg.norm(cuboid.centre - turn @ upright.centre) < 0.3
    np.testing.assert_allclose(CAMERA.project(cuboid.centre), CAMERA.project(turn @ upright.centre), atol=1)
    np.testing.assert_allclose(cuboid.size, upright.size, rtol=0.02)
    np.testing.assert_allclose(cuboid.rotation, turn @ upright.rotation, atol=0.03)


@pytest.mark.parametrize(("mirrored", "cut"), [(False, [1, 0, 0, 0]), (True, [0, 0, 1, 0])])
def test_the_side_of_a_turned_crop_that_reaches_the_border_is_cut_off(brick, mirrored, cut):
    car = brick(CAMERA, LEVEL, 0, 12, 0)
    seen = replace(crop(car, CAMERA), window=Window.around((100, 140, 200, 170), (16, 16), mirrored, np.pi / 2))
    assert features_of(seen, car.box, SIZE, None)[:4].tolist() == cut


def test_the_covariance_holds_the_spread_of_sizes_along_the_ray(metric, brick):
    cuboid, _ = locate(metric, brick(CAMERA, LEVEL, 4, 20, 1), CAMERA)
    variances, directions = np.linalg.eigh(cuboid.covariance)
    distance = np.linalg.norm(cuboid.centre)
    assert np.sqrt(variances[2]) / distance == pytest.approx(0.08, abs=0.02)
    assert abs(directions[:, 2] @ cuboid.centre) / distance > 0.999


def test_the_road_corrects_an_object_of_unusual_size(metric, brick):
    van = brick(CAMERA, POLE, 2, 18, 1.2, size=(5.2, 2.34, 1.95))
    alone, _ = locate(metric, van, CAMERA)
    on_road, depth_error = locate(metric, van, replace(CAMERA, mounting=POLE))
    assert relative_miss(alone, van) > 0.2
    assert relative_miss(on_road, van) < 0.07
    assert abs(depth_error) < 0.07
    np.testing.assert_allclose(on_road.size, van.cuboid.size, rtol=0.08)
    np.testing.assert_allclose(on_road.rotation[:, 2], POLE.up)
    assert np.trace(on_road.covariance) < np.trace(alone.covariance)


def test_an_object_above_the_horizon_is_not_put_on_the_road(metric, brick):
    car = brick(CAMERA, Mounting(height=0.1, pitch=0), 0, 15, 0)
    mounted = replace(CAMERA, mounting=Mounting(height=6, pitch=-0.1))
    np.testing.assert_allclose(locate(metric, car, mounted)[0].centre, locate(metric, car, CAMERA)[0].centre)


def test_depth_alone_teaches_distance_and_size_but_no_heading(brick):
    cars = [brick(CAMERA, LEVEL, 0, along, heading) for along in (9, 15) for heading in np.arange(0, 6.3, 0.4)]
    model = train_metric([(replace(car, cuboid=None), CAMERA, crop(car, CAMERA), SIZE) for car in cars])
    cuboid, depth_error = locate(model, brick(CAMERA, LEVEL, 1, 12, 0), CAMERA)
    assert abs(depth_error) < 0.03
    assert cuboid.rotation is None
    assert cuboid.size[2] == pytest.approx(1.5, rel=0.25)


def test_without_cuboids_a_cut_off_object_keeps_its_whole_centre(brick):
    wide = replace(CAMERA, size=(640, 200))

    def views(across):
        whole, cut = (brick(camera, LEVEL, across, 10, 0) for camera in (wide, CAMERA))
        return cut, replace(cut, cuboid=Cuboid(centre=rough_centre(whole, wide)))

    model = train_metric([(seen, CAMERA, crop(car, CAMERA), SIZE) for car, seen in map(views, np.arange(0, 7, 0.1))])
    car = brick(CAMERA, LEVEL, 6.05, 10, 0)
    shifted, plain = (locate(each, car, CAMERA)[0].centre for each in (model, replace(model, cut_shift=None)))
    assert shifted[0] / shifted[2] == pytest.approx(0.605, abs=0.03)
    assert plain[0] / plain[2] < 0.52


@pytest.mark.parametrize("size", [("length", 4.0), ("width", 1.8), ("height", 1.5)])
def test_one_stated_dimension_gives_a_scale(brick, size):
    cars = [brick(CAMERA, LEVEL, 0, along, heading) for along in (12, 15, 18) for heading in (0, np.pi / 2)]
    examples = [
        (replace(car, cuboid=None, channels={}), None, crop(car, CAMERA, informative=False), SIZE) for car in cars
    ]
    assert train_metric(examples) is None
    cuboid, depth_error = locate(train_metric(examples, size), cars[2], CAMERA, informative=False)
    assert abs(depth_error) < 0.06
    np.testing.assert_allclose(cuboid.size, (4, 1.8, 1.5), rtol=0.08)


def test_one_example_is_enough_and_admits_its_doubt(brick):
    car = brick(CAMERA, LEVEL, 0, 10, 0)
    cuboid, depth_error = locate(train_metric([(car, CAMERA, crop(car, CAMERA), SIZE)]), car, CAMERA)
    assert abs(depth_error) < 0.01
    assert np.sqrt(cuboid.covariance[2, 2]) > 1


def test_bad_sizes_and_bad_models_are_refused(metric):
    with pytest.raises(InputError, match="height as a positive number"):
        train_metric([], ("height", float("nan")))
    with pytest.raises(InputError, match="metric weights"):
        replace(metric, pose=metric.body)


def test_depth_in_the_wrong_unit_is_caught_by_a_stated_size(brick):
    car = brick(CAMERA, LEVEL, 0, 10, 0)
    in_centimetres = replace(car, cuboid=None, channels={DEPTH: car.channels[DEPTH] / 10})
    with pytest.raises(InputError, match=r"gives 0\.15.* m; .* millimetres"):
        train_metric([(in_centimetres, CAMERA, crop(car, CAMERA), SIZE)], ("height", 1.5))
