import numpy as np
import pytest
from creatures import outline, ring

from ism_perception.errors import InputError
from ism_perception.loops.classifier import train_classifier


def oval(width):
    return outline(ring(32, (width, 50)))


def test_one_example_a_class_is_enough():
    classifier = train_classifier([oval(25), oval(50), oval(100)], ["tall", "round", "wide"])
    assert [classifier(oval(width)) for width in (30, 55, 90)] == ["tall", "round", "wide"]


def test_unlabelled_outlines_correct_an_unusual_example():
    examples, labels = [oval(58), oval(110)], ["narrow", "wide"]
    others = [oval(width) for width in (*np.linspace(30, 40, 20), *np.linspace(80, 100, 20))]
    assert train_classifier(examples, labels)(oval(72)) == "narrow"
    assert train_classifier(examples, labels, others)(oval(72)) == "wide"


def test_a_small_difference_is_learnt_among_large_ones_that_do_not_matter():
    def sample(width, spiked):
        points = ring(32, (width, 50))
        points[8, 1] -= 25 * spiked
        return outline(points)

    widths, spiked = np.random.default_rng(0).uniform(35, 75, 60), np.arange(60) % 2
    outlines, labels = list(map(sample, widths, spiked)), [("plain", "spiked")[k] for k in spiked]
    assert list(map(train_classifier(outlines[:20], labels[:20]), outlines[20:])) == labels[20:]


def test_an_outline_of_another_model_is_refused():
    with pytest.raises(InputError, match="features"):
        train_classifier([oval(25), oval(50)], ["a", "b"])(outline(ring(20)))
