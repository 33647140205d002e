import numpy as np
import pytest
from codebooks import codebook, occurrences

from ism_perception import InputError
from ism_perception.ism.codebook import TEMPERATURE, soft_matches


def test_soft_matches_are_the_softmax_of_the_best_similarities():
    similarities = np.random.default_rng(0).uniform(-1, 1, (50, 128)).astype(np.float32)
    words, shares, best = soft_matches(similarities, 3)
    expected = -np.sort(-similarities)[:, :3]
    assert np.take_along_axis(similarities, words, 1) == pytest.approx(expected, abs=1e-3)
    odds = np.exp(expected / TEMPERATURE)
    assert shares == pytest.approx(odds / odds.sum(1, keepdims=True), abs=0.01)
    assert best == pytest.approx(expected[:, 0], abs=1e-3)


def test_a_codebook_of_one_word_matches_it_once():
    words, shares = codebook(occurrences(1)).match(np.ones((1, 1), np.float32), 2)
    assert words.tolist() == [[0, 0]]
    assert shares.tolist() == [[1, 0]]


@pytest.mark.parametrize("fault", [{"words": [1, 0]}, {"weights": [1, 0]}, {"sizes": [[1, 1]]}, {"spacing": 9}])
def test_occurrences_that_a_kernel_could_not_read_are_refused(fault):
    with pytest.raises(InputError):
        occurrences(2, **fault)
