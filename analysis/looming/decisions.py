"""From the probability of deciding at each step to a distribution in continuous time."""

import numpy as np
from numba import njit
from numpy.typing import ArrayLike

from analysis.looming.models import STEP_S
from stimuli.arrays import Floats, Integers


class Decisions:
    """Decision times from looming onset, from step probabilities as [approach, step, wait].

    Each step's probability is spread over the 0.02 s around it by a monotone cubic through the cumulative
    values. That keeps the mean, keeps the probability of every step, and makes the density continuous.
    """

    def __init__(self, steps: Floats, onset_step: int) -> None:
        self._steps = np.zeros((steps.shape[0], steps.shape[1] + 6, steps.shape[2]))
        np.maximum(steps, 0, out=self._steps[:, 3:-3])
        self._onset_step = onset_step

    def density(self, approach: ArrayLike, wait: ArrayLike, t_s: ArrayLike) -> Floats:
        """Per second. `approach` and `wait` are indices, and all three broadcast together."""
        return self._cubic(*self._place(approach, wait, t_s))[0] / STEP_S

    def cdf(self, approach: ArrayLike, wait: ArrayLike, t_s: ArrayLike) -> Floats:
        cell, u = self._place(approach, wait, t_s)
        before = np.cumsum(self._steps, axis=1).ravel()[cell - self._steps.shape[2]]
        return np.minimum(before + self._cubic(cell, u)[1], 1)

    def _place(self, approach: ArrayLike, wait: ArrayLike, t_s: ArrayLike) -> tuple[Integers, Floats]:
        """The index of each time's step in the flattened table, and the share of that step that has passed."""
        position = np.clip(np.asarray(t_s) / STEP_S + self._onset_step + 2.5, 2, self._steps.shape[1] - 3)
        step = position.astype(np.int64)
        cell = np.ravel_multi_index((np.asarray(approach), step, np.asarray(wait)), self._steps.shape)
        return cell, np.zeros(cell.shape) + (position - step)

    def _cubic(self, cell: Integers, u: Floats) -> Floats:
        found = _within_steps(self._steps.ravel(), self._steps.shape[2], cell.ravel(), u.ravel())
        return found.reshape(2, *cell.shape)


@njit(cache=True)
def _within_steps(steps: Floats, stride: int, cells: Integers, shares: Floats) -> Floats:
    """The density per step, and the probability since the step began."""
    found = np.empty((2, len(cells)))
    for i, cell in enumerate(cells):
        u, mass, left, right = shares[i], steps[cell], _edge(steps, cell - stride, stride), _edge(steps, cell, stride)
        found[0, i] = left * (1 - u) * (1 - 3 * u) + right * u * (3 * u - 2) + 6 * mass * u * (1 - u)
        found[1, i] = u * (left * (1 - u) ** 2 + right * u * (u - 1) + mass * u * (3 - 2 * u))
    return found


@njit
def _edge(steps: Floats, cell: int, stride: int) -> float:
    """The density at the end of a step, to fourth order, within the limits that keep the cubic monotone.

    A cruder one leaves a ripple in the density, whose slope would pass for information about the non-decision time.
    """
    before, here, following, after = steps[cell - stride], steps[cell], steps[cell + stride], steps[cell + 2 * stride]
    return min(max((7 * (here + following) - before - after) / 12, 0.0), 3 * min(here, following))
