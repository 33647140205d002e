"""The frozen ImageNet network: where its weights come from, and its graph."""

import hashlib
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from ism_perception.arrays import Array
from ism_perception.errors import InputError
from ism_perception.features.graph import Graph

WEIGHTS_FILE = "model.safetensors"
WIDTHS = {4: 32, 8: 64, 16: 96, 32: 960}
"""Channels of the feature map at each stride."""

_BATCH_NORM_EPSILON = 1e-5


@dataclass(frozen=True, kw_only=True, eq=False)
class Backbone:
    """timm's MobileNetV4-Conv-Small. `weights` has batch normalisation folded in, and is empty until fetched."""

    hub_id: str
    sha256: str
    weights: dict[str, Array]

    def fetched(self, folder: Path | None = None, *, download: bool = True) -> "Backbone":
        """This backbone with its weights: its own, else from `folder`, else from the hub's cache or the hub."""
        if self.weights:
            return self
        from safetensors.numpy import load

        path = Path(folder) / WEIGHTS_FILE if folder else self._from_hub(download)
        if not path.is_file():
            raise InputError(f"{path}: no such file; copy it from https://huggingface.co/{self.hub_id}")
        content = path.read_bytes()
        if (digest := hashlib.sha256(content).hexdigest()) != self.sha256:
            raise InputError(f"{path}: expected {self.hub_id} with SHA-256 {self.sha256}, got {digest}; fetch it again")
        return replace(self, weights=_fold(load(content)))

    def _from_hub(self, download: bool) -> Path:
        from huggingface_hub import hf_hub_download, try_to_load_from_cache

        if (self.hub_id, self.sha256) != (MOBILENET.hub_id, MOBILENET.sha256):  # A model file may not pick a download.
            raise InputError(f"expected a model that carries its backbone or names {MOBILENET.hub_id}")
        if isinstance(cached := try_to_load_from_cache(self.hub_id, WEIGHTS_FILE), str):
            return Path(cached)
        advice = (
            f"the backbone {self.hub_id} is not on this machine; run `ism prepare` with a network, or copy "
            f"{WEIGHTS_FILE} from https://huggingface.co/{self.hub_id} into a folder and name that as the backbone"
        )
        if not download:
            raise InputError(advice)
        try:
            return Path(hf_hub_download(self.hub_id, WEIGHTS_FILE))
        except Exception as error:  # The hub's client lets its HTTP library's own errors through.
            raise InputError(f"{advice} ({type(error).__name__})") from error

    def build(self, graph: Graph, image: str, last_stride: int) -> dict[int, str]:
        """Add the network to `graph`, and return its NCHW feature maps by stride. `image` is normalised RGB."""

        def convolve(tensor: str, layer: str, stride: int = 1, *, relu: bool = True) -> str:
            weights = self.weights[f"{layer}.weight"]
            groups = len(weights) if weights.shape[1] == 1 else 1
            geometry = {"strides": [stride] * 2, "pads": [weights.shape[2] // 2] * 4, "group": groups}
            tensor = graph.add("Conv", tensor, weights, self.weights[f"{layer}.bias"], **geometry)
            return graph.add("Relu", tensor) if relu else tensor

        def bottleneck(tensor: str, block: str, stride: int) -> str:
            skip = tensor
            if f"{block}.dw_start.weight" in self.weights:
                tensor = convolve(tensor, f"{block}.dw_start", relu=False)
            tensor = convolve(tensor, f"{block}.pw_exp")
            if f"{block}.dw_mid.weight" in self.weights:
                tensor = convolve(tensor, f"{block}.dw_mid", stride)
            tensor = convolve(tensor, f"{block}.pw_proj", relu=False)
            return graph.add("Add", tensor, skip) if stride == 1 else tensor

        maps, tensor = {}, convolve(image, "stem", 2)
        for stage, stride in enumerate(stride for stride in WIDTHS if stride <= last_stride):
            if stage < 2:
                tensor = convolve(convolve(tensor, f"blocks.{stage}.0", 2), f"blocks.{stage}.1")
            else:
                for block in range(6):
                    tensor = bottleneck(tensor, f"blocks.{stage}.{block}", 1 if block else 2)
            maps[stride] = convolve(tensor, "blocks.4.0") if stride == 32 else tensor
        return maps


MOBILENET = Backbone(
    hub_id="timm/mobilenetv4_conv_small.e2400_r224_in1k",
    sha256="7a7102ec18f62bbfb555b6fe829bbb5af749516b84174926c29ffdfdfc03aec4",
    weights={},
)


def _fold(state: dict[str, Array]) -> dict[str, Array]:
    """Merge each convolution of timm's state dictionary with the batch normalisation after it."""
    layers = {"stem": ("conv_stem", "bn1")}
    for layer in sorted(name.removesuffix(".conv.weight") for name in state if name.endswith(".conv.weight")):
        layers[layer] = f"{layer}.conv", f"{layer}.bn" if f"{layer}.bn.weight" in state else f"{layer}.bn1"
    folded = {}
    for layer, (convolution, norm) in layers.items():
        gain = state[f"{norm}.weight"] / np.sqrt(state[f"{norm}.running_var"] + np.float32(_BATCH_NORM_EPSILON))
        folded[f"{layer}.weight"] = state[f"{convolution}.weight"] * gain[:, None, None, None]
        folded[f"{layer}.bias"] = state[f"{norm}.bias"] - state[f"{norm}.running_mean"] * gain
    return folded
