"""A search of the kind that `ism train` makes, with nothing learned. No bundled model runs that kind's kernels."""

from dataclasses import replace

import numpy as np

from ism_perception.features.extractors import STRIDE, column_widths
from ism_perception.ism.search import Search, evidence_length
from ism_perception.ism.verification import Verifier, verifier_features
from ism_perception.model.model import Model
from ism_perception.nn.mlp import MLP

_CROP = 112, 112


def with_untrained_search(model: Model) -> Model:
    """The model with a search and a second verifier whose weights are all zero."""
    codebook, answers = model.search.codebook, model.search.class_count + 4
    projection = _zeros(sum(column_widths(model.extractor, STRIDE).values()), codebook.projection.outputs)
    codebook = replace(codebook, projection=projection)
    image, box = np.zeros((*_CROP, 3), np.uint8), np.array([(0, 0, *_CROP)], np.float32)
    crop_features = verifier_features(model.extractor, _CROP)(image, box, None).shape[1]
    return replace(
        model,
        search=Search(codebook=codebook, verifier=_zeros(evidence_length(codebook), answers)),
        verifier=Verifier(size=_CROP, network=_zeros(crop_features, answers), calibration=(0, 1, 0)),
    )


def _zeros(inputs: int, outputs: int) -> MLP:
    return MLP((np.zeros((inputs, outputs), np.float32),), (np.zeros(outputs, np.float32),))
