import numpy as np
import pytest

from ism_perception import InputError
from ism_perception.annotation import PARTS, AnnotatedImage, AnnotatedObject, LabelSets
from ism_perception.core.frame import Frame
from ism_perception.core.roi import Window
from ism_perception.nn.fitting import UNKNOWN
from ism_perception.training.annotations import FIGURE, GROUND, collect_channels, draw

VIEW = AnnotatedImage(frame=Frame(image=np.zeros((64, 64, 3), np.uint8), name="a"), objects=())


def annotated(**channels):
    return AnnotatedObject(box=(16, 16, 48, 48), mask=np.ones((32, 32), bool), channels=channels)


def parts(rest, corner):
    values = np.zeros((32, 32), np.uint8)
    values[:8, :8], values[-8:, -8:] = 1, 255
    return LabelSets(values, (frozenset({rest}), frozenset({corner})))


def test_what_a_set_does_not_label_is_unknown_and_never_background():
    objects = [annotated(parts=parts("body", "wheel")), annotated(parts=parts("body", "plate")), annotated()]
    channels = collect_channels(objects)
    assert channels.discrete[1].name == PARTS
    assert channels.discrete[1].labels == ("body", "plate", "wheel")
    first, _, bare = (draw(VIEW, obj, Window(0, 0, 64, 64, 64, 64), channels).labels for obj in objects)
    assert first[9, 9].tolist() == [FIGURE, 0b100]
    assert first[16, 16].tolist() == [FIGURE, 0b011]  # This set's body may be a plate.
    assert first[22, 22].tolist() == bare[16, 16].tolist() == [FIGURE, UNKNOWN]
    assert first[2, 2].tolist() == [GROUND, UNKNOWN]


def test_a_name_for_two_kinds_of_channel_is_refused():
    with pytest.raises(InputError, match="'heat'"):
        collect_channels([annotated(heat=parts("hot", "cold")), annotated(heat=np.zeros((32, 32), np.float32))])
