"""A search on a network that was trained to vote. One pass of it finds objects of many sizes.

Each cell of that network tells the sides of the object on it. That gives the cell a scale, as an interest point has
one, and a descriptor that is the same at every scale.
"""

import math
from dataclasses import dataclass

import numpy as np

from ism_perception.core.arrays import Array
from ism_perception.errors import InputError
from ism_perception.features.extractors import STRIDE
from ism_perception.features.pyramid import Level
from ism_perception.features.sampling import unit_rows
from ism_perception.ism.boxes import clipped
from ism_perception.ism.codebook import Codebook
from ism_perception.ism.modes import VotingSpace
from ism_perception.ism.search import LevelVotes
from ism_perception.ism.voting import Features, cast_votes
from ism_perception.jit.kernels import inlined, kernel
from ism_perception.nn.backbone import Backbone
from ism_perception.nn.mlp import MLP
from ism_perception.nn.neck import NECK

UNIT_SIZE = 56.0
"""The root of the area of an object's box, in pixels, at which the features on it have the scale 1."""
CUES = 5

_MIN_FIGURE_LOG_ODDS = -2.2  # Cells that are less likely to lie on an object cast no votes.
_MAX_CELLS_ACROSS = 12  # On a larger object, only every second or fourth cell votes.


@dataclass(frozen=True, kw_only=True, eq=False)
class Voters:
    """The N cells of one level that vote."""

    places: Array
    """(N, 3) float32 x, y and scale."""
    columns: Array
    """(N, 3 + K + 1) float32: the place in its box, that box's log aspect, each class's share, and its p(figure)."""
    poses: Array
    """(N, 4) float32 of that box, as in `Votes.poses`."""

    @classmethod
    def of(cls, answers: Array, sizes: tuple[float, float] = (0, math.inf)) -> "Voters":
        """Those that take their object for one within `sizes`, from a level's (H, W, 4 + K + 1) answers."""
        places, columns, poses = _voters(answers, float(sizes[0]), float(sizes[1]))
        return cls(places=places, columns=columns, poses=poses)

    @property
    def largest(self) -> float:
        """The size of the largest object that any of them tells."""
        return UNIT_SIZE * self.places[:, 2].max(initial=0).item()


@dataclass(frozen=True, kw_only=True, eq=False)
class Modes:
    """The N modes of one level's votes, and what their supporters say together."""

    level_votes: LevelVotes
    boxes: Array
    """(N, 4) float32, in the level."""
    shares: Array
    """(N, K) float32: the probability of each class, if there is an object."""
    evidence: Array
    """(N, CUES + K) float32: the log-odds of the surest supporter and of a typical one, the logs of the votes' density
    and of the size, the largest class share, and all of them."""


@dataclass(frozen=True, kw_only=True, eq=False)
class DenseSearch:
    """The part of a model that finds hypotheses, of all its classes at once."""

    network: Backbone
    """With a neck."""
    head: MLP
    """From its map to a cell's answers: the logs of the pixels to the left, top, right and bottom of its object, a
    logit for each class, and the log-odds that it is figure and has that box right."""
    codebook: Codebook
    verifier: MLP
    """From `Modes.evidence` to the log-odds of an object."""

    def __post_init__(self) -> None:
        if not self.network.has_neck or self.class_count < 1:
            raise InputError("expected a search network with a neck, and a head for at least one class")
        self.head.check(inputs=NECK[STRIDE][-1].width)
        self.codebook.projection.check(inputs=self.head.outputs - 1)
        self.verifier.check(inputs=CUES + self.class_count, outputs=1)

    @property
    def class_count(self) -> int:
        return self.head.outputs - 5

    def modes(self, level: Level, answers: Array, voters: Voters, *, voting: bool = True) -> Modes:
        """Without `voting`, each cell is a mode of its own, as in a detector that only suppresses non-maxima."""
        priors, (height, width) = voters.columns[:, -1].copy(), level.image.shape[:2]
        descriptors = unit_rows(self.codebook.projection(voters.columns), self.codebook.words.shape[1])
        votes = cast_votes(Features(voters.places, descriptors, priors), self.codebook)
        space = VotingSpace(votes, width, height)
        if voting:
            poses, first, supporters = space.modes_from(voters.poses, np.argsort(-priors, kind="stable"))
            support = first, votes.features[supporters], votes.weights[supporters]
        else:
            poses, support = voters.poses, (np.arange(len(priors) + 1), np.arange(len(priors), dtype=np.int32), priors)
        boxes, shares, evidence = _consensus(voters.poses, voters.columns, *support)
        level_votes = LevelVotes(level, answers, space, poses)
        return Modes(level_votes=level_votes, boxes=clipped(boxes, width, height), shares=shares, evidence=evidence)


@inlined
def _spacing(size: float) -> int:
    """Cells from one voter to the next, on an object of that size."""
    spacing = 1
    while size > _MAX_CELLS_ACROSS * STRIDE * spacing and spacing < 8:
        spacing *= 2
    return spacing


@inlined
def _cell_box(answers: Array, row: int, column: int) -> tuple[float, float, float, float]:
    x, y, logs = (column + 0.5) * STRIDE, (row + 0.5) * STRIDE, answers[row, column]
    left, top = np.exp(min(max(logs[0], -1), 8)), np.exp(min(max(logs[1], -1), 8))
    right, bottom = np.exp(min(max(logs[2], -1), 8)), np.exp(min(max(logs[3], -1), 8))
    return x - left, y - top, x + right, y + bottom


