"""What a user can do to a taught data set. Each method is one action, which is on disk when it returns."""

import threading
from dataclasses import replace
from pathlib import Path
from typing import Literal, NamedTuple

import cv2
import numpy as np
from tqdm import tqdm

from ism_perception.annotate.sam import Click, Prompt
from ism_perception.annotate.teaching.encoder import Encoder
from ism_perception.annotate.teaching.marks import Mark, Marks, cut_out
from ism_perception.annotate.teaching.picking import shrunk, varied
from ism_perception.annotate.teaching.store import Store, StoredFrame, is_complete
from ism_perception.core.arrays import Array, Box, region
from ism_perception.data.layers import is_background
from ism_perception.data.sources import open_frames
from ism_perception.data.text import label_text
from ism_perception.errors import InputError
from ism_perception.model.model import MAX_CLASSES
from ism_perception.model.object_class import check_name

MAX_CLICKS = 64
"""On one mask."""
_MAX_PART_SHARE = 0.7  # A larger mask is the object again.
_SAME_OBJECT_IOU = 0.7


class Place(NamedTuple):
    """Where the user goes on: a frame's id, and that of a mark on it."""

    frame: str
    mark: str | None = None


def add_input(store: Store, source: Path, *, count: int, topic: str | None = None) -> None:
    """Pick up to `count` varied frames of a folder, a video or a bag, unless that was done before."""
    key, version = f"input {source.resolve().as_uri()} {topic}", [source.stat().st_mtime_ns, count]
    if store.frames and (store.fact(key) == version or source.samefile(store.folder)):
        return
    frames = open_frames(source, topic=topic)
    names = varied(tqdm(frames, "Picking", frames.total, unit=" frames", disable=None, leave=False), count)
    if not names:
        raise InputError(f"{source}: expected frames that show something, got none or only blank ones")
    written = {}
    picked = open_frames(source, topic=topic, only=set(names))
    for frame in tqdm(picked, "Copying", len(names), unit=" frames", disable=None, leave=False):
        name = frame.name if frame.stamp is None else f"{source.stem}-{frame.name}"
        written[frame.name] = store.write_frame(shrunk(replace(frame, name=name)))
    store.add(written[name] for name in names)
    store.remember(key, version)


