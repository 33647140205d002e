"""Turn floating-point weights into the 8-bit backbone, with ranges measured on real photos."""

import hashlib
from pathlib import Path

import cv2
import numpy as np
from safetensors.numpy import load_file

from ism_perception.nn.backbone import MOBILENET, Backbone
from ism_perception.nn.mobilenet import fold
from ism_perception.nn.quantisation import measure, quantise
from ism_perception.training.photometric import relit
from scripts.backbone.photos import split_of


def quantised(weights: Path, photos: Path, size: tuple[int, int] = (192, 160)) -> Backbone:
    """`weights` are in timm's layout. The photos are brought to a (width, height) `size`."""
    layers = fold({name: array.astype(np.float32) for name, array in load_file(weights).items()})
    rng, paths = np.random.default_rng(0), [path for path in sorted(photos.iterdir()) if split_of(path.stem) == "train"]
    images = (cv2.resize(cv2.imread(str(path)), size, interpolation=cv2.INTER_AREA) for path in paths[::16])
    statistics = measure(layers, (relit(image, rng) for image in images))
    digest = hashlib.sha256(weights.read_bytes()).hexdigest()
    return Backbone(hub_id=MOBILENET.hub_id, sha256=digest, statistics=statistics, layers=quantise(layers, statistics))
