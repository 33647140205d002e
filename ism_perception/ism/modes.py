"""Scale-adaptive mean shift in the voting space (eq. 2)."""

import numpy as np

from ism_perception.core.arrays import Array
from ism_perception.features.extractors import STRIDE
from ism_perception.features.pyramid import OCTAVE
from ism_perception.ism.voting import Votes
from ism_perception.jit.kernels import inlined, kernel
from ism_perception.jit.simd import filled, load, store

_BANDWIDTH = 0.17  # The uniform kernel's radius in position, in sizes of the object: h(lambda) grows with scale.
_SCALE_BANDWIDTH = 0.28  # Its radius in the log of the size.
_SCALE_BINS = 2
_ITERATIONS = 6
_ANGLE_BINS, _SECOND_ANGLE_SHARE = 16, 0.4
_LOG_MIDDLE = float(np.log(OCTAVE).mean())


class VotingSpace:
    """The votes of one pyramid level of `width` x `height` pixels, indexed by position."""

    def __init__(self, votes: Votes, width: int, height: int) -> None:
        self.votes = votes
        self._order, poses, weights, first, self._bins = _index(votes.poses, votes.weights, width, height)
        self._arrays = poses, weights, first, self._bins.shape[1]

    def modes(self, min_density: float) -> tuple[Array, Array]:
        """The (N, 4) poses of the local maxima and their (N,) densities: votes for each cell of the object's area."""
        return _modes(*self._arrays, self._bins, min_density)

    def modes_from(self, seeds: Array, order: Array) -> tuple[Array, Array, Array]:
        """Mean shift from the features' own (F, 4) poses, in `order`, but for those that support an earlier mode.

        Returns the (N, 4) modes, and their supporters: mode n has the votes from entry `first[n]` up to the next.
        """
        poses, first, supporters = _modes_from(*self._arrays, self.votes.features[self._order], seeds, order)
        return poses, first, self._order[supporters]

    def angles(self, poses: Array, occurrence_angles: Array) -> tuple[Array, Array]:
        """The modes in angle of the votes around (N, 4) poses: one or two each, as indices into `poses` and radians."""
        found = [
            (index, angle)
            for index, pose in enumerate(poses)
            for angle in _angle_modes(
                self.supporters(pose), self.votes.occurrences, self.votes.weights, occurrence_angles
            )
        ]
        return np.array([index for index, _ in found], np.int64), np.array([angle for _, angle in found], np.float32)

    def supporters(self, pose: Array) -> Array:
        """Indices of the votes within the kernel around `pose`."""
        found = np.empty(len(self._order), np.int64)
        return self._order[found[: _within(*self._arrays, pose, found)]]


@kernel
def _angle_modes(votes: Array, occurrences: Array, weights: Array, angles: Array) -> list[float]:
    """The best mode, and a second one if it is far from that and has a good share of its weight."""
    bins = np.zeros(_ANGLE_BINS, np.complex128)
    for vote in votes:
        angle = angles[occurrences[vote]]
        bins[int(np.floor(angle / (2 * np.pi) * _ANGLE_BINS)) % _ANGLE_BINS] += weights[vote] * np.exp(1j * angle)
    sums = bins + np.roll(bins, 1) + np.roll(bins, -1)
    first = np.abs(sums).argmax()
    modes, needed = [np.angle(sums[first])], _SECOND_ANGLE_SHARE * abs(sums[first])
    for step in range(-2, 3):
        sums[(first + step) % _ANGLE_BINS] = 0
    if np.abs(sums).max() > needed:
        modes.append(np.angle(sums[np.abs(sums).argmax()]))
    return modes


@kernel
def pose_boxes(poses: Array) -> Array:
    """(N, 4) boxes of (N, 4) poses."""
    boxes = np.empty_like(poses)
    for n in range(len(poses)):
        for axis in range(2):
            half = np.exp(poses[n, 2] + (0.5 - axis) * poses[n, 3]) / 2
            boxes[n, axis], boxes[n, axis + 2] = poses[n, axis] + 0.5 - half, poses[n, axis] + 0.5 + half
    return boxes


@kernel
def _index(poses: Array, weights: Array, width: int, height: int) -> tuple[Array, Array, Array, Array, Array]:
    """Sort votes by the cell that they fall in: their order, poses and weights, and each cell's first.

    Also sum them in coarse bins, from which the search starts.
    """
    rows, columns = height // STRIDE + 1, width // STRIDE + 1
    bins = np.zeros((rows, columns, _SCALE_BINS, 5), np.float32)
    cells, first = np.empty(len(poses), np.int64), np.zeros(rows * columns + 2, np.int64)
    for n in range(len(poses)):
        row = min(max(int(poses[n, 1] / STRIDE), 0), rows - 1)
        column = min(max(int(poses[n, 0] / STRIDE), 0), columns - 1)
        cells[n] = row * columns + column
        first[cells[n] + 2] += 1
        scale = int(poses[n, 2] > _LOG_MIDDLE)
        place = (cells[n] * _SCALE_BINS + scale) * 5
        store(bins, place, load(bins, place, 4) + weights[n] * load(poses, 4 * n, 4))
        bins[row, column, scale, 4] += weights[n]
    first, order = np.cumsum(first), np.empty(len(poses), np.int64)
    sorted_poses, sorted_weights = np.empty_like(poses), np.empty_like(weights)
    for n in range(len(poses)):
        place = first[cells[n] + 1]
        order[place], sorted_weights[place], first[cells[n] + 1] = n, weights[n], place + 1
        store(sorted_poses, 4 * place, load(poses, 4 * n, 4))
    return order, sorted_poses, sorted_weights, first[:-1], bins


