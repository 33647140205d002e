"""Imports point up the path of a frame, and each library's private parts are used in one place."""

import ast
import re
from pathlib import Path

import pytest

import ism_perception

PACKAGE = Path(ism_perception.__file__).parent
ORDER = """errors core annotation drawing jit nn features ism transfer segmentation pose loops tracking model pipeline
msgs data evaluation training render annotate describe web ros cli""".split()  # noqa: SIM905
SOURCES = [path for path in sorted(PACKAGE.rglob("*.py")) if path != PACKAGE / "__init__.py"]


def imports(path):
    for node in ast.walk(ast.parse(path.read_text())):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            assert node.level == 0, f"{path} has a relative import"
            yield from (f"{node.module}.{alias.name}" for alias in node.names)


def layer(path):
    return path.relative_to(PACKAGE).parts[0].removesuffix(".py")


def test_imports_point_up_the_layout():
    upward = []
    for path in SOURCES:
        for name in imports(path):
            package, _, rest = name.partition(".")
            target = ism_perception._MODULES.get(rest, rest).partition(".")[0]
            if package == "ism_perception" and target in ORDER and ORDER.index(target) > ORDER.index(layer(path)):
                upward.append(f"{path.relative_to(PACKAGE)} imports {name}")
    assert not upward


def test_only_the_ros_package_imports_rclpy():
    assert {layer(path) for path in SOURCES if any(name.startswith("rclpy") for name in imports(path))} == {"ros"}


@pytest.mark.parametrize(
    ("private", "home"),
    [
        (r"numba\.(core|extending)|llvmlite", "jit"),
        (r"onnxruntime\.capi", "nn/graph.py"),
        (r"rclpy\.impl|_parameter_overrides", "ros/internals.py"),
    ],
)
def test_a_private_interface_is_used_in_one_place(private, home):
    users = [path for path in SOURCES if re.search(private, path.read_text())]
    assert users
    assert all(path.is_relative_to(PACKAGE / home) for path in users)


def test_the_root_exports_what_it_lists():
    assert sorted(ism_perception._MODULES) == ism_perception.__all__
    assert all(getattr(ism_perception, name).__name__ == name for name in ism_perception.__all__)
