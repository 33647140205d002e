"""Drawn bottles at known angles."""

import math

import cv2
import numpy as np
import pytest

from ism_perception import Camera, Model, Pipeline, train
from ism_perception.annotation import PARTS, AnnotatedImage, AnnotatedObject, LabelSets
from ism_perception.core.arrays import bounding_box, box_ious, region
from ism_perception.core.frame import Frame
from ism_perception.core.roi import Window
from ism_perception.features.extractors import LearnedFeatures
from ism_perception.model.bundled import default_backbone
from ism_perception.nn.dead_leaves import dead_leaves
from ism_perception.training.turning import TurnedView, turned_upright

CAMERA, HEIGHT = Camera(fx=400, fy=400, cx=128, cy=128), 0.3
SCENERY = [cv2.GaussianBlur(image, (0, 0), 1) for image in dead_leaves(24, (256, 256))]


def bottle(index, degrees, height=120):
    """A striped bottle with a cap, turned anticlockwise about the picture's middle."""
    parts, pixels = np.zeros((256, 256), np.uint8), np.zeros((256, 256, 3), np.uint8)
    top, unit = 128 - height // 2, height // 6
    parts[top + 2 * unit : top + height, 128 - unit : 128 + unit] = 1
    parts[top : top + 2 * unit, 128 - unit // 2 : 128 + unit // 2] = 2
    pixels[parts == 1], pixels[parts == 2] = (40, 150, 30), (30, 30, 230)
    pixels[top + 3 * unit : top + 4 * unit] = 240
    matrix = cv2.getRotationMatrix2D((127.5, 127.5), degrees, 1)
    parts, pixels = (cv2.warpAffine(each, matrix, (256, 256), flags=cv2.INTER_NEAREST) for each in (parts, pixels))
    box, labels = bounding_box(parts), (frozenset(), frozenset({"body"}), frozenset({"cap"}))
    obj = AnnotatedObject(box=box, mask=parts[region(box)] > 0, channels={PARTS: LabelSets(parts[region(box)], labels)})
    image = np.where(parts[..., None] > 0, pixels, SCENERY[index])
    return AnnotatedImage(frame=Frame(image=image, name="bottle"), objects=(obj,))


def distance_error(scene, height=120):
    return abs(np.nanmedian(scene.depth[scene.instances == 1]) / (CAMERA.fx * HEIGHT / height) - 1)


def test_a_bottle_that_was_taught_upright_is_the_same_however_it_lies(tmp_path):
    photos = [bottle(k, 0, 90 + 6 * k) for k in range(10)]
    train([photos], name="bottle", size=("height", HEIGHT), any_angle=True, effort=0.1).save(tmp_path / "bottle.ism")
    pipeline, errors, caps = Pipeline(Model.load(tmp_path / "bottle.ism"), min_score=0.05), [], []
    for k, degrees in enumerate((0, 45, 90, 130, 180, -110, -60)):
        photo = bottle(12 + k, degrees)
        scene, (obj,) = pipeline(photo.frame.image, CAMERA), photo.objects
        if not scene.detections:  # So short a training may miss one.
            continue
        best, cap = scene.detections[0], obj.channels[PARTS].values == 2
        errors.append(
            (
                1 - box_ious(np.array([best.box]), np.array([obj.box])).item(),
                abs(math.remainder(best.angle - math.radians(degrees), math.tau)),
                (scene.parts[region(obj.box)][cap] != scene.part_names.index("cap")).mean() / 2,
                distance_error(scene),
            )
        )
        caps.append(np.linalg.norm(best.outline - np.argwhere(cap).mean(0)[::-1] - obj.box[:2], axis=1))
    assert len(errors) >= 5
    assert np.median(errors, axis=0).max() < 0.15, errors
    assert np.median(caps, axis=0).min() < 20, "one landmark should be at the cap every time"


def test_tilted_photos_without_the_flag_give_right_metres():
    photos = [bottle(k, 13 * k - 90, 100 + 3 * k) for k in range(15)]
    pipeline = Pipeline(train([photos], name="bottle", size=("height", HEIGHT), effort=0.1), min_score=0.05)
    scenes = [pipeline(bottle(16 + k, degrees).frame.image, CAMERA) for k, degrees in enumerate((0, 40, 85, -80))]
    assert max(map(distance_error, scenes)) < 0.25
    assert scenes[0].detections[0].angle is None


def test_training_photos_are_turned_to_their_commonest_angle():
    photos = [bottle(k, degrees) for k, degrees in enumerate((0, 0, 0, 90, 180, -45, 120, -90, 30))]
    copies = turned_upright(photos, LearnedFeatures(default_backbone()))
    assert copies[0] == [photos[0]]
    for (photo,) in copies:
        (obj,) = photo.objects
        assert len(obj.mask) == pytest.approx(120, abs=6)
        assert np.argwhere(obj.channels[PARTS].values == 2)[:, 0].max() < 50


@pytest.mark.parametrize("seed", range(8))
def test_a_turned_window_maps_points_as_it_maps_pixels(seed):
    rng, image = np.random.default_rng(seed), np.zeros((200, 200), np.float32)
    window = Window.around((60, 70, 140, 120), (64, 96), mirrored=seed % 2, angle=rng.uniform(-4, 4))
    point = rng.uniform(20, 44, 2)
    x, y = window.to_image(point)
    assert window.from_image(np.array([x, y])) == pytest.approx(point)
    image[:] = np.hypot(*np.meshgrid(np.arange(200) - x, np.arange(200) - y))
    grid = window.sample(image, smooth=True)
    assert np.unravel_index(grid.argmin(), grid.shape)[::-1] == pytest.approx(point, abs=1)
    aligned = window.aligned()
    again = window.resampled(grid[..., None], aligned)[..., 0]
    assert aligned.to_image(np.array(np.unravel_index(again.argmin(), again.shape)[::-1])) == pytest.approx(
        (x, y), abs=2
    )


def test_a_turned_view_shows_its_objects_at_its_angle():
    turned = TurnedView.of(bottle(0, 0), np.random.default_rng(1), any_angle=True)
    middle = np.array(turned.image.shape[1::-1]) / 2
    x, y = (middle + 45 * np.array([-math.sin(turned.angle), -math.cos(turned.angle)])).astype(int)
    assert turned.image[y, x].tolist() == [30, 30, 230]
