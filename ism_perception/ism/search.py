"""From the descriptors of a pyramid to scored hypotheses: voting, mode seeking and a first verification."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from ism_perception.core.arrays import Array
from ism_perception.core.roi import Window
from ism_perception.errors import InputError
from ism_perception.features.extractors import STRIDE, Extractor
from ism_perception.features.pyramid import OCTAVE, Level
from ism_perception.features.sampling import cell_points, pool, scale_to_unit
from ism_perception.ism.boxes import clipped, corrected, corrected_turned, enclosing, non_maximum_suppression
from ism_perception.ism.classes import wanted_log_odds
from ism_perception.ism.codebook import Codebook, Matches, Occurrences
from ism_perception.ism.modes import VotingSpace, pose_boxes
from ism_perception.ism.voting import Features, cast_votes
from ism_perception.jit.kernels import kernel
from ism_perception.nn.mlp import MLP

MIN_DENSITY = 0.008

_MIN_PRIOR = 1 / (1 + math.exp(2))  # Features that are less likely to lie on an object cast no votes.
_GRID = 6
_CONTEXT = 0.1  # The verifier also sees this share of the box's sides around it.
_NMS_IOU = 0.65
_GEOMETRY = 6


@dataclass(frozen=True, eq=False)
class LevelVotes:
    """One pyramid level after voting."""

    level: Level
    cells: Array
    """(H, W, D + 1) float32: each cell's descriptor and its probability of figure."""
    space: VotingSpace
    poses: Array
    """(N, 4) the modes."""
    angles: Array | None = None
    """(N,) float32 radians, if objects may lie at any angle. A pose's box is then turned about its centre."""

    @property
    def size(self) -> tuple[int, int]:
        return self.level.image.shape[1], self.level.image.shape[0]

    def mode_boxes(self) -> Array:
        boxes = pose_boxes(self.poses)
        return clipped(boxes, *self.size) if self.angles is None else boxes

    def corrected(self, boxes: Array, answers: Array, angles: Array | None) -> Array:
        if angles is None:
            return corrected(boxes, answers, *self.size)
        return corrected_turned(boxes, angles, answers, *self.size)

    def evidence(self, boxes: Array, angles: Array | None) -> Array:
        """What the verifier is shown of (N, 4) float32 boxes in the level: a grid of descriptors, and geometry."""
        return _evidence(self.cells, boxes, np.zeros(len(boxes), np.float32) if angles is None else angles, *self.size)


@dataclass(frozen=True, kw_only=True, eq=False)
class Hypothesis:
    """A place where an object may be."""

    box: Array
    """(4,) in the frame, before it is turned about its centre by `angle`."""
    angle: float | None = None
    """Radians, anticlockwise as seen; None if its class is always upright."""
    log_odds: float
    """That it shows one of the classes that are wanted."""
    logits: Array
    """(K,) the search's log-odds of each class against background."""
    class_index: int = 0
    """Set by the second verifier."""
    level_votes: LevelVotes
    pose: Array
    """(4,) the mode that it came from, in that level."""

    def support(self, occurrences: Occurrences, window: Window) -> Matches:
        """The votes that made it, back-projected into its ROI crop. `occurrences` are the search's."""
        space, (across, down, _, _) = self.level_votes.space, self.level_votes.level.scale.tolist()
        chosen, votes, (dx, dy) = space.supporters(self.pose), space.votes, window.step
        if window.angle:
            points = window.from_image((votes.points[chosen] + 0.5) / (across, down) - 0.5).astype(np.float32)
            return Matches(occurrences, votes.occurrences[chosen], points, votes.weights[chosen])
        placing = window.x0 * across, window.y0 * down, dx * across, dy * down
        return Matches(occurrences, *_placed(votes.occurrences, votes.points, votes.weights, chosen, *placing))


