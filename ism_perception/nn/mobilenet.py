"""The layout of timm's MobileNetV4-Conv-Small, and its weights with batch normalisation folded in."""

from collections.abc import Callable, Container

import numpy as np

from ism_perception.core.arrays import Array

WIDTHS = {4: 32, 8: 64, 16: 96, 32: 960}
"""Channels of the feature map at each stride."""
GREY = 114
"""The network takes BGR pixels less this, which is also what lies beyond an image."""

_MEAN, _DEVIATION = np.array([0.485, 0.456, 0.406]), np.array([0.229, 0.224, 0.225])
_BATCH_NORM_EPSILON = 1e-5


def walk[Tensor](
    image: Tensor,
    layers: Container[str],
    convolve: Callable[[Tensor, str, int, bool], Tensor],
    add: Callable[[Tensor, Tensor, str], Tensor],
    last_stride: int = 32,
) -> dict[int, Tensor]:
    """Feature maps by stride, in the arithmetic of `convolve(tensor, layer, stride, relu)` and `add(a, b, block)`."""
    maps, tensor = {}, convolve(image, "stem", 2, True)
    for stage, stride in enumerate(stride for stride in WIDTHS if stride <= last_stride):
        for index in range(2 if stage < 2 else 6):
            block, step, skip = f"blocks.{stage}.{index}", 1 if index else 2, tensor
            if stage < 2:
                tensor = convolve(tensor, block, step, True)
                continue
            for part, relu in (("dw_start", False), ("pw_exp", True), ("dw_mid", True), ("pw_proj", False)):
                if f"{block}.{part}" in layers:
                    tensor = convolve(tensor, f"{block}.{part}", step if part == "dw_mid" else 1, relu)
            tensor = add(skip, tensor, block) if index else tensor
        maps[stride] = convolve(tensor, "blocks.4.0", 1, True) if stride == 32 else tensor
    return maps


def geometry(weights: Array, stride: int) -> dict[str, object]:
    """The attributes of an ONNX convolution with these (outputs, inputs, k, k) weights."""
    groups = len(weights) if weights.shape[1] == 1 else 1
    return {"strides": [stride] * 2, "pads": [weights.shape[2] // 2] * 4, "group": groups}


def fold(state: dict[str, Array]) -> dict[str, tuple[Array, Array]]:
    """Each layer's float64 weights and bias, from timm's state dictionary. The first takes BGR and a spare plane."""
    names = {"stem": ("conv_stem", "bn1")}
    for layer in sorted(name.removesuffix(".conv.weight") for name in state if name.endswith(".conv.weight")):
        names[layer] = f"{layer}.conv", f"{layer}.bn" if f"{layer}.bn.weight" in state else f"{layer}.bn1"
    layers = {}
    for layer, (convolution, norm) in names.items():
        gain = state[f"{norm}.weight"] / np.sqrt(state[f"{norm}.running_var"].astype(float) + _BATCH_NORM_EPSILON)
        bias = state[f"{norm}.bias"] - state[f"{norm}.running_mean"] * gain
        layers[layer] = state[f"{convolution}.weight"] * gain[:, None, None, None], bias
    weights, bias = layers["stem"]
    bias = bias + (weights.sum((2, 3)) * (GREY / 255 - _MEAN) / _DEVIATION).sum(1)
    weights = (weights / (255 * _DEVIATION[:, None, None]))[:, ::-1]
    return layers | {"stem": (np.pad(weights, ((0, 0), (0, 1), (0, 0), (0, 0))), bias)}
