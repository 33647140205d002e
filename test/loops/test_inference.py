import numpy as np
import pytest
from creatures import ring

from ism_perception.loops.boundary import POINTS
from ism_perception.loops.inference import Weights, choose_candidates, gradient_term, refine
from ism_perception.loops.shape import Shape

CIRCLE = ring(POINTS, (40, 40)) + np.float32(64)
PLACES = np.arange(0, POINTS, POINTS // 32, dtype=np.int32)
SHAPE = Shape(mean=CIRCLE[PLACES], modes=np.zeros((0, 64), np.float32), stretch=1.0)
SCORES = np.float32(-abs((np.arange(POINTS) - PLACES[:, None] + POINTS // 2) % POINTS - POINTS // 2) / 2)


def picture(radius=0):
    inside = np.hypot(*(np.mgrid[:128, :128] - 64)) < radius
    return np.repeat(np.uint8(200 * inside)[..., None], 3, 2)[..., 1]


def refined(start, image, **weights):
    landmarks = start.copy()
    refine(landmarks, PLACES.copy(), CIRCLE, SCORES, image, (1.0, 1.0), SHAPE.mean, SHAPE.precision, Weights(**weights))
    return np.linalg.norm(landmarks - 64, axis=1)


def test_the_shape_overrules_a_detector_that_fires_in_the_wrong_place():
    scores = SCORES.copy()
    scores[4, 150] = 6
    landmarks, anchors = choose_candidates(CIRCLE, scores, SHAPE.mean, *SHAPE.sparse, Weights())
    assert anchors.tolist() == PLACES.tolist()
    assert landmarks == pytest.approx(SHAPE.mean)
    alone = Weights(pairs=0.0, shortcut=0.0, backward=0.0)
    assert choose_candidates(CIRCLE, scores, SHAPE.mean, *SHAPE.sparse, alone)[1][4] == 150


def test_the_gradient_term_counts_edges_along_a_segment_and_not_across_it():
    ramp = np.repeat(np.tile(np.arange(0, 200, 5, dtype=np.uint8), (40, 1))[..., None], 3, 2)[..., 1]
    assert gradient_term(ramp, (1.0, 1.0), *np.float32([20, 10, 20, 30])) == pytest.approx(5 * 20)
    assert gradient_term(ramp, (1.0, 1.0), *np.float32([10, 20, 30, 20])) == 0
    assert gradient_term(ramp, (1.0, 1.0), *np.float32([-500, -500, -500, 900])) == pytest.approx(5 * 1400)


@pytest.mark.parametrize("weights", [{"shape": 0.0}, {"off": 0.0}], ids=["figure", "shape"])
def test_refinement_pulls_a_stray_landmark_back(weights):
    start = SHAPE.mean.copy()
    start[0, 0] += 3
    assert refined(start, picture(), shortcut=0.0, **weights)[0] == pytest.approx(40, abs=1.1)


def test_refinement_climbs_to_an_edge_in_the_image():
    assert refined(SHAPE.mean, picture(42), gradient=0.05).mean() > refined(SHAPE.mean, picture()).mean() + 1
