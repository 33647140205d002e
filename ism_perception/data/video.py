"""Frames from a video, as a viewer shows them."""

import logging
from collections.abc import Generator, Iterable, Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any

import av
import av.filter
import cv2
import numpy as np
from av.container import InputContainer
from av.video.reformatter import ColorPrimaries, ColorTrc, VideoReformatter

from ism_perception.core.arrays import Array
from ism_perception.core.frame import MAX_PIXELS, Frame, check_frame_size
from ism_perception.data.contrast import Contrast
from ism_perception.errors import InputError

logger = logging.getLogger(__name__)

VIDEO_SUFFIXES = frozenset(
    """.mp4 .m4v .mov .3gp .avi .mkv .webm .ogv .mpg .mpeg .mts .m2ts .ts .wmv .asf .flv .mxf .dav .y4m
    .h264 .264 .h265 .265 .hevc .mjpeg .mjpg""".split()  # noqa: SIM905
)
OPEN_OPTIONS: dict[str, Any] = {"metadata_errors": "replace"} if int(av.__version__.split(".")[0]) < 19 else {}
"""Older releases of PyAV refuse a video whose title is not UTF-8, unless they are told otherwise."""
_USUAL_RATE = 25.0
_MAX_READ_ERRORS = 1000
"""In a row, after which the rest of a file is given up."""
_HDR = ColorTrc.SMPTE2084, ColorTrc.ARIB_STD_B67


class Decoder:
    """The main video track of an open file or stream. Damage costs the frames that it touches, and no others."""

    def __init__(self, container: InputContainer, source: str) -> None:
        tracks = [each for each in container.streams.video if not each.disposition & each.disposition.attached_pic]
        if not tracks or tracks[0].codec_context is None:
            container.close()
            raise InputError(f"{source}: expected a video, got {'an unknown codec' if tracks else 'no video track'}")
        self.container, self._source = container, source
        self._track = track = max(tracks, key=lambda each: each.codec_context.height if each.codec_context else 0)
        if len(tracks) > 1:
            logger.warning("%s: reading the largest of its %d video tracks", source, len(tracks))
        track.codec_context.thread_count = 1
        track.codec_context.options = {"max_pixels": str(2 * MAX_PIXELS)}
        self.period = 1 / float(track.guessed_rate or track.average_rate or _USUAL_RATE)
        """The usual seconds from frame to frame."""
        self.total = track.frames or round((container.duration or 0) / av.time_base / self.period) or None
        """The number of frames that the header states or implies."""
        self.damaged = 0
        """How many packets could not be decoded, or only in part."""
        self._is_avi = container.format.name == "avi"
        self._aspect = float(track.sample_aspect_ratio or 1)
        self._reformatter, self._contrast = VideoReformatter(), Contrast()
        self._display: Array | None = None

    def frames(self, *, read_errors: int = 0) -> Iterator[av.VideoFrame]:
        """The decoded frames. After `read_errors` failures in a row to read a packet, the next is raised."""
        return _deinterlaced(self._decoded(read_errors))

    def time(self, frame: av.VideoFrame) -> float | None:
        """A frame's seconds on the video's own clock, if it has any. AVI states only when to decode."""
        ticks = frame.dts if self._is_avi else frame.pts
        return None if ticks is None or frame.time_base is None else float(ticks * frame.time_base)

    def image(self, frame: av.VideoFrame) -> Array:
        """(H, W, 3) uint8 BGR: upright, with square pixels, in standard dynamic range."""
        width = frame.width if abs(self._aspect - 1) < 0.01 else round(frame.width * self._aspect)
        check_frame_size(width, frame.height, self._source)
        bits, hdr = frame.format.components[0].bits, frame.color_trc in _HDR
        grey = frame.format.name.startswith("gray")
        wide = not hdr and (bits > 12 or (grey and bits > 8))
        image = self._reformatter.reformat(
            frame,
            width=width,
            format=("gray16le" if grey else "bgr48le") if wide else "bgr24",
            dst_color_trc=ColorTrc.BT709 if hdr else None,
            dst_color_primaries=ColorPrimaries.BT709 if hdr else None,
            threads=1,
        ).to_ndarray()
        image = self._contrast(image)
        return self._turned(cv2.cvtColor(image, cv2.COLOR_GRAY2BGR) if image.ndim == 2 else image)

    def _decoded(self, read_errors: int) -> Iterator[av.VideoFrame]:
        failures = 0
        while True:
            try:
                for packet in self.container.demux(self._track):
                    failures = 0
                    yield from self._decode(packet)
                return
            except av.FFmpegError:
                self.damaged, failures = self.damaged + (not failures), failures + 1
                if failures > read_errors:
                    yield from self._decode(None)
                    raise

    def _decode(self, packet: av.Packet | None) -> list[av.VideoFrame]:
        try:
            frames = self._track.decode(packet)
        except av.FFmpegError:
            self.damaged += 1
            return []
        for frame in frames:
            frame.time_base = self._track.time_base
            if self._display is None:
                matrix = frame.side_data.get("DISPLAYMATRIX")
                self._display = (
                    np.eye(2) if matrix is None else np.frombuffer(matrix, "i4").reshape(3, 3)[:2, :2].copy()
                )
        self.damaged += any(frame.is_corrupt for frame in frames)
        return frames

    def _turned(self, image: Array) -> Array:
        """Apply the display matrix, which takes a row vector (x, y), to the nearest quarter turn."""
        assert self._display is not None
        (a, b), (c, d) = self._display.tolist()
        if abs(b) > abs(a):
            image, a, d = cv2.transpose(image), c, b
        if a < 0 or d < 0:
            image = cv2.flip(image, -1 if a < 0 and d < 0 else int(a < 0))
        return np.ascontiguousarray(image)


