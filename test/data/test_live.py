import threading
import time
from contextlib import closing, contextmanager, suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from itertools import islice

import cv2
import numpy as np
import pytest
from rtsp import RtspServer

from ism_perception.cli.streaming import recorded
from ism_perception.data import live
from ism_perception.data.sources import open_frames
from ism_perception.data.video_writer import VideoWriter
from ism_perception.errors import InputError

PERIOD = 0.04


@pytest.fixture(scope="module")
def clip(tmp_path_factory):
    """Frame k has the grey k."""
    path = tmp_path_factory.mktemp("live") / "greys.mp4"
    with VideoWriter(path) as video:
        for number in range(250):
            video.add(np.full((48, 64, 3), number, np.uint8), number * PERIOD)
    return path


@pytest.fixture
def server(clip, monkeypatch):
    monkeypatch.setattr(live, "BACK_OFF", (0.05, 0.2))
    with RtspServer(clip) as server:
        yield server


def test_a_slow_consumer_gets_recent_frames_with_the_cameras_spacing(server):
    frames = open_frames(server.address)
    with closing(iter(frames)) as stream:
        first = next(stream)
        while frames.dropped < 20:
            time.sleep(0.01)
        later = next(stream)
    passed = later.image.mean() - first.image.mean()
    assert frames.live and frames.total is None and passed >= 15 and abs(first.stamp - time.time()) < 60
    assert later.stamp - first.stamp == pytest.approx(passed * PERIOD, abs=4 * PERIOD)


def test_a_server_that_dies_and_returns_leaves_a_gap_and_no_password(server, caplog):
    frames, seen = open_frames(server.address), []
    for frame in frames:
        seen.append(frame)
        if len(seen) == 3:
            server.stop()
            server.start()
        elif frame.gap and "connecting again" in caplog.text:
            server.stop()
            threading.Timer(0.5, frames.stop).start()
    after = next(index for index, frame in enumerate(seen) if frame.gap)
    assert np.diff([frame.stamp for frame in seen]).min() > 0 and len(frames.gaps) >= 2
    assert seen[after].gap == pytest.approx(frames.gaps[0].end - frames.gaps[0].start)
    assert frames.gaps[-1].start >= seen[-1].stamp and "127.0.0.1" in caplog.text and "s3cr" not in caplog.text


def test_a_wrong_password_and_a_dead_server_are_refused_at_once(server):
    with pytest.raises(InputError, match=r"^rtsp://\*\*\*@127.*401") as caught:
        open_frames(server.address.replace("Word", "World"))
    assert caught.value.__suppress_context__
    server.stop()
    with pytest.raises(InputError, match=r"^rtsp://\*\*\*@127.*refused"):
        open_frames(server.address)


@contextmanager
def web_server(respond):
    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            with suppress(ConnectionError):
                self.send_response(200)
                respond(self)

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,)).start()
        try:
            yield f"http://127.0.0.1:{server.server_port}/video"
        finally:
            server.shutdown()


def test_motion_jpeg_is_stamped_as_it_arrives_and_can_be_recorded():
    def respond(request):
        request.send_header("Content-Type", "multipart/x-mixed-replace; boundary=frame")
        request.end_headers()
        jpeg = cv2.imencode(".jpg", np.random.default_rng(0).integers(0, 256, (96, 128, 3), np.uint8))[1].tobytes()
        while True:
            head = f"--frame\r\nContent-Type: image/jpeg\r\nContent-Length: {len(jpeg)}\r\n\r\n"
            request.wfile.write(head.encode() + jpeg + b"\r\n")
            time.sleep(0.15)

    with web_server(respond) as address:
        frames = recorded(open_frames(address, duration=1))
    stamps = [frame.stamp for frame in frames]
    assert frames.total == len(stamps) and stamps == [frame.stamp for frame in frames]
    assert np.diff(stamps).max() > 0.1 and next(iter(frames)).image.shape == (96, 128, 3)


def test_a_whole_video_on_a_web_server_loses_no_frame(clip, tmp_path):
    def respond(request):
        start = int(request.headers.get("Range", "=0-").partition("=")[2].partition("-")[0])
        size = clip.stat().st_size
        request.send_header("Content-Range", f"bytes {start}-{size - 1}/{size}")
        request.send_header("Content-Length", str(size - start))
        request.end_headers()
        request.wfile.write(clip.read_bytes()[start:])

    with web_server(respond) as address:
        frames = open_frames(address)
        assert not frames.live and len(list(islice(frames, 999))) == frames.total == 250


def test_a_camera_that_is_not_there():
    with pytest.raises(InputError, match="/dev/video987: cannot connect: No such file"):
        open_frames("/dev/video987")
