import numpy as np
import pytest
from exports import HEIGHT, PIXELS, WIDTH, exif, meaning, native, parts_of, save, write

from ism_perception.core.camera import Camera
from ism_perception.data.calibration import write_camera
from ism_perception.data.datasets import open_dataset
from ism_perception.errors import InputError

MASK = np.zeros((HEIGHT, WIDTH), np.uint8)
MASK[10:40, 10:30] = MASK[10:40, 50:60] = 1


def test_a_mask_in_two_pieces_is_one_object(tmp_path):
    save(tmp_path / "images/a.png", PIXELS)
    save(tmp_path / "masks/a.png", MASK)
    photo = open_dataset(tmp_path)[0]
    assert [found.box for found in photo.objects] == [(10, 10, 60, 40)] and not photo.exhaustive


def test_parts_alone_mark_the_object_and_may_be_sets_of_possibilities(tmp_path):
    parts = MASK.copy()
    parts[10:20, 10:30], parts[20:25, 10:30] = 2, 255
    save(tmp_path / "images/a.png", PIXELS)
    save(tmp_path / "parts/a.png", parts)
    write(tmp_path / "classes.txt", "background\nbody | bumper|plate\nwheel\n")
    (found,) = open_dataset(tmp_path)[0].objects
    assert found.mask.sum() == MASK.sum() and parts_of(found) == {"body|bumper|plate", "wheel"}
    assert found.channels["parts"].values[12, 0] == 255


@pytest.mark.parametrize("mask_is_upright", [True, False])
def test_a_phone_photo_and_its_mask_end_up_upright(tmp_path, mask_is_upright):
    save(tmp_path / "images/a.JPG", np.rot90(PIXELS), exif=exif(6))
    save(tmp_path / "masks/a.png", MASK if mask_is_upright else np.rot90(MASK))
    photo = open_dataset(tmp_path)[0]
    assert photo.frame.image.shape == PIXELS.shape and photo.objects[0].box == (10, 10, 60, 40)


def test_a_calibration_applies_only_to_photos_of_its_size(tmp_path, caplog):
    for name, rows in (("a", HEIGHT), ("b", HEIGHT - 1)):
        save(tmp_path / f"images/{name}.png", PIXELS[:rows])
        save(tmp_path / f"masks/{name}.png", MASK[:rows])
    camera = Camera(fx=80, fy=80, cx=45, cy=30, size=(WIDTH, HEIGHT))
    write_camera(tmp_path / "camera_info.yaml", camera)
    assert [photo.frame.camera for photo in open_dataset(tmp_path)] == [camera, None]
    assert "the calibration is for 90x60" in caplog.text


def test_own_channels_of_the_three_kinds(tmp_path):
    native(tmp_path)
    save(tmp_path / "depth/first.png", np.full((HEIGHT, WIDTH), 2500, np.uint16))
    save(tmp_path / "channels/wear/first.png", MASK)
    write(tmp_path / "channels/wear/classes.txt", "new\nchipped\n")
    for name, values in (("heat", MASK * 40.5), ("normals", np.broadcast_to([0, 0, -1.0], (HEIGHT, WIDTH, 3)))):
        (tmp_path / "channels" / name).mkdir()
        np.save(tmp_path / f"channels/{name}/first.npy", values)
    first, second = open_dataset(tmp_path)
    found = first.objects[0]
    inside = {name: values[found.mask] for name, values in found.channels.items() if isinstance(values, np.ndarray)}
    assert (inside["depth"] == 2.5).all() and set(inside["heat"]) == {0, 40.5} and (inside["normals"][:, 2] == -1).all()
    assert np.isnan(found.channels["heat"][~found.mask]).all()
    wear = found.channels["wear"]
    assert {wear.sets[value] for value in wear.values[found.mask]} == {frozenset({"new"}), frozenset({"chipped"})}
    assert list(second.objects[0].channels) == ["parts"]


def test_files_without_a_partner_are_left_out_with_a_warning(tmp_path, caplog):
    clean = meaning(open_dataset(native(tmp_path)))
    save(tmp_path / "images/unmarked.png", PIXELS)
    save(tmp_path / "instances/deleted.png", MASK)
    assert meaning(open_dataset(tmp_path)) == clean
    assert "left out: unmarked" in caplog.text and "left out: deleted" in caplog.text


@pytest.mark.parametrize(
    ("file", "pixels", "cause"),
    [
        ("instances/first.png", MASK[::2], r"expected the size of first\.png, 90x60, got 90x30"),
        ("images/first.jpg", PIXELS, "shares it"),
        ("parts/first.png", MASK * 3, "expected values 0 to 2 or 255, got 3"),
        ("channels/heat/first.png", MASK, r"expected a classes\.txt"),
    ],
)
def test_a_fault_is_named(tmp_path, file, pixels, cause):
    save(native(tmp_path) / file, pixels)
    with pytest.raises(InputError, match=cause):
        open_dataset(tmp_path)[0]


@pytest.mark.parametrize(
    ("file", "cause"), [("instances/a.png", "255 means ignore"), ("masks/a_mask.png", "got a_mask")]
)
def test_masks_in_the_wrong_place_are_explained(tmp_path, file, cause):
    save(tmp_path / "images/a.png", PIXELS)
    save(tmp_path / file, MASK * 255)
    with pytest.raises(InputError, match=cause):
        open_dataset(tmp_path)


def test_moving_regions_are_objects_and_shadows_are_background(tmp_path):
    motion = MASK * 255
    motion[40:45, 10:30], motion[45:50, 10:30] = 170, 50
    save(tmp_path / "images/a.png", PIXELS)
    save(tmp_path / "motion/a.png", motion)
    photo = open_dataset(tmp_path)[0]
    assert len(photo.objects) == 2 and photo.ignore.sum() == 100


def test_whatever_is_not_read_is_named(tmp_path, caplog):
    native(tmp_path)
    for name in ("images/more/b.png", "depths/first.png", "masks/first.png"):
        save(tmp_path / name, MASK)
    for name in ("images/c.dng", "depth/first.exr", "channels/heat.npy"):
        write(tmp_path / name, "")
    write(tmp_path / "objects/first.json", {"objects": [{"id": 7}]})
    assert len(open_dataset(tmp_path)[0].objects) == 2
    for text in ("out: more", "out: depths", "instances are left out: first", "c.dng", "first.exr", "heat.npy", "t 7"):
        assert text in caplog.text


def test_several_values_in_one_mask_are_pointed_out(tmp_path, caplog):
    save(tmp_path / "images/a.png", PIXELS)
    save(tmp_path / "masks/a.png", MASK * np.uint8(1 + (np.arange(WIDTH) > 40)))
    assert len(open_dataset(tmp_path)[0].objects) == 1 and "its 2 values are read as one object" in caplog.text


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ({"objects": [{"id": 1, "label": "duck"}]}, "under the key 'class', got 'label'"),
        ({"objects": [{"id": 1}, {"id": 1}]}, "each id once"),
        ({"exhaustive": "false"}, "true or false"),
    ],
)
def test_details_that_would_be_misread_are_refused(tmp_path, content, cause):
    write(native(tmp_path) / "objects/first.json", content)
    with pytest.raises(InputError, match=cause):
        open_dataset(tmp_path)[0]
