import json
from dataclasses import replace

import cv2
import numpy as np
import pytest
from planted import find, photo, scene_of
from recordings import record as record_bag
from rosbags.highlevel import AnyReader

from ism_perception.core.address import as_source
from ism_perception.core.camera import Camera
from ism_perception.core.scene import Cuboid
from ism_perception.data.bags.results import write_result_bag
from ism_perception.data.datasets import open_dataset
from ism_perception.data.output_folder import output_folder, recorded_source
from ism_perception.data.results import read_results, write_results
from ism_perception.data.sources import open_frames
from ism_perception.errors import InputError
from ism_perception.msgs import messages

CAMERA = Camera(fx=100, fy=100, cx=100, cy=50, size=(200, 100))
FRAME = replace(photo().frame, name="my photo.1", stamp=12.5, camera=CAMERA)
CUBOID = Cuboid(centre=np.array([1.0, 2, 9]), size=np.array([4.0, 2, 1.5]), rotation=np.eye(3), source="depth")
SCENE = scene_of(
    find((10, 20, 50, 60), depth=8.25, cuboid=CUBOID, track_id=7, angle=0.5, velocity=np.array([0, 0, 3.0])),
    find((100, 20, 150, 60), 0.6, parts=3, depth=70.0),
)


def written(out, scene=SCENE, frame=FRAME, **options):
    with write_results(out, **options) as write:
        write(frame, scene)
    return out


def test_the_folder_as_other_programs_read_it(tmp_path):
    out = written(tmp_path / "out", overlay=lambda image, scene: 255 - image)
    instances, parts, depth = (
        cv2.imread(f"{out}/{kind}/my photo.1.png", -1) for kind in ("instances", "parts", "depth")
    )
    assert (instances.dtype, parts.dtype, depth.dtype) == (np.uint8, np.uint8, np.uint16)
    assert [(instances[30, x], parts[30, x], depth[30, x]) for x in (0, 20, 120)] == [
        (0, 0, 0),
        (1, 1, 8250),
        (2, 3, 0),
    ]
    assert (out / "classes.txt").read_text() == "background\nbody\nlight\nwheel\n"
    assert cv2.imread(f"{out}/overlays/my photo.1.jpg").mean() == pytest.approx(165, abs=1)
    record = json.loads((out / "detections.jsonl").read_text())
    first, second = record.pop("detections")
    assert record == {"frame": "my photo.1", "stamp": 12.5}
    expected = {"id": 1, "track_id": 7, "class": "car", "score": 0.9, "box": [10, 20, 50, 60], "position": [1, 2, 9]}
    assert first.items() >= (expected | {"size": [4, 2, 1.5], "heading": [1, 0, 0], "velocity": [0, 0, 3]}).items()
    assert (first["angle"], first["position_source"]) == (0.5, "depth") and "angle" not in second
    assert first["outline"][2] == [49, 59] and second["position"] is None and second["track_id"] is None


def test_a_scene_comes_back_with_its_channels_and_landmarks(tmp_path):
    heat = np.where(SCENE.instances > 0, np.float32(36.6), np.float32("nan"))
    positions = np.array([[1.0, 2, 3]] * 3 + [[np.nan] * 3])
    marks = replace(SCENE.detections[0].landmarks, names=("nose", "", "", ""), positions=positions)
    scene = replace(
        SCENE,
        detections=(replace(SCENE.detections[0], landmarks=marks),),
        relative_depth=heat - 37,
        channels={"heat": heat, "flow": np.dstack([heat, -heat]), "wear": SCENE.instances.astype(np.uint8)},
        channel_labels={"wear": ("background", "new", "old")},
    )
    ((name, stamp, back),) = read_results(written(tmp_path / "out", scene, replace(FRAME, camera=None)))
    assert (name, stamp, back.channel_labels) == (FRAME.name, 12.5, scene.channel_labels)
    np.testing.assert_equal(back.channels, scene.channels)
    np.testing.assert_allclose(back.relative_depth, scene.relative_depth, atol=1e-3)
    np.testing.assert_equal(vars(back.detections[0].landmarks), vars(marks))
    assert np.isnan(back.depth).all() and "NaN" not in (tmp_path / "out/detections.jsonl").read_text()


def test_more_than_254_objects(tmp_path):
    scene = scene_of(*(find((x, y, x + 5, y + 5)) for x in range(0, 200, 10) for y in range(0, 90, 6)))
    out = written(tmp_path / "out", scene, keep_images=True)
    assert np.array_equal(next(read_results(out))[2].instances, scene.instances)
    assert len(open_dataset(out)[0].objects) == 300


