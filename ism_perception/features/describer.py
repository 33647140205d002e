"""One pass of an extractor, with the MLPs that a model applies to each of its cells."""

from collections.abc import Iterator, Sequence

import numpy as np

from ism_perception.core.arrays import Array
from ism_perception.features.extractors import ALIGNMENT, Extractor, LearnedFeatures, column_widths, places
from ism_perception.features.sampling import add_enlarged
from ism_perception.nn.graph import Graph
from ism_perception.nn.mlp import MLP

_BATCH_PIXELS = 80_000  # The maps of many more would not stay in the processor's cache.


class Describer:
    """From a BGR image to (H, W, D) maps: the outputs of each (MLP, stride) in `heads`, then raw `strides`.

    If all images have one (width, height) `size`, the heads are also told each cell's `places`.
    """

    def __init__(
        self,
        extractor: Extractor,
        *,
        heads: Sequence[tuple[MLP, int]] = (),
        strides: Sequence[int] = (),
        size: tuple[int, int] | None = None,
        threads: int = 1,
    ) -> None:
        graph = Graph()
        maps = extractor.build(graph, max([ALIGNMENT, *strides]))
        integers = isinstance(extractor, LearnedFeatures) and size is None
        self._heads = [
            _Head(graph, maps, head, column_widths(extractor, stride), size and places(size, stride), threads, integers)
            for head, stride in heads
        ]
        outputs = [term for head in self._heads for term in head.terms] + [maps[k] for k in strides]
        self._extractor, self._network = extractor, graph.compile(outputs, threads)

    def __call__(self, image: Array) -> list[Array]:
        return self.many([image])[0]

    def many(self, images: Sequence[Array]) -> list[list[Array]]:
        """The maps of each of some images of one size. Small ones are described sooner together than one by one."""
        found: list[list[Array]] = []
        while rest := images[len(found) :]:
            batch = rest[: 1 + _BATCH_PIXELS // rest[0][..., 0].size]
            for outputs in map(iter, zip(*self._network(*self._extractor.inputs(batch)), strict=True)):
                found.append([*(head(outputs) for head in self._heads), *outputs])
        return found


class _Head:
    """An MLP over each cell's column of the maps in `widths`, and over (H, W, N) `fixed` further inputs.

    The first layer is linear, so each map passes through its share of it, a *term*, before it is enlarged.
    """

    def __init__(
        self,
        graph: Graph,
        maps: dict[int, str],
        mlp: MLP,
        widths: dict[int, int],
        fixed: Array | None,
        threads: int,
        integers: bool,
    ) -> None:
        mlp.check(inputs=sum(widths.values()) + (0 if fixed is None else fixed.shape[2]))
        *shares, last = np.split(mlp.weights[0], np.cumsum(list(widths.values())))
        self.terms = [
            graph.add("MatMul", maps[stride], _in_integers(graph, share) if integers else share)
            for stride, share in zip(widths, shares, strict=True)
        ]
        self.terms[-1] = graph.add("Add", self.terms[-1], mlp.biases[0])
        if fixed is not None:
            self.terms[0] = graph.add("Add", self.terms[0], np.einsum("hwn,no->hwo", fixed, last))
        self._rest = None
        if len(mlp.weights) > 1:
            rest = Graph()
            self._rest = rest.compile([mlp.after_first(rest, rest.input(None, last.shape[1]))], threads)

    def __call__(self, outputs: Iterator[Array]) -> Array:
        """The (H, W, D) answer, from the next of the graph's `outputs`, which are its terms."""
        cells = next(outputs)
        for _ in self.terms[1:]:
            add_enlarged(cells, next(outputs))
        rows, columns, depth = cells.shape
        return cells if self._rest is None else self._rest(cells.reshape(-1, depth))[0].reshape(rows, columns, -1)


def _in_integers(graph: Graph, weights: Array) -> str:
    """Weights of 7 bits. ONNX Runtime then multiplies the backbone's integers as they are, in a third of the time."""
    steps = np.maximum(abs(weights).max(0), np.float32(1e-9)) / np.float32(63)
    return graph.add(
        "DequantizeLinear", np.round(weights / steps).astype(np.int8), steps, np.zeros(len(steps), np.int8), axis=1
    )
