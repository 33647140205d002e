"""The frozen network: where its weights come from, and its graph."""

import hashlib
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

import numpy as np

from ism_perception.core.arrays import Array
from ism_perception.errors import InputError
from ism_perception.nn.graph import Graph
from ism_perception.nn.mobilenet import GREY, fold, geometry, walk
from ism_perception.nn.neck import NECK, NECK_OUTPUT, joined, walk_neck
from ism_perception.nn.quantisation import IntegerLayer, Statistics, quantise, steps_of
from ism_perception.nn.stem import stem_weights

WEIGHTS_FILE = "model.safetensors"
UNIT = 1 / 16
"""Feature maps count each channel's own integer steps, times this. Whatever reads them has learned their scales."""


@dataclass(frozen=True, kw_only=True, eq=False)
class Backbone:
    """MobileNetV4-Conv-Small in 8-bit integers. A format-1 file may lack the `layers`, and only name them."""

    hub_id: str
    """The weights that it is, or was tuned from."""
    sha256: str
    """Of its floating-point weights."""
    statistics: dict[str, Statistics]
    """What fixes the quantisation."""
    layers: dict[str, IntegerLayer]

    def fetched(self, folder: Path | None = None, *, download: bool = True) -> "Backbone":
        """This backbone with its weights: its own, else from `folder`, else from the hub's cache or the hub."""
        if self.layers:
            return self
        from safetensors.numpy import load

        path = Path(folder) / WEIGHTS_FILE if folder else self._from_hub(download)
        if not path.is_file():
            raise InputError(f"{path}: no such file; copy it from https://huggingface.co/{self.hub_id}")
        content = path.read_bytes()
        if (digest := hashlib.sha256(content).hexdigest()) != self.sha256:
            raise InputError(f"{path}: expected {self.hub_id} with SHA-256 {self.sha256}, got {digest}; fetch it again")
        return replace(self, layers=quantise(fold(load(content)), self.statistics))

    def _from_hub(self, download: bool) -> Path:
        from huggingface_hub import get_hf_file_metadata, hf_hub_download, hf_hub_url, try_to_load_from_cache

        if (self.hub_id, self.sha256) != (MOBILENET.hub_id, MOBILENET.sha256):  # A model file may not pick a download.
            raise InputError(f"expected a model that carries its backbone or names {MOBILENET.hub_id}")
        if isinstance(cached := try_to_load_from_cache(self.hub_id, WEIGHTS_FILE), str):
            return Path(cached)
        advice = (
            f"the backbone {self.hub_id} is not on this machine; load the model once with a network, or copy "
            f"{WEIGHTS_FILE} from https://huggingface.co/{self.hub_id} into a folder and name that as the backbone"
        )
        if not download:
            raise InputError(advice)
        try:
            get_hf_file_metadata(
                hf_hub_url(self.hub_id, WEIGHTS_FILE)
            )  # Unlike a download, this fails at once offline.
            return Path(hf_hub_download(self.hub_id, WEIGHTS_FILE))
        except Exception as error:  # The hub's client lets its HTTP library's own errors through.
            raise InputError(f"{advice} ({type(error).__name__})") from error

    @property
    def has_neck(self) -> bool:
        return NECK_OUTPUT in self.layers

    @cached_property
    def fingerprint(self) -> str:
        """Equal for backbones that give the same features."""
        return hashlib.sha256(b"".join(self.layers[name].weights.tobytes() for name in sorted(self.layers))).hexdigest()

    def build(self, graph: Graph, windows: str, last_stride: int) -> dict[int, str]:
        """Add the network to `graph`, and return its float NHWC maps by stride. It takes `stem_windows`.

        A backbone that has a neck gives only that one's map.
        """
        one = np.array(1, np.float32)

        def convolve(source: _Tensor, name: str, stride: int, relu: bool) -> _Tensor:
            layer, zero = self.layers[name], np.array(0 if relu else 128, np.uint8)  # Saturating at 0 is the ReLU.
            weights, stride = (stem_weights(layer.weights), 1) if name == "stem" else (layer.weights, stride)
            scaled = weights, layer.gain, np.zeros(len(layer.gain), np.int8)
            operands = source.name, one, source.zero, *scaled, one, zero, layer.bias
            result = graph.add("QLinearConv", *operands, **geometry(weights, stride))
            return _Tensor(result, steps_of(self.statistics, name, relu).astype(np.float32), zero)

        def add(first: _Tensor, second: _Tensor, block: str) -> _Tensor:
            steps = steps_of(self.statistics, block, False).astype(np.float32)
            terms = (part for term in (first, second) for part in (term.name, np.array(term.steps[0]), term.zero))
            result = graph.add("QLinearAdd", *terms, np.array(steps[0]), first.zero, domain="com.microsoft")
            return _Tensor(result, steps, first.zero)

        def join(fine: _Tensor, coarse: _Tensor) -> _Tensor:
            return fine._replace(name=joined(graph, fine.name, coarse.name))

        pixels = _Tensor(graph.add("Transpose", windows, perm=[0, 3, 1, 2]), one, np.array(GREY, np.uint8))
        maps, unit = walk(pixels, self.layers, convolve, add, last_stride), np.array(UNIT, np.float32)
        if self.has_neck:
            maps = {min(NECK): walk_neck(maps, convolve, join)}
        return {
            stride: graph.add("DequantizeLinear", graph.add("Transpose", name, perm=[0, 2, 3, 1]), unit, zero)
            for stride, (name, _, zero) in maps.items()
        }


class _Tensor(NamedTuple):
    """Its value is `steps` times its bytes less `zero`."""

    name: str
    steps: Array
    zero: Array


MOBILENET = Backbone(
    hub_id="timm/mobilenetv4_conv_small.e2400_r224_in1k",
    sha256="7a7102ec18f62bbfb555b6fe829bbb5af749516b84174926c29ffdfdfc03aec4",
    statistics={},
    layers={},
)