def open_video(path: Path) -> Decoder:
    """The decoder of a file. The caller closes its `container`."""
    try:
        # FFmpeg would take a relative name with a colon for a network address.
        return Decoder(av.open(str(path.absolute()), **OPEN_OPTIONS), str(path))
    except av.FFmpegError as error:
        cause = (
            error.strerror if isinstance(error, PermissionError) else "it is broken, cut short or of an unknown kind"
        )
        raise InputError(f"{path}: cannot open this video; {cause}") from None


def video_frames(decoder: Decoder, source: str) -> Generator[Frame, None, None]:
    """A recording's frames, each stamped with its own time, so that a variable frame rate gives true speeds."""
    count, stamp, start = 0, -decoder.period, None
    with decoder.container:
        try:
            for frame in decoder.frames(read_errors=_MAX_READ_ERRORS):
                stamp, time = stamp + decoder.period, decoder.time(frame)
                # Raw streams have no times, those of joined recordings start again, and damage swaps frames.
                if time is not None:
                    start = time - stamp if start is None or time - start < stamp - 1 else start
                    earlier = stamp - decoder.period
                    stamp = round(time - start if time - start > earlier else earlier + decoder.period / 2, 9)
                yield Frame(image=decoder.image(frame), name=f"{count:06d}", stamp=stamp)
                count += 1
        except av.FFmpegError as error:
            logger.warning("%s: the rest of the video cannot be read: %s", source, error.strerror)
    if not count:
        raise InputError(f"{source}: no frame of this video can be decoded; convert it to H.264")
    total = decoder.total or count
    if max(count, stamp / decoder.period + 1) < 0.98 * total - 1:
        logger.warning("%s: the video ends after %d of its %d frames; it may be cut short", source, count, total)
    elif decoder.damaged:
        logger.warning("%s: the video is damaged; about %d frames are spoilt or missing", source, decoder.damaged)


def _deinterlaced(frames: Iterable[av.VideoFrame]) -> Iterator[av.VideoFrame]:
    """From the first interlaced frame on, frames pass through FFmpeg's yadif, which holds one back."""
    graph, layout = None, None
    for frame in frames:
        if graph and layout != (frame.width, frame.height, frame.format.name):
            yield from _filtered(graph, None)
            graph = None
        if graph is None and frame.interlaced_frame:
            graph, layout = av.filter.Graph(), (frame.width, frame.height, frame.format.name)
            start = graph.add_buffer(
                width=frame.width, height=frame.height, format=frame.format, time_base=frame.time_base
            )
            graph.link_nodes(start, graph.add("yadif", "deint=interlaced"), graph.add("buffersink")).configure()
        yield from _filtered(graph, frame) if graph else [frame]
    if graph:
        yield from _filtered(graph, None)


def _filtered(graph: av.filter.Graph, frame: av.VideoFrame | None) -> Iterator[av.VideoFrame]:
    graph.vpush(frame)
    with suppress(BlockingIOError, EOFError):
        while True:
            yield graph.vpull()
