import os
from pathlib import Path

import pytest


@pytest.fixture(scope="session")
def data():
    """The folder of real data sets."""
    if not os.environ.get("ISM_DATA"):
        pytest.skip("ISM_DATA does not name the folder of real data sets")
    return Path(os.environ["ISM_DATA"])


@pytest.fixture(scope="session")
def model():
    """A small model of rendered cars, with parts, depth and normals."""
    from ism_perception.render.traffic import stills, street
    from ism_perception.training import train

    return train([stills(30, seed=1), street(20, seed=7, fps=0.5)], name="car", effort=0.2)


@pytest.fixture(scope="session")
def model_path(model, tmp_path_factory):
    path = tmp_path_factory.mktemp("model") / "car.ism"
    model.save(path)
    return path


@pytest.fixture(scope="session")
def car():
    """The bundled model."""
    from ism_perception import Model

    return Model.load("car")
