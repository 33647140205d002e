import shutil
import sqlite3
from contextlib import closing

import numpy as np
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from recordings import CAMERA, STORAGES, camera_topics, picture, record

from ism_perception.data.sources import open_frames
from ism_perception.errors import InputError

COUNT = 30


def storage_file(path):
    return path if path.is_file() else next(path.glob("run.*"))


@pytest.mark.parametrize("storage", STORAGES)
def test_a_bag_that_was_cut_short_gives_its_first_frames_with_a_warning(tmp_path, storage, caplog):
    pictures = np.random.default_rng(0).integers(0, 256, (COUNT, 60, 90, 3), np.uint8)
    path = record(tmp_path, storage, [("/camera_info", CAMERA), *(("/image", image) for image in pictures)])
    file = storage_file(path)
    file.write_bytes(file.read_bytes()[: file.stat().st_size * 2 // 3])
    if path.is_dir():
        (path / "metadata.yaml").unlink()
    frames = list(open_frames(path))
    assert COUNT // 2 <= len(frames) < COUNT and "cut short" in caplog.text
    assert all(np.array_equal(f.image, pictures[k]) and f.camera == CAMERA for k, f in enumerate(frames))


@pytest.mark.parametrize("storage", ["mcap-zstd", "bag-lz4"])
def test_a_damaged_chunk_costs_its_own_frames_and_no_later_ones(tmp_path, storage, caplog):
    pictures = np.random.default_rng(0).integers(0, 256, (8, 400, 500, 3), np.uint8) // 128
    file = storage_file(record(tmp_path, storage, [("/image", image) for image in pictures]))
    content = bytearray(file.read_bytes())
    at = content.index(b"\x28\xb5\x2f\xfd" if "zstd" in storage else b"\x04\x22\x4d\x18", len(content) // 3)
    content[at : at + 4096] = bytes(4096)
    file.write_bytes(content)
    frames = list(open_frames(file))
    assert 6 <= len(frames) < 8 and np.array_equal(frames[-1].image, pictures[-1])
    assert f"damaged, and {8 - len(frames)} of 8 messages are left out" in caplog.text


def test_an_mcap_file_whose_index_lists_no_messages(tmp_path, monkeypatch):
    path = record(tmp_path, "mcap", camera_topics(2))
    monkeypatch.setattr("rosbags.rosbag2.Reader.messages", lambda *_, **__: iter(()))
    assert [frame.camera for frame in open_frames(path)] == [CAMERA] * 2


def test_the_chunk_that_ros_1_was_still_writing(tmp_path):
    path = record(tmp_path, "bag", camera_topics(2))
    content = bytearray(path.read_bytes())
    length = content.index(b"size=") + len(b"size=") + 4
    content[length : length + 4] = bytes(4)
    path.write_bytes(content[: content.rindex(picture(1).tobytes()) + 100])
    assert [frame.name for frame in open_frames(path)] == ["000000"]


def test_messages_left_in_sqlites_write_ahead_log(tmp_path):
    file = storage_file(record(tmp_path, "db3", camera_topics(2)))
    with closing(sqlite3.connect(file)) as recorder:
        recorder.execute("PRAGMA journal_mode = WAL")
        recorder.execute("INSERT INTO messages SELECT id + 10, topic_id, timestamp + 99000000000, data FROM messages")
        recorder.commit()
        shutil.copytree(file.parent, tmp_path / "crashed", ignore=shutil.ignore_patterns("metadata.yaml"))
    assert len(list(open_frames(tmp_path / "crashed"))) == 4


@pytest.fixture(scope="module")
def whole_files(tmp_path_factory):
    return [storage_file(record(tmp_path_factory.mktemp("bag"), storage, camera_topics(3))) for storage in STORAGES]


@settings(derandomize=True, deadline=None, max_examples=80, database=None, suppress_health_check=list(HealthCheck))
@given(data=st.data())
def test_a_cut_anywhere_gives_whole_frames_or_a_message(whole_files, tmp_path, data):
    file = data.draw(st.sampled_from(whole_files))
    cut = tmp_path / file.name
    cut.write_bytes(file.read_bytes()[: int(file.stat().st_size * data.draw(st.integers(0, 997)) / 997)])
    try:
        frames = list(open_frames(cut))
    except InputError as error:
        assert str(cut) in str(error)
    else:
        assert frames and all(np.array_equal(frame.image, picture(k)) for k, frame in enumerate(frames))
