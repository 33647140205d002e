import numpy as np
import pytest
from exports import HEIGHT, PIXELS, WIDTH, paletted, save, write

from ism_perception.data.datasets import open_dataset
from ism_perception.errors import InputError


def test_the_challenge_needs_no_class_list(tmp_path):
    classes, instances = np.zeros((2, HEIGHT, WIDTH), np.uint8)
    classes[5:20, 5:40], classes[30:50, 60:80], classes[20, 5:40] = 7, 13, 255
    instances[5:20, 5:20], instances[5:20, 20:40], instances[30:50, 60:80] = 1, 2, 3
    save(tmp_path / "JPEGImages/a.jpg", PIXELS)
    save(tmp_path / "SegmentationClass/a.png", paletted(classes))
    save(tmp_path / "SegmentationObject/a.png", paletted(instances))
    photo = open_dataset(tmp_path, class_name="car")[0]
    assert [(o.class_name, o.box) for o in photo.objects] == [("car", (5, 5, 20, 20)), ("car", (20, 5, 40, 20))]
    assert photo.ignore.sum() == 35
    with pytest.raises(InputError, match="classes car, horse"):
        open_dataset(tmp_path)


def test_cvat_colours_without_objects_give_regions_that_keep_their_scraps(tmp_path):
    colours = np.zeros((HEIGHT, WIDTH, 3), np.uint8)
    colours[5:30, 5:30] = colours[5:8, 32:35] = colours[30:55, 60:85] = 250, 50, 83
    save(tmp_path / "JPEGImages/a.jpg", PIXELS)
    save(tmp_path / "SegmentationClass/a.png", colours)
    write(tmp_path / "labelmap.txt", "# label:color_rgb:parts:actions\nbackground:0,0,0::\nmug:250,50,83::\n")
    assert [found.box for found in open_dataset(tmp_path)[0].objects] == [(5, 5, 35, 30), (60, 30, 85, 55)]
