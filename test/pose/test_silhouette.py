from dataclasses import replace

import numpy as np
from planted import find, scene_of

from ism_perception.pose.silhouette import box_silhouette, mask_support


def test_a_mask_that_fills_its_box_reaches_as_far_as_the_box():
    scene = scene_of(find((20, 30, 80, 60)))
    support = mask_support(scene, scene.detections[0])
    np.testing.assert_allclose(support[::4], [79.5, 59.5, -19.5, -29.5])
    np.testing.assert_allclose(support[::4], box_silhouette(0, (20, 30, 80, 60)).support[::4])


def test_what_ends_at_a_nearer_object_or_at_the_border_is_unknown():
    scene = scene_of(find((60, 20, 120, 80)), find((20, 30, 80, 60)), find((160, 10, 200, 30)))
    near, far, cut = (mask_support(scene, replace(each)) for each in scene.detections)
    assert np.isfinite(near).all()
    assert np.isnan(far[[0, 2, 14]]).all()
    assert np.isnan(cut[[0, 2, 14]]).all()
    assert np.isfinite([far[6:11], cut[6:11]]).all()
