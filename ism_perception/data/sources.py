"""Frames from a photo, a folder, a video, a bag, a stream or a camera."""

import logging
import threading
from collections.abc import Callable, Container, Generator, Iterator
from contextlib import closing
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path

from ism_perception.core.address import Address, Source, as_source
from ism_perception.core.camera import Camera
from ism_perception.core.frame import Frame
from ism_perception.data.bags.frames import bag_frames
from ism_perception.data.bags.storage import Bag, is_bag
from ism_perception.data.bags.topics import choose_depth_topic, choose_topic
from ism_perception.data.calibration import check_fit, is_rectified, read_camera
from ism_perception.data.live import Gap, LiveSource, connect, is_recording
from ism_perception.data.messages import ENCODINGS
from ism_perception.data.pairing import DepthFolder, DepthTopic, with_depth
from ism_perception.data.photos import any_fits, list_photos, photo_cameras, photo_frames
from ism_perception.data.threads import read_ahead
from ism_perception.data.video import VIDEO_SUFFIXES, open_video, video_frames
from ism_perception.errors import InputError

logger = logging.getLogger(__name__)

Stream = Callable[[], Generator[Frame, None, None]]


@dataclass(frozen=True)
class Frames:
    """Frames that are decoded on a thread. Each iteration starts a recording again, or a live source from now."""

    stream: Stream
    total: int | None
    """The number of frames, if it is known."""
    receiver: LiveSource | None = None
    duration: float | None = None
    stopped: threading.Event = field(default_factory=threading.Event)

    def __iter__(self) -> Iterator[Frame]:
        with closing(self.stream() if self.live else read_ahead(self.stream())) as frames:
            for frame in frames:
                yield frame
                if self.stopped.is_set():
                    return

    def stop(self) -> None:
        """End the iteration after the frame at hand. Any thread and a signal handler may call it."""
        self.stopped.set()

    @property
    def live(self) -> bool:
        """Whether frames come in real time, and are dropped when they are not taken."""
        return self.receiver is not None

    @property
    def gaps(self) -> list[Gap]:
        """When a live source has given nothing, so far."""
        return self.receiver.gaps if self.receiver else []

    @property
    def dropped(self) -> int:
        """How many live frames were not taken in time."""
        return self.receiver.dropped if self.receiver else 0