@dataclass(frozen=True, kw_only=True, eq=False)
class Search:
    """The part of a model that finds hypotheses, of all its classes at once."""

    codebook: Codebook
    verifier: MLP
    """From `LevelVotes.evidence` to each class's log-odds against background, and the correction of each side."""
    min_density: float = MIN_DENSITY
    """The votes for each cell of an object's area that a mode needs (eq. 2)."""

    def __post_init__(self) -> None:
        self.verifier.check(inputs=evidence_length(self.codebook))
        if self.min_density < MIN_DENSITY / 100:
            raise InputError(f"expected a least density of {MIN_DENSITY / 100} or more, got {self.min_density}")
        if self.class_count < 1:
            raise InputError(f"expected a verifier of at least 5 outputs, got {self.verifier.outputs}")

    @property
    def class_count(self) -> int:
        return self.verifier.outputs - 4

    def hypotheses(self, pyramid_votes: Sequence[LevelVotes], wanted: Array, min_log_odds: float) -> list[Hypothesis]:
        """The modes that the verifier takes for a class in the (K,) mask `wanted`, in order of falling score."""
        found = []
        for votes in pyramid_votes:
            if not len(votes.poses):
                continue
            boxes = votes.mode_boxes()
            for _ in range(2):  # The second pass is at the corrected box.
                answers = self.verifier(votes.evidence(boxes, votes.angles))
                boxes = votes.corrected(boxes, answers, votes.angles)
            log_odds, boxes = wanted_log_odds(answers, wanted), boxes / votes.level.scale
            found += [
                Hypothesis(
                    box=boxes[k],
                    angle=None if votes.angles is None else votes.angles.item(k),
                    log_odds=log_odds.item(k),
                    logits=answers[k, :-4],
                    level_votes=votes,
                    pose=votes.poses[k],
                )
                for k in np.flatnonzero(log_odds >= min_log_odds).tolist()
            ]
        return suppressed(found, _NMS_IOU)


def evidence_length(codebook: Codebook) -> int:
    """Of a row of `LevelVotes.evidence`."""
    return _GRID**2 * codebook.projection.outputs + _GEOMETRY


def vote(
    extractor: Extractor, codebook: Codebook, level: Level, projected: Array, min_density: float = MIN_DENSITY
) -> LevelVotes:
    """Let the features of `level` vote. `projected` is the output of the codebook's projection at each cell."""
    cells = _cells(projected)
    if (interest := extractor.interest_points(level.image)) is None:
        features = Features(*_likely_cells(cells))
    else:
        described = _cells(codebook.projection(interest[1])[None])[0]
        features = Features(interest[0], described[:, :-1].copy(), described[:, -1].copy())
    space = VotingSpace(cast_votes(features, codebook), level.image.shape[1], level.image.shape[0])
    poses = space.modes(min_density)[0]
    if codebook.occurrences.angles is None:
        return LevelVotes(level, cells, space, poses)
    indices, angles = space.angles(poses, codebook.occurrences.angles)
    return LevelVotes(level, cells, space, poses[indices], angles)


