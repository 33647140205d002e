import numpy as np
import pytest
from codebooks import codebook, occurrences

from ism_perception.ism.modes import VotingSpace, pose_boxes
from ism_perception.ism.voting import Features, cast_votes

OFFSETS = np.array([(x, y) for x in (-0.4, -0.1, 0.2, 0.45) for y in (-0.3, 0, 0.35)], np.float32)
BOOK = codebook(occurrences(12, offsets=OFFSETS, sizes=[(64, 40)] * 12))


def features_of(*objects):
    """Every word once on each (x, y, scale) object."""
    places = [(*(offset * (64, 40) * scale + (x, y)), scale) for x, y, scale in objects for offset in OFFSETS]
    descriptors = np.tile(np.eye(12, dtype=np.float32), (len(objects), 1))
    return Features(np.array(places, np.float32), descriptors, np.ones(len(places), np.float32))


def test_a_vote_weighs_its_match_its_occurrence_and_its_feature():
    book = codebook(occurrences(3, words=[0, 0, 1], weights=[0.6, 0.2, 1], offsets=[(0.5, 0), (0, 0), (0, -0.2)]))
    between = np.full((1, 2), 0.5**0.5, np.float32)
    votes = cast_votes(Features(np.array([[100, 80, 2]], np.float32), between, np.array([0.5], np.float32)), book)
    order = np.argsort(votes.occurrences)
    assert votes.weights[order] == pytest.approx(np.array([0.6, 0.2, 1]) * 0.5 * 0.5)
    assert votes.poses[order, :2] == pytest.approx(np.array([(50, 80), (100, 80), (100, 100)]))
    assert np.exp(votes.poses[:, 2]) == pytest.approx(100)


def test_modes_lie_between_the_bins_at_the_planted_places_and_scales():
    planted = (61.3, 52.7, 0.83), (190.6, 101.2, 1.37)
    space = VotingSpace(cast_votes(features_of(*planted), BOOK), 256, 160)
    poses, densities = space.modes(0.01)
    expected = [(x - 32 * s + 0.5, y - 20 * s + 0.5, x + 32 * s + 0.5, y + 20 * s + 0.5) for x, y, s in planted]
    assert pose_boxes(poses) == pytest.approx(np.array(expected), abs=0.01)
    assert densities[0] / densities[1] == pytest.approx((1.37 / 0.83) ** 2, rel=1e-3)
    assert sorted(space.votes.occurrences[space.supporters(poses[0])]) == list(range(12))


def test_mean_shift_averages_noisy_votes_and_ignores_clutter():
    rng, features = np.random.default_rng(0), features_of(*[(120, 80, 1)] * 8)
    features.places[:72, :2] += rng.normal(0, 3, (72, 2))
    features.places[72:, :2] = rng.uniform(0, 160, (24, 2))
    poses, densities = VotingSpace(cast_votes(features, BOOK), 256, 160).modes(0.2)
    assert len(densities) == 1
    assert poses[0, :2] == pytest.approx((120, 80), abs=1.2)


def test_no_features_give_no_modes():
    nothing = Features(np.empty((0, 3), np.float32), np.empty((0, 12), np.float32), np.empty(0, np.float32))
    assert not len(VotingSpace(cast_votes(nothing, BOOK), 9, 9).modes(0.01)[0])
