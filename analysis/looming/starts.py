"""Where to start climbing the likelihood.

Away from the data the likelihood is flat, as contaminants explain everything, and a gated observer's responses can
be so tight that the peak is easily missed. The distance between quantiles has a slope everywhere, so it is used first.
"""

import itertools
import math
from dataclasses import replace

import numpy as np
from numpy.typing import NDArray
from scipy.optimize import least_squares

from analysis.looming.likelihood import Likelihood
from analysis.looming.models import STEP_S, Params
from analysis.looming.search import Point, Space
from analysis.looming.solver import fixed_gain_steps, solve
from stimuli.arrays import Floats, Integers

_QUANTILES = np.array([0.15, 0.3, 0.5, 0.7, 0.85])
_NUDGES_S = np.linspace(-0.3, 0.3, 31)[:, None]


class Starts:
    def __init__(self, likelihood: Likelihood) -> None:
        self._likelihood, self._matches = likelihood, dict[str, list[Params]]()
        hit = likelihood.response_s > 0
        moving = [i for i, approach in enumerate(likelihood.approaches) if approach.deceleration_mps2]
        self._used = [i for i in moving if (hit & (likelihood.approach == i)).any()]
        own = [likelihood.approach == i for i in self._used]
        self._observed_s = np.array([np.quantile(likelihood.response_s[hit & rows], _QUANTILES) for rows in own])
        self._hit_shares = np.array([hit[rows].mean() for rows in own])
        self._spreads_s = np.ptp(self._observed_s, axis=1, keepdims=True) + STEP_S
        self._wait_shares = (likelihood.counts / likelihood.counts.sum(axis=1, keepdims=True))[self._used]

    @property
    def spread_s(self) -> float:
        """Of the middle 70% of responses, in the condition where it is least."""
        return float(self._spreads_s.min())

    @property
    def are_tight(self) -> bool:
        """Whether responses span so few model steps that the likelihood ripples."""
        return self.spread_s < 0.2

    def of(self, model: str) -> list[Params]:
        if "V" not in model:
            return [self._scored(params)[1] for params in self._matched(model)]
        # A mixture is dear to solve, so the fixed-gain matches are only given a spread of gains.
        spreads = [(0.1, 0.9), (0.3, 0.75), (0.8, 0.4), *[(2, 0.4)] * ("G" in model)]
        space, matches = Space(model), self._matched(model.replace("V", ""))
        guesses = (replace(p, gain_cv=cv, sigma=p.sigma * share) for p in matches for cv, share in spreads)
        scored = sorted((self._scored(space.params(space.coordinates(p))) for p in guesses), key=lambda pair: -pair[0])
        return [params for _, params in scored[: 1 + self.are_tight]]

    def rematched(self, point: Point, held: int) -> Point:
        """The nearest match to the quantiles, with one coordinate kept."""
        free = np.arange(len(point.coordinates)) != held
        return point.moved(self._match(point.space, point.coordinates, free) - point.coordinates)

    def _match(self, space: Space, start: Floats, free: NDArray[np.bool_]) -> Floats:
        def whole(values: Floats) -> Floats:
            coordinates = start.copy()
            coordinates[free] = values
            return coordinates

        return whole(
            least_squares(
                lambda values: self._misfit(space.params(whole(values))),
                start[free].clip(0.01, 0.99),
                bounds=(0, 1),
                diff_step=1e-4,
                ftol=1e-2,
                max_nfev=25,
            ).x
        )

    def _scored(self, params: Params) -> tuple[float, Params]:
        """The log-likelihood at the best non-decision time nearby."""
        shifts_s = np.clip(params.non_decision_s + _NUDGES_S, 0, 1)
        totals = self._likelihood.score(solve(self._likelihood.stimuli, params), shifts_s).sum(axis=1)
        return totals.max(), replace(params, non_decision_s=shifts_s[totals.argmax(), 0])

    def _matched(self, model: str) -> list[Params]:
        """The distinct best matches to the quantiles, from an early and from a late guess at the non-decision time."""
        if model not in self._matches:
            space, found = Space(model), list[Floats]()
            families = [[(t_s, self._guesses) for t_s in shifts_s] for shifts_s in ((0.1, 0.35), (0.6, 0.9))]
            families += [[(t_s, self._steep_guesses) for t_s in (0.15, 0.55, 0.9)]] * ("G" in model)
            for family in families:
                guesses = [space.coordinates(guess) for t_s, make in family for guess in make(model, t_s)]
                start = min(guesses, key=lambda coordinates: (self._misfit(space.params(coordinates)) ** 2).sum())
                match = self._match(space, start, np.ones(len(start), dtype=bool))
                if all(np.abs(match - other).max() > 0.04 for other in found):
                    found.append(match)
            self._matches[model] = [space.params(match) for match in found]
        return self._matches[model]

    def _misfit(self, params: Params) -> Floats:
        stimuli = self._likelihood.stimuli
        steps = fixed_gain_steps(stimuli, params, np.array([params.gain]))[0, self._used, stimuli.onset_step :]
        cumulative = np.cumsum(np.einsum("asw,aw->as", np.maximum(steps, 0), self._wait_shares) + 1e-12, axis=1)
        t_s = STEP_S * (np.arange(cumulative.shape[1]) + 1.5) + params.non_decision_s
        expected_s = np.array([np.interp(_QUANTILES * row[-1], row, t_s) for row in cumulative])
        too_few_hits = np.maximum(self._hit_shares - cumulative[:, -1] - 0.03, 0)
        return np.append((expected_s - self._observed_s) / self._spreads_s, 3 * too_few_hits)

    def _at_decision(self, non_decision_s: float) -> tuple[Floats, Integers, Floats]:
        """Each approach's θ̇, the step of its median decision, and θ̇ then."""
        theta_dot = self._likelihood.stimuli.theta_dot[self._used]
        steps = np.clip((self._observed_s[:, 2] - non_decision_s) / STEP_S, 2, theta_dot.shape[1] - 1).astype(int)
        return theta_dot, steps, np.maximum(theta_dot[np.arange(len(steps)), steps], 1e-9)

    def _steep_guesses(self, model: str, non_decision_s: float) -> list[Params]:
        """Observers with so much gain and noise that the gate acts as a noisy threshold."""
        gain, rate = 40_000, np.median(self._at_decision(non_decision_s)[2])
        return [
            Params(noise * math.sqrt(gain * rate * above), gain, 0, rate * above, non_decision_s=non_decision_s)
            for above, noise in ((0.95, 0.1), (1.1, 0.35), (1.5, 0.55), (2.0, 0.65))
        ]

    def _guesses(self, model: str, non_decision_s: float) -> list[Params]:
        """Observers for whom evidence without noise is most of the way to the bound at the median response."""
        theta_dot, steps, rates = self._at_decision(non_decision_s)
        if model == "T":
            thresholds = {sigma: np.median(rates) / max(1 - 2 * sigma, 0.15) for sigma in (0.05, 0.2, 0.33)}
            return [
                Params(sigma, threshold=value, non_decision_s=non_decision_s) for sigma, value in thresholds.items()
            ]
        guesses = []
        gates = np.array([0.3, 0.7, 0.95]) * rates.min() if "G" in model else [0.0]
        for gate, leak_s in itertools.product(gates, (0.3, 3.0) if "L" in model else (math.inf,)):
            drives = [np.maximum(row[step::-1] - gate, 0) * STEP_S for row, step in zip(theta_dot, steps, strict=True)]
            gain = 0.7 / max(
                np.median([drive @ (1 - STEP_S / leak_s) ** np.arange(len(drive)) for drive in drives]), 1e-9
            )
            holding = math.sqrt(1 + gain * gate + 1 / leak_s)  # a gate or leak lets more noise go unanswered
            guesses += [Params(sigma * holding, gain, 0, gate, leak_s, 0, non_decision_s) for sigma in (0.06, 0.25)]
        return guesses
