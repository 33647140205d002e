import numpy as np
from creatures import creature, ring

from ism_perception.loops.contours import resample, trace
from ism_perception.training.outlines.views import group_by_view


def normalised(contours):
    outlines = np.stack([resample(contour, 128) for contour in contours])
    return (outlines - outlines.mean(1, keepdims=True)) / np.linalg.norm(np.ptp(outlines, axis=1), axis=1)[
        :, None, None
    ]


def test_mirror_images_share_one_view():
    rng = np.random.default_rng(0)
    sides = np.arange(44) % 3 == 0
    outlines = normalised(trace(creature(rng, mirrored=side)[0]) for side in sides)
    (group,) = group_by_view(outlines, np.zeros((44, 1)), rng)
    assert not group.symmetric
    assert len(set(group.mirrored ^ sides)) == 1


def test_other_sides_get_other_views_and_a_symmetric_one_is_known():
    rng = np.random.default_rng(0)
    contours = [trace(creature(rng)[0]) for _ in range(26)] + [ring(60, (rng.uniform(9, 11), 20)) for _ in range(22)]
    side, front = group_by_view(normalised(contours), np.zeros((48, 1)), rng)
    assert (set(side.members), side.symmetric) == (set(range(26)), False)
    assert (set(front.members), front.symmetric) == (set(range(26, 48)), True)


def test_appearance_overrules_a_silhouette_that_leans_slightly_the_wrong_way():
    wedges = [np.float32([[0, 0], [0, 10], [30, 10], [30, 0]]) for _ in range(12)]
    for wedge, drop in zip(wedges, [6] * 6 + [-6] * 5 + [-1], strict=True):
        wedge[0 if drop > 0 else 3, 1] = abs(drop)
    handedness = np.array([1.0] * 6 + [-1.0] * 5 + [1.0])[:, None]
    for known, like_the_first in ((handedness, True), (0 * handedness, False)):
        (group,) = group_by_view(normalised(wedges), known, np.random.default_rng(0))
        assert (group.mirrored[-1] == group.mirrored[0]) == like_the_first
