import csv
import os
import signal
import time
from concurrent.futures import ThreadPoolExecutor

import cv2
import numpy as np
import pytest
import yaml
from click.testing import CliRunner
from roads import CAMERA, SPEED, WhiteShapes, road_frames, white_shapes
from rtsp import PASSWORD, RtspServer

from ism_perception.cli.main import main
from ism_perception.data.calibration import write_camera
from ism_perception.data.sources import open_frames
from ism_perception.data.video_writer import VideoWriter
from ism_perception.pose.road import to_image


@pytest.fixture(autouse=True)
def white_shapes_are_cars(monkeypatch):
    monkeypatch.setattr("ism_perception.pipeline.Pipeline", WhiteShapes)


@pytest.fixture(scope="module")
def road(tmp_path_factory):
    """A folder with a video of three cars, its calibration and its zones."""
    folder = tmp_path_factory.mktemp("road")
    with VideoWriter(folder / "road.mp4") as video:
        for number, image in enumerate(road_frames(3, fps=10)):
            video.add(image, number / 10)
    write_camera(folder / "camera.yaml", CAMERA)
    corners = to_image(CAMERA, np.array([(-8, 18, 0), (9, 18, 0), (9, 24, 0), (-8, 24, 0.0)])).tolist()
    (folder / "zones.yaml").write_text(yaml.safe_dump({"lines": {"gate": corners[:2]}, "areas": {"box": corners}}))
    return folder


def count(road, source, out, *arguments):
    words = "count", "car", source, "--zones", road / "zones.yaml", "--out", out, *arguments
    return CliRunner().invoke(main, list(map(str, words)), catch_exceptions=False)


def rows(table):
    return list(csv.DictReader(table.read_text().splitlines())) if table.exists() else []


def test_a_video_gives_crossings_speeds_dwell_times_a_video_and_a_report(road, tmp_path):
    result = count(road, road / "road.mp4", tmp_path, "--camera-info", road / "camera.yaml", "--video")
    assert "Crossings: gate 3." in result.output
    crossings = rows(tmp_path / "crossings.csv")
    assert [(row["class"], row["direction"]) for row in crossings] == [("car", "down"), ("car", "up"), ("car", "down")]
    assert [float(row["speed_kmh"]) for row in crossings] == pytest.approx([3.6 * SPEED] * 3, rel=0.03)
    assert [float(row["dwell_s"]) for row in rows(tmp_path / "dwell.csv")] == pytest.approx([0.45] * 3, abs=0.11)
    assert [row["vehicles"] for row in rows(tmp_path / "occupancy.csv")] == list("0101010")
    assert len(list(open_frames(tmp_path / "counts.mp4"))) == 60
    written = {"crossings.csv", "dwell.csv", "occupancy.csv", "watched.csv", "report.html", "counts.mp4"}
    assert {file.name for file in tmp_path.glob("[!.]*")} == written


def test_ctrl_c_keeps_what_was_counted(road, tmp_path, monkeypatch):
    frames = iter(range(60))

    def interrupting(self, image, camera, **options):
        if next(frames) == 34:
            os.kill(os.getpid(), signal.SIGINT)
        return white_shapes(image)

    monkeypatch.setattr(WhiteShapes, "__call__", interrupting)
    assert count(road, road / "road.mp4", tmp_path).exit_code
    assert [row["speed_kmh"] for row in rows(tmp_path / "crossings.csv")] == ["", ""]
    assert rows(tmp_path / "watched.csv") == [{"start": "0.0", "end": "3.4"}]
    assert "<b>2</b>crossings" in (tmp_path / "report.html").read_text()


def test_a_mistake_is_named_and_leaves_no_folder(road, tmp_path):
    cv2.imwrite(str(tmp_path / "small.png"), np.zeros((40, 60, 3), np.uint8))
    for arguments, cause in ([], "--fps"), (["--fps", 5], "outside the frames"), (["--classes", "tram"], "tram"):
        result = count(road, tmp_path / "small.png", tmp_path / "out", *arguments)
        assert (result.exit_code, cause in result.output, (tmp_path / "out").exists()) == (1, True, False)


def test_counting_goes_on_when_a_stream_returns(road, tmp_path):
    def wait_for_visits(number):
        """Until so many cars have driven through the area, and the last is well over the line."""
        deadline = time.monotonic() + 60
        while "".join(row["vehicles"] for row in rows(tmp_path / "occupancy.csv")).count("10") < number:
            assert time.monotonic() < deadline
            time.sleep(0.02)
        time.sleep(0.5)

    def cut_the_power():
        try:
            wait_for_visits(1)
            server.stop()
            server.start()
            wait_for_visits(2)
        finally:
            os.kill(os.getpid(), signal.SIGINT)

    with RtspServer(road / "road.mp4") as server, ThreadPoolExecutor() as pool:
        outage = pool.submit(cut_the_power)
        result = count(road, server.address, tmp_path)
        outage.result()
    assert result.exit_code == 0, result.output
    before, after = rows(tmp_path / "watched.csv")
    first, *_, last = (float(row["time"]) for row in rows(tmp_path / "crossings.csv"))
    assert float(before["start"]) < first < float(before["end"]) < float(after["start"]) < last
    assert '<table id="gaps">' in (tmp_path / "report.html").read_text()
    assert not [file for file in tmp_path.iterdir() if PASSWORD[:4] in file.read_text()]


def test_frames_beyond_the_rate_are_passed_over(road, tmp_path):
    result = count(road, road / "road.mp4", tmp_path, "--rate", 5)
    assert "Frames searched: 30," in result.output
    assert len(rows(tmp_path / "crossings.csv")) == 3
