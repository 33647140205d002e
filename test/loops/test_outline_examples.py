from dataclasses import replace

import numpy as np
from creatures import annotated, creature, training_set

from ism_perception.annotation import AnnotatedImage
from ism_perception.core.frame import Frame
from ism_perception.training.outlines.examples import learn_landmarks, mark_hidden


def test_objects_behind_others_or_cut_off_are_marked():
    labels = np.zeros((100, 200), np.uint8)
    labels[20:50, 20:60], labels[35:70, 40:90], labels[20:50, 110:140], labels[60:90, 170:] = 1, 2, 3, 4
    frame = Frame(image=np.zeros((100, 200, 3), np.uint8), name="street")
    image = AnnotatedImage(frame=frame, objects=tuple(annotated(labels == k) for k in range(1, 5)))
    assert [obj.rough for obj in mark_hidden(image)] == [True, False, False, True]


def test_poor_examples_are_used_only_when_good_ones_are_few():
    rng = np.random.default_rng(0)
    masks = [creature(rng)[0] for _ in range(12)]
    masks[0][:, 160:170] = 0
    objects, crops = training_set(masks)
    objects[1], objects[2] = replace(objects[1], rough=True), replace(objects[2], mask=None)
    assert set(learn_landmarks(objects, crops, rng)[0].objects) == set(range(3, 12))
    assert set(learn_landmarks(objects, crops[:8], rng)[0].objects) == set(range(4))
