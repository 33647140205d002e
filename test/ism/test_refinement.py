import numpy as np
import pytest
from codebooks import codebook, occurrences

from ism_perception.ism.refinement import BackProjection

# Word 0 occurs on the left and on the right, and word 1 only on the left.
BOOK = codebook(occurrences(3, words=[0, 0, 1], offsets=[(-0.4, 0), (0.4, 0), (-0.4, 0)]))


def found(row, column, word, penalty=1.0):
    descriptors = np.zeros((8, 20, 2), np.float32)
    descriptors[row, column, word] = 1
    matches = BackProjection(BOOK, (160, 64)).matches(descriptors, penalty)
    kept = matches.weights > 0.01
    return matches.indices[kept].tolist(), matches.points[kept].tolist(), matches.weights[kept]


def test_a_cell_matches_the_occurrence_that_lands_on_it():
    assert found(4, 3, word=0)[:2] == ([0], [[27.5, 35.5]])
    assert found(4, 16, word=0)[:2] == ([1], [[131.5, 35.5]])


def test_a_word_in_the_wrong_place_casts_no_vote():
    assert found(4, 3, word=1)[0] == [2]
    assert found(4, 16, word=1)[0] == []


def test_the_penalty_scales_the_vote():
    assert found(4, 3, 0, penalty=0.25)[2] == pytest.approx(found(4, 3, 0)[2] / 4)
