from dataclasses import replace

import numpy as np
import pytest
from exports import meaning
from planted import SHAPE, photo, thing
from recordings import camera_topics, record

from ism_perception.annotation import LabelSets
from ism_perception.core.camera import Camera
from ism_perception.core.scene import Cuboid
from ism_perception.data.bags.truth import write_truth_bag
from ism_perception.data.datasets import open_dataset
from ism_perception.data.layers import NoAnnotations
from ism_perception.data.native_writer import write_dataset
from ism_perception.errors import InputError


def photos():
    car = thing((10, 10, 50, 40), parts=np.arange(40) % 3 + 1, depth=7.5, id=300, cuboid=Cuboid(centre=np.ones(3)))
    car.channels["normals"] = np.tile(np.float32([0, 0.6, -0.8]), (30, 40, 1))
    car.channels["état"] = LabelSets(np.ones((30, 40), np.uint8), (frozenset({"background"}), frozenset({"new"})))
    vague = thing((60, 10, 90, 40), parts=1, sets=[["background"], ["body", "plate"]], id=4, rough=True)
    ignore = np.zeros(SHAPE, bool)
    ignore[80:] = True
    images = [
        photo(car, vague, name="a", ignore=ignore, exhaustive=False),
        photo(thing((5, 5, 30, 30), mask=None), name="b"),
        photo(vague, name="c"),
    ]
    cameras = [
        Camera(fx=100, fy=100, cx=100, cy=50, size=(200, 100)),
        None,
        Camera(fx=190, fy=190, cx=91, cy=55, size=(200, 100)),
    ]
    return [replace(image, frame=replace(image.frame, camera=c)) for image, c in zip(images, cameras, strict=True)]


@pytest.mark.parametrize("write", [write_dataset, write_truth_bag])
def test_a_written_data_set_comes_back(tmp_path, write):
    assert write(tmp_path / "set", photos()) == 3
    back = open_dataset(tmp_path / "set")
    assert meaning(back) == meaning(photos())
    assert [image.frame.camera for image in back] == [image.frame.camera for image in photos()]
    assert [found.id for found in back[0].objects] == [300, 4] and back[0].objects[0].cuboid.centre.tolist() == [1] * 3


def test_a_bags_photos_have_stamps_and_can_be_read_in_any_order(tmp_path):
    write_truth_bag(tmp_path / "set.mcap", photos(), fps=4)
    back = open_dataset(tmp_path / "set.mcap")
    assert [(back[k].frame.name, back[k].frame.stamp) for k in (2, 0, 1, 1, -1)] == [
        ("c", 1.5),
        ("a", 1),
        ("b", 1.25),
        ("b", 1.25),
        ("c", 1.5),
    ]


def test_a_bag_without_truth_says_so(tmp_path):
    with pytest.raises(NoAnnotations, match="ism bag"):
        open_dataset(record(tmp_path, "mcap", camera_topics(1)))


def test_a_data_set_is_replaced_only_on_request(tmp_path):
    write_dataset(tmp_path / "set", photos())
    with pytest.raises(InputError, match="holds files"):
        write_dataset(tmp_path / "set", photos()[:1])
    write_dataset(tmp_path / "set", photos()[:1], overwrite=True)
    assert len(open_dataset(tmp_path / "set")) == 1
