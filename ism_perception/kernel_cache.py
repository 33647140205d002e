"""Compiled kernels on a read-only system. Numba reads its cache only from a folder that it can also write."""

import atexit
import functools
import inspect
import shutil
import tempfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

from numba.core import caching, config

_LOCATORS = caching.UserProvidedCacheLocator, caching.InTreeCacheLocator, caching.UserWideCacheLocator


@contextmanager
def writable_cache(function: Callable[..., object]) -> Iterator[None]:
    """Decorate `function` inside this block: if no cache folder is writable, Numba gets a temporary copy of them."""
    source = inspect.getfile(function)
    if any(locator.from_function(function, source) for locator in _LOCATORS):
        yield
        return
    locators = _LOCATORS if config.CACHE_DIR else _LOCATORS[1:]
    folders = [Path(locator(function, source).get_cache_path()) for locator in locators]
    chosen, config.CACHE_DIR = config.CACHE_DIR, _temporary_folder()
    try:
        copy = Path(caching.UserProvidedCacheLocator(function, source).get_cache_path())
        copy.mkdir(exist_ok=True)
        for folder in reversed(folders):
            for file in folder.glob(f"{Path(source).stem}.{function.__name__}-*.nb[ic]"):
                shutil.copyfile(file, copy / file.name)
        yield
    finally:
        config.CACHE_DIR = chosen


@functools.cache
def _temporary_folder() -> str:
    folder = tempfile.mkdtemp(prefix="ism-kernels-")
    atexit.register(shutil.rmtree, folder, ignore_errors=True)
    return folder
