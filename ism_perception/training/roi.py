"""Trains what works on ROI crops: the codebook that refinement back-projects, and the mask heads."""

from itertools import pairwise

import cv2
import numpy as np

from ism_perception.core.arrays import Array
from ism_perception.core.roi import MARGIN, Window
from ism_perception.features.cutout import cut_out, halved
from ism_perception.features.describer import Describer
from ism_perception.features.extractors import FINE_STRIDE, STRIDE, ClassicFeatures, column_widths, places
from ism_perception.features.sampling import cell_points, columns
from ism_perception.ism.boxes import inside
from ism_perception.ism.codebook import Codebook
from ism_perception.ism.refinement import BackProjection
from ism_perception.nn.bfloat16 import unpack
from ism_perception.nn.fitting import Samples, fit
from ism_perception.nn.mlp import MLP
from ism_perception.segmentation.coarse_mask import CoarseMaskHead, pooled_features
from ism_perception.segmentation.mask_refinement import QUARTERS, MaskRefinementHead, context
from ism_perception.segmentation.roi_model import RoiModel, descriptors_of
from ism_perception.training.annotations import GROUND, Canvas, draw
from ism_perception.training.augmentation import jittered
from ism_perception.training.coarse_mask import train_coarse_mask_head
from ism_perception.training.codebooks import (
    Sightings,
    cluster,
    describe,
    fine,
    merge_occurrences,
    nearest_words,
    projection_from,
)
from ism_perception.training.context import TrainingContext
from ism_perception.transfer.discrete import transfer_labels

BOX_ERROR = 0.03
"""How far the sides of a verified hypothesis typically are from the true ones."""

_SIZES = (0.35, 1.5)  # of the size that an object has in an ROI crop
_WORDS = 384
_OCCURRENCES = 7000
_PLACES = 5
_BIN = 4 * STRIDE
_AROUND = np.array(
    [(0, 0), (-3, -3), (3, -3), (-3, 3), (3, 3)]
)  # A descriptor foretells the labels here, in half pixels.
_CELLS = 200
_FINE_CELLS = 320
_RARITY_BONUS = 0.25
_FIGURE_BONUS = 0.25  # Smoothing wears thin limbs away, and this gives them back.


def train_roi_model(training: TrainingContext, projection: MLP | None = None) -> RoiModel:
    """Given the `projection` of another `RoiModel`, its descriptors mean the same as that one's."""
    codebook, pooled_rows, canvases = _train_codebook(training, projection)
    coarse = train_coarse_mask_head(training, pooled_rows, canvases)
    sharpener = _train_mask_refinement_head(training, codebook, coarse)
    return RoiModel(size=training.size, channels=training.channels, codebook=codebook, gist=coarse, sharpener=sharpener)


def _example(training: TrainingContext, rng: np.random.Generator) -> tuple[int, Array, Canvas, Array]:
    """A photo's index, an ROI crop of one of its objects, its annotations, and its true box in the ROI crop."""
    photo, view, obj = training.augmenter.of_object(
        rng, (_SIZES[0] * (side := np.sqrt(np.prod(training.size)) * (1 - 2 * MARGIN)), _SIZES[1] * side)
    )
    window = Window.around(inside(jittered(obj.box, rng, BOX_ERROR), view.frame.image), training.size)
    box = window.from_image(np.reshape(obj.box, (2, 2)) - 0.5)
    return photo, cut_out(view.frame.image, window), draw(view, obj, window, training.channels), box


