"""Occurrences and codebooks made to order, for tests that plant an answer."""

import numpy as np

from ism_perception.ism.codebook import PATCH, VALUE_PATCH, Codebook, Matches, Occurrences
from ism_perception.nn.mlp import MLP


def occurrences(count, **fields):
    defaults = {
        "words": np.arange(count, dtype=np.int32),
        "offsets": np.zeros((count, 2), np.float32),
        "sizes": np.full((count, 2), 50, np.float32),
        "weights": np.ones(count, np.float32),
        "labels": np.zeros((count, PATCH, PATCH, 2), np.uint8),
        "values": np.zeros((count, VALUE_PATCH, VALUE_PATCH, 0), np.uint8),
    }
    arrays = {name: np.asarray(fields.pop(name, array), array.dtype) for name, array in defaults.items()}
    return Occurrences(**arrays, **{"spacing": 1} | fields)


def codebook(table):
    """Word k is the k-th unit vector."""
    count = int(table.words.max()) + 1
    projection = MLP((np.eye(count + 1, dtype=np.float32),), (np.zeros(count + 1, np.float32),))
    return Codebook(projection=projection, words=np.eye(count, dtype=np.float32), occurrences=table)


def placed(table, *matches):
    """Support from (occurrence, x, y, weight) tuples."""
    rows = np.array(matches, np.float32)
    return [Matches(table, rows[:, 0].astype(np.int32), rows[:, 1:3].copy(), rows[:, 3].copy())]
