"""Scale-adaptive mean shift in the voting space (eq. 2)."""

import numpy as np

from ism_perception.arrays import Array
from ism_perception.features.extractors import STRIDE
from ism_perception.features.pyramid import OCTAVE
from ism_perception.ism.voting import Votes
from ism_perception.kernels import kernel

_BANDWIDTH = 0.17  # The uniform kernel's radius in position, in sizes of the object: h(lambda) grows with scale.
_SCALE_BANDWIDTH = 0.28  # Its radius in the log of the size.
_SCALE_BINS = 2
_ITERATIONS = 6
_LOG_MIDDLE = float(np.log(OCTAVE).mean())


class VotingSpace:
    """The votes of one pyramid level of `width` x `height` pixels, indexed by position."""

    def __init__(self, votes: Votes, width: int, height: int) -> None:
        self.votes = votes
        self._order, self._first, self._bins = _index(votes.poses, votes.weights, width, height)
        self._arrays = votes.poses[self._order], votes.weights[self._order], self._first, self._bins.shape[1]

    def modes(self, least_density: float) -> tuple[Array, Array]:
        """The (N, 4) poses of the local maxima and their (N,) densities: votes for each cell of the object's area."""
        return _modes(*self._arrays, self._bins, least_density)

    def supporters(self, pose: Array) -> Array:
        """Indices of the votes within the kernel around `pose`."""
        found = np.empty(len(self._order), np.int64)
        return self._order[found[: _within(*self._arrays, pose, found)]]


def pose_boxes(poses: Array) -> Array:
    """(N, 4) boxes of (N, 4) poses."""
    half = np.exp(poses[:, 2:3] + poses[:, 3:] * np.array([0.5, -0.5], np.float32)) / 2
    return np.hstack([poses[:, :2] - half, poses[:, :2] + half]) + np.float32(0.5)


@kernel
def _index(poses: Array, weights: Array, width: int, height: int) -> tuple[Array, Array, Array]:
    """Sort votes by the cell that they fall in. Also sum them in coarse bins, from which the search starts."""
    rows, columns = height // STRIDE + 1, width // STRIDE + 1
    bins = np.zeros((rows, columns, _SCALE_BINS, 5), np.float32)
    cells, first = np.empty(len(poses), np.int64), np.zeros(rows * columns + 2, np.int64)
    for n in range(len(poses)):
        row = min(max(int(poses[n, 1] / STRIDE), 0), rows - 1)
        column = min(max(int(poses[n, 0] / STRIDE), 0), columns - 1)
        cells[n] = row * columns + column
        first[cells[n] + 2] += 1
        scale = int(poses[n, 2] > _LOG_MIDDLE)
        for k in range(4):
            bins[row, column, scale, k] += weights[n] * poses[n, k]
        bins[row, column, scale, 4] += weights[n]
    first, order = np.cumsum(first), np.empty(len(poses), np.int64)
    for n in range(len(poses)):
        order[first[cells[n] + 1]] = n
        first[cells[n] + 1] += 1
    return order, first[:-1], bins


@kernel
def _within(poses: Array, weights: Array, first: Array, columns: int, pose: Array, found: Array) -> int:
    """List in `found` the votes for which the kernel K around `pose` is 1, and return how many."""
    radius, rows, count = _BANDWIDTH * np.exp(pose[2]), (len(first) - 1) // columns, 0
    left = min(max(int((pose[0] - radius) / STRIDE), 0), columns - 1)
    right = min(max(int((pose[0] + radius) / STRIDE), 0), columns - 1)
    for row in range(max(int((pose[1] - radius) / STRIDE), 0), min(int((pose[1] + radius) / STRIDE) + 1, rows)):
        for n in range(first[row * columns + left], first[row * columns + right + 1]):
            near = (poses[n, 0] - pose[0]) ** 2 + (poses[n, 1] - pose[1]) ** 2 <= radius**2
            found[count] = n
            count += near & (abs(poses[n, 2] - pose[2]) <= _SCALE_BANDWIDTH)
    return count


@kernel
def _is_peak(bins: Array, row: int, column: int, scale: int) -> bool:
    for y in range(max(row - 1, 0), min(row + 2, bins.shape[0])):
        for x in range(max(column - 1, 0), min(column + 2, bins.shape[1])):
            if bins[y, x, scale, 4] > bins[row, column, scale, 4]:
                return False
    return True


@kernel
def _modes(poses: Array, weights: Array, first: Array, columns: int, bins: Array, least: float) -> tuple[Array, Array]:
    modes, count = np.empty((bins.size // 5, 5), np.float32), 0
    found, pose, total = np.empty(len(poses), np.int64), np.empty(4, np.float32), np.empty(5)
    for row, column, scale in np.ndindex(bins.shape[:3]):
        if bins[row, column, scale, 4] <= 4 * least or not _is_peak(bins, row, column, scale):
            continue
        pose[:] = bins[row, column, scale, :4] / bins[row, column, scale, 4]
        for _ in range(_ITERATIONS):
            total[:] = 0
            for n in found[: _within(poses, weights, first, columns, pose, found)]:
                for k in range(4):
                    total[k] += weights[n] * poses[n, k]
                total[4] += weights[n]
            if total[4] == 0:
                break
            moved = abs(total[0] / total[4] - pose[0]) + abs(total[1] / total[4] - pose[1])
            moved += STRIDE * abs(total[2] / total[4] - pose[2])
            for k in range(4):
                pose[k] = total[k] / total[4]
            if moved < 0.25:
                break
        density = total[4] * STRIDE**2 / np.exp(2 * pose[2])  # eq. 2; the kernel's extent in log size is constant
        known = False
        for other in range(count - 1, max(count - 64, -1), -1):  # Seeds come row by row, so a twin is a recent one.
            apart = abs(modes[other, 0] - pose[0]) + abs(modes[other, 1] - pose[1])
            known |= apart < STRIDE / 2 and abs(modes[other, 2] - pose[2]) < _SCALE_BANDWIDTH / 2
        if density >= least and not known:
            modes[count, :4], modes[count, 4] = pose, density
            count += 1
    return modes[:count, :4].copy(), modes[:count, 4].copy()