class Session:
    """Any thread may call it. Hold `lock` to read the `store`."""

    def __init__(self, store: Store, encoder: Encoder) -> None:
        self.store, self.encoder, self.lock = store, encoder, threading.RLock()
        self._acting = threading.Lock()  # Unlike `lock`, this is held while SAM works.

    def frame(self, frame_id: str) -> StoredFrame:
        if frame_id not in self.store.frames:
            raise InputError("this data set has no such frame; reload the page")
        return self.store.frames[frame_id]

    def pending(self, frame: StoredFrame) -> list[Mark]:
        """A frame's proposals that the user has not settled."""
        return [proposal for proposal in frame.proposals.marks if not frame.marks.settles(proposal)]

    def queue(self) -> list[Place]:
        """All pending proposals, least sure first."""
        with self.lock:
            pairs = [(frame.id, mark) for frame in self.store.frames.values() for mark in self.pending(frame)]
        return [Place(frame_id, mark.id) for frame_id, mark in sorted(pairs, key=lambda pair: pair[1].score or 0)]

    def open_frames_from(self, frame_id: str) -> list[StoredFrame]:
        """The frames that are not complete, from the one after this round to the one before it."""
        with self.lock:
            frames, classes = list(self.store.frames.values()), self.store.counts("object")
        index = frames.index(self.frame(frame_id))
        return [frame for frame in frames[index + 1 :] + frames[:index] if not is_complete(frame, classes)]

    def add(self, frame_id: str, kind: Literal["object", "part", "ignore"], name: str, prompt: Prompt) -> Place:
        """Mark what a click or a box points at. A box to ignore is taken as it is."""
        with self._acting:
            frame = self.frame(frame_id)
            name = "" if kind == "ignore" else self._spelt(name, kind)
            prompt = _inside(frame, prompt)
            parent = _object_under(frame, prompt).id if kind == "part" else None
            mark = Mark(
                kind=kind,
                name=name,
                parent=parent,
                prompt=prompt,
                **cut_out(self._masks(frame, kind, prompt, parent)[0]),
            )
            # An object that is drawn a second time replaces the first, and keeps its parts.
            twins = [old for old in frame.marks.of(kind) if kind == "object" and old.iou(mark) > _SAME_OBJECT_IOU]
            return self._save(frame, f"mark {name or 'a region'}", replace(mark, id=twins[0].id) if twins else mark)

    def correct(self, place: Place, click: Click) -> Place:
        """Add to a mask, or take from it. A proposal is thereby accepted."""
        with self._acting:
            frame, mark = self._find(place, "object", "part", "ignore", "proposal")
            prompt = mark.prompt if mark.score is None else Prompt(clicks=(_deepest(mark),))
            if len(prompt.clicks) >= MAX_CLICKS:
                raise InputError(f"expected at most {MAX_CLICKS} clicks on one mask; delete it and drag a box")
            box = _grown(prompt.box, click) if prompt.box and click[2] else prompt.box
            prompt = _inside(frame, Prompt(box=box, clicks=(*prompt.clicks, click)))
            kind = "object" if mark.kind == "proposal" else mark.kind
            mask = cut_out(self._masks(frame, kind, prompt, mark.parent)[0])
            return self._save(
                frame, "correction", replace(mark, kind=kind, prompt=prompt, choice=0, score=None, **mask)
            )

    def other_shape(self, place: Place) -> Place:
        """Take the next of the masks that fit a single click."""
        with self._acting:
            frame, mark = self._find(place, "object", "part", "ignore")
            masks = self._masks(frame, mark.kind, mark.prompt, mark.parent) if is_ambiguous(mark) else []
            if len(masks) < 2:
                raise InputError("no other shape fits; add to the mask or take from it")
            choice = (mark.choice + 1) % len(masks)
            return self._save(frame, "other shape", replace(mark, choice=choice, **cut_out(masks[choice])))

    def delete(self, place: Place) -> Place:
        with self._acting, self.lock:
            frame, mark = self._find(place, "object", "part", "ignore", "rejected")
            self.store.act(f"delete {mark.name or 'a region'}", {frame.id: frame.marks.without(mark.id)})
            return Place(frame.id)

    def review(self, place: Place, verdict: Literal["accept", "reject", "skip"], name: str | None = None) -> Place:
        """Judge a proposal, and go to the next. `name` accepts it as another class."""
        with self._acting:
            frame, mark = self._find(place, "proposal")
            queue = self.queue()
            if verdict != "skip":
                name = mark.name if name is None else self._spelt(name, "object")
                judged = replace(mark, kind="object" if verdict == "accept" else "rejected", name=name)
                self._save(frame, f"{verdict} {name}", judged)
            index, left = queue.index(place) + 1, set(self.queue())
            return next((each for each in queue[index:] + queue[:index] if each in left), Place(frame.id))

    def finish(self, frame_id: str, name: str = "") -> Place:
        """Say that every object on a frame is marked, and go to the next. `name` is a class that may have none yet."""
        with self._acting, self.lock:
            frame, classes = self.frame(frame_id), set(self.store.counts("object"))
            complete_for = frozenset(classes or [self._spelt(name, "object")])
            self.store.act("frame done", {frame.id: replace(frame.marks, complete_for=complete_for)})
            return Place([*self.open_frames_from(frame_id), frame][0].id)

    def reopen(self, frame_id: str) -> Place:
        """Take back that every object on a frame is marked."""
        with self._acting, self.lock:
            self.store.act("reopen frame", {frame_id: replace(self.frame(frame_id).marks, complete_for=frozenset())})
            return Place(frame_id)

    def rename(self, old: str, new: str) -> None:
        """Rename a class on every frame. If the new name is taken, the two become one."""
        with self._acting, self.lock:
            if old not in self.store.counts("object"):
                raise InputError(f"there is no class {old!r}; reload the page")
            new = self._spelt(new, "object", but=old)
            changes = {}
            for frame in self.store.frames.values():
                named = [mark for mark in frame.marks.of("object", "rejected") if mark.name == old]
                if named or old in frame.marks.complete_for:
                    changes[frame.id] = Marks(
                        tuple(replace(mark, name=new) if mark in named else mark for mark in frame.marks.marks),
                        frozenset(new if name == old else name for name in frame.marks.complete_for),
                    )
            self.store.act(f"rename {old}", changes)
            self.store.set_proposals({})  # They carry the old name.

    def step(self, *, back: bool) -> Place:
        """Undo or redo the last action, and go to what it changed."""
        with self._acting, self.lock:
            earlier = {key: frame.marks for key, frame in self.store.frames.items()}
            frame = self.store.step(back=back)
            changed = _fingerprints(earlier[frame.id]) ^ _fingerprints(frame.marks)
            shown = {mark.id for mark in (*frame.marks.marks, *self.pending(frame))}
            return Place(frame.id, min((key for key, *_ in changed if key in shown), default=None))

    def _find(self, place: Place, *kinds: str) -> tuple[StoredFrame, Mark]:
        frame = self.frame(place.frame)
        for mark in (*frame.marks.marks, *self.pending(frame)):
            if mark.id == place.mark and mark.kind in kinds:
                return frame, mark
        raise InputError("select a mask first")

    def _save(self, frame: StoredFrame, label: str, mark: Mark) -> Place:
        with self.lock:
            self.store.act(label, {frame.id: frame.marks.with_mark(mark)})
        return Place(frame.id, mark.id)

    def _masks(self, frame: StoredFrame, kind: str, prompt: Prompt, parent: str | None) -> list[Array]:
        """(H, W) booleans that fit a prompt, likeliest first; at least one."""
        nothing = np.zeros(frame.shape, bool)
        if kind == "ignore" and prompt.box and not prompt.clicks:
            nothing[region(prompt.box)] = True
            return [nothing]
        masks = self.encoder.masks(self.store.picture(frame), prompt)
        if parent is not None:
            _, whole = self._find(Place(frame.id, parent), "object")
            masks = [mask & whole.whole(frame.shape) for mask in masks]
            masks.sort(key=lambda mask: np.count_nonzero(mask) > _MAX_PART_SHARE * whole.area)
        return [mask for mask in masks if mask.any()] or [nothing]

    def _spelt(self, name: str, kind: Literal["object", "part"], but: str | None = None) -> str:
        """A name as it was first typed, whatever its case and spaces are now."""
        if not name.strip():
            raise InputError(f"type the name of the {'class' if kind == 'object' else kind} first")
        check_name(name := label_text(name))
        if "|" in name or is_background(name) or name == "__ignore__":
            raise InputError(f"expected a name without | that does not mean background or ignore, got {name!r}")
        with self.lock:
            known = {each.casefold(): each for each in self.store.counts(kind) if each != but}
        if name.casefold() not in known and len(known) >= MAX_CLASSES:
            raise InputError(f"expected at most {MAX_CLASSES} names; use one of those that you have")
        return known.get(name.casefold(), name)


