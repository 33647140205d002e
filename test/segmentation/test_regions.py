import numpy as np

from ism_perception.segmentation.regions import largest_regions, nearest_pixels


def test_each_label_gives_its_largest_region():
    labels = np.zeros((40, 60), np.uint8)
    labels[5:9, 5:9] = labels[20:31, 30:51] = 3
    labels[0:11, 40:43] = 7
    labels[39, 0] = 9
    assert largest_regions(labels, 1, 0.001).tolist() == [[3, 30, 20, 51, 31, 40, 25], [7, 40, 0, 43, 11, 41, 5]]


def test_a_point_finds_its_own_object_or_is_covered_by_another():
    instances = np.zeros((20, 40), np.uint16)
    instances[:, :10], instances[:, 10:25] = 1, 2
    pixels, covered = nearest_pixels(np.array([(11, 5), (18, 5), (35, 5), (-50, 99)], np.float32), instances, 1, 3)
    assert pixels[0].tolist() == [9, 5]
    assert covered.tolist() == [False, True, False, False]
