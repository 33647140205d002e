"""The layout of a neck: it brings the backbone's coarse maps back to stride 8, as a feature pyramid network does."""

from collections.abc import Callable
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

if TYPE_CHECKING:
    from ism_perception.nn.graph import Graph


class NeckLayer(NamedTuple):
    width: int
    kernel: int
    """A layer with a kernel above 1 is depthwise."""
    relu: bool = True


NECK = {
    32: (NeckLayer(96, 1, relu=False),),  # The map that it is joined to is signed too.
    16: (NeckLayer(192, 1), NeckLayer(192, 5), NeckLayer(96, 1)),
    8: (NeckLayer(96, 1), NeckLayer(96, 5), NeckLayer(96, 1), NeckLayer(96, 3), NeckLayer(64, 1)),
}
"""The layers at each stride, which are named ``neck.STRIDE.INDEX``."""
NECK_OUTPUT = "neck.8.4"


def walk_neck[Tensor](
    maps: dict[int, Tensor],
    convolve: Callable[[Tensor, str, int, bool], Tensor],
    join: Callable[[Tensor, Tensor], Tensor],
) -> Tensor:
    """The map at stride 8. `join(fine, coarse)` doubles the size of `coarse`, and puts its channels after `fine`'s."""
    tensor = maps[32]
    for stride, layers in NECK.items():
        tensor = tensor if stride == 32 else join(maps[stride], tensor)
        for index, layer in enumerate(layers):
            tensor = convolve(tensor, f"neck.{stride}.{index}", 1, layer.relu)
    return tensor


def joined(graph: "Graph", fine: str, coarse: str) -> str:
    """`walk_neck`'s `join` for a graph's NCHW tensors."""
    scales = np.array([1, 1, 2, 2], np.float32)
    doubled = graph.add("Resize", coarse, "", scales, coordinate_transformation_mode="asymmetric", nearest_mode="floor")
    return graph.add("Concat", fine, doubled, axis=1)
