"""Writing H.264 in an MP4 file that plays even if its writer was killed."""

import math
from collections.abc import Iterator
from contextlib import suppress
from fractions import Fraction
from pathlib import Path
from typing import cast

import av
import numpy as np
from av.bitstream import BitStreamFilterContext
from av.container import OutputContainer
from av.video.reformatter import Colorspace, VideoReformatter
from PIL import Image, ImageOps

from ism_perception.core.arrays import Array

_TICK = Fraction(1, 90_000)
_MAX_SIDE = 3840
_STILLS_PERIOD = 0.1
_MAX_PAUSE = 5.0
"""Seconds. A longer one between two stamps is cut."""
# The file is written in fragments of half a second, and becomes an ordinary MP4 when it is closed.
_FRAGMENTS = {"movflags": "hybrid_fragmented", "frag_duration": "500000", "flush_packets": "1"}
_ENCODER = {"preset": "superfast", "tune": "zerolatency", "crf": "23", "threads": "1", "g": "50"}


class VideoWriter:
    """A context manager. The video has the size of its first picture, and others are fitted into that.

    >>> with VideoWriter(Path("clip.mp4")) as video:
    ...     for number in range(3):
    ...         video.add(np.zeros((48, 64, 3), np.uint8), number / 25)
    >>> count_packets(Path("clip.mp4"))
    3
    """

    def __init__(self, path: Path) -> None:
        self._path, self._reformatter = path, VideoReformatter()
        self._container: OutputContainer | None = None
        self._stamp: float | None = None
        self._time, self._period, self._count = 0.0, _STILLS_PERIOD, 0
        self._held: list[av.Packet] = []

    def __enter__(self) -> "VideoWriter":
        return self

    def __exit__(self, *_: object) -> None:
        if self._container is not None:
            with self._container:
                self._mux(self._track.encode(None))
                self._release(round(self._period / _TICK))

    def add(self, picture: Array, stamp: float | None) -> None:
        """Append (H, W, 3) uint8 BGR at `stamp` seconds. Without a rising stamp it follows at the last rate."""
        height, width = picture.shape[:2]
        if self._container is None:
            self._open(width, height)
        size = self._track.codec_context.width, self._track.codec_context.height
        if 0 <= size[0] - width <= 1 and 0 <= size[1] - height <= 1:
            picture = np.pad(picture, ((0, size[1] - height), (0, size[0] - width), (0, 0)), "edge")
        else:
            picture = np.asarray(ImageOps.pad(Image.fromarray(picture), size))
        if stamp is not None and self._stamp is not None and 1e-4 < stamp - self._stamp <= _MAX_PAUSE:
            self._period = stamp - self._stamp
        self._time, self._stamp = self._time + self._period * bool(self._count), stamp
        frame = av.VideoFrame.from_numpy_buffer(np.ascontiguousarray(picture), "bgr24")
        frame = self._reformatter.reformat(frame, format="yuv420p", dst_colorspace=Colorspace.ITU601, threads=1)
        frame.pts, frame.time_base = round(self._time / _TICK), _TICK
        self._mux(self._track.encode(frame))
        self._count += 1

    def copy(self, earlier: Path, count: int, stamp: float | None) -> None:
        """Begin with `count` frames of a file that this class wrote, the last of which had `stamp`."""
        for _, packet in zip(range(count), _packets(earlier), strict=False):
            if self._container is None:
                assert packet.stream is not None
                decoder = cast(av.VideoCodecContext, packet.stream.codec_context)
                self._open(decoder.width, decoder.height)
            self._time = float((packet.pts or 0) * packet.time_base)
            packet.stream = self._track
            self._mux([packet])
        self._count, self._stamp = count, stamp

    def _open(self, width: int, height: int) -> None:
        self._container = av.open(str(self._path.absolute()), "w", format="mp4", container_options=_FRAGMENTS)
        self._track = track = self._container.add_stream("libx264", rate=30, options=_ENCODER)
        encoder, scale = track.codec_context, min(1.0, _MAX_SIDE / max(width, height))
        # The codec needs even sides.
        encoder.width, encoder.height = (2 * math.ceil(round(side * scale) / 2) or 2 for side in (width, height))
        track.time_base = encoder.time_base = _TICK
        encoder.colorspace = 6  # BT.601, which is also what a reader assumes that ignores this.
        self._container.start_encoding()

    def _mux(self, packets: list[av.Packet]) -> None:
        # A packet waits for the next, whose time gives its duration.
        for packet in packets:
            if self._held:
                self._release(packet.pts - self._held[0].pts)  # type: ignore[operator]
            self._held = [packet]

    def _release(self, duration: int) -> None:
        assert self._container is not None
        while self._held:
            packet = self._held.pop()
            packet.duration = duration
            self._container.mux(packet)


def count_packets(path: Path) -> int:
    """The whole frames in a file of a `VideoWriter`, closed or not."""
    return sum(1 for _ in _packets(path))


def _packets(path: Path) -> Iterator[av.Packet]:
    with suppress(av.FFmpegError), av.open(str(path.absolute())) as container:
        for track in container.streams.video:
            # The muxer expects every packet in the form in which the encoder gives its own.
            annex_b = BitStreamFilterContext("h264_mp4toannexb", track)
            for packet in container.demux(track):
                if packet.size and not packet.is_corrupt:
                    for converted in annex_b.filter(packet):
                        converted.stream, converted.time_base = track, track.time_base or _TICK
                        yield converted
