"""Frames from a stream or a camera: always recent ones, through any loss of the connection."""

import logging
import math
import threading
import time
from collections import deque
from collections.abc import Generator
from typing import NamedTuple

import av

from ism_perception.core.address import Address
from ism_perception.core.frame import Frame
from ism_perception.data.video import OPEN_OPTIONS, Decoder
from ism_perception.errors import InputError

logger = logging.getLogger(__name__)

MAX_AGE = 0.25
"""Seconds for which a frame waits to be taken while there are newer ones. That much evens out a network's bursts."""
BACK_OFF = 0.5, 8.0
"""The first and the longest wait between attempts to connect, in seconds."""
_TIMEOUTS = 15.0, 5.0
"""Seconds to connect, and of silence after which a connection counts as lost."""
_MAX_LAG, _MAX_HLS_LAG = 3.0, 30.0
"""Seconds by which frames may arrive after their time. Beyond that, connecting again drops the backlog."""
_MAX_DRIFT = 5e-4
"""How much the camera's clock is stretched, at most, to stay with ours."""
_MIN_GAP = 1.0
_FRESH = 1.0
"""Seconds for which a connection may lie unread."""
_UNTIMED_FORMATS = {"mpjpeg", "mjpeg", "jpeg_pipe", "image2", "h264", "hevc"}
"""FFmpeg invents 25 frames a second for these."""
_SHORT_PROBE = {"fpsprobesize": "0", "analyzeduration": "500000"}
_RTSP = {"rtsp_flags": "prefer_tcp", "allowed_media_types": "video"}


class Gap(NamedTuple):
    """A time in which a live source gave no frames, in seconds since 1970."""

    start: float
    end: float
    cause: str


class _Arrival(NamedTuple):
    decoder: Decoder
    frame: av.VideoFrame
    stamp: float
    arrived: float
    gap: float


def connect(address: Address, size: tuple[int, int] | None = None) -> Decoder:
    """The decoder of a stream, or of a device at the (width, height) `size` if it has that."""
    kind, options = None, _SHORT_PROBE | (_RTSP if address.url.startswith("rtsp") else {})
    if address.is_device:
        kind, options = "v4l2", {"video_size": f"{size[0]}x{size[1]}"} if size else {}
    try:
        container = av.open(address.url, format=kind, container_options=options, timeout=_TIMEOUTS, **OPEN_OPTIONS)
    except av.FFmpegError as error:
        hint = "check that it is a camera, and free" if address.is_device else "check the address, user and password"
        # The error's own text has the password.
        raise InputError(f"{address}: cannot connect: {_cause(error)}; {hint}") from None
    return Decoder(container, str(address))


def is_recording(address: Address, decoder: Decoder) -> bool:
    """Whether a web server offers a whole video, of which no frame need be dropped."""
    return (
        address.url.startswith("http")
        and (decoder.total or 0) > 1
        and decoder.container.format.name not in _UNTIMED_FORMATS
    )


class LiveSource:
    """Decodes on a thread, so that a slow consumer misses frames and never falls behind."""

    def __init__(self, address: Address, first: Decoder, size: tuple[int, int] | None) -> None:
        self.gaps: list[Gap] = []
        self.dropped = 0
        self._address, self._size, self._count = address, size, 0
        self._first: Decoder | None = first
        self._connected = time.monotonic()

    def frames(self, stop: threading.Event, duration: float | None) -> Generator[Frame, None, None]:
        """Frames from now on, until `stop` is set or `duration` seconds have passed. Stamps count from 1970."""
        first, self._first = self._first, None
        if first and time.monotonic() - self._connected > _FRESH:
            first.container.close()
            first = None
        receiver = _Receiver(self, first)
        receiver.start()
        end = time.monotonic() + (duration or math.inf)
        try:
            while not stop.is_set() and time.monotonic() < end:
                if arrival := receiver.take(timeout=0.1):
                    name, self._count = f"{self._count:06d}", self._count + 1
                    yield Frame(
                        image=arrival.decoder.image(arrival.frame), name=name, stamp=arrival.stamp, gap=arrival.gap
                    )
        finally:
            receiver.close()

    def connect(self) -> Decoder:
        return connect(self._address, self._size)

    def warn(self, text: str) -> None:
        logger.warning("%s: %s", self._address, text)


