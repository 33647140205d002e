"""Makes a search of the trained network: its 8-bit form, and the codebook through which its cells vote."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np
from safetensors.numpy import load_file

from ism_perception.annotation import AnnotatedImage, AnnotatedObject
from ism_perception.core.arrays import Array, box_ious, region
from ism_perception.core.roi import Window
from ism_perception.features.describer import Describer
from ism_perception.features.extractors import STRIDE, LearnedFeatures
from ism_perception.features.sampling import unit_rows
from ism_perception.ism.codebook import Codebook
from ism_perception.ism.dense_search import CUES, DenseSearch, Voters
from ism_perception.ism.modes import pose_boxes
from ism_perception.model.model import TRAFFIC_CLASSES
from ism_perception.nn.backbone import UNIT
from ism_perception.nn.mlp import MLP
from ism_perception.nn.neck import NECK_OUTPUT
from ism_perception.nn.quantisation import steps_of
from ism_perception.training.annotations import collect_channels, draw
from ism_perception.training.codebooks import Sightings, cluster, fine, merge_occurrences, nearest_words
from scripts.backbone.quantise import quantised

PRIORS = {"car": 0.5, "truck": -0.3}
"""Added to the logits, since training draws rare classes more often than they occur."""

_WORDS = 768
_ROI = 112, 112
_MAX_SIGHTINGS = 40  # of one object


def dense_search(weights: Path, folder: Path, photos: Sequence[AnnotatedImage]) -> DenseSearch:
    """The search, with a verifier that is yet to be calibrated. `folder` holds the files of `photos`."""
    network, state = quantised(weights, folder, (320, 256)), load_file(weights)
    steps = steps_of(network.statistics, NECK_OUTPUT, True) / UNIT
    bias = state["head.bias"] + np.r_[np.zeros(4), [PRIORS.get(name, 0) for name in TRAFFIC_CLASSES], 0]
    head = MLP(((state["head.weight"].squeeze() * steps).T.astype(np.float32, order="C"),), (bias.astype(np.float32),))
    describer = Describer(LearnedFeatures(network), heads=[(head, STRIDE)])
    verifier = MLP((np.eye(CUES + len(TRAFFIC_CLASSES), 1, dtype=np.float32),), (np.zeros(1, np.float32),))
    return DenseSearch(network=network, head=head, codebook=_codebook(describer, photos), verifier=verifier)


def _projection() -> MLP:
    """Descriptors are alike where cells tell the same place, aspect and kind. A constant bends that onto a sphere."""
    weights, bias = np.zeros((len(TRAFFIC_CLASSES) + 4, 6), np.float32), np.zeros(6, np.float32)
    weights[[0, 1, 2, 3 + TRAFFIC_CLASSES.index("person")], range(4)] = 1.6, 1.6, 0.5, 0.4
    bias[4] = 1
    return MLP((weights,), (bias,))


def _codebook(describer: Describer, photos: Sequence[AnnotatedImage]) -> Codebook:
    rng, channels, projection = np.random.default_rng(0), collect_channels([]), _projection()
    canvases, seen = [], []
    for index, photo in enumerate(photos):
        voters = Voters.of(describer(photo.frame.image)[0])
        for obj, chosen in _on_objects(photo, voters):
            chosen, box = rng.permutation(chosen)[:_MAX_SIGHTINGS], np.array(obj.box, float)
            window, places, sides = Window.around(box, _ROI), voters.places[chosen], box[2:] - box[:2]
            offsets, indices = (places[:, :2] + 0.5 - box[:2]) / sides - 0.5, [(index, len(canvases))] * len(chosen)
            seen.append(
                (voters.columns[chosen], offsets, sides / places[:, 2:], indices, window.from_image(places[:, :2]))
            )
            canvases.append(fine(draw(photo, replace(obj, channels={}), window, channels)))
    columns, offsets, sizes, indices, points = map(np.concatenate, zip(*seen, strict=True))
    sightings = Sightings(offsets=offsets, sizes=sizes, photos=indices[:, 0], canvases=indices[:, 1], points=points)
    descriptors = unit_rows(projection(columns), projection.outputs - 1)
    words = cluster(descriptors, _WORDS, rng, agglomerative=False)
    matched, bins = nearest_words(descriptors, words), np.zeros((len(points), 1))
    occurrences = merge_occurrences(sightings, matched, bins, canvases, channels, most=_WORDS, spacing=2)
    return Codebook(projection=projection, words=words, occurrences=occurrences)


def _on_objects(photo: AnnotatedImage, voters: Voters) -> Iterator[tuple[AnnotatedObject, Array]]:
    """Each searched object, with the voters that lie on it and roughly agree with it."""
    x, y = np.minimum(voters.places[:, :2].astype(int), np.subtract(photo.frame.image.shape[1::-1], 1)).T
    for obj in photo.objects:
        mask = np.zeros(photo.frame.image.shape[:2], bool)
        mask[region(obj.box)] = obj.mask
        agree = box_ious(pose_boxes(voters.poses), np.array([obj.box]))[:, 0] > 0.6
        if obj.class_name in TRAFFIC_CLASSES and (chosen := np.flatnonzero(mask[y, x] & agree)).size:
            yield obj, chosen
