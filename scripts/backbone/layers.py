"""The backbone's last stage in torch, for tuning it on a CPU from the maps before it."""

import torch
from torch import Tensor, nn
from torch.nn import functional

from ism_perception.core.arrays import Array
from ism_perception.nn.backbone import UNIT, Backbone
from ism_perception.nn.quantisation import steps_of
from scripts.backbone.depthwise import Depthwise


def pointwise(maps: Tensor, weight: Tensor, bias: Tensor | None = None) -> Tensor:
    """A 1x1 convolution of channels-last maps, in half the time of torch's."""
    return functional.linear(maps.permute(0, 2, 3, 1), weight.flatten(1), bias).permute(0, 3, 1, 2)


class Layer(nn.Module):
    """A convolution with its batch normalisation, from timm's state dictionary. That may lack the latter."""

    def __init__(self, state: dict[str, Array], name: str, stride: int, relu: bool) -> None:
        super().__init__()
        self.name, self.stride, self.relu = name, stride, relu
        self.norm_name = f"{name}.bn1" if f"{name}.bn1.weight" in state else f"{name}.bn"
        self.weight = nn.Parameter(torch.tensor(state[f"{name}.conv.weight"], dtype=torch.float32))
        self.norm = nn.BatchNorm2d(len(self.weight), momentum=0.02)
        stored = {key: state.get(f"{self.norm_name}.{key}", fresh) for key, fresh in self.norm.state_dict().items()}
        self.norm.load_state_dict({key: torch.as_tensor(value) for key, value in stored.items()})

    @property
    def is_depthwise(self) -> bool:
        return self.weight.shape[1] == 1

    def forward(self, maps: Tensor) -> Tensor:
        maps = Depthwise.apply(maps, self.weight, self.stride) if self.is_depthwise else pointwise(maps, self.weight)
        maps = self.norm(maps)
        return maps.relu_() if self.relu else maps

    def exported(self) -> dict[str, Array]:
        norm = {f"{self.norm_name}.{key}": value.numpy() for key, value in self.norm.state_dict().items() if value.ndim}
        return norm | {f"{self.name}.conv.weight": self.weight.detach().half().contiguous().numpy()}


class LastStage(nn.Module):
    """From the map at stride 16 to that at stride 32."""

    def __init__(self, state: dict[str, Array]) -> None:
        super().__init__()
        parts = ("dw_start", False), ("pw_exp", True), ("dw_mid", True), ("pw_proj", False)
        self.blocks = nn.ModuleList(
            nn.Sequential(
                *(
                    Layer(state, name, 2 if (index, part) == (0, "dw_mid") else 1, relu)
                    for part, relu in parts
                    if f"{(name := f'blocks.3.{index}.{part}')}.conv.weight" in state
                )
            )
            for index in range(6)
        )
        self.last = Layer(state, "blocks.4.0", 1, True)

    def forward(self, maps: Tensor) -> Tensor:
        maps = self.blocks[0](maps)
        for block in self.blocks[1:]:
            maps = maps + block(maps)
        return self.last(maps)


def layers_of(network: nn.Module) -> list[Layer]:
    return [layer for layer in network.modules() if isinstance(layer, Layer)]


def weights_of(network: nn.Module) -> dict[str, Array]:
    """The entries of timm's state dictionary for a network's layers."""
    return {key: value for layer in layers_of(network) for key, value in layer.exported().items()}


def unit(backbone: Backbone, stride: int) -> Tensor:
    """For each channel of a map, the trained network's value for a 1 in the 8-bit backbone's."""
    name, relu = {8: ("blocks.1.1", True), 16: ("blocks.2.5", False), 32: ("blocks.4.0", True)}[stride]
    return torch.tensor(steps_of(backbone.statistics, name, relu) / UNIT).float()
