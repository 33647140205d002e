"""Trains the search: the codebook that votes, and the verifier of its hypotheses."""

from collections.abc import Sequence

import numpy as np

from ism_perception.core.arrays import Array, box_areas, region
from ism_perception.core.roi import Window, rotation
from ism_perception.errors import InputError
from ism_perception.features.extractors import STRIDE, ClassicFeatures
from ism_perception.features.pyramid import OCTAVE
from ism_perception.features.sampling import cell_points
from ism_perception.ism.boxes import inside
from ism_perception.ism.codebook import Codebook
from ism_perception.ism.search import MIN_DENSITY, LevelVotes, Search, vote
from ism_perception.nn.bfloat16 import unpack
from ism_perception.nn.fitting import UNKNOWN, Samples, fit, log_odds_of
from ism_perception.nn.mlp import MLP
from ism_perception.training.annotations import FIGURE, GROUND, Canvas, draw
from ism_perception.training.augmentation import jittered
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
from ism_perception.training.search_samples import SearchSample, class_labels, graded, is_object
from ism_perception.training.turning import TurnedView
from ism_perception.training.warping import boxes_of, footprint

_TAUGHT = (0.75 * OCTAVE[0], 1.2 * OCTAVE[1])  # Levels overlap, so that no size falls between two.
_TOLERATED = (0.5 * OCTAVE[0], 1.7 * OCTAVE[1])  # An object of this size is not background either.
_PLACES = 5
_GROUPS = (2, _PLACES**2 + 1)
_ANGLES = 12
_WORDS = 512
_OCCURRENCES = 5000
_BACKGROUND_SHARE = 0.12
_TEACHER_RANGE = 1.5


def train_search(
    training: TrainingContext, search_samples: Sequence[SearchSample], teacher: MLP | None = None
) -> tuple[Search, list[list[LevelVotes]]]:
    """The search, and what it votes in each sample. Its projection also learns a `teacher`'s answers for each cell."""
    codebook = _train_codebook(training, search_samples, _train_projection(training, search_samples, teacher))
    min_density = MIN_DENSITY / (3 if training.any_angle else 1)
    pyramid_votes = _votes(training, search_samples, codebook, min_density)
    verifier = _train_verifier(training, search_samples, pyramid_votes)
    return Search(codebook=codebook, verifier=verifier, min_density=min_density), pyramid_votes


def _train_projection(training: TrainingContext, search_samples: Sequence[SearchSample], teacher: MLP | None) -> MLP:
    """Learn from a sample of the background first, and then from the background that this takes for an object."""
    rng, projection = training.rng("search projection"), None
    several = len(training.class_names) > 1
    groups = [*_GROUPS] + [len(training.class_names) + 1] * several + [_ANGLES + 1] * training.any_angle
    hidden = (96, 64) if several or training.any_angle else (64, 48)
    for share, some in ((0.2, search_samples[::3]), (1, search_samples)):
        parts = []
        for sample in training.through(some, 3 * share):
            for k, level in enumerate(sample.levels):
                owners, found = _owners(sample, k), sample.columns(k)
                hard = 0.6 if sample.view.exhaustive else 0.03  # Elsewhere, it may be an object that nobody drew.
                suspect = False if projection is None else projection(found)[:, -1] > -2
                chances = np.where(owners == -1, np.where(suspect, hard, _BACKGROUND_SHARE), owners >= 0)
                chosen = np.flatnonzero(rng.random(len(owners)) < chances)
                points = cell_points(sample.maps[k][STRIDE].shape, STRIDE)[chosen]
                points = (sample.in_view(k, points) + 0.5) * level.scale[:2] - 0.5
                labels, values = _cell_targets(points, owners[chosen], boxes_of(sample.view) * level.scale)
                if several:
                    labels = np.c_[labels, np.r_[class_labels(training, sample.view), [GROUND]][owners[chosen]]]
                if training.any_angle:
                    labels, values = _with_angle(labels, values, sample.turned.angle, rng)
                if teacher is not None:
                    values = np.c_[values, teacher(found[chosen]).clip(-_TEACHER_RANGE, _TEACHER_RANGE)]
                parts.append(Samples(found[chosen], labels, values))
        samples = Samples.joined(parts)
        on_objects = unpack(samples.inputs[np.flatnonzero(samples.labels[:, 0] == FIGURE)[:20_000]])
        network = fit(
            samples,
            groups,
            hidden=hidden,
            steps=training.scaled(3000 * share * (1 + (several or training.any_angle))),
            batch=512,
            rng=rng,
            noise=0.15,
        )
        projection = projection_from(network, on_objects, groups)
    assert projection is not None
    return projection


