"""From the descriptors of a pyramid to scored hypotheses: voting, mode seeking and a first verification."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from ism_perception.arrays import Array
from ism_perception.closeup import Window
from ism_perception.features.extractors import STRIDE, Extractor
from ism_perception.features.perceptron import Perceptron
from ism_perception.features.pyramid import OCTAVE, Level
from ism_perception.features.sampling import pool, unit_rows
from ism_perception.ism.codebook import Codebook, Matches
from ism_perception.ism.modes import VotingSpace, pose_boxes
from ism_perception.ism.voting import Features, cast_votes
from ism_perception.kernels import kernel

_LEAST_PRIOR_LOG_ODDS = -2.0  # Features that are less likely to lie on an object cast no votes.
_LEAST_DENSITY = 0.008
_GRID = 6
_CONTEXT = 0.1  # The verifier also sees this share of the box's sides around it.
_SAME_OBJECT_IOU = 0.65
_GEOMETRY = 6


@dataclass(frozen=True, eq=False)
class Ballot:
    """One pyramid level after voting."""

    level: Level
    cells: Array
    """(H, W, D + 1) float32: each cell's descriptor and its probability of figure."""
    space: VotingSpace
    poses: Array
    """(N, 4) the modes."""

    @property
    def size(self) -> tuple[int, int]:
        return self.level.image.shape[1], self.level.image.shape[0]

    def evidence(self, boxes: Array) -> Array:
        """What the verifier is shown of (N, 4) float32 boxes in the level: a grid of descriptors, and geometry."""
        return _evidence(self.cells, boxes, *self.size)


@dataclass(frozen=True, kw_only=True, eq=False)
class Hypothesis:
    """A place where an object may be."""

    box: Array
    """(4,) in the frame."""
    log_odds: float
    ballot: Ballot
    pose: Array
    """(4,) the mode that it came from, in that ballot's level."""


@dataclass(frozen=True, kw_only=True, eq=False)
class Search:
    """The part of a model that finds hypotheses."""

    codebook: Codebook
    verifier: Perceptron
    """From `Ballot.evidence` to the log-odds of an object, and the correction of each side of its box."""

    def __post_init__(self) -> None:
        self.verifier.check(inputs=_GRID**2 * self.codebook.projection.outputs + _GEOMETRY, outputs=5)

    def hypotheses(self, ballots: Sequence[Ballot], least_log_odds: float) -> list[Hypothesis]:
        """The modes that pass the verifier, in order of falling score, without repeats of one box."""
        found = []
        for ballot in (ballot for ballot in ballots if len(ballot.poses)):
            boxes = corrected(pose_boxes(ballot.poses), np.zeros((len(ballot.poses), 5), np.float32), *ballot.size)
            for _ in range(2):  # The second look is at the corrected box.
                answers = self.verifier(ballot.evidence(boxes))
                boxes = corrected(boxes, answers, *ballot.size)
            found += [
                Hypothesis(box=boxes[k] / ballot.level.scale, log_odds=float(answers[k, 0]), ballot=ballot, pose=pose)
                for k, pose in enumerate(ballot.poses)
                if answers[k, 0] >= least_log_odds
            ]
        return [found[k] for k in distinct(found, _SAME_OBJECT_IOU)]

    def support(self, hypothesis: Hypothesis, window: Window) -> Matches:
        """The votes that made `hypothesis`, back-projected into its close-up."""
        space, scale = hypothesis.ballot.space, hypothesis.ballot.level.scale[:2]
        chosen = space.supporters(hypothesis.pose)
        points = window.from_image((space.votes.points[chosen] + 0.5) / scale - 0.5).astype(np.float32)
        return Matches(self.codebook.occurrences, space.votes.occurrences[chosen], points, space.votes.weights[chosen])


