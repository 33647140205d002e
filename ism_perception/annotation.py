"""An annotated object: what every data set reader produces and training consumes."""

from dataclasses import dataclass, field

from ism_perception.core.arrays import Array, Box
from ism_perception.core.frame import Frame
from ism_perception.core.scene import Cuboid

PARTS = "parts"
DEPTH = "depth"
NORMALS = "normals"
BACKGROUND = "background"


@dataclass(frozen=True, eq=False)
class LabelSets:
    """A discrete annotation. Each pixel's label is a set of possibilities.

    One data set's "body" is another's "body, bumper or plate". Pixel value k means one of the names in
    ``sets[k]``; an empty set, or a value past the end, means unknown. A name that no set of an annotation
    mentions is one that its data set does not label, and may be anywhere on the object.
    """

    values: Array
    """(h, w) uint8."""
    sets: tuple[frozenset[str], ...]


@dataclass(frozen=True, kw_only=True, eq=False)
class AnnotatedObject:
    """One object in a photo. Its arrays are the size of its box."""

    box: Box
    """Bounds the visible object."""
    mask: Array | None
    """Booleans; None when only the box is known."""
    channels: dict[str, LabelSets | Array] = field(default_factory=dict)
    """Meta-data by name: discrete, or float32 (h, w) or (h, w, D) with NaN for unknown.

    `PARTS` is discrete. `DEPTH` is metres along the optical axis. `NORMALS` are unit vectors in the optical frame.
    """
    cuboid: Cuboid | None = None
    class_name: str | None = None
    """The class that the data set gives it, in formats that hold several."""
    id: int = 0
    """Its value in an instance image; in a sequence, its track."""
    rough: bool = False
    """Whether the mask is an estimate, good for placing the channels but not for teaching a boundary."""
    model_labelled: bool = False
    """Whether a model made the mask."""


@dataclass(frozen=True, kw_only=True, eq=False)
class AnnotatedImage:
    """A frame with its objects."""

    frame: Frame
    objects: tuple[AnnotatedObject, ...]
    ignore: Array | None = None
    """(H, W) booleans: pixels that may or may not show an object."""
    exhaustive: bool = True
    """Whether every object outside `ignore` is annotated, so that the rest may teach what background is."""
