"""Features wait in memory as bfloat16, the upper half of a float32: half the size, and a shift away."""

import numpy as np

from ism_perception.core.arrays import Array


def pack(values: Array) -> Array:
    """Float32 as uint16, rounded to the nearest."""
    return ((values.view(np.uint32) + np.uint32(0x8000)) >> 16).astype(np.uint16)


def unpack(packed: Array) -> Array:
    return np.left_shift(packed, 16, dtype=np.uint32).view(np.float32)