def sliding_windows(level_votes: LevelVotes) -> LevelVotes:
    """The level with a square window at every second cell in place of the modes, to measure what voting adds."""
    rows, columns = level_votes.cells.shape[:2]
    centres = cell_points((-(-rows // 2), -(-columns // 2)), 2 * STRIDE)
    poses = np.c_[centres, np.tile((np.log(OCTAVE).mean(), 0), (len(centres), 1))].astype(np.float32)
    return with_poses(level_votes, poses)


def with_poses(level_votes: LevelVotes, poses: Array) -> LevelVotes:
    """The level with upright (N, 4) poses in place of its modes."""
    return replace(
        level_votes, poses=poses, angles=None if level_votes.angles is None else np.zeros(len(poses), np.float32)
    )


def suppressed(hypotheses: Sequence[Hypothesis], iou: float) -> list[Hypothesis]:
    """In order of falling score, without those whose box has that IoU with a better one."""
    ranked = sorted(hypotheses, key=lambda hypothesis: -hypothesis.log_odds)
    boxes = np.array([hypothesis.box for hypothesis in ranked], np.float32).reshape(-1, 4)
    if ranked and ranked[0].angle is not None:
        boxes = enclosing(boxes, np.array([hypothesis.angle for hypothesis in ranked]))
    return [ranked[k] for k in non_maximum_suppression(boxes, iou).tolist()]


@kernel
def _cells(projected: Array) -> Array:
    depth, cells = projected.shape[2], np.empty_like(projected)
    source, target = projected.reshape(-1), cells.reshape(-1)
    for place in range(0, len(source), depth):
        scale_to_unit(source, place, depth - 1, target, place)
        target[place + depth - 1] = np.float32(1) / (np.float32(1) + np.exp(-source[place + depth - 1]))
    return cells


@kernel
def _likely_cells(cells: Array) -> tuple[Array, Array, Array]:
    """The `Features` of the cells that may lie on an object."""
    _, columns, depth = cells.shape
    table = cells.reshape(-1, depth)
    chosen = np.flatnonzero(table[:, -1] >= _MIN_PRIOR)
    places, descriptors = np.ones((len(chosen), 3), np.float32), np.empty((len(chosen), depth - 1), np.float32)
    for n, cell in enumerate(chosen):
        places[n, 0], places[n, 1] = (cell % columns + 0.5) * STRIDE - 0.5, (cell // columns + 0.5) * STRIDE - 0.5
        for k in range(depth - 1):
            descriptors[n, k] = table[cell, k]
    return places, descriptors, table[:, -1][chosen]


@kernel
def _placed(
    occurrences: Array, points: Array, weights: Array, chosen: Array, x0: float, y0: float, dx: float, dy: float
) -> tuple[Array, Array, Array]:
    """The `chosen` votes, with their points on a grid whose corner is at (x0, y0) and whose step is (dx, dy)."""
    placed = np.empty((len(chosen), 2), np.float32)
    for n, vote in enumerate(chosen):
        placed[n, 0], placed[n, 1] = (points[vote, 0] + 0.5 - x0) / dx - 0.5, (points[vote, 1] + 0.5 - y0) / dy - 0.5
    return occurrences[chosen], placed, weights[chosen]


@kernel
def _turned_grid(box: Array, angle: float) -> Array:
    """The centres of a turned box's grid, as boxes of no size."""
    points, cosine, sine = np.empty((_GRID**2, 4), np.float32), np.cos(angle), np.sin(angle)
    for row, column in np.ndindex(_GRID, _GRID):
        u, v = ((column + 0.5) / _GRID - 0.5) * (box[2] - box[0]), ((row + 0.5) / _GRID - 0.5) * (box[3] - box[1])
        points[row * _GRID + column, 0::2] = (box[0] + box[2]) / 2 + cosine * u + sine * v
        points[row * _GRID + column, 1::2] = (box[1] + box[3]) / 2 - sine * u + cosine * v
    return points


@kernel
def _evidence(cells: Array, boxes: Array, angles: Array, width: int, height: int) -> Array:
    wider, length = np.empty_like(boxes), _GRID**2 * cells.shape[2]
    evidence = np.empty((len(boxes), length + _GEOMETRY), np.float32)
    for n in range(len(boxes)):
        x0, y0, x1, y1 = boxes[n].astype(np.float64)
        dx, dy = _CONTEXT * (x1 - x0), _CONTEXT * (y1 - y0)
        for k, edge in enumerate((x0 - dx, y0 - dy, x1 + dx, y1 + dy)):
            wider[n, k] = edge / STRIDE
        if angles[n]:
            pooled = pool(cells, _turned_grid(wider[n], angles[n]), 1, 1, 1).ravel()
        else:
            pooled = pool(cells, wider[n : n + 1], _GRID, _GRID, 1).ravel()
        for k in range(length):
            evidence[n, k] = pooled[k]
        for k, gap in enumerate((x0, y0, width - x1, height - y1)):
            evidence[n, length + k] = min(max(1 - gap / STRIDE, 0), 1)
        evidence[n, -2], evidence[n, -1] = np.log((x1 - x0) / OCTAVE[0]), np.log((y1 - y0) / OCTAVE[0])
    return evidence