def is_ambiguous(mark: Mark) -> bool:
    """Whether other masks fit its prompt."""
    return len(mark.prompt.clicks) == 1 and mark.prompt.box is None


def _inside(frame: StoredFrame, prompt: Prompt) -> Prompt:
    """The prompt with its box cut to the frame."""
    (height, width), box = frame.shape, prompt.box
    if not all(0 <= x < width and 0 <= y < height for x, y, _ in prompt.clicks):
        raise InputError("click inside the frame")
    if box is not None:
        box = max(box[0], 0), max(box[1], 0), min(box[2], width), min(box[3], height)
        if box[0] >= box[2] or box[1] >= box[3]:
            raise InputError("drag a box inside the frame")
    return replace(prompt, box=box)


def _object_under(frame: StoredFrame, prompt: Prompt) -> Mark:
    """The smallest object under a prompt's click, or under the middle of its box."""
    box = prompt.box
    x, y = ((box[0] + box[2]) // 2, (box[1] + box[3]) // 2) if box else prompt.clicks[0][:2]
    if not (under := [mark for mark in frame.marks.of("object") if mark.whole(frame.shape)[y, x]]):
        raise InputError("a part lies on an object; mark the object first")
    return min(under, key=lambda mark: mark.area)


def _deepest(mark: Mark) -> Click:
    """A click on the pixel of a mask that is furthest from its edge."""
    distances = cv2.distanceTransform(np.pad(mark.mask, 1).view(np.uint8), cv2.DIST_L2, 3)
    y, x = divmod(int(distances.argmax()), distances.shape[1])
    return mark.box[0] + x - 1, mark.box[1] + y - 1, True


def _grown(box: Box, click: Click) -> Box:
    return min(box[0], click[0]), min(box[1], click[1]), max(box[2], click[0] + 1), max(box[3], click[1] + 1)


def _fingerprints(marks: Marks) -> set[tuple[str, str, str, Prompt, int]]:
    return {(mark.id, mark.kind, mark.name, mark.prompt, mark.choice) for mark in marks.marks}
