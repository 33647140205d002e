import gc
import os
import shutil
import signal
from pathlib import Path

import pytest


def pytest_configure(config):
    config.addinivalue_line("markers", "xdist_group: tests that one process runs")
    # A shell's background job ignores SIGINT, and the commands that tests interrupt would inherit that.
    signal.signal(signal.SIGINT, signal.default_int_handler)


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    """A file's tests share fixtures. The nodes' tests share a ROS graph, and mostly wait."""
    for item in items:
        item.add_marker(pytest.mark.xdist_group("ros" if item.path.parent.name == "ros" else item.path.stem))


@pytest.fixture(autouse=True)
def _unfrozen():
    """A command freezes the garbage collector for the rest of its process, and tests run many in one."""
    yield
    gc.unfreeze()


@pytest.fixture(scope="session")
def data():
    """The folder of real data sets."""
    if not os.environ.get("ISM_DATA"):
        pytest.skip("ISM_DATA does not name the folder of real data sets")
    return Path(os.environ["ISM_DATA"])


@pytest.fixture(scope="session")
def model(model_path):
    """A model of rendered cars, with parts, depth and normals. It is stored: training rounds by the processor."""
    from ism_perception import Model

    return Model.load(model_path)


@pytest.fixture(scope="session")
def model_path(tmp_path_factory):
    stored = Path(__file__).parent / "model/rendered-cars-format-1.ism"
    return Path(shutil.copy(stored, tmp_path_factory.mktemp("model") / "car.ism"))


@pytest.fixture(scope="session")
def car():
    """The bundled model."""
    from ism_perception import Model

    return Model.load("car")
