"""A depthwise convolution whose gradient is quick on small maps, where torch's takes most of a training step."""

from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from ism_perception.core.arrays import Array
from ism_perception.jit.kernels import kernel
from ism_perception.jit.simd import load, store

_WIDTH = 32  # divides every layer's channels


class Depthwise(torch.autograd.Function):
    @staticmethod
    def forward(context: Any, maps: Tensor, weight: Tensor, stride: int) -> Tensor:
        context.save_for_backward(maps, weight)
        context.stride = stride
        return functional.conv2d(maps, weight.to(maps.dtype), None, stride, weight.shape[2] // 2, groups=len(weight))

    @staticmethod
    def backward(context: Any, slopes: Tensor) -> tuple[Tensor, Tensor, None]:
        maps, weight = context.saved_tensors
        arrays = (each.detach().permute(0, 2, 3, 1).float().contiguous().numpy() for each in (maps, slopes))
        to_maps, to_taps = _gradients(
            *arrays, weight.detach()[:, 0].permute(1, 2, 0).contiguous().numpy(), context.stride
        )
        return (
            torch.from_numpy(to_maps).to(maps.dtype).permute(0, 3, 1, 2),
            torch.from_numpy(to_taps).permute(2, 0, 1)[:, None],
            None,
        )


@kernel
def _gradients(maps: Array, slopes: Array, taps: Array, stride: int) -> tuple[Array, Array]:
    """For NHWC `maps` and (k, k, C) `taps`."""
    to_maps, to_taps, reach = np.zeros_like(maps), np.zeros_like(taps), len(taps) // 2
    (count, rows, columns, depth), (_, height, width, _) = slopes.shape, maps.shape
    for n, row, column in np.ndindex(count, rows, columns):
        at = ((n * rows + row) * columns + column) * depth
        for y in range(max(row * stride - reach, 0), min(row * stride + reach + 1, height)):
            for x in range(max(column * stride - reach, 0), min(column * stride + reach + 1, width)):
                place = ((n * height + y) * width + x) * depth
                tap = ((y - row * stride + reach) * len(taps) + x - column * stride + reach) * depth
                for k in range(0, depth, _WIDTH):
                    slope = load(slopes, at + k, _WIDTH)
                    store(to_maps, place + k, load(to_maps, place + k, _WIDTH) + slope * load(taps, tap + k, _WIDTH))
                    store(to_taps, tap + k, load(to_taps, tap + k, _WIDTH) + slope * load(maps, place + k, _WIDTH))
    return to_maps, to_taps