class _Receiver(threading.Thread):
    """A daemon, because FFmpeg cannot be woken from a read."""

    def __init__(self, source: LiveSource, first: Decoder | None) -> None:
        super().__init__(name="ism-live", daemon=True)
        self._source, self._first = source, first
        self._waiting: deque[_Arrival] = deque()
        self._changed, self._closed = threading.Condition(), threading.Event()
        self._stamp, self._period = time.time(), math.inf
        self._received = 0
        self._outage: str | None = None
        self._failure: Exception | None = None

    def take(self, timeout: float) -> _Arrival | None:
        with self._changed:
            if self._changed.wait_for(lambda: self._waiting, timeout):
                return self._waiting.popleft()
        if self._failure:
            raise self._failure
        return None

    def close(self) -> None:
        with self._changed:
            self._closed.set()
            if self._outage:
                self._source.gaps.append(Gap(self._stamp, max(time.time(), self._stamp), self._outage))
        self.join(1.0)

    def run(self) -> None:
        wait = BACK_OFF[0]
        try:
            while not self._closed.is_set():
                before, cause = self._received, self._receive()
                if not self._outage and not self._closed.is_set():
                    self._outage = cause
                    self._source.warn(f"{cause}; connecting again")
                wait = BACK_OFF[0] if self._received > before else min(2 * wait, BACK_OFF[1])
                self._closed.wait(wait)
        except Exception as error:
            self._failure = error

    def _receive(self) -> str:
        """Take the frames of one connection, and return why it ended."""
        try:
            decoder, self._first = self._first or self._source.connect(), None
        except InputError as error:
            return str(error).partition(": ")[2].partition(";")[0]
        kind = decoder.container.format.name
        clock = _Clock(timed=kind not in _UNTIMED_FORMATS, max_lead=_MAX_HLS_LAG if kind == "hls" else _MAX_LAG)
        with decoder.container:
            try:
                for frame in decoder.frames():
                    stamp, lag = clock.stamp(frame)
                    if lag > clock.max_lead:
                        return (
                            f"frames are {lag:.0f} s overdue, as with a silent camera, a slow link or a busy processor"
                        )
                    # HLS delivers several seconds at once.
                    if self._closed.wait(max(-lag, 0) if kind == "hls" else 0):
                        break
                    self._put(decoder, frame, stamp)
            except av.FFmpegError as error:
                return _cause(error)
        return "the stream ended"

    def _put(self, decoder: Decoder, frame: av.VideoFrame, stamp: float) -> None:
        stamp, now, gap = max(stamp, self._stamp + 1e-3), time.monotonic(), 0.0
        step = stamp - self._stamp
        with self._changed:
            if self._outage or step > max(_MIN_GAP, 5 * self._period):
                gap = step
                self._source.gaps.append(Gap(self._stamp, stamp, self._outage or "the camera paused"))
                self._source.warn(f"frames arrive again, after a gap of {gap:.1f} s")
            self._stamp, self._period, self._outage = stamp, step if self._received else math.inf, None
            self._received += 1
            self._waiting.append(_Arrival(decoder, frame, stamp, now, gap))
            while now - self._waiting[0].arrived > MAX_AGE or len(self._waiting) > 16:
                lost = self._waiting.popleft()
                self._waiting[0] = self._waiting[0]._replace(gap=self._waiting[0].gap + lost.gap)
                self._source.dropped += 1
            self._changed.notify()


class _Clock:
    """Turns one connection's own times into seconds since 1970, and keeps their spacing: speeds rest on it."""

    def __init__(self, *, timed: bool, max_lead: float) -> None:
        self.max_lead, self._timed = max_lead, timed
        self._offset, self._last = 0.0, math.inf

    def stamp(self, frame: av.VideoFrame) -> tuple[float, float]:
        """The frame's stamp, and the seconds since then."""
        now = time.time()
        if not self._timed or frame.time is None:
            return now, 0.0
        step, lag, self._last = frame.time - self._last, now - frame.time - self._offset, frame.time
        if step < -_MIN_GAP or lag < -self.max_lead:
            self._offset += lag
        else:
            self._offset += math.copysign(min(abs(lag), _MAX_DRIFT * max(step, 0)), lag)
        return frame.time + self._offset, now - frame.time - self._offset


def _cause(error: av.FFmpegError) -> str:
    return "no answer in time" if isinstance(error, av.ExitError) else str(error.strerror)
