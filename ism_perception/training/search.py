"""Trains the search: the codebook that votes, and the verifier of its hypotheses."""

import numpy as np

from ism_perception.annotation import AnnotatedImage
from ism_perception.arrays import Array, box_areas, box_ious, region
from ism_perception.closeup import Window
from ism_perception.features.extractors import STRIDE, ClassicFeatures, column_widths, describer
from ism_perception.features.pyramid import OCTAVE, Level, pyramid
from ism_perception.features.sampling import cell_points, columns
from ism_perception.ism.codebook import Codebook
from ism_perception.ism.modes import pose_boxes
from ism_perception.ism.search import Ballot, Search, box_corrections, vote
from ism_perception.training.annotations import FIGURE, GROUND, Canvas, draw
from ism_perception.training.codebooks import (
    Sightings,
    cluster,
    describe,
    fine,
    merge_occurrences,
    nearest_words,
    projection_from,
)
from ism_perception.training.course import Course
from ism_perception.training.fitting import UNKNOWN, Samples, fit, log_odds_of
from ism_perception.training.views import inside, jittered
from ism_perception.training.warping import boxes_of, footprint

EXTENT = (256, 160)
"""The most that a view shows."""
SIZES = (0.85 * OCTAVE[0], 2.2 * OCTAVE[1])

_TAUGHT = (0.8 * OCTAVE[0], 1.2 * OCTAVE[1])  # Levels overlap, so that no size falls between two.
_TOLERATED = (0.55 * OCTAVE[0], 1.7 * OCTAVE[1])  # An object of this size is not background either.
_PLACES = 5
_GROUPS = (2, _PLACES**2 + 1)
_WORDS = 512
_OCCURRENCES = 5000


def train_search(course: Course) -> Search:
    codebook = _train_codebook(course)
    rng, describe_level = course.rng("verifier"), describer(course.extractor, heads=[(codebook.projection, STRIDE)])
    parts = []
    for _ in course.rounds(1500, 14):
        view = scene(course, rng)
        for level in pyramid(view.frame.image, 1):
            parts.append(
                _verifier_samples(view, vote(course.extractor, codebook, level, *describe_level(level.image)), rng)
            )
    verifier = fit(
        Samples.joined(parts),
        (2,),
        hidden=(96, 48),
        steps=course.scaled(2500),
        batch=128,
        rng=rng,
        whiten=False,
        rate=0.002,
        decay=0.5,
        noise=0.5,
    )
    return Search(codebook=codebook, verifier=log_odds_of(verifier))


def scene(course: Course, rng: np.random.Generator) -> AnnotatedImage:
    """A view to search in; most are of an object."""
    return (
        course.views.of_object(rng, SIZES, EXTENT)[1] if rng.random() < 0.7 else course.views.of_anything(rng, EXTENT)
    )


def judge(view: AnnotatedImage, boxes: Array, right: float, wrong: float) -> tuple[Array, Array]:
    """For (N, 4) boxes in a view: `FIGURE` from an IoU of `right`, `GROUND` below `wrong`, and the nearest true box."""
    true = boxes_of(view) if view.objects else np.zeros((1, 4), np.float32)
    ious = box_ious(boxes, true)
    labels = np.where(ious.max(1) >= right, FIGURE, np.where(ious.max(1) < wrong, GROUND, UNKNOWN))
    if view.ignore is not None and view.ignore.any():
        for k in np.flatnonzero(labels == GROUND):
            x0, y0, x1, y1 = boxes[k].clip(0).astype(int)
            if np.count_nonzero(view.ignore[y0:y1, x0:x1]) > 0.25 * (x1 - x0) * (y1 - y0):
                labels[k] = UNKNOWN
    return labels, true[ious.argmax(1)]


