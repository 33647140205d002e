"""What the values in a scene's images mean, when one or several models paint them."""

from collections.abc import Iterable, Sequence

import numpy as np

from ism_perception.annotation import BACKGROUND
from ism_perception.core.scene import Scene
from ism_perception.errors import InputError
from ism_perception.model.model import named_parts
from ism_perception.model.object_class import ObjectClass


class LabelMap:
    """Each class has part values of its own. Further channels of the same name are shared."""

    def __init__(self, classes: Sequence[ObjectClass]) -> None:
        self.part_names: tuple[str, ...] = (BACKGROUND,)
        self.first_parts: dict[str, int] = {}
        self.channel_labels: dict[str, tuple[str, ...]] = {}
        self.channel_shapes: dict[str, tuple[int, ...]] = {}
        for kind in classes:
            if kind.name in self.first_parts:
                raise InputError(f"expected classes with different names, got {kind.name!r} twice")
            self.first_parts[kind.name] = len(self.part_names)
            self.part_names += named_parts(kind, len(classes) > 1)
            self._add_channels(kind)
        if clashes := sorted(self.channel_labels.keys() & self.channel_shapes.keys()):
            raise InputError(f"channels {clashes}: expected one kind in all the models, got discrete and continuous")
        if max(map(len, (self.part_names, *self.channel_labels.values()))) > 255:
            raise InputError("expected at most 254 parts, or labels of a channel, in all the models; use fewer models")
        self.channel_shapes |= dict.fromkeys(self.channel_labels, ())

    def empty_scene(self, height: int, width: int, channels: Iterable[str]) -> Scene:
        """A scene with no detection, and with images for those further `channels`."""
        shape = height, width
        return Scene(
            detections=(),
            instances=np.zeros(shape, np.uint16),
            parts=np.zeros(shape, np.uint8),
            part_names=self.part_names,
            depth=np.full(shape, np.nan, np.float32),
            relative_depth=np.full(shape, np.nan, np.float32),
            channels={
                name: np.zeros(shape, np.uint8)
                if name in self.channel_labels
                else np.full((*shape, *self.channel_shapes[name]), np.nan, np.float32)
                for name in channels
            },
            channel_labels=self.channel_labels,
        )

    def _add_channels(self, kind: ObjectClass) -> None:
        for discrete in kind.detail.channels.discrete:
            if discrete.name in kind.channel_names:
                known = self.channel_labels.get(discrete.name, (BACKGROUND,))
                self.channel_labels[discrete.name] = tuple(dict.fromkeys((*known, *discrete.labels)))
        for channel in kind.detail.channels.continuous:
            shape = (len(channel.low),) if len(channel.low) > 1 else ()
            if channel.name in kind.channel_names and self.channel_shapes.setdefault(channel.name, shape) != shape:
                raise InputError(f"channel {channel.name!r}: expected the same components in all the models")
