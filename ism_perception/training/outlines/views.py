"""Sorts outlines into views, such as a car's side and its back, and finds which are mirror images."""

from dataclasses import dataclass

import numpy as np

from ism_perception.core.arrays import Array
from ism_perception.loops.contours import mirror
from ism_perception.training.outlines.correspondence import best_shifts, take

FEWEST_EXAMPLES = 20
"""No view is split off with fewer outlines than this."""
GAINS = (0.6, 0.8, 0.8)
"""The share to which each further view has to bring the cost down. Poses, which differ in limbs, miss the first."""
CLOSE_ENOUGH = 0.025
"""An rms distance from the mean outline, in box diagonals, at which no further view is sought."""
ASYMMETRY = 0.7
"""A view has a left and a right if its mean is this far from its mirror image, in units of its outlines' cost."""


@dataclass(frozen=True, eq=False)
class Group:
    """The outlines of one view."""

    members: Array
    """(M,) their indices among all outlines."""
    mirrored: Array
    """(M,) whether each is the mirror image of the view."""
    shifts: Array
    """(M,) the point at which each starts, after mirroring."""
    symmetric: bool
    """Whether the view is its own mirror image. Then each outline is a member twice, once either way."""

    def arrange(self, outlines: Array) -> Array:
        """The members among all (outlines, P, 2), mirrored and shifted so that they correspond by arc length."""
        members = outlines[self.members]
        facing = np.where(self.mirrored[:, None, None], mirror(members), members)
        return take(facing, self.shifts[:, None] + np.arange(outlines.shape[1]))


def group_by_view(outlines: Array, handedness: Array, rng: np.random.Generator) -> list[Group]:
    """The views among (M, P, 2) centred outlines whose box diagonal is 1, the commonest first.

    `handedness` is (M, S): how each object's appearance changes in a mirror, as a unit vector, or zeros.
    """
    groups, cost = _cluster(outlines, 1, rng)
    for count, gain in enumerate(GAINS, 2):
        if cost < CLOSE_ENOUGH**2 or len(outlines) < count * FEWEST_EXAMPLES:
            break
        finer, finer_cost = _cluster(outlines, count, rng)
        if finer_cost > gain * cost or min(len(group.members) for group in finer) < FEWEST_EXAMPLES:
            break
        groups, cost = finer, finer_cost
    groups.sort(key=lambda group: -len(group.members))
    return [_settle_sides(group, outlines, handedness) for group in groups]


def _cluster(outlines: Array, count: int, rng: np.random.Generator) -> tuple[list[Group], float]:
    """k-means under the best mirroring and shift of each outline, from the best of a few sets of bases."""
    both = np.concatenate([outlines, mirror(outlines)])

    def assign(bases: list[Array]) -> tuple[list[Group], float]:
        matches = np.array([best_shifts(both, base) for base in bases])
        shifts, costs = (matches[:, k].reshape(-1, len(outlines)) for k in range(2))
        choice = costs.argmin(0)
        members = (np.flatnonzero(choice // 2 == view) for view in range(len(bases)))
        groups = [
            Group(member, choice[member] % 2 == 1, shifts[choice[member], member].astype(int), False)
            for member in members
        ]
        typical = np.sort(costs.min(0))[: len(outlines) - len(outlines) // 10]
        return [group for group in groups if len(group.members)], float(typical.mean())

    trials = (assign(list(rng.choice(outlines, count, replace=False))) for _ in range(8))
    groups, cost = min(trials, key=lambda trial: trial[1])
    for _ in range(6):
        groups, cost = assign([group.arrange(outlines).mean(0) for group in groups])
    return groups, cost


def _settle_sides(group: Group, outlines: Array, handedness: Array) -> Group:
    """Decide which way each member faces.

    A silhouette alone can mislead: a grazing horse's neck passes for a tail. So it has one vote, the members that
    look alike have another, and the way that most members face has half. If only noise tells left from right,
    landmarks would swap sides at random, so such a view is never mirrored.
    """
    members, mean = outlines[group.members], group.arrange(outlines).mean(0)
    shifts, costs = (
        np.reshape(found, (2, -1)) for found in best_shifts(np.concatenate([members, mirror(members)]), mean)
    )
    if best_shifts(mirror(mean)[None], mean)[1][0] <= ASYMMETRY * np.median(costs.min(0)) + 0.005**2:
        return Group(np.tile(group.members, 2), np.repeat([False, True], len(members)), shifts.ravel(), True)
    silhouette = np.tanh(np.log((costs[0] + 1e-9) / (costs[1] + 1e-9)))
    likeness = handedness[group.members] @ handedness[group.members].T
    np.fill_diagonal(likeness, 0)
    sides = np.sign(silhouette)
    for _ in range(3):
        votes = sum(vote / (abs(vote).mean() + 1e-9) for vote in (silhouette, likeness @ sides))
        sides = np.sign(votes + sides.mean() / 2)
    return Group(group.members, sides > 0, np.where(sides > 0, shifts[1], shifts[0]), False)
