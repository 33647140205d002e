"""How kernels are compiled, and the check that guards them."""

from collections.abc import Callable, Sequence
from typing import cast

import numba
import numpy as np
from numpy.typing import DTypeLike

from ism_perception.core.arrays import Array
from ism_perception.errors import InputError
from ism_perception.jit.cache import fingerprint, writable_cache
from ism_perception.jit.simd import FAST_MATH


def kernel[Function: Callable[..., object]](function: Function, inline: bool = False) -> Function:
    """Compile with Numba: cached on disk, free of the GIL, and with NaN and infinity keeping their meaning."""
    compiler = numba.njit(cache=True, nogil=True, fastmath=set(FAST_MATH), error_model="numpy", forceinline=inline)
    function.__qualname__ += f"_{fingerprint(function)}"  # Numba names the cached file after this.
    with writable_cache(function):
        return cast(Function, compiler(function))


def inlined[Function: Callable[..., object]](function: Function) -> Function:
    """A `kernel` for the inner loops of others, where a call would cost more than its work."""
    return kernel(function, inline=True)


@kernel
def times(matrix: Array, vector: Array) -> Array:
    """Their product, but not by BLAS: its threads would spin on for longer than a frame takes."""
    if matrix.shape[1] != len(vector):
        raise ValueError("expected a weight for each feature")
    result = np.empty(len(matrix), np.float32)
    for row in range(len(matrix)):
        total = np.float32(0)
        for k in range(len(vector)):
            total += matrix[row, k] * vector[k]
        result[row] = total
    return result


def plain(array: Array) -> Array:
    """C-contiguous and writeable, as a copy if need be. For any other kind, Numba would compile a kernel anew."""
    return array if array.flags.c_contiguous and array.flags.writeable else array.copy()


def expect(array: Array, dtype: DTypeLike, shape: Sequence[int | None], name: str, below: int | None = None) -> None:
    """Refuse a model's array that a kernel, which checks no bounds, could not safely read.

    None in `shape` stands for any length. Floats must be finite. With `below`, values are indices from 0 up to it.
    """
    fits = array.ndim == len(shape) and all(want in (None, have) for want, have in zip(shape, array.shape, strict=True))
    if array.dtype != dtype or not fits:
        raise InputError(f"expected {name} as {np.dtype(dtype)} {tuple(shape)}, got {array.dtype} {array.shape}")
    if array.size and array.dtype.kind == "f" and not np.isfinite(array).all():
        raise InputError(f"expected finite numbers in {name}")
    if below is not None and array.size and not (array.min() >= 0 and array.max() < below):
        raise InputError(f"expected {name} from 0 to {below - 1}, got {array.min()} to {array.max()}")
