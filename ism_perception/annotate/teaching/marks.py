"""What the user has marked on one frame, and what the model proposes there."""

import base64
import json
import secrets
import zlib
from dataclasses import dataclass, field, replace
from typing import Any, Literal

import numpy as np

from ism_perception.annotate.sam import Prompt
from ism_perception.core.arrays import Array, Box, bounding_box, region
from ism_perception.errors import InputError

Kind = Literal["object", "part", "ignore", "proposal", "rejected"]
MAX_MARKS = 250
"""On one frame. Its objects then fit an 8-bit instance image."""


@dataclass(frozen=True, kw_only=True, eq=False)
class Mark:
    """A mask on a frame."""

    kind: Kind
    name: str
    """The class, or the part."""
    box: Box
    mask: Array
    """Booleans, the size of the box."""
    id: str = field(default_factory=lambda: secrets.token_hex(6))
    prompt: Prompt = field(default_factory=Prompt)
    choice: int = 0
    """Which of the masks that fit the prompt this is."""
    parent: str | None = None
    """The id of a part's object."""
    score: float | None = None
    """The taught model's, while the mask is the one that it proposed."""

    def whole(self, shape: tuple[int, ...]) -> Array:
        """The mask as booleans of the frame's (H, W) `shape`."""
        pixels = np.zeros(shape, bool)
        pixels[region(self.box)] = self.mask
        return pixels

    @property
    def area(self) -> int:
        return int(np.count_nonzero(self.mask))

    def shared(self, other: "Mark") -> int:
        """How many pixels lie in both masks."""
        x0, y0, x1, y1 = *map(max, self.box[:2], other.box[:2]), *map(min, self.box[2:], other.box[2:])
        if x0 >= x1 or y0 >= y1:
            return 0
        corners = ((mark.mask, *mark.box[:2]) for mark in (self, other))
        ours, theirs = (mask[y0 - y : y1 - y, x0 - x : x1 - x] for mask, x, y in corners)
        return int(np.count_nonzero(ours & theirs))

    def iou(self, other: "Mark") -> float:
        shared = self.shared(other)
        return shared and shared / (self.area + other.area - shared)


def cut_out(mask: Array) -> dict[str, Any]:
    """A mark's `box` and `mask`, from (H, W) booleans."""
    if not mask.any():
        raise InputError("no shape fits there; click nearer to the middle, or drag a box")
    box = bounding_box(mask)
    return {"box": box, "mask": mask[region(box)].copy()}


@dataclass(frozen=True, eq=False)
class Marks:
    """The marks of one frame."""

    marks: tuple[Mark, ...] = ()
    complete_for: frozenset[str] = frozenset()
    """The classes of which the user says that every object is marked."""

    def of(self, *kinds: Kind) -> list[Mark]:
        return [mark for mark in self.marks if mark.kind in kinds]

    def with_mark(self, new: Mark) -> "Marks":
        """With `new` added, or in place of the mark with its id."""
        marks = {mark.id: mark for mark in (*self.marks, new)}
        if len(marks) > MAX_MARKS:
            raise InputError(f"expected at most {MAX_MARKS} marks on a frame; cover the other objects with Ignore")
        return replace(self, marks=tuple(marks.values()))

    def without(self, mark_id: str) -> "Marks":
        """Without a mark and its parts."""
        return replace(self, marks=tuple(mark for mark in self.marks if mark_id not in (mark.id, mark.parent)))

    def settles(self, proposal: Mark) -> bool:
        """Whether the user has already said what a proposal shows."""
        return (
            proposal.name in self.complete_for
            or any(mark.id == proposal.id for mark in self.marks)
            or any(mark.iou(proposal) > 0.5 for mark in self.of("rejected"))
            or sum(mark.shared(proposal) for mark in self.of("object", "ignore")) > 0.5 * proposal.area
        )

    def to_json(self) -> str:
        records = []
        for mark in self.marks:
            mask = base64.b64encode(zlib.compress(np.packbits(mark.mask).data)).decode()
            records.append(vars(mark) | {"mask": mask, "prompt": vars(mark.prompt)})
        return json.dumps({"marks": records, "complete_for": sorted(self.complete_for)})

    @classmethod
    def from_json(cls, text: str) -> "Marks":
        content, marks = json.loads(text), []
        for record in content["marks"]:
            x0, y0, x1, y1 = record["box"]
            bits = np.frombuffer(zlib.decompress(base64.b64decode(record["mask"])), np.uint8)
            mask = np.unpackbits(bits, count=(y1 - y0) * (x1 - x0)).reshape(y1 - y0, x1 - x0).view(bool)
            box, clicks = record["prompt"]["box"], record["prompt"]["clicks"]
            prompt = Prompt(box=box and tuple(box), clicks=tuple(map(tuple, clicks)))
            marks.append(Mark(**record | {"box": (x0, y0, x1, y1), "mask": mask, "prompt": prompt}))
        return cls(tuple(marks), frozenset(content["complete_for"]))
