"""λ, the share of noise that two balls' clocks have in common (Daneshi et al. 2019, equation 17)."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np
import pandas as pd

from analysis.timing.clocks import Clocks
from stimuli.arrays import Floats

GRID = np.array([0, 0.25, 0.5, 0.75, 0.9, 1])
SIMULATIONS = 500  # data sets at each value of the grid
MIN_PAIRS = 3  # in a cell


@dataclass(frozen=True)
class PairCells:
    """Moments of the two estimates in each condition, as [data set, condition]; NaN where there are too few."""

    ideal_s: Floats  # [condition, ball]
    pairs: Floats
    mean_1: Floats
    mean_2: Floats
    variance_1: Floats
    variance_2: Floats
    variance_of_gap: Floats
    mean_gap: Floats

    @classmethod
    def of(cls, ideal_s: Floats, responses_s: Floats) -> Self:
        """From ideal times [trial, ball] and complete responses [data set, trial, ball]."""
        conditions, which = np.unique(ideal_s, axis=0, return_inverse=True)
        moments = np.full((7, len(responses_s), len(conditions)), np.nan)
        for i in np.flatnonzero(np.bincount(which) >= MIN_PAIRS):
            cell = responses_s[:, which == i]
            gap = np.diff(cell)
            spreads = np.concatenate([cell, gap], axis=2).var(axis=1, ddof=1)
            count = np.full((len(cell), 1), cell.shape[1])
            moments[:, :, i] = np.hstack([count, cell.mean(axis=1), spreads, np.abs(gap).mean(axis=1)]).T
        return cls(conditions, *moments)

    def _terms(self) -> tuple[Floats, Floats]:
        """Equation 17 solved for λ, as a numerator and a denominator; both 0 where a cell says nothing."""
        noise = (self.variance_1 / self.mean_1 + self.variance_2 / self.mean_2) / 2
        independent = noise * (self.mean_1 + self.mean_2)
        denominator = np.nan_to_num(independent - noise * self.mean_gap)
        usable = denominator > 1e-12
        return np.where(usable, independent - self.variance_of_gap, 0), np.where(usable, denominator, 0)

    def paper_lambda(self) -> Floats:
        """The mean over conditions of λ held within 0 to 1."""
        above, below = self._terms()
        return _ratio(np.nansum(np.clip(_ratio(above, below), 0, 1), axis=1), (below > 0).sum(axis=1))

    def pooled_lambda(self) -> Floats:
        """Without clipping, and with the conditions pooled before dividing: the steadier one to calibrate."""
        above, below = self._terms()
        weights = np.nan_to_num((self.pairs - 1) / (self.mean_1 + self.mean_2))
        return _ratio((weights * above).sum(axis=1), (weights * below).sum(axis=1))

    def table(self) -> pd.DataFrame:
        """Of the first data set."""
        return pd.DataFrame(
            {
                "ideal_ttc_s": self.ideal_s[:, 0],
                "ideal_ttc2_s": self.ideal_s[:, 1],
                "pairs": self.pairs[0],
                "sigma": np.sqrt(self.variance_1 / self.mean_1)[0],
                "sigma2": np.sqrt(self.variance_2 / self.mean_2)[0],
                "variance_of_difference_s2": self.variance_of_gap[0],
                "sum_of_variances_s2": (self.variance_1 + self.variance_2)[0],
                "difference_of_variances_s2": np.abs(self.variance_1 - self.variance_2)[0],
            }
        ).dropna()


def _ratio(above: Floats, below: Floats) -> Floats:
    return np.divide(above, below, out=np.full(above.shape, np.nan), where=below > 0)


@dataclass(frozen=True)
class Calibration:
    estimate: float
    interval: tuple[float, float]
    independent: Floats  # the paper's λ in each data set simulated with λ = 0
    shared: Floats


def calibrate(ideal_s: Floats, observed: float, clocks: Clocks, generator: np.random.Generator) -> Calibration:
    """The values of λ at which a participant like this one would give the observed pooled λ.

    The estimate makes it the median, and the interval holds every value that puts it in the middle 95%.
    """
    quantiles, ends, trials = [], [], np.tile(ideal_s, (SIMULATIONS, 1))
    for sharing in GRID:
        presses_s = replace(clocks, sharing=sharing).sample(trials, np.zeros_like(trials), generator)
        cells = PairCells.of(ideal_s, presses_s.reshape(SIMULATIONS, -1, 2))
        quantiles.append(np.nanquantile(cells.pooled_lambda(), [0.975, 0.5, 0.025]))
        ends.append(cells.paper_lambda())
    low, middle, high = (float(np.interp(observed, np.maximum.accumulate(q), GRID)) for q in np.transpose(quantiles))
    return Calibration(middle, (low, high), ends[0], ends[-1])
