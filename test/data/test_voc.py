import numpy as np
import pytest
from exports import HEIGHT, PIXELS, SHAPES, WIDTH, names, paletted, save, voc, voc_xml, write

from ism_perception.data.datasets import open_dataset
from ism_perception.errors import InputError


def test_the_challenge_needs_no_class_list(tmp_path, caplog):
    classes, instances = np.zeros((2, HEIGHT, WIDTH), np.uint8)
    classes[5:20, 5:40], classes[30:50, 60:80], classes[20, 5:40] = 7, 13, 255
    instances[5:20, 5:20], instances[5:20, 20:40], instances[30:50, 60:80] = 1, 2, 3
    save(tmp_path / "JPEGImages/a.jpg", PIXELS)
    save(tmp_path / "SegmentationClass/a.png", paletted(classes))
    save(tmp_path / "SegmentationObject/a.png", paletted(instances))
    photo = open_dataset(tmp_path, class_name="car")[0]
    assert [(o.class_name, o.box) for o in photo.objects] == [("car", (5, 5, 20, 20)), ("car", (20, 5, 40, 20))]
    assert photo.ignore.sum() == 35
    assert [found.class_name for found in open_dataset(tmp_path)[0].objects] == ["car", "car", "horse"]
    assert "the values have the challenge's names" in caplog.text
    with pytest.raises(InputError, match="classes car, horse"):
        open_dataset(tmp_path, class_name="cow")


def test_cvat_colours_without_objects_give_regions_that_keep_their_scraps(tmp_path):
    colours = np.zeros((HEIGHT, WIDTH, 3), np.uint8)
    colours[5:30, 5:30] = colours[5:8, 32:35] = colours[30:55, 60:85] = 250, 50, 83
    save(tmp_path / "JPEGImages/a.jpg", PIXELS)
    save(tmp_path / "SegmentationClass/a.png", colours)
    write(tmp_path / "labelmap.txt", "# label:color_rgb:parts:actions\nbackground:0,0,0::\nmug:250,50,83::\n")
    assert [found.box for found in open_dataset(tmp_path)[0].objects] == [(5, 5, 35, 30), (60, 30, 85, 55)]


def test_without_objects_touching_classes_and_a_far_small_one_stay_apart(tmp_path):
    classes = np.zeros((HEIGHT, WIDTH), np.uint8)
    classes[5:35, 5:35], classes[5:35, 35:45], classes[48:56, 78:86] = 1, 2, 1
    save(tmp_path / "JPEGImages/a.jpg", PIXELS)
    save(tmp_path / "SegmentationClass/a.png", paletted(classes))
    write(tmp_path / "class_names.txt", "cat\ndog\n")
    assert [(found.class_name, found.box) for found in open_dataset(tmp_path)[0].objects] == [
        ("cat", (5, 5, 35, 35)),
        ("dog", (35, 5, 45, 35)),
        ("cat", (78, 48, 86, 56)),
    ]


BOX = 10, 20, 40, 50


@pytest.mark.parametrize("kind", ["Segmentation", "Main"])
def test_image_sets_give_the_splits(tmp_path, kind):
    if kind == "Main":
        voc_xml(tmp_path, dict.fromkeys("ab", (("mug", BOX),)))
    else:
        voc(tmp_path, dict.fromkeys("ab", SHAPES["first"]))
    for name, text in {"train": "a", "val": "b", "trainval": "a\nb", "test": "c", "mug_train": "a  1"}.items():
        write(tmp_path / f"ImageSets/{kind}/{name}.txt", text)
    assert [names(open_dataset(tmp_path, split=split)) for split in ("train", "test")] == [["a"], ["b"]]


def test_xml_has_difficult_objects_parts_polygons_and_rotations(tmp_path, caplog):
    head = "<part><name>head</name><bndbox><xmin>1</xmin><ymin>1</ymin><xmax>5</xmax><ymax>5</ymax></bndbox></part>"
    polygon = "<polygon><x1>61</x1><y1>1</y1><x2>71</x2><y2>1</y2><x3>61</x3><y3>11</y3></polygon>"
    turned = "<attributes><attribute><name>rotation</name><value>90</value></attribute></attributes>"
    objects = [
        ("cat", BOX, head),
        ("cat", (0, 0, 5, 4), "<difficult>1</difficult>"),
        ("cat", (60, 0, 71, 11), polygon),
        ("cat", (60, 30, 80, 40), turned),
    ]
    photo = open_dataset(voc_xml(tmp_path, {"a": objects}))[0]
    assert [(found.box, found.mask is None) for found in photo.objects] == [
        (BOX, True),
        ((60, 0, 71, 11), False),
        ((65, 25, 75, 45), True),
    ]
    assert photo.ignore.sum() == 20
    assert "1 objects marked difficult" in caplog.text and "left out: head (part)" in caplog.text


@pytest.mark.parametrize(("old", "new", "cause"), [("</annotation>", "", "expected XML"), ("xmax", "x", "'xmax' is")])
def test_broken_xml_is_named(tmp_path, old, new, cause):
    path = voc_xml(tmp_path, {"a": [("mug", BOX)]}) / "Annotations/a.xml"
    write(path, path.read_text().replace(old, new))
    with pytest.raises(InputError, match=rf"a\.xml: .*{cause}"):
        open_dataset(tmp_path)[0]
