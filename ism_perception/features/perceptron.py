"""The small networks that a model learns on top of frozen features."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from ism_perception.arrays import Array
from ism_perception.errors import InputError
from ism_perception.features.graph import Graph, Network
from ism_perception.kernels import expect


@dataclass(frozen=True, eq=False)
class Perceptron:
    """Affine layers, (inputs, outputs) each, with a ReLU between one and the next."""

    weights: tuple[Array, ...]
    biases: tuple[Array, ...]

    def __post_init__(self) -> None:
        if not self.weights or len(self.weights) != len(self.biases):
            raise InputError("expected a perceptron with a bias for each layer")
        width = None
        for weights, bias in zip(self.weights, self.biases, strict=True):
            expect(weights, np.float32, (width, None), "a perceptron's weights")
            width = weights.shape[1]
            expect(bias, np.float32, (width,), "a perceptron's biases")

    @property
    def inputs(self) -> int:
        return self.weights[0].shape[0]

    @property
    def outputs(self) -> int:
        return self.weights[-1].shape[1]

    def check(self, *, inputs: int | None = None, outputs: int | None = None) -> None:
        """Refuse a perceptron that does not fit its place in a model."""
        if inputs not in (None, self.inputs) or outputs not in (None, self.outputs):
            raise InputError(f"expected a perceptron from {inputs} to {outputs}, got {self.inputs} to {self.outputs}")

    def __call__(self, rows: Array) -> Array:
        """(N, outputs) for float32 (N, inputs)."""
        return self._network(rows)[0]

    def followed_by(self, weights: Array, bias: Array) -> "Perceptron":
        """The perceptron whose outputs are an affine function of this one's."""
        last = (self.weights[-1] @ weights).astype(np.float32), (self.biases[-1] @ weights + bias).astype(np.float32)
        return Perceptron((*self.weights[:-1], last[0]), (*self.biases[:-1], last[1]))

    def over_maps(
        self, graph: Graph, maps: dict[int, str], widths: dict[int, int], stride: int, fixed: Array | None
    ) -> str:
        """Apply it at each cell at `stride`, to the column of the NHWC maps in `widths`. Returns NHWC.

        `fixed` holds (H, W, N) further inputs that are the same for every image.
        The first layer is linear, so each map passes through its share of it before being enlarged.
        """
        self.check(inputs=sum(widths.values()) + (0 if fixed is None else fixed.shape[2]))
        *shares, rest = np.split(self.weights[0], np.cumsum(list(widths.values())))
        if fixed is not None:  # ONNX Runtime's quick convolutions want channels in sixteens.
            spare = -fixed.shape[2] % 16
            maps = maps | {
                stride: graph.add("Concat", maps[stride], np.pad(fixed, [(0, 0), (0, 0), (0, spare)])[None], axis=3)
            }
            shares[0] = np.pad(np.vstack([shares[0], rest]), [(0, spare), (0, 0)])

        def pointwise(tensor: str, weights: Array, *bias: Array) -> str:
            return graph.add("Conv", tensor, np.ascontiguousarray(weights.T)[:, :, None, None], *bias)

        tensor = ""
        for coarse, share in reversed(list(zip(widths, shares, strict=True))):
            planes = graph.add("Transpose", maps[coarse], perm=[0, 3, 1, 2])
            term = pointwise(planes, share) if tensor else pointwise(planes, share, self.biases[0])
            if coarse > stride:
                factors = np.array([1, 1, coarse / stride, coarse / stride], np.float32)
                term = graph.add("Resize", term, "", factors, mode="linear")
            tensor = graph.add("Add", term, tensor) if tensor else term
        for weights, bias in zip(self.weights[1:], self.biases[1:], strict=True):
            tensor = pointwise(graph.add("Relu", tensor), weights, bias)
        return graph.add("Transpose", tensor, perm=[0, 2, 3, 1])

    def over_rows(self, graph: Graph, rows: str, offset: str | None = None) -> str:
        """Apply it to each row of a matrix, adding `offset` to the first layer's result."""
        rows = graph.add("Gemm", rows, self.weights[0], offset or self.biases[0])
        for weights, bias in zip(self.weights[1:], self.biases[1:], strict=True):
            rows = graph.add("Gemm", graph.add("Relu", rows), weights, bias)
        return rows

    @cached_property
    def _network(self) -> Network:
        graph = Graph()
        return graph.compile([self.over_rows(graph, graph.input(None, self.inputs))])
