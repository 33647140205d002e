"""How far a feature's annotation reaches (eq. 5), and how it fades (eq. 6)."""

from functools import cache

import numpy as np

from ism_perception.core.arrays import Array
from ism_perception.features.extractors import STRIDE
from ism_perception.jit.kernels import inlined

S_N = 4.0
"""The neighbourhood's width in cells of its feature. Stored patches reach no further than this."""
S_G = 0.8


@cache
def reliability(samples: int, stride: int, s_n: float) -> Array:
    """(samples, samples) float32 weights over a patch: the Gaussian of eq. 6 within the neighbourhood of eq. 5."""
    distances = abs(np.arange(samples) - (samples - 1) / 2) * stride / STRIDE  # in cells
    profile = np.exp(-(distances**2) / (2 * S_G**2)) * (distances <= s_n / 2)
    return np.outer(profile, profile).astype(np.float32)


@inlined
def first_sample(point: float, samples: int, stride: int) -> int:
    """Along one axis of a grid at `stride`, where a patch of `samples` starts when it is centred on `point`."""
    return int(np.floor((point + 0.5) / stride - samples / 2 + 0.5))
