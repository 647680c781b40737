"""Maximum-likelihood estimates of α and σ over all of a participant's trials, untrimmed."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Self

import numpy as np
import pandas as pd
from scipy.optimize import minimize
from scipy.special import log_ndtr, ndtr

from analysis.normal import MAD_TO_SD, Z95
from stimuli.arrays import Floats

Values = Mapping[str, float]
_USUAL_WINDOW_S = 10.0  # over which contaminants are spread if a table gives no deadline
_SHARE = (1e-5, 0.5)
_BOUNDS = {
    "alpha": (0.01, 20),
    "sigma": (1e-3, 10),
    "weber": (1e-3, 10),
    "contaminant_share": _SHARE,
    "lapse_share": (1e-5, 0.95),
}
_NON_DECISION = "non_decision_s"


def density(t_s: Floats, mean_s: Floats, variance: Floats) -> Floats:
    """Of the inverse Gaussian; 0 where `t_s` is not above 0."""
    t, shape = np.where(t_s > 0, t_s, 1e-12), mean_s**3 / variance
    return np.sqrt(shape / (2 * np.pi * t**3)) * np.exp(-shape * (t - mean_s) ** 2 / (2 * mean_s**2 * t))


def survival(t_s: Floats, mean_s: Floats, variance: Floats) -> Floats:
    t, shape = np.clip(t_s, 1e-12, 1e9), mean_s**3 / variance
    root = np.sqrt(shape / t)
    return np.maximum(
        ndtr(root * (1 - t / mean_s)) - np.exp(2 * shape / mean_s + log_ndtr(-root * (1 + t / mean_s))), 0
    )


@dataclass(frozen=True)
class Presses:
    """One participant's estimates for one ball. `time_s` is the deadline where there was no press."""

    ideal_s: Floats
    time_s: Floats
    missed: np.ndarray
    window_s: Floats

    @classmethod
    def of(cls, estimates: pd.DataFrame) -> Self:
        response_s, deadline_s = estimates["response_s"], estimates["deadline_s"]
        window_s = (deadline_s + estimates["hidden_s"]).fillna(max(_USUAL_WINDOW_S, response_s.abs().max()))
        time_s = response_s.fillna(deadline_s).fillna(np.inf)
        return cls(
            estimates["ideal_s"].to_numpy(), time_s.to_numpy(), response_s.isna().to_numpy(), window_s.to_numpy()
        )

    def timed(self, mean_s: Floats, variance: Floats, from_s: Floats | float = 0) -> Floats:
        """The density of each press, or the probability of none by the deadline, for a clock started at `from_s`."""
        t_s = self.time_s - from_s
        chance = density(np.where(self.missed, 1, t_s), mean_s, variance)
        if self.missed.any():
            chance[self.missed] = survival(t_s[self.missed], mean_s[self.missed], variance[self.missed])
        return chance

    def stray(self, values: Values) -> Floats:
        """The chance of each outcome that no clock made: a press at a random moment, or a lapse."""
        return np.where(self.missed, values.get("lapse_share", 0), values["contaminant_share"] / self.window_s)

    def guess(self) -> dict[str, float]:
        """Starting values that outliers cannot spoil."""
        good = ~self.missed & (self.time_s > 0)
        alpha = float(np.median(self.time_s[good] / self.ideal_s[good]))
        errors = np.abs(self.time_s - alpha * self.ideal_s)[good] / np.sqrt(alpha * self.ideal_s[good])
        start = {"alpha": alpha, "sigma": MAD_TO_SD * float(np.median(errors)) + 0.01, "contaminant_share": 0.02}
        return start | ({"lapse_share": float(self.missed.mean())} if self.missed.any() else {})


def _timed_share(values: Values) -> float:
    return max(1 - values["contaminant_share"] - values.get("lapse_share", 0), 1e-6)


