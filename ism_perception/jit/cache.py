"""Two gaps in Numba's cache: it misses changes in other files, and reads only from a folder that it can write."""

import atexit
import functools
import hashlib
import inspect
import shutil
import tempfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numba
import numpy as np
from numba.core import caching
from numba.extending import is_jitted

_LOCATORS = caching.UserProvidedCacheLocator, caching.InTreeCacheLocator, caching.UserWideCacheLocator
_SIMD_SOURCE = Path(__file__).with_name("simd.py").read_bytes()


def fingerprint(function: Callable[..., object]) -> str:
    """Changes with what a kernel may compile in from other files: SIMD code, and numbers and kernels by their names."""
    digest = hashlib.sha256(_SIMD_SOURCE)
    for name, value in function.__globals__.items():
        items = value if isinstance(value, tuple) else (value,)
        if is_jitted(value) and value.__module__ != function.__module__:
            digest.update(value.py_func.__qualname__.encode() + Path(inspect.getfile(value.py_func)).read_bytes())
        elif name.isupper() and all(isinstance(item, int | float | np.number | np.ndarray) for item in items):
            digest.update(name.encode() + b"".join(np.asarray(item).tobytes() for item in items))
    return digest.hexdigest()[:8]


@contextmanager
def writable_cache(function: Callable[..., object]) -> Iterator[None]:
    """Decorate `function` inside this block: if no cache folder is writable, Numba gets a temporary copy of them."""
    source = inspect.getfile(function)
    if any(locator.from_function(function, source) for locator in _LOCATORS):
        yield
        return
    config: Any = numba.config  # Its settings are made at run time, so they have no types.
    locators = _LOCATORS if config.CACHE_DIR else _LOCATORS[1:]
    folders = [Path(locator(function, source).get_cache_path()) for locator in locators]
    chosen, config.CACHE_DIR = config.CACHE_DIR, _temporary_folder()
    try:
        copy = Path(caching.UserProvidedCacheLocator(function, source).get_cache_path())
        copy.mkdir(exist_ok=True)
        for folder in reversed(folders):
            for file in folder.glob(f"{Path(source).stem}.{function.__qualname__}-*.nb[ic]"):
                shutil.copyfile(file, copy / file.name)
        yield
    finally:
        config.CACHE_DIR = chosen


@functools.cache
def _temporary_folder() -> str:
    folder = tempfile.mkdtemp(prefix="ism-kernels-")
    atexit.register(shutil.rmtree, folder, ignore_errors=True)
    return folder
