from itertools import permutations

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from ism_perception.evaluation.tallies import Identities, Ranking, Tally

quick = settings(derandomize=True, max_examples=40, deadline=None)


@quick
@given(st.lists(st.floats(0, 180), min_size=1))
def test_a_tally_has_the_exact_mean_and_nearly_the_median(values):
    tally = Tally()
    for value in values:
        tally.add(value)
    assert tally.mean == pytest.approx(np.mean(values))
    assert tally.median == pytest.approx(np.median(values), rel=0.006, abs=1e-5)


def test_a_tally_stops_growing():
    tally = Tally()
    for value in np.random.default_rng(0).uniform(0.1, 1, 20_000):
        tally.add(value)
    assert len(tally.values) <= 901


@pytest.mark.parametrize(
    ("detections", "expected"),
    [
        ([], 0),
        ([(0.9, True), (0.8, False), (0.7, True), (0.6, True)], (1 + 0.75 + 0.75) / 4),
        ([(1.0, True), (1.0, False)], 0.5 / 4),
    ],
)
def test_average_precision_follows_the_envelope_and_gains_nothing_from_a_tie(detections, expected):
    ranking = Ranking()
    for score, right in detections:
        ranking.add(score, right)
    assert ranking.average_precision(4) == pytest.approx(expected)


@quick
@given(st.lists(st.tuples(st.integers(1, 4), st.sampled_from([None, 0, 1, 2, 3])), min_size=1))
def test_idf1_takes_the_best_of_all_assignments(pairs):
    identities = Identities()
    for track, true_track in pairs:
        identities.add(track, true_track)
    best = max(sum(true == order[track - 1] for track, true in pairs) for order in permutations(range(4)))
    assert identities.f1(100) == pytest.approx(2 * best / (100 + len(pairs)))
