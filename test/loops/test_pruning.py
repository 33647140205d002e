import numpy as np
from creatures import ring

from ism_perception.loops.contours import resample
from ism_perception.training.outlines.pruning import FEWEST_LANDMARKS, MAX_LANDMARKS, prune

PLACES = np.arange(0, 512, 2)[None]


def test_corners_survive_and_sides_stay_evenly_covered():
    square = resample(np.float32([[0, 0], [0, 0.7], [0.7, 0.7], [0.7, 0]]), 512)
    kept = prune(square[None], PLACES)
    assert {0, 64, 128, 192} <= set(kept)
    assert FEWEST_LANDMARKS <= len(kept) < 40
    assert np.diff(kept).max() <= 16


def test_a_ragged_outline_stops_at_the_most_landmarks():
    ragged = ring(512) * np.random.default_rng(0).uniform(0.2, 0.4, (512, 1)).astype(np.float32)
    assert len(prune(ragged[None], PLACES)) == MAX_LANDMARKS
