"""What the pipeline finds in one frame. Coordinates are defined in `ism_perception.core.arrays`."""

from dataclasses import dataclass, field
from typing import Literal

from ism_perception.core.arrays import Array, Box

Source = Literal["depth", "road", "appearance"]


@dataclass(frozen=True, kw_only=True, eq=False)
class Cuboid:
    """An object's whole extent in the optical frame, hidden parts included."""

    centre: Array
    """(3,) metres."""
    size: Array | None = None
    """(3,) length, width and height in metres."""
    rotation: Array | None = None
    """(3, 3), whose columns are the object's forward, left and up directions."""
    covariance: Array | None = None
    """(3, 3) of the centre, in square metres."""
    heading_deviation: float | None = None
    """Standard deviation of the rotation about the object's up direction, in radians."""
    source: Source | None = None
    """Where the metres came from: measured `depth`, the object's `appearance`, or that with the `road` under a
    mounted camera. None for an annotation."""


@dataclass(frozen=True, kw_only=True, eq=False)
class Landmarks:
    """An outline whose point k is the same place on every instance that is seen in the same `view`."""

    points: Array
    """(N, 2) points, in order around the object."""
    confidences: Array
    """(N,) from 0 to 1."""
    visible: Array
    """(N,) booleans; false where a landmark is hidden or cut off by the frame."""
    names: tuple[str, ...]
    """The name that a user gave each landmark, or ''."""
    view: int = 0
    """Which of the model's shape models the landmarks belong to."""
    mirrored: bool = False
    """Whether the object is the mirror image of that view."""
    positions: Array | None = None
    """(N, 3) metres, NaN where not visible; None without depth."""


@dataclass(frozen=True, kw_only=True, eq=False)
class Part:
    """The largest region of one part label on one object."""

    name: str
    value: int
    """Its value in `Scene.parts`."""
    box: Box
    position: Array | None = None
    """(3,) metres; None without depth."""


@dataclass(frozen=True, kw_only=True, eq=False)
class Detection:
    """One object."""

    id: int
    """Its value in `Scene.instances`, from 1, in order of falling score."""
    class_name: str
    score: float
    """The probability that the object is real."""
    box: Box
    """Bounds the visible object."""
    landmarks: Landmarks
    cut_off: bool = False
    """Whether the object reaches the frame's border."""
    angle: float | None = None
    """Radians from -pi to pi by which the object is turned from upright in the image, anticlockwise as one sees it.
    None if its model finds upright objects only."""
    parts: tuple[Part, ...] = ()
    cuboid: Cuboid | None = None
    """None without a camera, or when neither the model nor measured depth tells how large the object is."""
    descriptive_class: str | None = None
    """The answer of the model's outline classifier, if it has one."""
    track_id: int | None = None
    """From 1; set by a `Tracker`."""
    velocity: Array | None = None
    """(3,) metres a second in the optical frame; set by a `Tracker`."""
    probabilities: dict[str, Array] = field(default_factory=dict)
    """On request, for each discrete channel: (box height, box width, labels) probabilities."""

    @property
    def outline(self) -> Array:
        """(N, 2) landmark points in order."""
        return self.landmarks.points

    @property
    def position(self) -> Array | None:
        """(3,) the whole object's centre in metres, or None."""
        return None if self.cuboid is None else self.cuboid.centre

    @property
    def position_source(self) -> Source | None:
        """Where the metres came from, as in `Cuboid.source`; None without a position."""
        return None if self.cuboid is None else self.cuboid.source


@dataclass(frozen=True, kw_only=True, eq=False)
class Scene:
    """The detections of one frame, and images that line up with it pixel for pixel."""

    detections: tuple[Detection, ...]
    instances: Array
    """uint16: 0 for background, else a detection's `id`."""
    parts: Array
    """uint8 indices into `part_names`; 0 for background."""
    part_names: tuple[str, ...]
    """Starts with 'background'."""
    depth: Array
    """float32 metres along the optical axis; NaN off objects, and everywhere without a camera."""
    relative_depth: Array
    """float32 metres behind each object's centre; NaN off objects. It needs no camera."""
    channels: dict[str, Array] = field(default_factory=dict)
    """Further channels by name. Discrete: uint8, 0 off objects. Real (H, W) and vector (H, W, D): float32, NaN."""
    channel_labels: dict[str, tuple[str, ...]] = field(default_factory=dict)
    """For each further discrete channel, the names of its values, starting with 'background'."""
    timings: dict[str, float] = field(default_factory=dict)
    """Seconds spent in each stage."""
