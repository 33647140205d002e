"""Bundle adjustment: robust least squares over a few shared parameters and a small block for each object."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Protocol

import numpy as np

from ism_perception.core.arrays import Array

TAIL = 4.0
"""The degrees of freedom of the Student's t distribution that the objects' residuals follow."""
_STEP = 1e-5
_CONVERGED = 0.005
"""Nats for each object. An iteration that gains less is the last."""

Residuals = Callable[[Array, Array], Array]
"""From (S,) shared parameters and (..., objects, B) blocks to (..., objects, R) residuals in standard deviations."""


class Problem(Protocol):
    def near(self, shared: Array, blocks: Array) -> Residuals:
        """The residuals as a function that is smooth around these parameters."""

    def priors(self, shared: Array) -> Array:
        """Gaussian residuals of the shared parameters alone."""


@dataclass(frozen=True, eq=False)
class Solution:
    shared: Array
    blocks: Array
    costs: Array
    """(objects,) negative log likelihoods."""
    cost: float
    """Their sum, with that of the priors."""


def evaluate(problem: Problem, shared: Array, blocks: Array) -> Solution:
    costs = (TAIL + 1) / 2 * np.log1p(problem.near(shared, blocks)(shared, blocks) ** 2 / TAIL).sum(-1)
    return Solution(shared, blocks, costs, float(costs.sum() + np.square(problem.priors(shared)).sum() / 2))


def fit_blocks(problem: Problem, shared: Array, blocks: Array, iterations: int) -> Solution:
    """Levenberg-Marquardt on each block by itself, while the shared parameters stay."""
    best, damping = evaluate(problem, shared, blocks), np.full(len(blocks), 1e-3)
    for _ in range(iterations):
        _, _, residuals, jacobians = _linearise(problem, best)
        steps = np.linalg.solve(_damped(_gram(jacobians, jacobians), damping), _gram(jacobians, residuals))[..., 0]
        tried = evaluate(problem, shared, best.blocks - steps)
        gains = np.nan_to_num(best.costs - tried.costs, nan=-1.0)
        better, damping = gains > 0, damping * np.where(gains > 0, 0.2, 20)
        blocks, costs = np.where(better[:, None], tried.blocks, best.blocks), np.where(better, tried.costs, best.costs)
        best = Solution(shared, blocks, costs, best.cost - float(gains[better].sum()))
        if np.abs(gains).mean() < _CONVERGED:
            break
    return best


def adjust(problem: Problem, shared: Array, blocks: Array, iterations: int) -> tuple[Solution, Array]:
    """Levenberg-Marquardt on all parameters. Returns the solution and the shared parameters' (S, S) covariance."""
    best, damping = evaluate(problem, shared, blocks), 1e-4
    for _ in range(iterations):
        function, weights, residuals, jacobians = _linearise(problem, best)
        nudged = best.shared + _STEP * np.eye(len(shared))
        moved: Array = np.stack([function(each, best.blocks) * weights for each in nudged], -1)
        slopes = (moved - residuals) / _STEP
        priors = problem.priors(best.shared)
        prior_slopes = (np.array([problem.priors(each) for each in nudged]) - priors) / _STEP
        # The Schur complement eliminates the blocks.
        coupling, inverse = _gram(jacobians, slopes), np.linalg.inv(_damped(_gram(jacobians, jacobians), 1e-7))
        following, alone = inverse @ coupling, inverse @ _gram(jacobians, residuals)
        shares = _gram(slopes, slopes) - _gram(coupling, following)
        information = shares.sum(0) + prior_slopes @ prior_slopes.T
        pulls = (_gram(slopes, residuals) - _gram(coupling, alone))[..., 0]
        gradient = pulls.sum(0) + prior_slopes @ priors
        for _ in range(6):
            step = np.linalg.solve(_damped(information, damping), gradient)
            tried = fit_blocks(problem, best.shared - step, best.blocks - following @ step, 2)
            if tried.cost < best.cost:
                break
            damping = max(damping * 10, 0.01)
        gain, damping = best.cost - tried.cost, damping / 10
        if gain > 0:
            best = tried
        if not gain > _CONVERGED * len(blocks):
            break
    # The jackknife adds what the objects' disagreement shows, which the assumed errors may understate.
    without_each = np.linalg.solve(information - shares, pulls[..., None])[..., 0]
    return best, np.linalg.inv(information) + len(blocks) * np.cov(without_each.T, ddof=0)


def _linearise(problem: Problem, at: Solution) -> tuple[Residuals, Array, Array, Array]:
    """The function, its robust weights, and the weighted (objects, R, 1) residuals and (objects, R, B) Jacobians."""
    function, count = problem.near(at.shared, at.blocks), at.blocks.shape[1]
    values = function(at.shared, at.blocks + _STEP * np.eye(count + 1, count, -1)[:, None])
    weights = np.sqrt((TAIL + 1) / (TAIL + values[0] ** 2))
    values = np.moveaxis(values * weights, 0, -1)
    return function, weights, values[..., :1], (values[..., 1:] - values[..., :1]) / _STEP


def _gram(first: Array, second: Array) -> Array:
    return first.swapaxes(-1, -2) @ second


def _damped(matrices: Array, damping: Array | float) -> Array:
    diagonal = np.eye(matrices.shape[-1])
    return matrices * (1 + np.asarray(damping)[..., None, None] * diagonal) + 1e-9 * diagonal
