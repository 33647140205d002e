"""P_Shape of eq. 1: a Gaussian over the landmarks of one view, in ROI crop pixels."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from ism_perception.core.arrays import Array
from ism_perception.errors import InputError
from ism_perception.jit.kernels import expect

MAX_LANDMARKS = 80
MAX_MODES = 24
BENDS = ((0.1, 3.0), (0.02, 2.5))
"""Deformations that no example has to show, as (share of the landmarks that move together, deviation in pixels)."""
NOISE = 1.0
"""The deviation of each landmark on its own, in pixels."""
FARTHEST = 10_000
"""No coordinate is larger, so that no kernel's sums overflow."""
NEAREST_PARTNER = 4
"""Landmarks fewer steps apart than this are already tied by the chain of neighbours."""


@dataclass(frozen=True, kw_only=True, eq=False)
class Shape:
    """A mean outline and the ways in which it varies."""

    mean: Array
    """(N, 2) float32."""
    modes: Array
    """(K, 2N) float32 principal components, each as long as its deviation."""
    stretch: float
    """The factor on x that gives the mean outline the proportions that it has in photos."""

    def __post_init__(self) -> None:
        expect(self.mean, np.float32, (None, 2), "the mean shape")
        expect(self.modes, np.float32, (None, self.mean.size), "the shape's modes")
        if max(abs(array).max(initial=0) for array in (self.mean, self.modes)) > FARTHEST:
            raise InputError(f"expected a shape that stays within {FARTHEST} pixels of its ROI crop")
        if not (2 * NEAREST_PARTNER <= len(self.mean) <= MAX_LANDMARKS and 0 < self.stretch < np.inf):
            raise InputError(
                f"expected {2 * NEAREST_PARTNER} to {MAX_LANDMARKS} landmarks and a positive stretch, "
                f"got {len(self.mean)} and {self.stretch}"
            )

    @cached_property
    def covariance(self) -> Array:
        """(2N, 2N) over x0, y0, x1, ...: the modes, regularised by smooth bends and by noise."""
        count = len(self.mean)
        turns = np.arange(count) / count
        apart = np.sin(np.pi * (turns[:, None] - turns)) / np.pi
        smooth = sum(deviation**2 * np.exp(-0.5 * (apart / reach) ** 2) for reach, deviation in BENDS)
        modes = self.modes.astype(np.float64)
        return modes.T @ modes + np.kron(smooth + NOISE**2 * np.eye(count), np.eye(2))

    @cached_property
    def precision(self) -> Array:
        """(2N, 2N) float32: the full model, which refinement uses."""
        return np.linalg.inv(self.covariance).astype(np.float32)

    @cached_property
    def sparse(self) -> tuple[Array, Array]:
        """The model that discrete inference uses: (E, 2) pairs of landmarks, and (E, 2, 2) precisions of their offsets.

        The first N pairs join neighbours. The rest are the pairs whose offset varies least, one at most a landmark.
        """
        count = len(self.mean)
        diagonal = np.arange(count)
        blocks = self.covariance.reshape(count, 2, count, 2).transpose(0, 2, 1, 3)
        offsets = (
            blocks[diagonal, diagonal][:, None] + blocks[diagonal, diagonal] - blocks - blocks.transpose(1, 0, 2, 3)
        )
        first, second = np.triu_indices(count, NEAREST_PARTNER)
        pairs, paired = [(i, (i + 1) % count) for i in range(count)], set[int]()
        for k in np.argsort(np.trace(offsets[first, second], axis1=1, axis2=2), kind="stable"):
            pair = int(first[k]), int(second[k])
            if pair[1] - pair[0] <= count - NEAREST_PARTNER and paired.isdisjoint(pair):
                pairs.append(pair)
                paired.update(pair)
            if len(pairs) == count + count // 4:
                break
        edges = np.array(pairs)
        return edges, np.linalg.inv(offsets[edges[:, 0], edges[:, 1]]).astype(np.float32)
