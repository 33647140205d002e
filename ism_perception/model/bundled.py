"""What the package ships for training: the backbone, and a bank of everyday things for each kind of features."""

from dataclasses import dataclass
from functools import cache

import numpy as np

from ism_perception.core.arrays import Array
from ism_perception.features.extractors import Extractor, LearnedFeatures
from ism_perception.jit.kernels import expect
from ism_perception.model.model import BUNDLED
from ism_perception.model.model_file import read
from ism_perception.nn.backbone import Backbone

BACKBONE_FILE = BUNDLED / "backbone.zst"


@dataclass(frozen=True, kw_only=True, eq=False)
class BankScenes:
    """The backbone's maps of small everyday scenes, coarsely rounded."""

    fine: Array
    coarse: Array
    """(N, channels, rows, columns) int8 at strides 8 and 16, in units of their `steps`."""
    steps: tuple[float, float]
    labels: Array
    """(N, rows, columns) uint8: the thing at each fine cell."""
    photos: Array
    """(N,) uint16."""

    def maps(self, index: int) -> dict[int, Array]:
        """One scene's (rows, columns, channels) float32 maps by stride."""
        stored = zip((8, 16), (self.fine[index], self.coarse[index]), self.steps, strict=True)
        return {stride: step * np.moveaxis(cells, 0, 2).astype(np.float32, order="C") for stride, cells, step in stored}


@dataclass(frozen=True, kw_only=True, eq=False)
class BackgroundBank:
    """Features of everyday things and places. A crop is kept as principal components of its pooled last map."""

    mean: Array
    """(F,) float32."""
    basis: Array
    """(F, D) float32: from features less the mean to a code."""
    codes: Array
    """(N, D) int8."""
    photos: Array
    """(N,) uint16: which photo each crop is from."""
    labels: Array
    """(N,) uint8: the index in `label_names` of the thing that it frames."""
    label_names: tuple[str, ...]
    """Starts with '', for a crop of nothing in particular."""
    scenes: tuple[BankScenes, ...] = ()
    """For the search, in several sizes. Classic features have none."""

    def __post_init__(self) -> None:
        expect(self.basis, np.float32, (len(self.mean), self.codes.shape[1]), "the bank's basis")

    def encode(self, evidence: Array) -> Array:
        """(N, D) float32 codes of a verifier's rows of evidence."""
        return (evidence[:, -len(self.mean) :] - self.mean) @ self.basis


@cache
def default_backbone() -> Backbone:
    return read(BACKBONE_FILE, Backbone)


def bank_file(extractor: Extractor) -> str:
    return str(BUNDLED / f"background_bank_{'learned' if isinstance(extractor, LearnedFeatures) else 'classic'}.zst")


def background_bank(extractor: Extractor) -> BackgroundBank:
    """The bank for classic features, or for the default backbone's."""
    return read(bank_file(extractor), BackgroundBank)
