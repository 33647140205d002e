"""The package's manifests say what its code really uses."""

import ast
import os
import re
import shutil
import subprocess
import sys
import zipfile
from email import message_from_bytes
from importlib.metadata import packages_distributions
from pathlib import Path
from xml.etree import ElementTree

import pytest
from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

ROOT = Path(__file__).parents[1]
PACKAGE = ROOT / "ism_perception"


@pytest.fixture(scope="module")
def wheel(tmp_path_factory):
    """Built as pip builds it from a clone, but by way of a source archive, which is the stricter route."""
    clone = tmp_path_factory.mktemp("clone")
    for name in ("ism_perception", "ism_perception_msgs", "config", "launch", "resource", "scripts"):
        shutil.copytree(ROOT / name, clone / name, symlinks=True, ignore=shutil.ignore_patterns("__pycache__"))
    for name in ("setup.py", "package.xml", "pyproject.toml", "LICENSE"):
        shutil.copy(ROOT / name, clone)

    def build(kind, folder):
        program = f"from setuptools.build_meta import build_{kind}; build_{kind}('dist')"
        subprocess.run([sys.executable, "-c", program], cwd=folder, check=True)
        return next((folder / "dist").iterdir())

    subprocess.run(["tar", "xf", build("sdist", clone)], cwd=clone / "dist", check=True)
    with zipfile.ZipFile(build("wheel", next((clone / "dist").glob("*/setup.py")).parent)) as archive:
        yield archive


@pytest.fixture(scope="module")
def requirements(wheel):
    metadata = message_from_bytes(wheel.read(next(name for name in wheel.namelist() if name.endswith("/METADATA"))))
    needed = (Requirement(line) for line in metadata.get_all("Requires-Dist") if 'extra == "test"' not in line)
    return {canonicalize_name(requirement.name): requirement for requirement in needed}


def imported_names():
    for path in PACKAGE.rglob("*.py"):
        for node in ast.walk(ast.parse(path.read_text(encoding="utf-8"))):
            if isinstance(node, ast.Import):
                yield from (alias.name.partition(".")[0] for alias in node.names)
            elif isinstance(node, ast.ImportFrom) and not node.level:
                yield node.module.partition(".")[0]


def test_the_wheel_holds_every_file_of_the_package(wheel):
    files = [*PACKAGE.rglob("*"), *(PACKAGE / "data/msg").iterdir()]
    expected = {str(path.relative_to(ROOT)) for path in files if path.is_file() and "__pycache__" not in path.parts}
    assert {name for name in wheel.namelist() if name.startswith("ism_perception/")} == expected


def test_the_dependencies_are_what_the_package_imports(requirements):
    from_ros = {element.text for element in ElementTree.parse(ROOT / "package.xml").findall("exec_depend")}
    from_ros = {name.removesuffix("_py") for name in from_ros}
    names = set(imported_names()) - sys.stdlib_module_names - from_ros - {"ism_perception", "compression"}
    optional = {"backports": ["backports-zstd"], "torch": ["torch"], "transformers": ["transformers"]}
    providers = packages_distributions() | optional
    used = {name: set(map(canonicalize_name, providers.get(name, ()))) & requirements.keys() for name in names}
    assert [name for name in used if not used[name]] == []
    assert set().union(*used.values()) == requirements.keys() - {"httpcore2"}


def test_the_lock_file_meets_every_requirement(requirements):
    locks = "".join((ROOT / f"requirements/{name}.txt").read_text() for name in ("runtime", "teach"))
    pins = re.findall(r"^([\w-]+)==(\S+)", locks, re.MULTILINE)
    assert {name for name, _ in pins} >= requirements.keys()
    assert [pin for pin in pins if pin[0] in requirements and pin[1] not in requirements[pin[0]].specifier] == []


@pytest.mark.parametrize("name", ["llvmlite", "numba", "onnxruntime", "rosbags"])
def test_a_library_whose_private_parts_are_used_has_an_upper_bound(requirements, name):
    assert "<" in {bound.operator for bound in requirements[name].specifier}


def test_rosbags_image_is_new_enough_for_yuv(requirements):
    assert "0.10.1" not in requirements["rosbags-image"].specifier


def test_the_manifest_names_every_package_that_a_launch_file_starts():
    declared = {element.text for element in ElementTree.parse(ROOT / "package.xml").findall("exec_depend")}
    sources = "".join(path.read_text() for path in (ROOT / "launch").glob("*.py"))
    started = set(re.findall(r'package="(\w+)"', sources))
    assert "rviz2" in started
    assert started <= declared | {"ism_perception"}


def test_both_packages_have_one_version():
    manifests = ROOT / "package.xml", ROOT / "ism_perception_msgs/package.xml"
    assert len({ElementTree.parse(path).findtext("version") for path in manifests}) == 1


def test_set_up_names_the_supported_releases_of_ros(tmp_path):
    shutil.copytree(ROOT / "scripts", tmp_path / "scripts")
    shutil.copy(ROOT / ".python-version", tmp_path)
    humble = os.environ | {"ROS_VERSION": "2", "ROS_DISTRO": "humble", "XDG_CACHE_HOME": str(tmp_path)}
    done = subprocess.run([tmp_path / "scripts/setup.sh"], env=humble, capture_output=True, text=True)
    assert done.returncode == 1 and "Jazzy and Kilted are supported, but humble is sourced" in done.stderr
