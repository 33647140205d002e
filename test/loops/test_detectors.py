from dataclasses import replace

import numpy as np
import pytest
from creatures import ring

from ism_perception.errors import InputError
from ism_perception.loops.boundary import POINTS, Boundary
from ism_perception.loops.contours import local_shape
from ism_perception.training.outlines.detectors import train_detectors

PLACES = np.arange(0, POINTS, POINTS // 16)


def painted_disc(rng):
    """A disc turned by any angle, so that only its noisy descriptors tell where the landmarks are."""
    points = np.roll(ring(POINTS, (50, 50)), rng.integers(POINTS), 0)
    waves = np.arange(1, 5)[:, None] * np.arange(POINTS) * 2 * np.pi / POINTS
    paint = np.r_[np.cos(waves), np.sin(waves)] + rng.normal(0, 0.2, (8, POINTS))
    return Boundary(points, np.r_[local_shape(points), np.float32(paint)], True)


@pytest.fixture(scope="module")
def detectors():
    rng = np.random.default_rng(0)
    discs = [painted_disc(rng) for _ in range(100)]
    return train_detectors(discs, np.zeros(100, bool), np.stack([disc.points[PLACES] for disc in discs]), rng)


def test_each_landmark_is_found_and_boosting_improves_the_odds(detectors):
    disc = painted_disc(np.random.default_rng(1))
    apart = abs((np.arange(POINTS) - PLACES[:, None] + POINTS // 2) % POINTS - POINTS // 2)
    scores = detectors.score(disc, False)
    assert apart[np.arange(16), scores.argmax(1)].max() <= 6

    def loss(odds):
        return np.logaddexp(0, -odds[apart == 0]).mean() + np.logaddexp(0, odds[(apart > 2) & (apart < 22)]).mean()

    assert loss(scores) < 0.95 * loss(replace(detectors, votes=0 * detectors.votes).score(disc, False))


def test_what_a_kernel_could_not_read_is_refused(detectors):
    with pytest.raises(InputError, match="inputs"):
        replace(detectors, inputs=detectors.inputs + 100)
    disc = painted_disc(np.random.default_rng(1))
    with pytest.raises(InputError, match="templates"):
        detectors.score(replace(disc, features=disc.features[:-1]), False)