def open_frames(
    path: Source | str,
    *,
    camera: Camera | Path | None = None,
    fps: float | None = None,
    topic: str | None = None,
    rectified: bool = False,
    encoding: str | None = None,
    depth: Path | None = None,
    depth_topic: str | None = None,
    duration: float | None = None,
    only: Container[str] | None = None,
) -> Frames:
    """The frames of a photo, a folder of photos, a data set folder, a video, a bag, a stream or a camera.

    Args:
        path: A file or folder, an RTSP or HTTP address, or ``/dev/videoN``.
        camera: A camera or a calibration file, in place of the input's own. It applies to frames of its size.
        fps: Frames a second. Photos get stamps only with it, and it replaces a recording's own.
        topic: The camera, in a bag that has several.
        rectified: Whether P applies, though no topic's name says so.
        encoding: The true encoding of a bag's images, if the driver mislabels them.
        depth: A folder of depth images that are named like the frames; for one photo, also its file.
        depth_topic: A bag's depth, registered to the images.
        duration: Seconds after which to end.
        only: The names of the frames to keep.

    >>> import cv2, numpy
    >>> _ = cv2.imwrite("dark.png", numpy.zeros((48, 64), numpy.uint8))
    >>> [(frame.name, frame.image.shape) for frame in open_frames("dark.png")]
    [('dark', (48, 64, 3))]
    """
    source = as_source(path)
    if isinstance(source, Path) and not source.exists():
        raise InputError(f"{source}: no such file or folder")
    if depth and depth_topic:
        raise InputError(f"{source}: expected depth from a folder or from a topic, got both")
    if encoding and encoding.lower() not in ENCODINGS:
        raise InputError(f"expected one of the encodings {', '.join(ENCODINGS)}, got {encoding!r}")
    bag = Bag(source) if isinstance(source, Path) and is_bag(source) else None
    if bag:
        topic, encoding = choose_topic(bag, topic, encoding)
        rectified = rectified or is_rectified(topic)
    elif chosen := "topic" if topic else "depth-topic" if depth_topic else "encoding" if encoding else None:
        raise InputError(f"{source}: this is no bag, so leave out --{chosen}")
    given = camera if camera is None or isinstance(camera, Camera) else read_camera(camera, rectified=rectified)

    stream: Stream
    total: int | None
    receiver, stopped, some_fit = None, threading.Event(), False
    if bag and topic:
        stream = partial(bag_frames, bag, topic, rectified=rectified, encoding=encoding, calibrate=given is None)
        total = bag.topics[topic].messages
        if depth_topic:
            stream = partial(with_depth, stream, partial(DepthTopic, bag, choose_depth_topic(bag, depth_topic)))
    elif isinstance(source, Address):
        size = given.size if given else None
        decoder = connect(source, size)
        if is_recording(source, decoder):
            decoder.container.close()
            stream, total = lambda: video_frames(connect(source), str(source)), decoder.total
        elif fps or depth:
            decoder.container.close()
            raise InputError(f"{source}: a live source drops frames, so leave out --{'fps' if fps else 'depth'}")
        else:
            receiver = LiveSource(source, decoder, size)
            stream, total = partial(receiver.frames, stopped, duration), None
    elif source.is_file() and source.suffix.lower() in VIDEO_SUFFIXES:
        with (decoder := open_video(source)).container:
            stream, total = lambda: video_frames(open_video(source), str(source)), decoder.total
    else:
        photos = list_photos(source)
        if duration and not fps:
            raise InputError(f"{source}: photos have no times, so --duration needs --fps")
        stream = partial(photo_frames, photos, None if given else photo_cameras(source, rectified), fps, only)
        total, some_fit, fps = len(photos), given is not None and any_fits(given, photos), None
    if depth:
        folder = DepthFolder(depth, lone=total == 1)
        stream = partial(with_depth, stream, lambda: folder)
    stream = partial(_calibrated, stream, source, given, some_fit)
    if receiver is None:
        stream = partial(_selected, stream, fps, duration, only)
    return Frames(stream, None if duration or only is not None else total, receiver, duration, stopped)


def _calibrated(stream: Stream, source: Source, given: Camera | None, some_fit: bool) -> Generator[Frame, None, None]:
    """Keep only cameras that fit their frames. One that the user gives has to fit some."""
    warned = False
    with closing(stream()) as frames:
        for frame in frames:
            camera = given or frame.camera
            try:
                if camera:
                    check_fit(camera, frame.image)
            except InputError as error:
                if given and not some_fit:
                    raise InputError(f"{source}, frame {frame.name}: {error}") from None
                if not warned:
                    logger.warning("%s, frame %s: %s; such frames get no depth or position", source, frame.name, error)
                camera, warned = None, True
            some_fit = True
            yield replace(frame, camera=camera)


def _selected(
    stream: Stream, fps: float | None, duration: float | None, only: Container[str] | None
) -> Generator[Frame, None, None]:
    """Apply the user's rate, duration and choice. Frames that are given a rate here are named by their numbers."""
    first = None
    with closing(stream()) as frames:
        for frame in frames:
            if fps:
                stamp = int(frame.name) / fps
                header = frame.header and frame.header._replace(stamp=round(stamp * 1e9), recorded=round(stamp * 1e9))
                frame = replace(frame, stamp=stamp, header=header)
            first = frame.stamp if first is None else first
            if duration and first is not None and frame.stamp is not None and frame.stamp - first > duration - 1e-6:
                return
            if only is None or frame.name in only:
                yield frame