@inlined
def _within(poses: Array, weights: Array, first: Array, columns: int, pose: Array, found: Array) -> int:
    """List in `found` the votes for which the kernel K around `pose` is 1, and return how many."""
    radius, rows, count = _BANDWIDTH * np.exp(pose[2]), (len(first) - 1) // columns, 0
    left = min(max(int((pose[0] - radius) / STRIDE), 0), columns - 1)
    right = min(max(int((pose[0] + radius) / STRIDE), 0), columns - 1)
    x, y, size, reach = pose[0], pose[1], pose[2], np.float32(radius**2)
    for row in range(max(int((y - radius) / STRIDE), 0), min(int((y + radius) / STRIDE) + 1, rows)):
        for n in range(np.uint64(first[row * columns + left]), np.uint64(first[row * columns + right + 1])):
            near = (poses[n, 0] - x) ** 2 + (poses[n, 1] - y) ** 2 <= reach
            found[np.uint64(count)] = n
            count += near & (abs(poses[n, 2] - size) <= np.float32(_SCALE_BANDWIDTH))
    return count


@inlined
def _is_peak(bins: Array, row: int, column: int, scale: int) -> bool:
    for y in range(max(row - 1, 0), min(row + 2, bins.shape[0])):
        for x in range(max(column - 1, 0), min(column + 2, bins.shape[1])):
            if bins[y, x, scale, 4] > bins[row, column, scale, 4]:
                return False
    return True


@inlined
def _shift(poses: Array, weights: Array, first: Array, columns: int, pose: Array, found: Array) -> np.float32:
    """Move `pose` to the mode that it belongs to, and return the weight of the votes around it."""
    mass = np.float32(0)
    for _ in range(_ITERATIONS):
        moment, mass, (x, y, size, _) = filled(np.float32(0), 4), np.float32(0), pose
        for k in range(_within(poses, weights, first, columns, pose, found)):
            weight = weights[np.uint64(found[k])]
            moment, mass = moment + weight * load(poses, 4 * found[k], 4), mass + weight
        if mass == 0:
            break
        store(pose, 0, moment / mass)
        if abs(pose[0] - x) + abs(pose[1] - y) + STRIDE * abs(pose[2] - size) < 0.25:
            break
    return mass


@kernel
def _modes_from(
    poses: Array, weights: Array, first: Array, columns: int, features: Array, seeds: Array, order: Array
) -> tuple[Array, Array, Array]:
    modes, starts, count = np.empty_like(seeds), np.zeros(len(seeds) + 1, np.int64), 0
    found, supporters = np.empty(len(poses), np.int64), np.empty(len(poses), np.int64)
    explained, weights = np.zeros(len(seeds), np.bool_), weights.copy()
    for seed in order:
        if explained[seed]:
            continue
        pose, end = modes[count], starts[count]
        store(pose, 0, load(seeds, 4 * seed, 4))
        _shift(poses, weights, first, columns, pose, found)
        for vote in found[: _within(poses, weights, first, columns, pose, found)]:
            if weights[vote]:  # A vote supports one mode, and then draws no weaker one towards that.
                supporters[end], weights[vote], explained[features[vote]], end = vote, 0, True, end + 1
        if end > starts[count]:
            starts[count + 1], count = end, count + 1
    return modes[:count], starts[: count + 1], supporters[: starts[count]]


@kernel
def _modes(poses: Array, weights: Array, first: Array, columns: int, bins: Array, least: float) -> tuple[Array, Array]:
    modes, count = np.empty((bins.size // 5, 5), np.float32), 0
    found, pose = np.empty(len(poses), np.int64), np.empty(4, np.float32)
    for row, column, scale in np.ndindex(bins.shape[:3]):
        mass = bins[row, column, scale, 4]
        if mass <= 4 * least or not _is_peak(bins, row, column, scale):
            continue
        store(pose, 0, load(bins, ((row * columns + column) * _SCALE_BINS + scale) * 5, 4) / mass)
        mass = _shift(poses, weights, first, columns, pose, found)
        density = mass * STRIDE**2 / np.exp(2 * pose[2])  # eq. 2; the kernel's extent in log size is constant
        known = False
        for other in range(count - 1, max(count - 64, -1), -1):  # Seeds come row by row, so a twin is a recent one.
            apart = abs(modes[other, 0] - pose[0]) + abs(modes[other, 1] - pose[1])
            known |= apart < STRIDE / 2 and abs(modes[other, 2] - pose[2]) < _SCALE_BANDWIDTH / 2
        if density >= least and not known:
            store(modes, 5 * count, load(pose, 0, 4))
            modes[count, 4] = density
            count += 1
    return modes[:count, :4].copy(), modes[:count, 4].copy()
