"""Whole trainings on drawn flags, whose every channel is known."""

from dataclasses import replace

import cv2
import numpy as np
import pytest

from ism_perception import Camera, InputError, Model, Pipeline
from ism_perception.annotation import PARTS, AnnotatedImage, AnnotatedObject, LabelSets
from ism_perception.core.arrays import box_ious, region
from ism_perception.core.frame import Frame
from ism_perception.nn.dead_leaves import dead_leaves
from ism_perception.render.traffic import stills
from ism_perception.training import train
from ism_perception.training.photos import validation_split
from ism_perception.training.progress import reporter


def flag(image, rng):
    """A striped flag with a lamp near its top. Its heat rises downward, and its flow points to its middle."""
    height = int(rng.integers(50, 110))
    width = height * 3 // 2
    x, y = int(rng.integers(5, 315 - width)), int(rng.integers(5, 235 - height))
    v, u = np.meshgrid(np.linspace(-1, 1, height), np.linspace(-1, 1, width), indexing="ij")
    mask, lamp = u**4 + v**4 <= 1, np.hypot(1.5 * u, v + 0.45) < 0.2
    pixels = np.where((v > 0.2)[..., None], (30, 30, 30), (40, 60, 230)) + 25 * np.sign(np.sin(16 * u))[..., None]
    pixels[lamp] = 60, 250, 250
    box = x, y, x + width, y + height
    image[region(box)][mask] = pixels[mask]
    channels = {
        PARTS: LabelSets(lamp.astype(np.uint8), (frozenset({"cloth"}), frozenset({"lamp"}))),
        "dye": LabelSets((v > 0.2).astype(np.uint8), (frozenset({"red"}), frozenset({"black"}))),
        "heat": (20 + 5 * v).astype(np.float32),
        "flow": np.dstack([-u, -v]).astype(np.float32),
    }
    obj = AnnotatedObject(box=box, mask=mask, channels=channels)
    return AnnotatedImage(frame=Frame(image=image, name="flag"), objects=(obj,))


@pytest.fixture(scope="module")
def flags():
    rng = np.random.default_rng(0)
    return [flag(cv2.GaussianBlur(image, (0, 0), 1), rng) for image in dead_leaves(18, (320, 240))]


@pytest.fixture(scope="module", params=["learned", "classic"])
def trained(request, flags):
    return train([flags[:12]], name="flag", features=request.param, size=("height", 0.5), effort=0.12)


def test_every_kind_of_channel_comes_back_on_unseen_photos(trained, flags, tmp_path):
    trained.save(tmp_path / "flag.ism")
    pipeline = Pipeline(
        Model.load(tmp_path / "flag.ism", download=False), channels=("dye", "heat", "flow"), min_score=0.05
    )
    figures = []
    for photo in flags[12:]:
        scene, (obj,) = pipeline(photo.frame.image, Camera(fx=400, fy=400, cx=160, cy=120)), photo.objects
        best, at = scene.detections[0], region(obj.box)
        both = (scene.instances[at] == best.id) & obj.mask
        lamp, black = obj.channels[PARTS].values == 1, obj.channels["dye"].values == 1
        figures.append(
            (
                1 - box_ious(np.array([best.box]), np.array([obj.box]))[0, 0],
                (scene.parts[at][lamp] != scene.part_names.index("lamp")).mean() / 2,
                ((scene.channels["dye"][at] == scene.channel_labels["dye"].index("black")) != black)[both].mean(),
                abs(scene.channels["heat"][at] - obj.channels["heat"])[both].mean() / 10,
                abs(scene.channels["flow"][at] - obj.channels["flow"])[both].mean() / 2,
                abs(np.nanmedian(scene.depth[at]) / (400 * 0.5 / len(obj.mask)) - 1),
            )
        )
    assert np.median(figures, axis=0).max() < 0.15, np.median(figures, axis=0)


def test_only_a_class_with_small_objects_learns_a_small_close_up(trained, flags):
    large = [photo for photo in flags if photo.objects[0].mask.size > 10_000]
    assert trained.classes[0].small_detail.size < trained.classes[0].detail.size
    assert train([large], name="flag", effort=0.02).classes[0].small_detail is None


def test_training_reports_on_photos_that_it_held_back(trained):
    assert (trained.info["photos"], trained.info["held_back_photos"], trained.info["held_back"]["objects"]) == (
        11,
        1,
        1,
    )


