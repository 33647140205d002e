from dataclasses import replace

import numpy as np
import pytest
from planted import NAMES, SHAPE, find, photo, scene_of, thing

from ism_perception import drawing
from ism_perception.core.scene import Cuboid

BOX = (40, 40, 120, 90)
IMAGE = np.full((*SHAPE, 3), 90, np.uint8)


def tinted(name):
    return pytest.approx((drawing.part_colours(NAMES)[NAMES.index(name)] + 90.0) / 2, abs=1)


def test_parts_are_tinted_and_the_rest_and_the_input_are_untouched():
    picture = drawing.overlay(IMAGE, scene_of(find(BOX, parts=np.repeat([1, 3], 40))))
    assert picture[65, 60] == tinted("body")
    assert picture[65, 100] == tinted("wheel")
    assert (picture[:, 150:] == 90).all()
    assert (IMAGE == 90).all()
    assert (drawing.overlay(IMAGE, scene_of()) == IMAGE).all()


@pytest.mark.parametrize(
    "change",
    [{"score": 0.6}, {"track_id": 1}, {"descriptive_class": "van"}, {"cuboid": Cuboid(centre=np.array([3, 0, 4.0]))}],
)
def test_the_caption_above_the_box_shows(change):
    plain, changed = (drawing.overlay(IMAGE, scene_of(find(BOX, **fields)))[:38] for fields in ({}, change))
    assert (plain != changed).any()


def test_a_hidden_stretch_of_the_outline_is_not_drawn():
    scene = scene_of(find(BOX))
    (detection,) = scene.detections
    hidden = replace(detection, landmarks=replace(detection.landmarks, visible=np.array([True, True, False, True])))
    assert drawing.overlay(IMAGE, scene)[89, 80] != tinted("body")
    assert drawing.overlay(IMAGE, replace(scene, detections=(hidden,)))[89, 80] == tinted("body")


def test_captions_of_neighbours_do_not_hide_each_other():
    alone = drawing.overlay(IMAGE, scene_of(find(BOX)))
    crowded = drawing.overlay(IMAGE, scene_of(find(BOX), find((50, 40, 130, 60), 0.6)))
    assert (alone[:38] == crowded[:38]).all()


def test_a_caption_does_not_hide_an_object_at_the_top():
    assert drawing.overlay(IMAGE, scene_of(find((90, 0, 110, 14))))[7, 100] == tinted("body")


def test_any_text_fits_any_image():
    tiny = np.zeros((3, 5, 3), np.uint8)
    drawing.label(tiny, "żółw 馬\n\udce9 " * 20, (-4, 900))
    assert tiny.any()


def test_colours_are_distinct_and_do_not_depend_on_order():
    names = [f"part {number}" for number in range(20)]
    colours = drawing.part_colours(["background", *names])
    assert len(np.unique(colours, axis=0)) == 21
    assert (drawing.part_colours(["background", *reversed(names)])[:0:-1] == colours[1:]).all()
    assert (drawing.part_colours(["background", "wheel", "body"]) == drawing.part_colours(NAMES)[[0, 3, 1]]).all()
    assert (drawing.part_colours(["background", "flamingo"]) == drawing.part_colours(NAMES)[:2]).all()
    assert drawing.part_colours([str(number) for number in range(255)])[1:].any(axis=1).all()


def test_an_annotation_has_the_colours_of_a_result():
    ignore = np.zeros(SHAPE, bool)
    ignore[:10] = True
    objects = thing(BOX, parts=np.repeat([3, 255], 40)), thing((130, 20, 160, 60)), thing((165, 20, 195, 60), mask=None)
    picture = drawing.overlay_annotation(photo(*objects, ignore=ignore))
    assert picture[65, 60] == tinted("wheel")
    changed = (picture != 90).any(axis=2)
    assert changed[[5, 40, 40], [5, 145, 165]].all()
    assert not changed[[65, 40], [100, 180]].any()


def test_near_is_red_far_is_blue_and_unknown_is_the_background():
    near, far, unknown = drawing.colour_depth(np.array([[2, 9, np.nan]], np.float32), background=IMAGE[:1, :3])[0]
    assert (near.argmax(), far.argmax(), unknown.tolist()) == (2, 0, [45] * 3)
    assert not drawing.colour_depth(np.full((2, 2), np.nan, np.float32)).any()


def test_a_contact_sheet_keeps_order_and_proportions():
    tiles = (np.full((*shape, 3), value, np.uint8) for value, shape in ((1, (10, 40)), (2, (400, 100)), (3, (1, 900))))
    sheet = drawing.contact_sheet(tiles, ["first", "x" * 500, ""], tile_size=(80, 60))[..., 0]
    places = [np.argwhere(sheet == value) for value in (1, 2, 3)]
    assert [(np.ptp(place, axis=0) + 1).tolist() for place in places] == [[20, 80], [60, 15], [1, 80]]
    assert places[0][:, 1].max() < places[1][:, 1].min()
    assert places[1][:, 0].max() < places[2][:, 0].min()
    assert drawing.contact_sheet([], []).size