def _train_codebook(course: Course) -> Codebook:
    rng, widths = course.rng("search codebook"), column_widths(course.extractor, STRIDE)
    raw_maps = describer(course.extractor, strides=list(widths))
    parts, canvases, seen = [], [], []
    for _ in course.rounds(1500, 12):
        if rng.random() < 0.75:
            photo, view, subject = course.views.of_object(rng, SIZES, EXTENT)
        else:
            photo, view, subject = 0, course.views.of_anything(rng, EXTENT), None
        for level in pyramid(view.frame.image, 1):
            maps, owners = dict(zip(widths, raw_maps(level.image), strict=True)), _owners(view, level)
            points = cell_points(*owners.shape, STRIDE)
            chosen = _choose_cells(owners, rng)
            targets = _cell_targets(points[chosen], owners.ravel()[chosen], boxes_of(view) * level.scale)
            parts.append(Samples(columns(maps, widths, points[chosen]), *targets))
            if subject is None or subject.mask is None or not (owners == 0).any():
                continue
            if (interest := course.extractor.interest_points(level.image)) is None:
                points = points[(owners == 0).ravel()]
                interest = np.c_[points, np.ones(len(points))], columns(maps, widths, points)
            on = owners[tuple((interest[0][:, 1::-1] // STRIDE).astype(int).clip(0).T)] == 0
            box, window = np.array(subject.box) * level.scale, Window.around(np.array(subject.box), course.size)
            points, scales, sides = interest[0][on, :2] + 0.5, interest[0][on, 2:], box[2:] - box[:2]
            indices = np.full((len(points), 2), (photo, len(canvases)))
            placed = window.from_image(points / level.scale[:2] - 0.5)
            seen.append((interest[1][on], (points - box[:2]) / sides - 0.5, sides / scales, indices, placed))
            canvases.append(fine(draw(view, subject, window, course.channels)))
    found, offsets, sizes, indices, points = map(np.concatenate, zip(*seen, strict=True))
    sightings = Sightings(offsets=offsets, sizes=sizes, photos=indices[:, 0], canvases=indices[:, 1], points=points)
    return _codebook(course, Samples.joined(parts), found, sightings, canvases)


def _codebook(course: Course, samples: Samples, found: Array, sightings: Sightings, canvases: list[Canvas]) -> Codebook:
    rng = course.rng("search words")
    network = fit(samples, _GROUPS, hidden=(96, 48), steps=course.scaled(3000), batch=512, rng=rng, noise=0.2)
    projection = projection_from(network, found[:: 1 + len(found) // 20_000], _GROUPS)
    descriptors = describe(projection, found)
    words = cluster(descriptors, _WORDS, rng, agglomerative=isinstance(course.extractor, ClassicFeatures))
    logs = np.log(sightings.sizes)
    bins = np.floor(np.c_[sightings.offsets * _PLACES + 0.5, logs.mean(1) * 2.5, (logs[:, 0] - logs[:, 1]) * 1.5])
    matched = nearest_words(descriptors, words)
    occurrences = merge_occurrences(sightings, matched, bins, canvases, course.channels, most=_OCCURRENCES, spacing=2)
    return Codebook(projection=projection, words=words, occurrences=occurrences)


def _owners(view: AnnotatedImage, level: Level) -> Array:
    """For each cell of a level, the index of the object that it should vote for; -1 on background, -2 to ignore."""
    owners = np.full(view.frame.image.shape[:2], -1, np.int16)
    if view.ignore is not None:
        owners[view.ignore] = -2
    sizes = np.sqrt(box_areas(boxes_of(view) * level.scale))
    for index in np.argsort([own.box[3] for own in view.objects]):
        own, size = view.objects[index], sizes[index]
        if _TOLERATED[0] <= size <= _TOLERATED[1]:
            owners[region(own.box)][footprint(own)] = index if _TAUGHT[0] <= size <= _TAUGHT[1] else -2
    rows, columns = (-(-side // STRIDE) for side in level.image.shape[:2])
    x, y = (columns, rows) * np.array(STRIDE) / level.scale[:2]
    return Window(0, 0, x, y, columns, rows).sample(owners)


def _choose_cells(owners: Array, rng: np.random.Generator) -> Array:
    chances = np.where(owners >= 0, 1, np.where(owners == -1, min(1, 14 / np.sqrt(owners.size) / 3), 0))
    return np.flatnonzero(rng.random(owners.shape) < chances)


def _cell_targets(points: Array, owners: Array, boxes: Array) -> tuple[Array, Array]:
    """A cell should tell whether it is on an object, where on it, and how far each side of its box is."""
    labels, values = np.ones((len(points), 2), np.uint64), np.full((len(points), 4), np.nan, np.float32)
    on = owners >= 0
    corner, sides = boxes[owners[on], :2], boxes[owners[on], 2:] - boxes[owners[on], :2]
    places = (points[on] + 0.5 - corner) / sides
    labels[on, 0], labels[on, 1] = FIGURE, 2 << (places * _PLACES).astype(int).clip(0, _PLACES - 1) @ (1, _PLACES)
    values[on] = np.c_[(places - 0.5) * sides / 12, 4 * np.log(sides / np.mean(OCTAVE))]
    return labels, values


def _verifier_samples(view: AnnotatedImage, ballot: Ballot, rng: np.random.Generator) -> Samples:
    """The level's own modes, right and wrong, and boxes near each true one, as a second look would see."""
    true = boxes_of(view) * ballot.level.scale
    sizes = np.sqrt(box_areas(true))
    taught = true[(sizes >= _TAUGHT[0]) & (sizes <= _TAUGHT[1])]
    near = [jittered(box, rng, spread) for box in taught for spread in (0.03, 0.06, 0.1, 0.2)]
    modes = pose_boxes(ballot.poses[rng.permutation(len(ballot.poses))[:12]])
    anywhere = pose_boxes(np.r_[rng.random(2) * ballot.size, np.log(rng.uniform(*OCTAVE)), rng.normal(0.3, 0.5)][None])
    boxes = np.array([inside(box, ballot.level.image) for box in (*modes, *near, *anywhere)], np.float32)
    labels, nearest = judge(view, boxes / ballot.level.scale, 0.6, 0.42)
    nearest = nearest * ballot.level.scale
    size = np.sqrt(box_areas(nearest))
    labels[(labels == FIGURE) & ((size < _TOLERATED[0]) | (size > _TOLERATED[1]))] = UNKNOWN
    values = box_corrections(boxes, nearest)
    values[np.diag(box_ious(boxes, nearest)) < 0.35] = np.nan
    return Samples(ballot.evidence(boxes), labels[:, None], values)
