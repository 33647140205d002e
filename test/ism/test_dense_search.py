"""Cells whose answers are planted, and the bundled codebook."""

from dataclasses import replace

import numpy as np
import pytest

from ism_perception import InputError
from ism_perception.core.arrays import box_ious
from ism_perception.features.pyramid import Level
from ism_perception.ism.dense_proposals import accepted
from ism_perception.ism.dense_search import Voters, cell_figure

LEVEL = Level(np.zeros((320, 480, 3), np.uint8), np.ones(4, np.float32))


def answers_for(boxes, rng, classes=(), noise=0.06):
    """Later boxes hide earlier ones."""
    answers = np.zeros((40, 60, 11), np.float32)
    answers[..., -1] = -8
    x, y = np.meshgrid(np.arange(60) * 8 + 4.0, np.arange(40) * 8 + 4.0)
    for index, (x0, y0, x1, y1) in enumerate(boxes):
        sides = np.dstack([x - x0, y - y0, x1 - x, y1 - y])
        on = sides.min(2) > 1
        answers[on, :4] = np.log(sides[on]) + rng.normal(0, noise, (on.sum(), 4))
        answers[on, 4:] = 0
        answers[on, 4 + (classes[index] if classes else 0)], answers[on, -1] = 6, rng.normal(1, 0.2, on.sum())
    return answers


def found_in(search, answers, **options):
    modes = search.modes(LEVEL, answers, Voters.of(answers), **options)
    chosen, _ = accepted([modes], search.verifier(modes.evidence)[:, 0], 0)
    return modes.boxes[chosen], modes.shares[chosen].argmax(1)


@pytest.mark.parametrize("seed", range(12))
def test_the_votes_of_an_object_of_any_size_meet_in_one_mode(car, seed):
    rng = np.random.default_rng(seed)
    sides = np.exp(rng.uniform(np.log(30), np.log(220)) + rng.uniform(-0.3, 0.3) * np.array([1, -1]))
    corner = rng.random(2) * ((480, 320) - sides)
    box = np.r_[corner, corner + sides]
    boxes, classes = found_in(car.search, answers_for([box], rng, [seed % 6]))
    assert classes.tolist() == [seed % 6]
    assert box_ious(boxes, box[None]).item() > 0.88


def test_every_car_of_a_parked_row_is_found(car):
    row = np.array([(40 + 45 * k, 100 + 4 * k, 150 + 55 * k, 170 + 12 * k) for k in range(5)], float)
    boxes, _ = found_in(car.search, answers_for(row, np.random.default_rng(0)))
    assert len(boxes) == len(row)
    assert box_ious(row, boxes).max(1).min() > 0.8


def test_mdl_drops_a_second_opinion_on_cells_that_are_explained(car):
    rng, box = np.random.default_rng(0), (100, 100, 260, 200)
    answers = answers_for([box], rng)
    answers[16:19, 14:17] = answers_for([(62, 100, 222, 200)], rng)[16:19, 14:17]
    answers[16:19, 14:17, -1] = 0
    modes = car.search.modes(LEVEL, answers, Voters.of(answers))
    log_odds = np.where(box_ious(modes.boxes, np.array([box]))[:, 0] > 0.8, 3, 1).astype(np.float32)
    assert len(accepted([modes], log_odds, 0, use_mdl=False)[0]) > 1
    assert log_odds[accepted([modes], log_odds, 0)[0]].tolist() == [3]


def test_figure_is_where_cells_vote_for_the_box():
    answers = answers_for([(40, 40, 120, 120), (96, 40, 240, 160)], np.random.default_rng(0), noise=0)
    figure, cells = cell_figure(answers, np.float32([40, 40, 119, 119]))
    assert cells == (5, 5, 15, 15)
    assert figure[:, :7].min() > 0.95 > 0.2 > figure[:, 7:].max()


def test_a_large_object_has_no_more_voters_than_a_small_one():
    rng = np.random.default_rng(0)
    small, large = (len(Voters.of(answers_for([(0, 0, side, side)], rng, noise=0)).poses) for side in (90, 300))
    assert large <= small


@pytest.mark.parametrize("value", [np.nan, np.inf, -np.inf, 1e30])
def test_wild_answers_harm_no_kernel(car, value):
    answers = np.full((40, 60, 11), value, np.float32)
    answers[..., -1] = 2
    boxes, _ = found_in(car.search, answers)
    assert ((boxes >= 0) & (boxes <= (480, 320, 480, 320))).all()


def test_a_network_without_a_neck_is_refused(car):
    with pytest.raises(InputError, match="neck"):
        replace(car.search, network=car.extractor.backbone)
