import numpy as np

from ism_perception.annotate.motion.movers import Mover
from ism_perception.annotate.motion.selection import annotate, choose_frames, clean_movers
from ism_perception.annotate.motion.survey import Sighting
from ism_perception.core.frame import Frame


def mover(x, y, width, height, whole=True):
    return Mover((x, y, x + width, y + height), np.ones((height, width), bool), whole)


def test_pairs_fragments_and_hollow_shapes_are_unclean_whatever_the_perspective():
    singles = [mover(50 + y % 70, y, 16 + y // 4, 13 + y // 5) for y in range(5, 200, 4)]
    hollow = mover(60, 100, 41, 33)
    hollow.mask[:18, :24] = False
    odd = [mover(50, 40, 50, 21), mover(50, 40, 28, 40), mover(50, 180, 20, 16), hollow, mover(0, 100, 41, 33, False)]
    assert clean_movers([Sighting(0, (270, 320), singles + odd)]) == set(singles)


def test_frames_are_kept_only_when_objects_have_moved_on():
    sightings = [Sighting(index, (100, 400), [mover(6 * min(index, 20), 10, 40, 30)]) for index in range(60)]
    clean = clean_movers(sightings)
    assert [sighting.index for sighting in choose_frames(sightings, clean, 100)] == list(range(0, 21, 2))
    assert [sighting.index for sighting in choose_frames(sightings, clean, 3)] == [0, 10, 20]


def test_masks_grow_to_the_frame_and_other_movers_are_ignored():
    good, bad = mover(10, 10, 20, 15), mover(31, 10, 20, 15)
    frame = Frame(image=np.zeros((200, 400, 3), np.uint8), name="a")
    annotated = annotate(frame, Sighting(0, (50, 100), [good, bad]), {good: 1}, [(300, 0, 900, 50)])
    (found,) = annotated.objects
    assert (found.box, found.id) == ((40, 40, 120, 100), 1)
    assert annotated.ignore[40:100, 124:204].all()
    assert annotated.ignore[:50, 300:].all()
    assert not annotated.ignore[40:100, 40:120][found.mask].any()
    assert not annotated.ignore[120:].any()