def _train_codebook(training: TrainingContext, search_samples: Sequence[SearchSample], projection: MLP) -> Codebook:
    """Words and occurrences from the features on each sample's subject."""
    canvases: list[Canvas] = []
    seen = []
    for sample in training.through(search_samples, 3):
        for k, level in enumerate(sample.levels):
            shape, subject = sample.maps[k][STRIDE].shape, sample.subject
            if subject is None or subject.mask is None or not (on_subject := _owners(sample, k) == 0).any():
                continue
            if (interest := training.extractor.interest_points(level.image)) is None:
                points, scales, found = (
                    cell_points(shape, STRIDE)[on_subject],
                    np.ones((on_subject.sum(), 1)),
                    sample.columns(k, on_subject),
                )
            else:
                on = on_subject[(interest[0][:, :2].clip(0) // STRIDE).astype(int) @ (1, shape[1])]
                points, scales, found = interest[0][on, :2], interest[0][on, 2:], interest[1][on]
            box, window = np.array(subject.box) * level.scale, Window.around(np.array(subject.box), training.size)
            sides, indices = box[2:] - box[:2], np.full((len(points), 2), (sample.photo, len(canvases)))
            placed = window.from_image(points := sample.in_view(k, points))
            offsets, angles = (
                ((points + 0.5) * level.scale[:2] - box[:2]) / sides - 0.5,
                [sample.turned.angle] * len(points),
            )
            seen.append((describe(projection, found), offsets, sides / scales, indices, placed, angles))
            canvases.append(fine(draw(sample.view, subject, window, training.channels)))
    if not sum(len(row[0]) for row in seen):
        raise InputError("found no feature on any object; they may be too thin, or too plain for classic features")
    descriptors, offsets, sizes, indices, points, turns = map(np.concatenate, zip(*seen, strict=True))
    sightings = Sightings(
        offsets=offsets,
        sizes=sizes,
        photos=indices[:, 0],
        canvases=indices[:, 1],
        points=points,
        angles=turns if training.any_angle else None,
    )
    classic = isinstance(training.extractor, ClassicFeatures)
    growth = 2 if len(training.class_names) > 1 or training.any_angle else 1
    words, logs = (
        cluster(descriptors, growth * _WORDS, training.rng("search words"), agglomerative=classic),
        np.log(sizes),
    )
    bins = np.floor(
        np.c_[
            offsets * _PLACES + 0.5, logs.mean(1) * 2.5, (logs[:, 0] - logs[:, 1]) * 1.5, turns * _ANGLES / (2 * np.pi)
        ]
    )
    matched = nearest_words(descriptors, words)
    occurrences = merge_occurrences(
        sightings, matched, bins, canvases, training.channels, most=growth * _OCCURRENCES, spacing=2
    )
    return Codebook(projection=projection, words=words, occurrences=occurrences)


def _votes(
    training: TrainingContext, search_samples: Sequence[SearchSample], codebook: Codebook, min_density: float
) -> list[list[LevelVotes]]:
    return [
        [
            vote(
                training.extractor,
                codebook,
                level,
                codebook.projection(sample.columns(k)).reshape(*sample.maps[k][STRIDE].shape[:2], -1),
                min_density,
            )
            for k, level in enumerate(sample.levels)
        ]
        for sample in training.through(search_samples, 4)
    ]


def _train_verifier(
    training: TrainingContext, search_samples: Sequence[SearchSample], pyramid_votes: Sequence[Sequence[LevelVotes]]
) -> MLP:
    """Learn from the modes and other boxes, then also from where that first verifier moves the modes."""
    rng, labels = training.rng("verifier"), len(training.class_names) + 1
    parts: list[Samples] = []

    def fitted(share: float) -> MLP:
        samples, steps = Samples.joined(parts), training.scaled(3000 * share)
        network = fit(
            samples,
            (labels,),
            hidden=(64, 48) if labels == 2 else (96, 64),
            steps=steps,
            batch=128,
            rng=rng,
            rate=0.002,
            decay=2 / max(training.effort, 1),
            noise=0.5,
            whiten=False,
        )
        return log_odds_of(network, labels)

    pairs = [
        (sample.turned, votes) for sample, levels in zip(search_samples, pyramid_votes, strict=True) for votes in levels
    ]
    for turned, votes in training.through(pairs, 3):
        true = turned.boxes_in_image(boxes_of(turned.view)) * votes.level.scale
        sizes = np.sqrt(box_areas(true))
        near = jittered(true[(sizes >= _TAUGHT[0]) & (sizes <= _TAUGHT[1])].repeat(3, axis=0), rng, 0.09)
        centre, half = rng.random(2) * votes.size, rng.uniform(*_TAUGHT, 2) / 2
        others = np.vstack([near, np.r_[centre - half, centre + half]]).astype(np.float32)
        modes, angles = rng.permutation(len(votes.poses))[:8], None
        if votes.angles is None:
            others = inside(others, votes.level.image)
        else:
            angles = np.r_[votes.angles[modes], rng.normal(turned.angle, 0.2, len(others))].astype(np.float32)
        parts.append(_verifier_samples(training, turned, votes, np.r_[votes.mode_boxes()[modes], others], angles, rng))
    first = fitted(0.25)
    for turned, votes in training.through([pair for pair in pairs if len(pair[1].poses)], 3):
        answers = first(votes.evidence(boxes := votes.mode_boxes(), votes.angles))
        likely = np.flatnonzero(answers[:, :-4].max(1) > -5)[:12]
        boxes = votes.corrected(boxes, answers, votes.angles)[likely]
        angles = None if votes.angles is None else votes.angles[likely]
        parts.append(_verifier_samples(training, turned, votes, boxes, angles, rng))
    return fitted(1)


def _owners(sample: SearchSample, level: int) -> Array:
    """For each cell of a level's map, the index of the object to vote for; -1 on background, -2 to ignore."""
    view = sample.view
    owners = np.full(view.frame.image.shape[:2], -1, np.int16)
    if view.ignore is not None:
        owners[view.ignore] = -2
    sizes = np.sqrt(box_areas(boxes_of(view) * sample.levels[level].scale))
    for index in np.argsort([obj.box[3] for obj in view.objects]):
        obj, size = view.objects[index], sizes[index]
        if _TOLERATED[0] <= size <= _TOLERATED[1]:
            owners[region(obj.box)][footprint(obj)] = index if _TAUGHT[0] <= size <= _TAUGHT[1] else -2
    return _read_at(owners, sample.in_view(level, cell_points(sample.maps[level][STRIDE].shape, STRIDE)))


def _read_at(owners: Array, points: Array) -> Array:
    x, y = np.floor(points + 0.5).astype(int).T
    within = (x >= 0) & (x < owners.shape[1]) & (y >= 0) & (y < owners.shape[0])
    return np.where(within, owners[y * within, x * within], -1)


def _with_angle(labels: Array, values: Array, angle: float, rng: np.random.Generator) -> tuple[Array, Array]:
    """A cell on an object should also tell its angle, and the way to its centre along the image's axes."""
    bins = np.floor(angle / (2 * np.pi) * _ANGLES + rng.uniform(-0.5, 0.5, len(labels))).astype(int) % _ANGLES
    labels = np.c_[labels, np.where(labels[:, 0] == FIGURE, 2 << bins, 1).astype(np.uint64)]
    return labels, np.c_[values[:, :2] @ rotation(angle).T, values[:, 2:]].astype(np.float32)


def _cell_targets(points: Array, owners: Array, boxes: Array) -> tuple[Array, Array]:
    """A cell should tell whether it is on an object, where on it, and how large the object is."""
    labels, values = np.ones((len(points), 2), np.uint64), np.full((len(points), 4), np.nan, np.float32)
    on = owners >= 0
    corner, sides = boxes[owners[on], :2], boxes[owners[on], 2:] - boxes[owners[on], :2]
    places = (points[on] + 0.5 - corner) / sides
    labels[on, 0], labels[on, 1] = FIGURE, 2 << (places * _PLACES).astype(int).clip(0, _PLACES - 1) @ (1, _PLACES)
    values[on, :2], values[on, 2:] = (places - 0.5) * sides / 12, 4 * np.log(sides / np.mean(OCTAVE))
    return labels, values


def _verifier_samples(
    training: TrainingContext,
    turned: TurnedView,
    votes: LevelVotes,
    boxes: Array,
    angles: Array | None,
    rng: np.random.Generator,
) -> Samples:
    labels, corrections, nearest, ious = graded(training, turned, boxes / votes.level.scale, angles, rng)
    labels[is_object(labels) & (np.sqrt(box_areas(nearest * votes.level.scale)) > _TOLERATED[1])] = UNKNOWN
    if not turned.view.exhaustive:
        labels[ious < 0.05] = UNKNOWN
    return Samples(votes.evidence(boxes, angles), labels[:, None], corrections)
