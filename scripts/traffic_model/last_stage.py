"""Tunes the backbone's last stage, which only the second verifier reads, together with that verifier. Needs torch."""

import math

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional
from tqdm import trange

from ism_perception.core.arrays import Array
from ism_perception.features.sampling import pool
from ism_perception.nn.backbone import UNIT, Backbone
from ism_perception.nn.fitting import log_odds_of
from ism_perception.nn.mlp import MLP
from ism_perception.nn.quantisation import steps_of
from scripts.traffic_model.crops import Crops
from scripts.traffic_model.depthwise import Depthwise

BATCH, HIDDEN = 128, 128
KEEP = 2.0
"""The weight of staying like the untuned features, on which users' own classes and the background bank rely."""


class Layer(nn.Module):
    """A convolution with its batch normalisation, from timm's state dictionary."""

    def __init__(self, state: dict[str, Array], name: str, stride: int, relu: bool) -> None:
        super().__init__()
        self.name, self.stride, self.relu = name, stride, relu
        self.norm_name = f"{name}.bn" if f"{name}.bn.weight" in state else f"{name}.bn1"
        self.weight = nn.Parameter(torch.tensor(state[f"{name}.conv.weight"], dtype=torch.float32))
        self.norm = nn.BatchNorm2d(len(self.weight), momentum=0.02)
        stored = {key: state.get(f"{self.norm_name}.{key}", 0) for key in self.norm.state_dict()}
        self.norm.load_state_dict({key: torch.tensor(value) for key, value in stored.items()})

    def forward(self, maps: Tensor) -> Tensor:
        if self.weight.shape[1] == 1:
            maps = self.norm(Depthwise.apply(maps, self.weight, self.stride))
        else:
            maps = self.norm(functional.linear(maps.permute(0, 2, 3, 1), self.weight.flatten(1)).permute(0, 3, 1, 2))
        return maps.relu_() if self.relu else maps

    def exported(self) -> dict[str, Array]:
        norm = {f"{self.norm_name}.{key}": value.numpy() for key, value in self.norm.state_dict().items() if value.ndim}
        return norm | {f"{self.name}.conv.weight": self.weight.detach().half().contiguous().numpy()}


class LastStage(nn.Module):
    """From a crop's stride-16 map to the verifier's answers, and the pooled last map."""

    def __init__(self, state: dict[str, Array], classes: int) -> None:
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
        identity = np.eye(49, dtype=np.float32).reshape(7, 7, 49)
        self.pooling = torch.tensor(pool(identity, np.array([[0, 0, 7, 7]], np.float32), 4, 4, 2).reshape(16, 49))
        self.norm = nn.BatchNorm1d(16 * 96 + 960, momentum=0.02, affine=False, eps=1e-3)
        self.hidden, self.output = nn.Linear(16 * 96 + 960, HIDDEN), nn.Linear(HIDDEN, classes + 5)

    def forward(self, fine: Tensor) -> tuple[Tensor, Tensor]:
        """`fine` is (N, 7, 7, 96)."""
        maps = self.blocks[0](fine.permute(0, 3, 1, 2))
        for block in self.blocks[1:]:
            maps = maps + block(maps)
        pooled = self.last(maps).mean((2, 3))
        evidence = self.norm(torch.cat([(self.pooling @ fine.flatten(1, 2)).flatten(1), pooled], 1))
        return self.output(self.hidden(functional.dropout(evidence, 0.2, self.training)).relu()).float(), pooled.float()

    def weights(self) -> dict[str, Array]:
        """The tuned entries of the state dictionary."""
        return {k: v for layer in self.modules() if isinstance(layer, Layer) for k, v in layer.exported().items()}

    def verifier(self, backbone: Backbone) -> MLP:
        """The head, for the features of the `backbone` that was quantised from `weights`."""
        units = np.r_[np.tile(_unit(backbone, "blocks.2.5"), 16), _unit(backbone, "blocks.4.0")]
        state = {name: value.numpy() for name, value in self.state_dict().items()}
        first = state["hidden.weight"] / np.sqrt(state["norm.running_var"] + self.norm.eps)
        weights = (first * units).T, state["output.weight"].T
        biases = state["hidden.bias"] - first @ state["norm.running_mean"], state["output.bias"]
        network = MLP(*(tuple(array.astype(np.float32, order="C") for array in pair) for pair in (weights, biases)))
        return log_odds_of(network, network.outputs - 4)


def tune(network: LastStage, backbone: Backbone, crops: Crops, steps: int, top_rate: float) -> None:
    """`backbone` is the one that described the crops."""
    torch.manual_seed(0)
    fine_unit, last_unit = (torch.tensor(_unit(backbone, name)).float() for name in ("blocks.2.5", "blocks.4.0"))
    centre = torch.tensor(crops.pooled[:20_000].astype(np.float32).mean(0)) * last_unit
    network.train().to(memory_format=torch.channels_last)
    head = [*network.hidden.parameters(), *network.output.parameters()]
    stage = [*network.blocks.parameters(), *network.last.parameters()]
    optimiser = torch.optim.AdamW(
        [{"params": stage}, {"params": head, "weight_decay": 0.3}], weight_decay=0.05, fused=True
    )
    rng = np.random.default_rng(0)
    order = np.concatenate([rng.permutation(len(crops.ious)) for _ in range(1 + steps * BATCH // len(crops.ious))])
    for step in trange(steps, desc="Tuning", disable=None):
        rate = top_rate * min(step / 200 + 0.01, (1 + math.cos(math.pi * step / steps)) / 2)
        optimiser.param_groups[0]["lr"], optimiser.param_groups[1]["lr"] = rate, rate / 2
        rows = order[step * BATCH : (step + 1) * BATCH]
        maps, kept, classes, corrections, ious = (torch.from_numpy(array[rows]) for array in vars(crops).values())
        with torch.autocast("cpu", torch.bfloat16):
            answers, pooled = network((maps * (fine_unit * UNIT)).bfloat16())
        keeping = 1 - functional.cosine_similarity(pooled - centre, kept * last_unit - centre).mean()
        optimiser.zero_grad()
        (detection_loss(answers, classes, corrections, ious) + KEEP * keeping).backward()
        optimiser.step()
    network.eval()


def detection_loss(answers: Tensor, classes: Tensor, corrections: Tensor, ious: Tensor) -> Tensor:
    """A crop is an object as far as its box fits one, before and after the correction."""
    unit = torch.tensor([0.0, 0, 1, 1])
    found, true, near = unit + answers[:, -4:] / 10, unit + corrections / 10, ious > 0.25
    shared = (torch.minimum(found[:, 2:], true[:, 2:]) - torch.maximum(found[:, :2], true[:, :2])).clamp(min=0).prod(1)
    areas = sum((box[:, 2:] - box[:, :2]).clamp(min=1e-3).prod(1) for box in (found, true))
    fit = near * shared / (areas - shared)
    placing = (near * (1 - fit + 0.05 * (answers[:, -4:] - corrections).abs().mean(1))).sum() / near.sum().clamp(min=1)
    share = ((0.35 * ious + 0.65 * fit.detach() - 0.4) / 0.25).clamp(0, 1)
    logs = answers[:, :-4].log_softmax(1)
    return 3 * placing - (share * logs.gather(1, classes[:, None] + 1)[:, 0] + (1 - share) * logs[:, 0]).mean()


def _unit(backbone: Backbone, name: str) -> Array:
    """For each channel of a map, the trained network's value for a 1 in ours."""
    return steps_of(backbone.statistics, name, name == "blocks.4.0") / UNIT