@kernel
def _voters(answers: Array, min_size: float, max_size: float) -> tuple[Array, Array, Array]:
    (rows, across, depth), count = answers.shape, 0
    most = np.count_nonzero(answers[:, :, -1] >= _MIN_FIGURE_LOG_ODDS)
    places, poses = np.empty((most, 3), np.float32), np.empty((most, 4), np.float32)
    columns = np.empty((most, depth - 1), np.float32)
    for row in range(rows):
        for column in range(across):
            if not answers[row, column, -1] >= _MIN_FIGURE_LOG_ODDS:
                continue
            x0, y0, x1, y1 = _cell_box(answers, row, column)
            x, y, size = (column + 0.5) * STRIDE, (row + 0.5) * STRIDE, np.sqrt((x1 - x0) * (y1 - y0))
            if not min_size <= size <= max_size or (row | column) & (_spacing(size) - 1):
                continue
            places[count, 0], places[count, 1], places[count, 2] = x - 0.5, y - 0.5, size / UNIT_SIZE
            poses[count, 0], poses[count, 1] = (x0 + x1 - 1) / 2, (y0 + y1 - 1) / 2
            poses[count, 2], poses[count, 3] = np.log(size), np.log((x1 - x0) / (y1 - y0))
            columns[count, 0], columns[count, 1] = (x - x0) / (x1 - x0) - 0.5, (y - y0) / (y1 - y0) - 0.5
            columns[count, 2], total = poses[count, 3], 0.0
            for k in range(3, depth - 1):
                columns[count, k] = np.exp(min(max(answers[row, column, k + 1], -30), 30))
                total += columns[count, k] * (k < depth - 2)
            for k in range(3, depth - 2):
                columns[count, k] /= total
            columns[count, -1] /= 1 + columns[count, -1]
            count += 1
    return places[:count], columns[:count], poses[:count]


@kernel
def _consensus(
    poses: Array, columns: Array, first: Array, features: Array, weights: Array
) -> tuple[Array, Array, Array]:
    """Each mode's box, class shares and evidence. The surest of its supporters have by far the most say."""
    count, classes = len(first) - 1, columns.shape[1] - 4
    boxes, shares = np.zeros((count, 4), np.float32), np.zeros((count, classes), np.float32)
    evidence = np.empty((count, CUES + classes), np.float32)
    for n in range(count):
        total, mass, best, mean, spread = 1e-30, 0.0, 0.0, 0.0, 0.0
        for vote in range(first[n], first[n + 1]):
            voter, prior = features[vote], columns[features[vote], -1]
            say = weights[vote] * prior**3
            total, mass, best, mean = total + say, mass + weights[vote], max(best, prior), mean + say * prior
            for axis in range(2):
                half = np.exp(poses[voter, 2] + (0.5 - axis) * poses[voter, 3]) / 2
                boxes[n, axis] += say * (poses[voter, axis] + 0.5 - half)
                boxes[n, axis + 2] += say * (poses[voter, axis] + 0.5 + half)
            for k in range(classes):
                shares[n, k] += say * columns[voter, 3 + k]
        for k in range(classes):
            shares[n, k] /= total
            spread, evidence[n, CUES + k] = max(spread, shares[n, k]), shares[n, k]
        for k in range(4):
            boxes[n, k] /= total
        size = np.sqrt((boxes[n, 2] - boxes[n, 0]) * (boxes[n, 3] - boxes[n, 1])) + 1e-3
        best, mean = min(best, 0.99), min(mean / total, 0.99)
        evidence[n, 0], evidence[n, 1] = np.log(best / (1 - best)), np.log(mean / (1 - mean) + 1e-9)
        evidence[n, 2] = np.log(mass * (STRIDE * _spacing(size) / size) ** 2 + 0.01)  # eq. 2
        evidence[n, 3], evidence[n, 4] = np.log(size / UNIT_SIZE), spread
    return boxes, shares, evidence


@kernel
def cell_figure(answers: Array, box: Array) -> tuple[Array, tuple[int, int, int, int]]:
    """Eq. 3 on a level's cells: how far each one within a box votes for that box. Also returns those cells' box."""
    x0, y0, x1, y1 = box
    left, top = min(int(x0 / STRIDE), answers.shape[1] - 1), min(int(y0 / STRIDE), answers.shape[0] - 1)
    right, bottom = min(int(x1 / STRIDE) + 1, answers.shape[1]), min(int(y1 / STRIDE) + 1, answers.shape[0])
    figure = np.zeros((bottom - top, right - left), np.float32)
    for row in range(top, bottom):
        for column in range(left, right):
            if answers[row, column, -1] >= _MIN_FIGURE_LOG_ODDS:
                u0, v0, u1, v1 = _cell_box(answers, row, column)
                shared = max(min(x1, u1) - max(x0, u0), 0) * max(min(y1, v1) - max(y0, v0), 0)
                figure[row - top, column - left] = shared / ((x1 - x0) * (y1 - y0) + (u1 - u0) * (v1 - v0) - shared)
    return figure, (left, top, right, bottom)