def vote(extractor: Extractor, codebook: Codebook, level: Level, projected: Array) -> Ballot:
    """Let the features of `level` vote. `projected` is the output of the codebook's projection at each cell."""
    cells, features = _cells(projected), None
    if (interest := extractor.interest_points(level.image)) is not None:
        features = Features(interest[0], *_split(_cells(codebook.projection(interest[1])[None])[0]))
    else:
        rows, columns = np.nonzero(projected[..., -1] >= _LEAST_PRIOR_LOG_ODDS)
        places = np.ones((len(rows), 3), np.float32)
        places[:, 0], places[:, 1] = (columns + 0.5) * STRIDE - 0.5, (rows + 0.5) * STRIDE - 0.5
        features = Features(places, *_split(cells[rows, columns]))
    space = VotingSpace(cast_votes(features, codebook), level.image.shape[1], level.image.shape[0])
    return Ballot(level, cells, space, space.modes(_LEAST_DENSITY)[0])


def distinct(hypotheses: Sequence[Hypothesis], iou: float) -> list[int]:
    """Indices in order of falling score, without those whose box has that IoU with a better one."""
    boxes = np.array([hypothesis.box for hypothesis in hypotheses], np.float32).reshape(-1, 4)
    return _distinct(
        boxes, np.argsort([-hypothesis.log_odds for hypothesis in hypotheses], kind="stable"), iou
    ).tolist()


@kernel
def _distinct(boxes: Array, order: Array, iou: float) -> Array:
    kept, count = np.empty_like(order), 0
    for n in order:
        x0, y0, x1, y1 = boxes[n]
        for other in kept[:count]:
            u0, v0, u1, v1 = boxes[other]
            shared = max(min(x1, u1) - max(x0, u0), 0) * max(min(y1, v1) - max(y0, v0), 0)
            if shared > iou * ((x1 - x0) * (y1 - y0) + (u1 - u0) * (v1 - v0) - shared):
                break
        else:
            kept[count] = n
            count += 1
    return kept[:count]


def box_corrections(boxes: Array, true_boxes: Array) -> Array:
    """(N, 4) what the verifier should answer to turn `boxes` into `true_boxes`, in tenths of a side."""
    return 10 * (true_boxes - boxes) / np.tile(boxes[:, 2:] - boxes[:, :2], 2)


def _split(cells: Array) -> tuple[Array, Array]:
    return np.ascontiguousarray(cells[:, :-1]), cells[:, -1]


@kernel
def _cells(projected: Array) -> Array:
    rows = projected.reshape(-1, projected.shape[2])
    cells, units = np.empty_like(rows), unit_rows(rows, rows.shape[1] - 1)
    for n in range(len(rows)):
        for k in range(units.shape[1]):
            cells[n, k] = units[n, k]
        cells[n, -1] = 1 / (1 + np.exp(-rows[n, -1]))
    return cells.reshape(projected.shape)


@kernel
def _evidence(cells: Array, boxes: Array, width: int, height: int) -> Array:
    wider, geometry = np.empty_like(boxes), np.empty((len(boxes), _GEOMETRY), np.float32)
    for n in range(len(boxes)):
        x0, y0, x1, y1 = boxes[n].astype(np.float64)
        dx, dy = _CONTEXT * (x1 - x0), _CONTEXT * (y1 - y0)
        for k, edge in enumerate((x0 - dx, y0 - dy, x1 + dx, y1 + dy)):
            wider[n, k] = edge / STRIDE
        for k, gap in enumerate((x0, y0, width - x1, height - y1)):
            geometry[n, k] = max(1 - gap / STRIDE, 0)
        geometry[n, 4], geometry[n, 5] = np.log((x1 - x0) / OCTAVE[0]), np.log((y1 - y0) / OCTAVE[0])
    return np.hstack((pool(cells, wider, _GRID, _GRID, 1), geometry))


@kernel
def corrected(boxes: Array, answers: Array, width: int, height: int) -> Array:
    """Apply the verifier's corrections, and keep each box inside the level and at least a pixel large."""
    result = np.empty_like(boxes)
    for n in range(len(boxes)):
        for axis, limit in enumerate((width, height)):
            tenth = (boxes[n, axis + 2] - boxes[n, axis]) / 10
            result[n, axis] = min(max(boxes[n, axis] + tenth * answers[n, 1 + axis], 0), limit - 1)
            result[n, axis + 2] = min(
                max(boxes[n, axis + 2] + tenth * answers[n, 3 + axis], result[n, axis] + 1), limit
            )
    return result
