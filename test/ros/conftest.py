"""The nodes run as they do for users, in processes of their own. Tests that can share a detector do."""

import sys
import warnings
from importlib.util import find_spec
from pathlib import Path

import pytest

from ism_perception.model import Model
from ism_perception.pipeline import Pipeline
from ism_perception.render.traffic import street

sys.path.append(str(Path(__file__).parents[2] / "benchmarks"))

try:
    from ros_graph import Probe, Process, new_namespace

    # rclpy imports this with its first node, and the wheels' old parser library then warns.
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", DeprecationWarning)
        import rosidl_generator_py  # noqa: F401
except ImportError as error:
    # Any other missing name is a fault of ours, and must not hide the tests.
    if not str(error.name).startswith(("rclpy", "ism_perception_msgs", "diagnostic_msgs")):
        raise

    class WithoutRos(pytest.Module):
        def collect(self):
            pytest.skip("needs ROS 2 and the built workspace: run `make setup` and source scripts/env.sh")

    def pytest_pycollect_makemodule(module_path, parent):
        return WithoutRos.from_parent(parent, path=module_path)


def pytest_configure(config):
    if find_spec("launch_ros"):
        # The launch system never closes its event loops, and they are collected during some later test.
        config.addinivalue_line("filterwarnings", "ignore:unclosed (<socket|event loop):ResourceWarning")


@pytest.fixture(scope="session")
def frame():
    """A rendered street with cars in it."""
    return street(size=(480, 320))[0].frame


@pytest.fixture(scope="session")
def pipeline(model_path):
    return Pipeline(Model.load(model_path))


@pytest.fixture(scope="session")
def scene(pipeline, frame):
    """What the node must say of `frame`."""
    scene = pipeline(frame.image, frame.camera)
    assert scene.detections
    return scene


@pytest.fixture(scope="session")
def detector(model_path):
    namespace = new_namespace()
    with Process.node("detector", namespace, model=str(model_path)) as process:
        process.namespace = namespace
        process.wait_for("listening to")
        yield process
        assert process.stop() == 0
        assert "Traceback" not in process.log


@pytest.fixture
def probe(detector):
    """A new camera for the shared detector. Its frames are too far apart to be tracked, so each stands alone."""
    with Probe(detector.namespace) as probe:
        probe.step = 10.0
        yield probe