def test_two_classes_share_a_frame_and_keep_their_own_parts(trained, car):
    (street,) = stills(1, seed=3, size=(480, 360))
    banner = flag(np.full((240, 320, 3), 130, np.uint8), np.random.default_rng(5)).frame.image
    pipeline = Pipeline([car, trained], min_score=0.2)
    scene = pipeline(np.vstack([street.frame.image, cv2.resize(banner, (480, 360))]))
    assert {detection.class_name for detection in scene.detections if detection.box[1] > 360} == {"flag"}
    assert "car" in {detection.class_name for detection in scene.detections if detection.box[3] <= 362}
    for detection in scene.detections:
        names = {scene.part_names[value] for value in np.unique(scene.parts[scene.instances == detection.id])}
        assert all(name.startswith(f"{detection.class_name}/") for name in names)
    twins = Pipeline([trained, replace(trained, name="twin")])
    assert [len(searches) for _, searches in twins._detector._stages] == [2]


def with_discs(photo, rng):
    """The photo with a blue disc where there is room, and both objects' classes named."""
    (obj,), image = photo.objects, photo.frame.image.copy()
    side = int(rng.integers(50, 70))
    x, y = (2 if obj.box[0] > 315 - obj.box[2] else 318 - side), int(rng.integers(2, 238 - side))
    box, mask = (x, y, x + side, y + side), np.hypot(*np.meshgrid(*[np.linspace(-1, 1, side)] * 2)) <= 1
    objects = [replace(obj, class_name="flag")]
    if not box_ious(np.array([box]), np.array([obj.box])).any():
        image[region(box)][mask] = 220, 120, 20
        objects.append(AnnotatedObject(box=box, mask=mask, class_name="disc"))
    return AnnotatedImage(frame=Frame(image=image, name="both"), objects=tuple(objects))


def test_every_class_of_a_set_is_learned_into_one_file(flags, tmp_path):
    rng, shares = np.random.default_rng(0), []
    photos = [with_discs(photo, rng) for photo in flags]
    train([photos[:12]], effort=0.12, progress=shares.append).save(tmp_path / "both.ism")
    assert shares == sorted(shares)
    assert shares[-1] == 1
    model = Model.load(tmp_path / "both.ism")
    assert model.part_names == ("background", "disc", "flag/cloth", "flag/lamp")
    both, discs = Pipeline(model, min_score=0.2), Pipeline(Model.load(f"{tmp_path / 'both.ism'}:disc"), min_score=0.2)
    right = []
    for photo in photos[12:]:
        found = both(photo.frame.image).detections
        for obj in photo.objects:
            near = [each.class_name for each in found if box_ious(np.array([each.box]), np.array([obj.box])) > 0.6]
            right.append(near == [obj.class_name])
        flag_box = np.array([photo.objects[0].box])
        assert all(box_ious(np.array([each.box]), flag_box) < 0.5 for each in discs(photo.frame.image).detections)
    assert np.mean(right) >= 0.8


def test_objects_without_a_class_need_a_name(flags):
    with pytest.raises(InputError, match="no class; say what it is with --name"):
        train([flags])


def test_a_progress_function_can_end_training(flags):
    def stop(share):
        raise KeyError(share)

    with pytest.raises(KeyError):
        train([flags[:2]], name="flag", progress=stop)


def test_a_log_gets_a_line_of_progress_for_each_tenth(capsys):
    with reporter(True, 1000) as advance:
        for _ in range(1000):
            advance(1)
    assert capsys.readouterr().err.splitlines() == [f"Training {tenth}0%" for tenth in range(1, 11)]


def test_a_seed_repeats_a_model_even_from_one_photo(flags, tmp_path):
    for name in "ab":
        train([flags[:1]], name="flag", effort=0.02).save(tmp_path / name)
    assert (tmp_path / "a").read_bytes() == (tmp_path / "b").read_bytes()


def test_photos_without_a_mask_are_refused(flags):
    boxes = [replace(photo, objects=(replace(photo.objects[0], mask=None),)) for photo in flags[:3]]
    with pytest.raises(InputError, match="at least one object with a mask"):
        train([boxes], name="flag")


@pytest.mark.parametrize("option", [{"features": "clasic"}, {"weights": (1, 2)}, {"weights": (0,)}])
def test_a_mistyped_option_is_refused(flags, option):
    with pytest.raises(InputError, match="expected"):
        train([flags], name="flag", **option)


@pytest.mark.parametrize(("count", "expected"), [(0, 0), (4, 0), (5, 1), (79, 7), (400, 40)])
def test_a_tenth_is_held_back(count, expected):
    assert len(validation_split(count, 0.1, np.random.default_rng(0))) == expected