def _train_codebook(training: TrainingContext, projection: MLP | None) -> tuple[Codebook, Array, list[Canvas]]:
    """The codebook, and for the coarse mask head the pooled features and canvases of its ROI crops."""
    rng, widths = training.rng("detail codebook"), column_widths(training.extractor, STRIDE)
    raw_maps = Describer(training.extractor, strides=list(widths))
    grid = cell_points((training.size[1] // STRIDE, training.size[0] // STRIDE), STRIDE)
    fixed = places(training.size, STRIDE).reshape(len(grid), -1)
    counts = [len(channel.labels) + (k > 0) for k, channel in enumerate(training.channels.discrete)]
    groups = [*counts * len(_AROUND), _PLACES**2 + 1]
    parts, pooled_rows, canvases, seen = [], [], [], []
    for index in training.rounds(1500, 9):
        photo, pixels, canvas, box = _example(training, rng)
        chosen = _weighted_choice(0.5 + _near_boundary(canvas.labels, STRIDE), _CELLS, rng)
        maps = raw_maps(pixels)
        pooled_rows.append(pooled_features(maps[-1]))
        found = np.hstack([columns(dict(zip(widths, maps, strict=True)), grid[chosen]), fixed[chosen]])
        parts.append(Samples(found, *_cell_targets(canvas, counts, grid, chosen, box, training)))
        seen.append(np.c_[chosen, np.full((len(chosen), 2), (photo, index))])
        canvases.append(fine(canvas))
    cells, photos, indices = np.concatenate(seen).T
    if projection is None:
        steps = training.scaled(3000)
        network = fit(Samples.joined(parts), groups, hidden=(96, 64), steps=steps, batch=384, rng=rng, noise=0.2)
        projection = projection_from(network, unpack(Samples.joined(parts[:100]).inputs), groups)
    descriptors = np.concatenate([describe(projection, unpack(part.inputs)) for part in parts])
    words = cluster(descriptors, _WORDS, rng, agglomerative=isinstance(training.extractor, ClassicFeatures))
    points, size = grid[cells], np.array(training.size)
    offsets, sizes = ((points + 0.5) / size - 0.5) / (1 - 2 * MARGIN), np.tile(size * (1 - 2 * MARGIN), (len(cells), 1))
    sightings = Sightings(offsets=offsets, sizes=sizes, photos=photos, canvases=indices, points=points)
    matched, bins = nearest_words(descriptors, words), points // _BIN
    occurrences = merge_occurrences(sightings, matched, bins, canvases, training.channels, most=_OCCURRENCES, spacing=1)
    return Codebook(projection=projection, words=words, occurrences=occurrences), np.array(pooled_rows), canvases


def _cell_targets(
    canvas: Canvas, counts: list[int], grid: Array, chosen: Array, box: Array, training: TrainingContext
) -> tuple[Array, Array]:
    """A cell should tell the labels around it, with one more for "off the object", its place and its values."""
    height, width = canvas.labels.shape[:2]
    x, y = (grid[chosen, None] // 2 + _AROUND).astype(int).clip(0, (width - 1, height - 1)).transpose(2, 0, 1)
    labels = canvas.labels[y, x]
    ground = labels[..., 0] == GROUND
    labels[ground, 1:] = np.uint64(1) << np.array(counts[1:], np.uint64) - np.uint64(1)
    place = ((grid[chosen] - box[0]) / (box[1] - box[0]) * _PLACES).astype(int).clip(0, _PLACES - 1) @ (1, _PLACES)
    place = np.where(ground.all(1), 1, 2 << place).astype(np.uint64)
    values, planes = canvas.values.reshape(len(grid), -1)[chosen], training.channels.value_planes
    components = [
        np.where(values[:, start] > 0, 12 * (values[:, plane] - 0.5), np.where(ground.all(1), 0, np.nan))
        for start, stop in pairwise(planes)
        for plane in range(start + 1, stop)
    ]
    return np.c_[labels.reshape(len(chosen), -1), place], np.array(components, np.float32).reshape(-1, len(chosen)).T


def _train_mask_refinement_head(
    training: TrainingContext, codebook: Codebook, coarse: CoarseMaskHead
) -> MaskRefinementHead:
    rng, widths = training.rng("sharpener"), column_widths(training.extractor, FINE_STRIDE)
    maps = Describer(
        training.extractor, heads=[(codebook.projection, STRIDE)], strides=list(widths), size=training.size
    )
    back_projection = BackProjection(codebook, training.size)
    rows, across = training.size[1] // FINE_STRIDE, training.size[0] // FINE_STRIDE
    grid, parts = cell_points((rows, across), FINE_STRIDE), []
    fixed = places(training.size, FINE_STRIDE).reshape(len(grid), -1)
    for _ in training.rounds(1500, 12):
        _, pixels, canvas, _ = _example(training, rng)
        projected, *raw = maps(pixels)
        transferred = transfer_labels(
            [back_projection.matches(descriptors_of(projected), 1)], training.channels, training.size
        )
        uncertainty = np.sqrt(transferred[..., 0] * transferred[..., 1]).ravel()
        chosen = _weighted_choice(0.1 + 2 * uncertainty + _near_boundary(canvas.labels, FINE_STRIDE), _FINE_CELLS, rng)
        found = columns(dict(zip(widths, raw, strict=True)), grid[chosen])
        labels = canvas.labels.reshape(rows, 2, across, 2, -1).transpose(0, 2, 1, 3, 4).reshape(len(grid), -1)
        guessed = coarse.probabilities(pooled_features(raw[-1]), training.channels, rows, across)
        around = context(transferred, guessed, halved(pixels), training.channels.label_planes[-1])
        inputs = np.hstack([found, fixed[chosen], around[chosen]])
        parts.append(Samples(inputs, labels[chosen], np.empty((len(chosen), 0), np.float32)))
    groups = [len(channel.labels) for channel in training.channels.discrete] * QUARTERS
    samples = Samples.joined(parts)
    del parts
    network = fit(samples, groups, hidden=(64, 48), steps=training.scaled(6000), batch=512, rng=rng, noise=0.1)
    network = network.followed_by(np.eye(network.outputs), np.tile(_rarity_bonuses(training, codebook), QUARTERS))
    feature_weights, rest = np.split(network.weights[0], [sum(widths.values()) + fixed.shape[1]])
    decision = MLP((rest, *network.weights[1:]), (np.zeros_like(network.biases[0]), *network.biases[1:]))
    return MaskRefinementHead(appearance=MLP((feature_weights,), network.biases[:1]), decision=decision)


def _rarity_bonuses(training: TrainingContext, codebook: Codebook) -> Array:
    """A logit for each plane that favours rare labels a little, so that small parts survive."""
    totals, planes = codebook.occurrences.labels.sum((0, 1, 2)) + 1.0, training.channels.label_planes
    shares = [totals[start:stop] / totals[start:stop].sum() for start, stop in pairwise(planes[1:])]
    return np.concatenate([(0, _FIGURE_BONUS), *(-_RARITY_BONUS * np.log(share.clip(0.005)) for share in shares)])


def _near_boundary(labels: Array, stride: int) -> Array:
    """For each cell at `stride`, 1 if two labels meet in or beside it."""
    edges = np.zeros(labels.shape[:2], np.uint8)
    for plane in labels.transpose(2, 0, 1):
        edges[1:, 1:] |= (plane[1:, 1:] != plane[:-1, 1:]) | (plane[1:, 1:] != plane[1:, :-1])
    half = stride // 2
    return cv2.dilate(edges, np.ones((half + 2, half + 2), np.uint8))[half // 2 :: half, half // 2 :: half].ravel()


def _weighted_choice(weights: Array, count: int, rng: np.random.Generator) -> Array:
    """`count` indices, but no more than two thirds of them, so that the weights matter in a small ROI crop too."""
    count = min(count, 2 * len(weights) // 3)
    return np.argpartition(rng.exponential(size=len(weights)) / weights, count)[:count]
