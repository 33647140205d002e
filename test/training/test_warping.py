import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from ism_perception import Camera
from ism_perception.annotation import NORMALS, PARTS, AnnotatedImage, AnnotatedObject, LabelSets
from ism_perception.core.arrays import region
from ism_perception.core.frame import Frame
from ism_perception.training.augmentation import Augmenter
from ism_perception.training.warping import warp

BOX = 40, 30, 100, 70


def photo():
    """A white box on black, whose left half is a left door and faces left."""
    image = np.zeros((100, 140, 3), np.uint8)
    image[region(BOX)] = 255
    right = np.tile(np.arange(60) >= 30, (40, 1))
    normals = np.dstack([np.where(right, 1, -1), 0 * right, 0 * right]).astype(np.float32)
    parts = LabelSets(right.astype(np.uint8), (frozenset({"left_door"}), frozenset({"right_door"})))
    obj = AnnotatedObject(
        box=BOX, mask=np.ones((40, 60), bool), channels={PARTS: parts, NORMALS: normals, "flow": normals}
    )
    return AnnotatedImage(frame=Frame(image=image, name="a", camera=Camera(fx=90, fy=90, cx=70, cy=50)), objects=(obj,))


@settings(derandomize=True, max_examples=30, deadline=None)
@given(st.floats(0.3, 2), st.floats(-0.4, 0.4), st.sampled_from((-1, 1)))
def test_the_mask_stays_on_the_object(scale, angle, side):
    linear = np.array([[np.cos(angle), -np.sin(angle)], [np.sin(angle), np.cos(angle)]]) * scale * (side, 1)
    view = warp(photo(), np.c_[linear, 100 - linear @ (70, 50)], (200, 200))
    mask = np.zeros((200, 200), bool)
    mask[region(view.objects[0].box)] = view.objects[0].mask
    middle = np.s_[100 - int(45 * scale) : 100 + int(45 * scale), 100 - int(45 * scale) : 100 + int(45 * scale)]
    assert (mask != (view.frame.image[..., 0] > 127))[middle].sum() < 0.06 * mask.sum()


def test_a_mirror_swaps_sides_turns_normals_and_drops_other_vectors():
    (obj,) = warp(photo(), np.array([[-1.0, 0, 140], [0, 1, 0]]), (140, 100)).objects
    parts = obj.channels[PARTS]
    assert parts.sets[parts.values[20, 5]] == {"left_door"}
    assert obj.channels[NORMALS][20, 5].tolist() == [-1, 0, 0]
    assert "flow" not in obj.channels


def test_the_camera_follows_scaling_and_cropping():
    view, point = warp(photo(), np.array([[0.5, 0, -10], [0, 0.5, -4]]), (50, 40)), [(1.0, -0.5, 6.0)]
    assert view.frame.camera.project(point) + 0.5 == pytest.approx(
        (photo().frame.camera.project(point) + 0.5) / 2 - (10, 4)
    )


def test_what_little_is_left_of_an_object_is_ignored():
    view = warp(photo(), np.eye(2, 3), (45, 100))
    assert not view.objects
    assert view.ignore.sum() == 5 * 40


def test_an_object_that_fills_its_photo_is_also_seen_inside_a_scene():
    filled = warp(photo(), np.array([[1.0, 0, -38], [0, 1, -28]]), (64, 44))
    scenery = AnnotatedImage(frame=Frame(image=np.zeros((90, 90, 3), np.uint8), name="empty"), objects=())
    views, rng = Augmenter([[filled]], [scenery]), np.random.default_rng(0)
    widths = [views.of_object(rng, (40, 60), (256, 160))[1].frame.image.shape[1] for _ in range(30)]
    assert 10 < widths.count(256) < 30
