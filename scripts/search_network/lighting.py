"""Photometric augmentation of whole samples."""

import torch
from torch import Tensor
from torch.nn import functional

from scripts.search_network.collage import SIDE


def relit(pixels: Tensor) -> Tensor:
    """Other cameras and weather: colour, shadows, glare, night, blur, sharpening, streaks of rain, and noise.

    `pixels` are (B, 3, SIDE, SIDE), from 0 to 1.
    """

    def uniform(low: float, high: float, planes: int = 1) -> Tensor:
        return low + (high - low) * torch.rand(len(pixels), planes, 1, 1)

    def chance(probability: float) -> Tensor:
        return uniform(0, 1) < probability

    def field(rows: int, columns: int) -> Tensor:
        noise = torch.randn(len(pixels), 1, rows, columns)
        return functional.interpolate(noise, (SIDE, SIDE), mode="bilinear")

    def mean(rows: int, columns: int) -> Tensor:
        return functional.avg_pool2d(pixels, (rows, columns), 1, (rows // 2, columns // 2), count_include_pad=False)

    pixels = torch.lerp(pixels, pixels.roll(1, 1), uniform(-0.4, 0.6) * chance(0.15))
    pixels = torch.lerp(pixels.mean(1, keepdim=True), pixels, uniform(0.5, 1.6) * ~chance(0.1)) * uniform(0.9, 1.1, 3)
    pixels = pixels * (1 - uniform(0.3, 0.8) * chance(0.25) * torch.sigmoid(8 * field(8, 6)))
    dark, harsh = chance(0.15), chance(0.25)
    pixels = pixels.clamp(1e-3, 1) ** torch.where(dark | harsh, uniform(1, 2.2), uniform(0.65, 1.35))
    pixels = pixels * torch.where(dark, uniform(0.25, 0.9), torch.where(harsh, uniform(1, 2.4), uniform(0.7, 1.25)))
    pixels = pixels + uniform(0.3, 1.5, 3).sqrt() * chance(0.12) * (field(14, 14) - 1).clamp(min=0) ** 2
    pixels = (pixels + 0.25 * chance(0.04) * (field(24, SIDE // 2) - 1).clamp(min=0)).clamp(0, 1)
    pixels = torch.lerp(pixels, mean(3, 3), uniform(-1.2, 1) * chance(0.5))
    pixels = torch.lerp(pixels, mean(1, 7), uniform(0.5, 1) * chance(0.07))
    pixels = torch.lerp(pixels, uniform(0.3, 0.9).expand_as(pixels), uniform(0, 0.5) * chance(0.12))
    return (pixels + torch.randn_like(pixels) * uniform(0, 0.035) * chance(0.35)).clamp(0, 1)
