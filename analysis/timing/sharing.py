"""λ, the share of noise that two balls' clocks have in common (Daneshi et al. 2019, equation 17)."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np
import pandas as pd

from analysis.timing.clocks import Clocks
from stimuli.arrays import Floats, Integers

GRID = np.array([0, 0.25, 0.5, 0.75, 0.9, 1])
SIMULATIONS = 500  # data sets at each value of the grid
MIN_PAIRS = 3  # in a cell
_TRIALS_AT_ONCE = 500_000


@dataclass(frozen=True)
class PairCells:
    """Moments of the two estimates in each condition, as [data set, condition], where it has enough pairs."""

    ideal_s: Floats  # [condition, ball]
    pairs: Integers  # [condition]
    mean_1: Floats
    mean_2: Floats
    variance_1: Floats
    variance_2: Floats
    variance_of_gap: Floats
    mean_gap: Floats

    @classmethod
    def of(cls, ideal_s: Floats, responses_s: Floats) -> Self:
        """From the ideal times and complete responses of one data set, as [trial, ball]."""
        conditions, pairs, trials = _cells(ideal_s)
        return cls.of_sorted(conditions, pairs, responses_s[None, trials])

    @classmethod
    def of_sorted(cls, conditions: Floats, pairs: Integers, responses_s: Floats) -> Self:
        """From responses [data set, trial, ball] that come condition by condition."""
        first, second = np.moveaxis(responses_s, 2, 0)
        values, starts = np.array([first, second, second - first]), np.cumsum(pairs) - pairs
        means = np.add.reduceat(values, starts, axis=2) / pairs
        variances = np.add.reduceat((values - np.repeat(means, pairs, axis=2)) ** 2, starts, axis=2) / (pairs - 1)
        mean_gap = np.add.reduceat(np.abs(values[2]), starts, axis=1) / pairs
        return cls(conditions, pairs, means[0], means[1], variances[0], variances[1], variances[2], mean_gap)

    def _terms(self) -> tuple[Floats, Floats]:
        """Equation 17 solved for λ, as a numerator and a denominator; both 0 where a cell says nothing."""
        noise = (self.variance_1 / self.mean_1 + self.variance_2 / self.mean_2) / 2
        independent = noise * (self.mean_1 + self.mean_2)
        denominator = independent - noise * self.mean_gap
        usable = denominator > 1e-12
        return np.where(usable, independent - self.variance_of_gap, 0), np.where(usable, denominator, 0)

    def paper_lambda(self) -> Floats:
        """The mean over conditions of λ held within 0 to 1."""
        above, below = self._terms()
        return _ratio(np.nansum(np.clip(_ratio(above, below), 0, 1), axis=1), (below > 0).sum(axis=1))

    def pooled_lambda(self) -> Floats:
        """Without clipping, and with the conditions pooled before dividing: the steadier one to calibrate."""
        above, below = self._terms()
        weights = (self.pairs - 1) / (self.mean_1 + self.mean_2)
        return _ratio((weights * above).sum(axis=1), (weights * below).sum(axis=1))

    def table(self) -> pd.DataFrame:
        """Of the first data set."""
        return pd.DataFrame(
            {
                "ideal_ttc_s": self.ideal_s[:, 0],
                "ideal_ttc2_s": self.ideal_s[:, 1],
                "pairs": self.pairs,
                "sigma": np.sqrt(self.variance_1 / self.mean_1)[0],
                "sigma2": np.sqrt(self.variance_2 / self.mean_2)[0],
                "variance_of_difference_s2": self.variance_of_gap[0],
                "sum_of_variances_s2": (self.variance_1 + self.variance_2)[0],
                "difference_of_variances_s2": np.abs(self.variance_1 - self.variance_2)[0],
            }
        )


def _cells(ideal_s: Floats) -> tuple[Floats, Integers, Integers]:
    """The conditions with enough pairs, how many each has, and their trials in that order."""
    conditions, which, pairs = np.unique(ideal_s, axis=0, return_inverse=True, return_counts=True)
    enough, order = pairs >= MIN_PAIRS, np.argsort(which, kind="stable")
    return conditions[enough], pairs[enough], order[enough[which[order]]]


def _ratio(above: Floats, below: Floats) -> Floats:
    return np.divide(above, below, out=np.full(above.shape, np.nan), where=below > 0)


@dataclass(frozen=True)
class Calibration:
    estimate: float
    interval: tuple[float, float]
    independent: Floats  # the paper's λ in each data set simulated with λ = 0
    shared: Floats


def calibrate(observed: PairCells, clocks: Clocks, generator: np.random.Generator) -> Calibration:
    """The values of λ at which a participant like this one would give the observed pooled λ.

    The estimate makes it the median, and the interval holds every value that puts it in the middle 95%.
    """
    pooled, paper = np.stack([_simulated(observed, replace(clocks, sharing=x), generator) for x in GRID], axis=1)
    quantiles = np.maximum.accumulate(np.nanquantile(pooled, [0.975, 0.5, 0.025], axis=1), axis=1)
    seen = observed.pooled_lambda()[0]
    low, middle, high = (float(np.interp(seen, each, GRID)) for each in quantiles)
    return Calibration(middle, (low, high), paper[0], paper[-1])


def _simulated(design: PairCells, clocks: Clocks, generator: np.random.Generator) -> Floats:
    """The pooled λ and the paper's, in each of SIMULATIONS data sets."""
    ideal_s, found = np.repeat(design.ideal_s, design.pairs, axis=0), []
    at_once = max(_TRIALS_AT_ONCE // len(ideal_s), 1)
    for done in range(0, SIMULATIONS, at_once):
        trials = np.tile(ideal_s, (min(at_once, SIMULATIONS - done), 1))
        presses_s = clocks.sample(trials, np.zeros_like(trials), generator).reshape(-1, *ideal_s.shape)
        cells = PairCells.of_sorted(design.ideal_s, design.pairs, presses_s)
        found.append([cells.pooled_lambda(), cells.paper_lambda()])
    return np.concatenate(found, axis=1)
