"""The small networks that a model learns on top of frozen features."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from ism_perception.core.arrays import Array
from ism_perception.errors import InputError
from ism_perception.jit.kernels import expect
from ism_perception.nn.graph import Graph, Network


@dataclass(frozen=True, eq=False)
class MLP:
    """Affine layers, (inputs, outputs) each, with a ReLU between one and the next."""

    weights: tuple[Array, ...]
    biases: tuple[Array, ...]

    def __post_init__(self) -> None:
        if not self.weights or len(self.weights) != len(self.biases):
            raise InputError("expected an MLP with a bias for each layer")
        width = None
        for weights, bias in zip(self.weights, self.biases, strict=True):
            expect(weights, np.float32, (width, None), "an MLP's weights")
            width = weights.shape[1]
            expect(bias, np.float32, (width,), "an MLP's biases")

    @property
    def inputs(self) -> int:
        return self.weights[0].shape[0]

    @property
    def outputs(self) -> int:
        return self.weights[-1].shape[1]

    def check(self, *, inputs: int | None = None, outputs: int | None = None) -> None:
        """Refuse an MLP that does not fit its place in a model."""
        if inputs not in (None, self.inputs) or outputs not in (None, self.outputs):
            raise InputError(f"expected an MLP from {inputs} to {outputs}, got {self.inputs} to {self.outputs}")

    def __call__(self, rows: Array) -> Array:
        """(N, outputs) for float32 (N, inputs)."""
        return self._network(rows)[0]

    def followed_by(self, weights: Array, bias: Array) -> "MLP":
        """The MLP whose outputs are an affine function of this one's."""
        last = (self.weights[-1] @ weights).astype(np.float32), (self.biases[-1] @ weights + bias).astype(np.float32)
        return MLP((*self.weights[:-1], last[0]), (*self.biases[:-1], last[1]))

    def over_rows(self, graph: Graph, rows: str, offset: str | None = None) -> str:
        """Apply it to each row of a matrix, adding `offset` to the first layer's result."""
        return self.after_first(graph, graph.add("Gemm", rows, self.weights[0], offset or self.biases[0]))

    def after_first(self, graph: Graph, rows: str) -> str:
        """Apply the layers that follow the first to its result."""
        for weights, bias in zip(self.weights[1:], self.biases[1:], strict=True):
            rows = graph.add("Gemm", graph.add("Relu", rows), weights, bias)
        return rows

    @cached_property
    def _network(self) -> Network:
        graph = Graph()
        return graph.compile([self.over_rows(graph, graph.input(None, self.inputs))])