def test_a_result_with_its_images_is_a_data_set(tmp_path):
    scene = replace(SCENE, detections=(SCENE.detections[0], replace(SCENE.detections[1], class_name="horse")))
    annotated = open_dataset(written(tmp_path / "out", scene, keep_images=True), class_name="car")[0]
    assert annotated.frame.camera == CAMERA and np.array_equal(annotated.frame.image, FRAME.image)
    assert [(found.box, found.channels["depth"][0, 0]) for found in annotated.objects] == [((10, 20, 50, 60), 8.25)]
    with pytest.raises(InputError, match="--keep-images"):
        open_dataset(written(tmp_path / "bare"))


def test_an_untouched_result_is_replaced_and_a_corrected_one_is_kept(tmp_path):
    out = written(tmp_path / "out", frame=replace(FRAME, name="old"))
    written(out, source=tmp_path / "clip.mp4")
    (corrected,) = (out / "instances").iterdir()
    assert corrected.stem == FRAME.name and recorded_source(out) == tmp_path / "clip.mp4"
    corrected.write_bytes(b"an hour's work")
    with pytest.raises(InputError, match=r"instances/my photo\.1\.png was changed .* --overwrite"):
        written(out)
    assert corrected.read_bytes() == b"an hour's work"
    assert next(read_results(written(out, overwrite=True)))[0] == FRAME.name


def test_what_was_made_from_a_stream_is_replaced_only_on_request(tmp_path):
    options = {"marker": "a", "source": as_source("rtsp://admin:secret@camera/live")}
    with output_folder(tmp_path, overwrite=False, **options) as folder:
        (folder / "a").touch()
    with pytest.raises(InputError, match="live source"), output_folder(tmp_path, overwrite=False, **options):
        pytest.fail("the block ran")
    assert "secret" not in (tmp_path / ".ism-output.json").read_text()


def test_neither_another_folder_nor_the_input_is_ever_replaced(tmp_path):
    out = written(tmp_path / "out", keep_images=True)
    with pytest.raises(InputError, match="holds files"):
        written(tmp_path, overwrite=True)
    with pytest.raises(InputError, match="would replace the input"):
        written(out, overwrite=True, source=out / "images")


@pytest.mark.parametrize(
    ("name", "channel"), [("../escape", "heat"), ("/escape", "heat"), ("a", "../../escape"), ("a", "..")]
)
def test_names_never_become_paths_and_a_failure_leaves_nothing(tmp_path, name, channel):
    with pytest.raises(InputError, match="a name that a file can have"):
        written(tmp_path / "out", replace(SCENE, channels={channel: SCENE.depth}), replace(FRAME, name=name))
    assert not list(tmp_path.iterdir())


def test_a_result_bag_keeps_its_sources_stamps_and_frames(tmp_path):
    stamp = 1_700_000_000_123_456_789
    source = record_bag(tmp_path, "mcap", [("/image", FRAME.image, {"stamp": stamp, "frame_id": "left_optical"})])
    with write_result_bag(tmp_path / "out.mcap", keep_images=True) as write:
        write(*open_frames(source), SCENE)
    with AnyReader([tmp_path / "out.mcap"]) as reader:
        found = [(time, reader.deserialize(data, c.msgtype)) for c, time, data in reader.messages()]
    headers = {
        (t, m.header.stamp.sec, m.header.stamp.nanosec, m.header.frame_id) for t, m in found if hasattr(m, "header")
    }
    assert headers == {(5000 * 10**9, *divmod(stamp, 10**9), "left_optical")}


def test_a_result_bag_can_be_read_from_its_own_definitions(tmp_path):
    name = "results.mcap"
    with write_result_bag(tmp_path / name, keep_images=True, overlay=lambda image, scene: image) as write:
        write(FRAME, SCENE)
    with AnyReader([tmp_path / name]) as reader:
        found = {c.topic[1:]: reader.deserialize(data, c.msgtype) for c, _, data in reader.messages()}
    scene = messages.scene_from_messages(found)
    assert [(d.box, d.track_id) for d in scene.detections] == [(d.box, d.track_id) for d in SCENE.detections]
    np.testing.assert_equal(scene.depth, SCENE.depth)
    assert [(frame.stamp, frame.camera) for frame in open_frames(tmp_path / name)] == [(12.5, CAMERA)]
    assert [path.name for path in tmp_path.iterdir()] == [name]
