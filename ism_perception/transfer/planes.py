"""A place's labels, of all discrete channels, as one short vector of *planes*.

Arrays of planes are padded to a multiple of SIMD, so that kernels take a place at a time. Spare planes mean nothing.
"""

from functools import cache

import numpy as np

from ism_perception.core.arrays import Array
from ism_perception.jit.kernels import kernel
from ism_perception.jit.simd import filled, load, padded, round_up, store
from ism_perception.nn.graph import Graph
from ism_perception.nn.mlp import MLP

SIMD_WIDTH = 8


def odds_of(graph: Graph, network: MLP, planes: int, *inputs: str) -> str:
    """Add to `graph` a network that answers with the logits of `planes` at some places. Returns their padded odds."""
    weights, bias = (
        padded(last.reshape(*last.shape[:-1], -1, planes), SIMD_WIDTH).reshape(*last.shape[:-1], -1)
        for last in (network.weights[-1], network.biases[-1])
    )
    logits = MLP((*network.weights[:-1], weights), (*network.biases[:-1], bias)).over_rows(graph, *inputs)
    return graph.add("Exp", graph.add("Clip", logits, *(np.array(limit, np.float32) for limit in (-30, 30))))


def normalised(odds: Array, bounds: tuple[int, ...]) -> Array:
    """Probabilities from (h, w, padded planes) positive odds. A channel has the planes from one bound to the next."""
    return _normalised(odds, _siblings(bounds))


@cache
def _siblings(bounds: tuple[int, ...]) -> Array:
    """(planes, planes) float32, 1 for two planes of one channel."""
    channels = np.searchsorted(bounds, np.arange(round_up(bounds[-1], SIMD_WIDTH)), "right")
    return (channels[:, None] == channels).astype(np.float32)


@kernel
def _normalised(odds: Array, siblings: Array) -> Array:
    planes, flat, result = len(siblings), odds.reshape(-1), np.empty_like(odds)
    for start in range(0, planes, SIMD_WIDTH):
        for place in range(0, len(flat) - planes + 1, planes):
            totals = filled(np.float32(0), SIMD_WIDTH)
            for block in range(0, planes, SIMD_WIDTH):
                for k in range(SIMD_WIDTH):
                    totals += flat[np.uint64(place + block + k)] * load(
                        siblings, (block + k) * planes + start, SIMD_WIDTH
                    )
            store(result, place + start, load(flat, place + start, SIMD_WIDTH) / totals)
    return result
