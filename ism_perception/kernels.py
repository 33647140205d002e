"""How kernels are compiled, and the check that guards them."""

from collections.abc import Callable, Sequence
from typing import TypeVar, cast

import numba
import numpy as np
from numpy.typing import DTypeLike

from ism_perception.arrays import Array
from ism_perception.errors import InputError
from ism_perception.kernel_cache import fingerprint, writable_cache

Function = TypeVar("Function", bound=Callable[..., object])


def kernel(function: Function) -> Function:
    """Compile with Numba: cached on disk, free of the GIL, and with NaN and infinity keeping their meaning."""
    fastmath = {"reassoc", "contract", "arcp", "nsz", "afn"}
    function.__qualname__ += f"_{fingerprint(function)}"  # Numba names the cached file after this.
    with writable_cache(function):
        return cast(Function, numba.njit(cache=True, nogil=True, fastmath=fastmath, error_model="numpy")(function))


def expect(array: Array, dtype: DTypeLike, shape: Sequence[int | None], name: str, below: int | None = None) -> None:
    """Refuse a model's array that a kernel, which checks no bounds, could not safely read.

    None in `shape` stands for any length. Floats must be finite. With `below`, values are indices from 0 up to it.
    """
    fits = array.ndim == len(shape) and all(want in (None, have) for want, have in zip(shape, array.shape, strict=True))
    if array.dtype != dtype or not fits:
        raise InputError(f"expected {name} as {np.dtype(dtype)} {tuple(shape)}, got {array.dtype} {array.shape}")
    if array.dtype.kind == "f" and not np.isfinite(array).all():
        raise InputError(f"expected finite numbers in {name}")
    if below is not None and array.size and not (array.min() >= 0 and array.max() < below):
        raise InputError(f"expected {name} from 0 to {below - 1}, got {array.min()} to {array.max()}")
