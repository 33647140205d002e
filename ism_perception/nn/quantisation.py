"""Turns the backbone into 8-bit integers, which run twice as fast.

Each channel has a step of its own, folded into the weights around it. Weights that share a sum have 7 bits, so that
processors without a wide multiply-add cannot saturate, and all processors give the same result.
"""

from collections import defaultdict
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import partial

import cv2
import numpy as np

from ism_perception.core.arrays import Array
from ism_perception.nn.graph import Graph
from ism_perception.nn.mobilenet import GREY, geometry, walk
from ism_perception.nn.neck import NECK_OUTPUT, joined, walk_neck

Layers = dict[str, tuple[Array, Array]]

_HEADROOM = 1.1
_MIN_RANGE = 0.6  # of a layer's median: a channel that hardly woke on the measured images may wake on others


@dataclass(frozen=True, kw_only=True, eq=False)
class Statistics:
    """For each channel of one tensor in the network, its greatest magnitude and its mean."""

    greatest: Array
    mean: Array


@dataclass(frozen=True, kw_only=True, eq=False)
class IntegerLayer:
    weights: Array
    """(outputs, inputs, k, k) int8."""
    bias: Array
    """(outputs,) int32."""
    gain: Array
    """(outputs,) float32 from a sum to the output's units."""


def floating_point(layers: Layers) -> Callable[[Array], dict[str, Array]]:
    """The network as trained: from a BGR image to the (channels, h, w) output of each layer and block."""
    graph = Graph()
    tensors: dict[str, str] = {}

    def convolve(tensor: str, layer: str, stride: int, relu: bool) -> str:
        weights, bias = (array.astype(np.float32) for array in layers[layer])
        tensor = graph.add("Conv", tensor, weights, bias, **geometry(weights, stride))
        return tensors.setdefault(layer, graph.add("Relu", tensor) if relu else tensor)

    def add(first: str, second: str, block: str) -> str:
        return tensors.setdefault(block, graph.add("Add", first, second))

    maps = walk(graph.input(1, 4, None, None), layers, convolve, add)
    if NECK_OUTPUT in layers:
        walk_neck(maps, convolve, partial(joined, graph))
    network = graph.compile(list(tensors.values()))

    def run(image: Array) -> dict[str, Array]:
        pixels = cv2.cvtColor(image, cv2.COLOR_BGR2BGRA).transpose(2, 0, 1).astype(np.float32, order="C") - GREY
        return {name: output[0] for name, output in zip(tensors, network(pixels[None]), strict=True)}

    return run


def measure(layers: Layers, images: Iterable[Array]) -> dict[str, Statistics]:
    """Statistics on BGR images. They are rounded coarsely, so that every machine arrives at the same ones."""
    run = floating_point(layers)
    greatest: dict[str, Array] = {}
    means: dict[str, list[Array]] = defaultdict(list)
    for image in images:
        for name, output in run(image).items():
            greatest[name] = np.maximum(greatest.get(name, 0), abs(output).max((1, 2)))
            means[name].append(output.mean((1, 2)))
    statistics = {}
    for name, top in greatest.items():
        top = 2 ** (np.round(8 * np.log2(np.maximum(top, _MIN_RANGE * np.median(top[top > 0])))) / 8)
        mean = np.round(64 * np.mean(means[name], axis=0) / top) * top / 64
        statistics[name] = Statistics(greatest=top.astype(np.float16), mean=mean.astype(np.float16))
    return statistics


def steps_of(statistics: dict[str, Statistics], name: str, relu: bool) -> Array:
    """The value of one unit in each channel of a tensor. Tensors that are added differ only by a factor."""
    greatest = statistics[name].greatest.astype(float)
    stage = name[: len("blocks.0.")]
    sums = [
        measured.greatest
        for key, measured in statistics.items()
        if key.startswith(stage) and f"{key}.pw_proj" in statistics
    ]
    if name.endswith("pw_proj") or f"{name}.pw_proj" in statistics:
        profile = np.prod(np.array(sums, float), axis=0) ** (0.5 / len(sums))
        greatest = profile * (greatest / profile).max()
    return greatest * _HEADROOM / (255 if relu else 127)


def quantise(layers: Layers, statistics: dict[str, Statistics]) -> dict[str, IntegerLayer]:
    result = {}

    def convolve(source: tuple[Array, Array], layer: str, stride: int, relu: bool) -> tuple[Array, Array]:
        (steps_in, mean), steps, (weights, bias) = source, steps_of(statistics, layer, relu), layers[layer]
        depthwise = weights.shape[1] == 1
        axis = (-1, 1, 1, 1) if depthwise else (1, -1, 1, 1)
        weights = weights * steps_in.reshape(axis) / steps[:, None, None, None]
        gain = np.maximum(abs(weights).max((1, 2, 3)) / (126 if depthwise else 63), 1e-6)
        weights = weights / gain[:, None, None, None]
        whole = _round_kernels(weights)
        bias = bias / steps / gain - ((whole - weights) * (mean / steps_in).reshape(axis)).sum((1, 2, 3))
        result[layer] = IntegerLayer(
            weights=whole.astype(np.int8),
            bias=bias.round().clip(-(2**30), 2**30).astype(np.int32),
            gain=gain.astype(np.float32),
        )
        return steps, statistics[layer].mean

    def add(first: object, second: object, block: str) -> tuple[Array, Array]:
        return steps_of(statistics, block, False), statistics[block].mean

    def join(fine: tuple[Array, Array], coarse: tuple[Array, Array]) -> tuple[Array, Array]:
        return np.r_[fine[0], coarse[0]], np.r_[fine[1], coarse[1]]

    maps = walk((np.ones(4), np.zeros(4)), layers, convolve, add)
    if NECK_OUTPUT in layers:
        walk_neck(maps, convolve, join)
    return result


def _round_kernels(weights: Array) -> Array:
    """Round so that each k x k kernel keeps its sum: neighbouring pixels are alike, so that is what matters most."""
    kernels = weights.reshape(-1, weights.shape[2] * weights.shape[3])
    whole = kernels.round()
    owed = (kernels - whole).sum(1, keepdims=True).round()
    rank = np.argsort(np.argsort((whole - kernels) * np.sign(owed), axis=1, kind="stable"), axis=1)
    return (whole + np.sign(owed) * (rank < abs(owed))).reshape(weights.shape)
