"""From the backbone and the everyday photos to the bundled classes' search."""

from pathlib import Path

import torch
from safetensors.numpy import load_file, save_file

from ism_perception.ism.dense_search import DenseSearch
from ism_perception.model.model import TRAFFIC_CLASSES
from ism_perception.nn.backbone import Backbone
from scripts.backbone.photos import everyday_photos
from scripts.search_network.calibration import calibrated
from scripts.search_network.fitting import fit
from scripts.search_network.network import SearchNetwork
from scripts.search_network.photos import real_photos, rendered_photos
from scripts.search_network.samples import make_samples
from scripts.search_network.voting import dense_search

SAMPLES = 12_500
PHASES = (5000, 5e-3, 0), (4400, 2.5e-3, 0.5)
"""Steps, the top rate, and the last stage's share of it. That stage is spared the gradients of an untrained neck."""


def train_dense_search(weights: Path, backbone: Backbone, folder: Path, labels: Path, cache: Path) -> DenseSearch:
    """`backbone` is the 8-bit form of `weights`. The trained network is kept in `cache`."""
    photos, trained = list(real_photos(folder, labels)), cache / "search_network.safetensors"
    if not trained.exists():
        torch.manual_seed(0)
        state, samples = load_file(weights), make_samples([*photos, *rendered_photos()], backbone, SAMPLES)
        network = SearchNetwork(state)
        for phase in PHASES:
            fit(network, backbone, samples, *phase)
        save_file(state | network.weights(), trained)
    validation = list(everyday_photos(folder, labels, "validation", TRAFFIC_CLASSES))
    return calibrated(dense_search(trained, folder, photos[::3]), validation, TRAFFIC_CLASSES)
