"""The training loop. Pointwise layers take Muon's orthogonalised steps, and all else AdamW's."""

from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor
from tqdm import trange

from ism_perception.nn.backbone import UNIT, Backbone
from scripts.backbone.layers import layers_of, unit
from scripts.search_network.network import SearchNetwork, losses
from scripts.search_network.samples import Sample, Targets

_BATCH = 12
_LOSS_WEIGHTS = torch.tensor([2.5, 2, 0.4, 0.3])
_DECAY = 0.05


def fit(
    network: SearchNetwork, backbone: Backbone, samples: Sequence[Sample], steps: int, rate: float, stage_share: float
) -> None:
    """`backbone` has described the samples. The last stage learns at `stage_share` of the rate, or not at all."""
    network.train().stage.requires_grad_(stage_share > 0)
    shares = dict.fromkeys(layers_of(network.neck), 1.0) | dict.fromkeys(layers_of(network.stage), stage_share)
    matrices = {layer.weight: share for layer, share in shares.items() if share and not layer.is_depthwise}
    momenta = {weight: torch.zeros(weight.shape[:2]) for weight in matrices}
    others = [each for each in network.parameters() if each.requires_grad and each not in matrices]
    adam = torch.optim.AdamW(others, betas=(0.9, 0.99), weight_decay=0.01, fused=True)
    rng, units = np.random.default_rng(steps), [unit(backbone, stride) * UNIT for stride in (8, 16)]
    for step in trange(steps, desc="Search network", disable=None):
        *maps, targets = zip(*(samples[k] for k in rng.integers(len(samples), size=_BATCH)), strict=True)
        inputs = ((torch.cat(cells) * factors).permute(0, 3, 1, 2) for cells, factors in zip(maps, units, strict=True))
        network.zero_grad()
        (losses(*network(*inputs), Targets(*map(torch.cat, zip(*targets, strict=True)))) @ _LOSS_WEIGHTS).backward()
        torch.nn.utils.clip_grad_norm_(network.parameters(), 5)
        adam.param_groups[0]["lr"] = now = rate * min(step / 60 + 0.02, 1, 1.4 * (1 - step / steps))
        adam.step()
        for weight, share in matrices.items():
            _muon_step(weight, momenta[weight], now * share)


@torch.no_grad()
def _muon_step(weight: Tensor, momentum: Tensor, rate: float) -> None:
    """After Jordan et al., 2024. torch's own optimiser multiplies in bfloat16, which most processors only emulate."""
    gradient = weight.grad.flatten(1)
    direction, tall = gradient.lerp(momentum.lerp_(gradient, 0.05), 0.95), len(gradient) > gradient.shape[1]
    direction = (direction.T if tall else direction) / (direction.norm() + 1e-7)
    for _ in range(4):
        gram = direction @ direction.T
        direction = 3.4445 * direction + (2.0315 * gram @ gram - 4.775 * gram) @ direction
    step = (direction.T if tall else direction).reshape(weight.shape)
    weight.mul_(1 - rate * _DECAY).sub_(step, alpha=0.2 * rate * max(gradient.shape) ** 0.5)
