import numpy as np
import pytest
from exports import PIXELS, names, save, write

from ism_perception.data.datasets import open_dataset
from ism_perception.data.sources import open_frames
from ism_perception.errors import InputError

LABELS = """Car 0 0 0 10 20 39 39 1.5 1.6 4.0 -2 1.75 20 -1.5708
Van 0 0 0 50 20 59 29 2 2 5 3 1.7 30 0
Pedestrian 0 0 0 70 10 75 40 1.8 0.5 0.5 4 1.7 12 0
DontCare -1 -1 -10 0 0 4 4 -1 -1 -1 -1000 -1000 -1000 -10
"""


@pytest.fixture
def kitti(tmp_path):
    save(tmp_path / "image_2/000001.png", PIXELS)
    write(tmp_path / "label_2/000001.txt", LABELS)
    write(tmp_path / "calib/000001.txt", "P0: 1 0 0 0 0 1 0 0 0 0 1 0\nP2: 100 0 45 6 0 100 30 0 0 0 1 0\n")
    return tmp_path


def test_a_car_is_a_box_and_a_cuboid_in_the_colour_cameras_frame(kitti):
    photo = open_dataset(kitti, class_name="car")[0]
    (car,) = photo.objects
    assert (car.box, car.mask, photo.frame.camera.cx) == ((10, 20, 40, 40), None, 45)
    np.testing.assert_allclose(car.cuboid.centre, [-1.94, 1, 20])
    np.testing.assert_allclose(car.cuboid.size, [4, 1.6, 1.5])
    np.testing.assert_allclose(car.cuboid.rotation.T, [[0, 0, 1], [-1, 0, 0], [0, -1, 0]], atol=1e-4)
    assert photo.ignore.sum() == 10 * 10 + 5 * 5
    assert next(iter(open_frames(kitti))).camera == photo.frame.camera


def test_another_class_can_be_chosen(kitti):
    photo = open_dataset(kitti, class_name="pedestrian")[0]
    assert [found.class_name for found in photo.objects] == ["Pedestrian"] and photo.ignore.sum() == 25


def test_a_short_line_is_named(kitti):
    write(kitti / "label_2/000001.txt", LABELS + "Car 0 0 0 1 2 30 40\n")
    with pytest.raises(InputError, match=r"000001\.txt, line 5: expected a KITTI label"):
        open_dataset(kitti)[0]


def test_every_class_by_default(kitti):
    assert open_dataset(kitti).class_names == ("Car", "Pedestrian", "Van")
    assert [found.class_name for found in open_dataset(kitti)[0].objects] == ["Car", "Van", "Pedestrian"]


def test_image_sets_split_the_training_folder(tmp_path, caplog):
    for name, split in (("1", "train"), ("2", "val"), ("3", "test")):
        save(tmp_path / f"training/image_2/{name}.png", PIXELS)
        write(tmp_path / f"ImageSets/{split}.txt", name)
        if split != "test":
            write(tmp_path / f"training/label_2/{name}.txt", LABELS)
    assert [names(open_dataset(tmp_path, split=split)) for split in ("train", "test")] == [["1"], ["2"]]
    assert "without annotations are left out: 3" in caplog.text
