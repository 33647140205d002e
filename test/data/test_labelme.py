import base64

import exports
import numpy as np
import pytest
from exports import PIXELS, exif, labelme, save, write

from ism_perception.data.datasets import open_dataset
from ism_perception.errors import InputError

SQUARE = np.array([(10, 10), (19, 10), (19, 19), (10, 19)])


def shape(points, label="mug", **fields):
    return {"label": label, "points": np.asarray(points).tolist(), **fields}


def objects(folder, *shapes):
    return open_dataset(labelme(folder, {"a": shapes}))[0].objects


def test_a_group_joins_the_pieces_of_an_occluded_object(tmp_path):
    found = objects(tmp_path, shape(SQUARE, group_id=0), shape(SQUARE + 30, group_id=0), shape(SQUARE + 15))
    assert [(o.box, o.mask.sum()) for o in found] == [((10, 10, 50, 50), 200), ((25, 25, 35, 35), 100)]


def test_a_later_object_covers_an_earlier_one_but_never_wholly(tmp_path):
    assert [o.mask.sum() for o in objects(tmp_path, shape(SQUARE), shape(SQUARE + 5))] == [75, 100]
    assert [o.mask.sum() for o in objects(tmp_path, shape(SQUARE), shape((SQUARE - 10) * 4))] == [37 * 37 - 100, 100]


def test_the_other_kinds_of_shape(tmp_path):
    patch = base64.b64encode(save(tmp_path / "patch.png", np.ones((4, 6), bool)).read_bytes()).decode()
    box, disc, pasted = objects(
        tmp_path / "set",
        shape([(20, 30), (5, 10)], shape_type="rectangle"),
        shape([(40, 30), (50, 30)], shape_type="circle"),
        shape([(70, 5), (75, 8)], shape_type="mask", mask=patch),
        shape([(1, 1)], "nose", shape_type="point"),
    )
    assert (box.box, box.mask) == ((5, 10, 20, 30), None)
    assert disc.box == (30, 20, 51, 41) and disc.mask.mean() == pytest.approx(np.pi / 4, abs=0.05)
    assert pasted.box == (70, 5, 76, 9)


def test_an_ignored_region(tmp_path):
    photo = open_dataset(labelme(tmp_path, {"a": [shape(SQUARE), shape(SQUARE + 5, "__ignore__")]}))[0]
    assert len(photo.objects) == 1 and photo.ignore.sum() == 75


def test_an_embedded_photo_serves_when_the_file_is_gone(tmp_path):
    embedded = base64.b64encode(save(tmp_path / "photo.png", PIXELS).read_bytes()).decode()
    write(tmp_path / "set/a.json", {"shapes": [shape(SQUARE)], "imagePath": "a.png", "imageData": embedded})
    assert np.array_equal(open_dataset(tmp_path / "set")[0].frame.image, PIXELS[..., ::-1])


def test_a_path_in_the_file_is_never_opened(tmp_path):
    outside = save(tmp_path / "private.png", PIXELS)
    for reference in ("../private.png", str(outside)):
        write(tmp_path / "set/a.json", {"shapes": [shape(SQUARE)], "imagePath": reference})
        with pytest.raises(InputError, match="is not in the data set's folder"):
            open_dataset(tmp_path / "set")[0]


def test_shapes_from_a_tool_that_ignored_the_exif_tag_are_turned_with_the_photo(tmp_path):
    labelme(tmp_path, {"a": [shape(SQUARE)]})
    save(tmp_path / "a.png", PIXELS, exif=exif(6))
    assert open_dataset(tmp_path)[0].objects[0].box == (exports.HEIGHT - 20, 10, exports.HEIGHT - 10, 20)


def test_a_photo_that_was_resized_after_drawing_is_refused(tmp_path):
    labelme(tmp_path, {"a": [shape(SQUARE)]})
    save(tmp_path / "a.png", PIXELS[::2, ::2])
    with pytest.raises(InputError, match=r"a\.json: expected the size of a\.png, 45x30, got 90x60"):
        open_dataset(tmp_path)[0]


def test_the_box_of_an_outlined_object_is_no_second_object(tmp_path):
    (found,) = objects(tmp_path, shape(SQUARE, group_id=1), shape(SQUARE, group_id=1, shape_type="rectangle"))
    assert found.mask.sum() == 100


def test_whatever_is_not_read_is_named(tmp_path, caplog):
    shapes = [shape(SQUARE), shape(SQUARE), shape(SQUARE, "tail", shape_type="linestrip")]
    labelme(tmp_path, {"a": shapes, "day 2/b": shapes[:1]})
    write(tmp_path / "a - Copy.json", (tmp_path / "a.json").read_text())
    write(tmp_path / "cut.json", "{")
    save(tmp_path / "day 3/c.png", PIXELS)
    assert [len(photo.objects) for photo in open_dataset(tmp_path)] == [1, 1]
    for text in ("tail (linestrip)", "a - Copy.json", "cut.json", "annotations are left out: c", "repeat others"):
        assert text in caplog.text
