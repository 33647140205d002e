"""The examples in the package's docstrings run, each module's in an empty folder."""

import doctest
import importlib
from pathlib import Path

import pytest

import ism_perception

PACKAGE = Path(ism_perception.__file__).parent
MODULES = [
    ".".join(path.relative_to(PACKAGE.parent).with_suffix("").parts).removesuffix(".__init__")
    for path in sorted(PACKAGE.rglob("*.py"))
    if ">>> " in path.read_text(encoding="utf-8")
]


@pytest.mark.parametrize("name", MODULES)
def test_the_examples_run(name, tmp_path, monkeypatch):
    if name.startswith("ism_perception.ros"):
        pytest.importorskip("rclpy")
    monkeypatch.chdir(tmp_path)
    flags = doctest.ELLIPSIS | doctest.NORMALIZE_WHITESPACE
    results = doctest.testmod(importlib.import_module(name), optionflags=flags, verbose=False)
    assert results.attempted
    assert not results.failed
