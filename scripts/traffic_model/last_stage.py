"""Tunes the backbone's last stage, which only second verifiers read, under a verifier of traffic. Needs torch."""

import math

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional
from tqdm import trange

from ism_perception.core.arrays import Array
from ism_perception.features.sampling import pool
from ism_perception.nn.backbone import UNIT, Backbone
from scripts.backbone.layers import LastStage, unit
from scripts.traffic_model.crops import Crops

BATCH, HIDDEN = 128, 128
KEEP = 2.0
"""The weight of staying like the untuned features, on which users' own classes and the background bank rely."""


class CropVerifier(nn.Module):
    """From a crop's stride-16 map to a verifier's answers, and the pooled last map."""

    def __init__(self, state: dict[str, Array], classes: int) -> None:
        super().__init__()
        self.stage = LastStage(state)
        identity = np.eye(49, dtype=np.float32).reshape(7, 7, 49)
        self.pooling = torch.tensor(pool(identity, np.array([[0, 0, 7, 7]], np.float32), 4, 4, 2).reshape(16, 49))
        self.norm = nn.BatchNorm1d(16 * 96 + 960, momentum=0.02, affine=False, eps=1e-3)
        self.hidden, self.output = nn.Linear(16 * 96 + 960, HIDDEN), nn.Linear(HIDDEN, classes + 5)

    def forward(self, fine: Tensor) -> tuple[Tensor, Tensor]:
        """`fine` is (N, 7, 7, 96)."""
        pooled = self.stage(fine.permute(0, 3, 1, 2)).mean((2, 3))
        evidence = self.norm(torch.cat([(self.pooling @ fine.flatten(1, 2)).flatten(1), pooled], 1))
        return self.output(self.hidden(functional.dropout(evidence, 0.2, self.training)).relu()).float(), pooled.float()


def tune(network: CropVerifier, backbone: Backbone, crops: Crops, steps: int, top_rate: float) -> None:
    """`backbone` is the one that described the crops."""
    torch.manual_seed(0)
    fine_unit, last_unit = unit(backbone, 16), unit(backbone, 32)
    centre = torch.tensor(crops.pooled[:20_000].astype(np.float32).mean(0)) * last_unit
    network.train().to(memory_format=torch.channels_last)
    head = [*network.hidden.parameters(), *network.output.parameters()]
    stage = list(network.stage.parameters())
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
    square = torch.tensor([0.0, 0, 1, 1])
    found, true, near = square + answers[:, -4:] / 10, square + corrections / 10, ious > 0.25
    shared = (torch.minimum(found[:, 2:], true[:, 2:]) - torch.maximum(found[:, :2], true[:, :2])).clamp(min=0).prod(1)
    areas = sum((box[:, 2:] - box[:, :2]).clamp(min=1e-3).prod(1) for box in (found, true))
    fit = near * shared / (areas - shared)
    placing = (near * (1 - fit + 0.05 * (answers[:, -4:] - corrections).abs().mean(1))).sum() / near.sum().clamp(min=1)
    share = ((0.35 * ious + 0.65 * fit.detach() - 0.4) / 0.25).clamp(0, 1)
    logs = answers[:, :-4].log_softmax(1)
    return 3 * placing - (share * logs.gather(1, classes[:, None] + 1)[:, 0] + (1 - share) * logs[:, 0]).mean()
