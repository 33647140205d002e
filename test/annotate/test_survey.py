import cv2
import numpy as np
import pytest
from moving_toys import lane, photograph

from ism_perception.annotate.motion import survey
from ism_perception.annotate.motion.selection import annotate, clean_movers
from ism_perception.core.arrays import box_ious
from ism_perception.core.frame import Frame
from ism_perception.errors import InputError


def frames_of(images):
    return (Frame(image=image, name="") for image in images)


def test_a_long_recording_is_sampled_from_start_to_end(monkeypatch):
    monkeypatch.setattr(survey, "SAMPLE", range(10, 13))
    monkeypatch.setattr(survey, "MAX_STRETCHES", 4)
    total = 12 * survey.STRETCH
    indices = [sighting.index for sighting in survey.survey(frames_of([photograph()] * total), total)]
    assert len(indices) == 4 * 12
    assert indices[0] == 0
    assert indices[-1] > 0.8 * total


def test_each_resolution_gets_its_own_background(caplog):
    images = [photograph(lane(index + 5)) for index in range(24)]
    images[12:] = [image[:100] for image in images[12:]]
    sightings = survey.survey(frames_of(images), len(images))
    assert [sighting.shape for sighting in sightings] == [(120, 200)] * 12 + [(100, 200)] * 12
    assert len(sightings[13].movers) == 1
    assert not caplog.records


def painted_road(index, left, top=0):
    """A block on a road with bright dashes, through a window whose corner is at (left, top)."""
    road = np.full((200, 1000, 3), 90, np.uint8)
    for x, y in np.random.default_rng(0).integers(0, (980, 190), (90, 2)):
        road[y : y + 14, x : x + 18] = 230
    x = 20 + 9 * index % 220
    road[80:104, x : x + 32] = 40, 40, 200
    window = cv2.warpAffine(road, np.array([[1.0, 0, -left], [0, 1, -top]]), (280, 180))
    return window, (x - left, 80 - top, x + 32 - left, 104 - top)


def test_road_paint_is_no_object_when_the_camera_drifts_by_30_pixels(caplog):
    images, boxes = zip(*(painted_road(index, 30 * index / 39, index / 7) for index in range(40)), strict=True)
    sightings = survey.survey(frames_of(images), len(images))
    clean = clean_movers(sightings)
    pairs = [(mover.box, boxes[each.index]) for each in sightings for mover in each.movers if mover in clean]
    assert len(pairs) > 20 and not caplog.records
    assert min(box_ious(np.array([found]), np.array([true]))[0, 0] for found, true in pairs) > 0.7
    ignore = annotate(Frame(image=images[0], name=""), sightings[0], {}, []).ignore
    assert ignore[:, :28].all() and not ignore[20:60, 40:270].any()


def test_a_camera_that_pans_is_refused():
    with pytest.raises(InputError, match="use a fixed camera"):
        survey.survey(frames_of(painted_road(index, 15 * index)[0] for index in range(40)), 40)
