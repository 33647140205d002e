"""Runs that are interrupted, killed or run out of room."""

import errno
import os
import shutil
import signal
from contextlib import suppress
from dataclasses import replace
from functools import partial

import numpy as np
import pytest
from planted import find, photo, scene_of

from ism_perception.cli.streaming import stop_on_signal
from ism_perception.data.bags.results import write_result_bag
from ism_perception.data.bags.storage import Bag
from ism_perception.data.progress import Recipe
from ism_perception.data.records import read_records
from ism_perception.data.result_files import write_result_records, write_result_video
from ism_perception.data.results import read_results, write_results
from ism_perception.data.sources import Frames, open_frames
from ism_perception.errors import InputError

COUNT = 40
RECIPE = Recipe({"INPUT": "road"})
SCENE = scene_of(find((10, 20, 50, 60)))
NOISE = np.random.default_rng(0).integers(0, 256, photo().frame.image.shape, np.uint8)
FRAMES = [replace(photo().frame, image=NOISE, name=f"{number:06d}", stamp=number / 4) for number in range(COUNT)]
STAMPS = [frame.stamp for frame in FRAMES]
WRITERS = {
    "out": write_results,
    "out.jsonl": write_result_records,
    "out.mp4": partial(write_result_video, overlay=lambda image, scene: image),
    "out.mcap": partial(write_result_bag, keep_images=True),
}


def run(out, end=COUNT, recipe=RECIPE, during=lambda: None, **options):
    """Write up to the frame `end`, and press Ctrl-C if that is early. Returns the frame from which it went on."""
    with suppress(KeyboardInterrupt), WRITERS[out.name](out, recipe=recipe, **options) as write:
        assert write.state == (write.done or None)
        for number in range(write.done, end):
            write(FRAMES[number], SCENE, number + 1)
        during()
        if end < COUNT:
            raise KeyboardInterrupt
    return write.done


def stamps(out):
    if out.suffix == ".mcap":
        assert {topic.messages for topic in Bag(out).topics.values()} == {1, len(list(open_frames(out)))}
    if out.suffix in (".mp4", ".mcap"):
        return [frame.stamp for frame in open_frames(out)]
    return [record["stamp"] for record in read_records(out)]


def names(folder):
    return sorted(path.name for path in folder.iterdir())


@pytest.mark.parametrize("name", WRITERS)
def test_an_interrupted_run_is_kept_in_sight_and_goes_on(tmp_path, name, caplog):
    out = tmp_path / name
    run(out, 7)
    assert stamps(out.with_suffix(f".partial{out.suffix}") if out.suffix else out) == STAMPS[:7]
    assert (not out.exists() or (out / "PARTIAL.txt").exists()) and "7 frames are kept" in caplog.text
    with pytest.raises(InputError, match="7 frames of an interrupted run that differs in INPUT"):
        run(out, recipe=Recipe({"INPUT": "yard"}))
    assert (run(out, 20), run(out), stamps(out), names(tmp_path)) == (7, 20, STAMPS, [name])
    assert not list(tmp_path.rglob("PARTIAL.txt"))


@pytest.mark.parametrize("name", WRITERS)
def test_what_a_kill_leaves_goes_on_from_its_last_whole_frame(tmp_path, name):
    def overlay(image, scene):
        if (calls := next(counter)) == 30:
            shutil.copytree(tmp_path / "running", tmp_path / "killed")
        assert calls <= COUNT
        return image

    counter = iter(range(COUNT))
    if name == "out.jsonl":
        run(tmp_path / "killed" / name, 30)
    else:
        run(tmp_path / "running" / name, overlay=overlay)
    (cut,) = (tmp_path / "killed").glob("out.partial.*" if "." in name else "out/detections.jsonl")
    os.truncate(cut, cut.stat().st_size - 9)
    options = {} if name == "out.jsonl" else {"overlay": lambda image, scene: image}
    assert 20 <= run(tmp_path / "killed" / name, **options) < 30
    assert (stamps(tmp_path / "killed" / name), names(tmp_path / "killed")) == (STAMPS, [name])


def test_the_checkpoints_of_a_long_run_do_not_pile_up(tmp_path, monkeypatch):
    monkeypatch.setattr("ism_perception.data.progress._CHECKPOINTS", 4)
    run(tmp_path / "out.jsonl", 31)
    (log,) = tmp_path.glob(".ism-progress*")
    assert len(log.read_text().splitlines()) <= 9 and run(tmp_path / "out.jsonl") == 31


def test_a_full_disk_keeps_the_frames_before_it_and_none_after(tmp_path):
    def overlay(image, scene):
        if next(counter) == 5:
            raise OSError(errno.ENOSPC, "No space left on device")
        return image

    counter = iter(range(COUNT))
    with pytest.raises(OSError, match="disk is full"):
        run(tmp_path / "out", overlay=overlay)
    assert [stamp for _, stamp, _ in read_results(tmp_path / "out")] == STAMPS[:5]
    assert run(tmp_path / "out") == 5 and stamps(tmp_path / "out") == STAMPS


def test_an_earlier_result_stays_whole_until_the_new_one_is(tmp_path):
    out, other = tmp_path / "out", Recipe({"INPUT": "yard"})
    run(out, keep_images=True)
    run(out, 7, other)
    assert (stamps(out), stamps(out / "partial")) == (STAMPS, STAMPS[:7])
    assert run(out, recipe=other, during=lambda: (out / "parts/notes.txt").write_text("mine")) == 7
    assert names(out) == [".ism-output.json", "classes.txt", "detections.jsonl", "instances", "parts", "relative_depth"]
    with pytest.raises(InputError, match=r"parts/notes\.txt was changed or added"):
        run(out)


def test_a_correction_of_partial_results_is_the_users(tmp_path):
    out = tmp_path / "out"
    run(out, 7)
    (out / "instances/000003.png").write_bytes(b"an hour's work")
    run(out)
    with pytest.raises(InputError, match=r"000003\.png was changed"):
        run(out)
    assert (out / "instances/000003.png").read_bytes() == b"an hour's work"


@pytest.mark.parametrize("name", ["out", "out.jsonl"])
def test_a_live_sources_results_are_in_place_as_they_come_and_are_not_replaced(tmp_path, name):
    out, live = tmp_path / name, Recipe({"INPUT": "camera"}, live=True)
    run(out, 7, live)
    assert stamps(out) == STAMPS[:7] and run(out, recipe=live) == 7
    with pytest.raises(InputError, match="--overwrite"):
        run(out, recipe=live)
    assert run(out, recipe=live, overwrite=True) == 0 and names(tmp_path) == [name]


@pytest.mark.parametrize("name", WRITERS)
def test_overwrite_starts_another_run_again(tmp_path, name):
    run(tmp_path / name, 7, Recipe({"INPUT": "yard"}))
    assert run(tmp_path / name, overwrite=True) == 0 and stamps(tmp_path / name) == STAMPS


@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGHUP])
def test_a_signal_ends_a_recording_between_two_frames(number):
    frames, seen = Frames(lambda: (frame for frame in FRAMES), COUNT), []
    earlier = signal.signal(number, signal.SIG_DFL)
    with pytest.raises(SystemExit) as caught, stop_on_signal(frames):
        for frame in frames:
            signal.raise_signal(number)
            seen.append(frame)
    assert (caught.value.code, seen, signal.signal(number, earlier)) == (128 + number, FRAMES[:1], signal.SIG_DFL)
