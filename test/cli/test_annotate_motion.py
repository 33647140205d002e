import cv2
import numpy as np
import pytest
from click.testing import CliRunner
from moving_toys import lane, photograph
from rtsp import RtspServer

from ism_perception.cli.main import main
from ism_perception.core.arrays import box_ious, region
from ism_perception.data.datasets import open_dataset
from ism_perception.data.video_writer import VideoWriter


def blocks(index):
    return lane(index), lane(index + 11, y=75, speed=7)


def run(source, out, *options):
    return CliRunner().invoke(main, ["annotate", "motion", str(source), "--out", str(out), *options])


def save(folder, images):
    for index, image in enumerate(images):
        cv2.imwrite(str(folder / f"{index}.png"), image)
    return folder


@pytest.fixture(scope="module")
def footage(tmp_path_factory):
    return save(tmp_path_factory.mktemp("footage"), (photograph(*blocks(i), shadow=12, seed=i) for i in range(40)))


@pytest.mark.parametrize("as_video", [False, True])
def test_every_block_is_an_object_or_ignored(footage, tmp_path, as_video):
    if as_video:
        video = cv2.VideoWriter(str(tmp_path / "road.avi"), cv2.VideoWriter_fourcc(*"MJPG"), 10, (200, 120))
        for index in range(40):
            video.write(cv2.imread(str(footage / f"{index}.png")))
        video.release()
    result = run(tmp_path / "road.avi" if as_video else footage, tmp_path / "set")
    assert result.exit_code == 0, result.output
    images = list(open_dataset(tmp_path / "set"))
    assert sum(len(image.objects) for image in images) > 30
    assert cv2.imread(str(tmp_path / "set/sheets/objects-01.jpg")) is not None
    for image in images:
        true = np.array(blocks(int(image.frame.name)))
        overlaps = box_ious(true, np.array([found.box for found in image.objects]))
        assert image.exhaustive
        assert overlaps.max(0).min() > 0.65
        for box in true[overlaps.max(1) == 0].clip(0, 200):
            assert box[2] - box[0] < 4 or image.ignore[region(box)].mean() > 0.9


def test_dropped_objects_become_ignored(footage, tmp_path):
    assert run(footage, tmp_path).exit_code == 0
    before = [(image.frame.name, found.box) for image in open_dataset(tmp_path) for found in image.objects]
    assert run(footage, tmp_path, "--drop", "1, 8 - 9;", "--drop", "20", "--ignore", "0", "0", "50", "9").exit_code == 0
    after = {image.frame.name: image for image in open_dataset(tmp_path)}
    remaining = [(name, found.box) for name, image in after.items() for found in image.objects]
    dropped = [item for item in before if item not in remaining]
    assert dropped == [before[number - 1] for number in (1, 8, 9, 20)]
    assert any(name in after for name, _ in dropped)
    assert all(after[name].ignore[region(box)].all() for name, box in dropped if name in after)
    assert all(image.ignore[:9, :50].all() for image in after.values())


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["--drop", "3,x"], "got 'x'"),
        (["--drop", "9-3"], "rising ranges"),
        (["--drop", "0"], "numbers from 1"),
        (["--drop", "5-999999999"], "got 999999999"),
        (["--drop", "1", "--max-frames", "1"], "to remain"),
        (["--ignore", "50", "0", "20", "9"], "left, top, right and bottom"),
    ],
)
def test_bad_options_are_named_and_nothing_is_written(footage, tmp_path, options, message):
    result = run(footage, tmp_path / "set", *options)
    assert result.exit_code == 1
    assert message in result.output
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize(("count", "message"), [(3, "at least 10 frames"), (12, "found none")])
def test_footage_that_teaches_nothing_is_refused(tmp_path, count, message):
    (tmp_path / "empty road").mkdir()
    result = run(save(tmp_path / "empty road", [photograph()] * count), tmp_path / "set")
    assert result.exit_code == 1
    assert "empty road" in result.output
    assert message in result.output
    assert not (tmp_path / "set").exists()


def test_a_stream_is_recorded_and_cannot_be_repeated_with_drop(footage, tmp_path):
    with VideoWriter(tmp_path / "road.mp4") as video:
        for index in range(200):
            video.add(cv2.imread(str(footage / f"{index % 40}.png")), index / 25)
    with RtspServer(tmp_path / "road.mp4") as server:
        assert "record it to a file" in run(server.address, tmp_path / "set", "--drop", "1").output
        result = run(server.address, tmp_path / "set", "--duration", "2")
    assert result.exit_code == 0, result.output
    assert any(image.objects for image in open_dataset(tmp_path / "set"))