@dataclass(frozen=True)
class Fit:
    values: dict[str, float]
    log_likelihood: float
    objective: Callable[[Values], float]

    @property
    def aic(self) -> float:
        return 2 * len(self.values) - 2 * self.log_likelihood

    def intervals(self) -> dict[str, tuple[float, float]]:
        """95%, from the curvature on a log scale, for all but the shares."""
        names = [name for name in self.values if not name.endswith("_share")]
        if self.values["contaminant_share"] > 1e-3:
            names.append("contaminant_share")
        steps = 1e-3 * np.eye(len(names))

        def moved(step: Floats) -> dict[str, float]:
            pairs = zip(names, step, strict=True)
            return {n: self.values[n] + x if n == _NON_DECISION else self.values[n] * np.exp(x) for n, x in pairs}

        def at(step: Floats) -> float:
            return self.objective(self.values | moved(step))

        curvature = np.array([[at(a - b) + at(b - a) - at(a + b) - at(-a - b) for a in steps] for b in steps]) / 4e-6
        sizes, directions = np.linalg.eigh(curvature)
        margins = Z95 * np.sqrt(directions**2 @ (1 / np.maximum(sizes, 0.25)))  # wide in a flat direction
        low, high = moved(-margins), moved(margins)
        return {name: (max(low[name], 0), high[name]) for name in names if name != "contaminant_share"}


def _maximise(per_trial: Callable[[Values], Floats], start: Values) -> Fit:
    names = list(start)
    logged = np.array([name != _NON_DECISION for name in names])
    limits = np.array([_BOUNDS.get(name.rstrip("2"), (1, 2)) for name in names], dtype=float)
    bounds = np.where(logged[:, None], np.log(limits), [0, 1])

    def objective(values: Values) -> float:
        return float(np.log(per_trial(values) + 1e-300).sum())

    def unpack(x: Floats) -> dict[str, float]:
        return dict(zip(names, np.where(logged, np.exp(x), x).tolist(), strict=True))

    first = np.clip([np.log(start[n]) if log else start[n] for n, log in zip(names, logged, strict=True)], *bounds.T)
    found = minimize(lambda x: -objective(unpack(x)), first, method="L-BFGS-B", bounds=bounds, options={"ftol": 1e-9})
    return Fit(unpack(found.x), -float(found.fun), objective)


def fit_ball(presses: Presses, weber: bool = False, non_decision: bool = False) -> Fit:
    """The paper's diffusion (variance in proportion to the mean), or its rival, Weber's law (SD in proportion)."""

    def per_trial(values: Values) -> Floats:
        mean_s = values["alpha"] * presses.ideal_s
        variance = (values["weber"] * mean_s) ** 2 if weber else values["sigma"] ** 2 * mean_s
        return _timed_share(values) * presses.timed(mean_s, variance, values.get(_NON_DECISION, 0)) + presses.stray(
            values
        )

    start = presses.guess() | ({_NON_DECISION: 0.02} if non_decision else {})
    if weber:
        start["weber"] = start.pop("sigma") / np.sqrt(start["alpha"] * np.median(presses.ideal_s))
    return _maximise(per_trial, start)


def fit_pair(
    first: Presses, second: Presses, shared: bool, own_sigmas: bool = False, non_decision: bool = False
) -> Fit:
    """Both presses of each trial, for two balls that are hidden together.

    One shared clock: T₁ and T₂ − T₁ are independent inverse Gaussians. Independent clocks, whose presses come
    sorted: f₁(a)·f₂(b) + f₁(b)·f₂(a). Either press may instead be a stray one, which leaves the other's own law.
    """

    def per_trial(values: Values) -> Floats:
        means_s = values["alpha"] * first.ideal_s, values["alpha2"] * second.ideal_s
        noises, shift_s = (
            (values["sigma"] ** 2, values.get("sigma2", values["sigma"]) ** 2),
            values.get(_NON_DECISION, 0),
        )
        one, two = ((mean_s, noise * mean_s, shift_s) for mean_s, noise in zip(means_s, noises, strict=True))
        a, b = first.timed(*one), second.timed(*two)
        if shared:
            gap_s = np.maximum(means_s[1] - means_s[0], 1e-4)
            later = second.timed(gap_s, noises[0] * gap_s, np.where(first.missed, 0, first.time_s))
            both = a * np.where(first.missed, second.missed, later)
        else:
            both = a * b + first.timed(*two) * second.timed(*one) * ~first.missed
        share, stray_a, stray_b = _timed_share(values), first.stray(values), second.stray(values)
        return share**2 * both + share * (a * stray_b + stray_a * b) + stray_a * stray_b

    start, later = first.guess(), second.guess()
    start = later | start | {"alpha2": later["alpha"]} | ({"sigma2": later["sigma"]} if own_sigmas else {})
    return _maximise(per_trial, start | ({_NON_DECISION: 0.02} if non_decision else {}))
