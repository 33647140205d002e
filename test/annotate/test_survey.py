import numpy as np
from moving_toys import lane, photograph

from ism_perception.annotate.motion import survey
from ism_perception.core.frame import Frame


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


def test_a_moving_camera_is_named(caplog):
    survey.survey(frames_of(np.roll(photograph() * np.uint8(4), 7 * index, 1) for index in range(20)), 20)
    assert "use a fixed camera" in caplog.text
