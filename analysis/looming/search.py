"""Climbing the likelihood from one starting point."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.optimize import minimize

from analysis.looming.likelihood import Likelihood, Neighbourhood
from analysis.looming.models import STEP_S, Params, prior_ranges
from stimuli.arrays import Floats

MIN_GAIN_CV = 0.01  # below this the search leaves it to the model without gain variability
_DIFFERENCE = 1e-5  # of a coordinate's range

_Scale = tuple[Callable[[float], float], Callable[[float], float]]
_LOG: _Scale = (math.log, math.exp)
_PLAIN: _Scale = (float, float)
# Scales on which the likelihood is close to a parabola, and keeps a slope where a mechanism is switched off.
_SCALES: dict[str, _Scale] = {
    "non_decision_s": _PLAIN,
    "gain_cv": (lambda cv: cv**2, math.sqrt),
    "gain": _LOG,
    "sigma": _LOG,
    "threshold": _LOG,
    "gate": _PLAIN,
    "leak_tau_s": (lambda tau_s: -1 / tau_s, lambda x: -1 / x if x < 0 else math.inf),
}


class Space:
    """A model's free parameters, as coordinates from 0 to 1 over their ranges."""

    def __init__(self, model: str) -> None:
        ranges = prior_ranges(model)
        if "leak_tau_s" in ranges:  # no leak at all must be within reach, or the model would not hold the simpler ones
            ranges["leak_tau_s"] = (ranges["leak_tau_s"][0], math.inf)
        if "gain_cv" in ranges:
            ranges["gain_cv"] = (MIN_GAIN_CV, ranges["gain_cv"][1])
        self.names = [name for name in _SCALES if name in ranges]  # those that need no new solution come first
        self._low, high = np.array([[_SCALES[name][0](end) for end in ranges[name]] for name in self.names]).T
        self._span = high - self._low

    def coordinates(self, params: Params) -> Floats:
        scaled = [_SCALES[name][0](getattr(params, name)) for name in self.names]
        return np.clip((scaled - self._low) / self._span, 0, 1)

    def params(self, coordinates: Floats) -> Params:
        scaled = self._low + np.clip(coordinates, 0, 1) * self._span
        return Params(**{name: _SCALES[name][1](x) for name, x in zip(self.names, scaled, strict=True)})


@dataclass(frozen=True)
class Point:
    """A place in a model's space, with the likelihood and its slopes worked out when first asked for."""

    likelihood: Likelihood
    space: Space
    coordinates: Floats

    @cached_property
    def params(self) -> Params:
        return self.space.params(self.coordinates)

    @cached_property
    def _neighbourhood(self) -> Neighbourhood:
        return Neighbourhood(self.likelihood, self.params)

    @cached_property
    def per_trial(self) -> Floats:
        return self._neighbourhood.per_trial(self.params)

    @property
    def log_likelihood(self) -> float:
        return float(self.per_trial.sum())

    @cached_property
    def scores(self) -> Floats:
        """The slope of each trial's log-likelihood along each coordinate, as [trial, coordinate]."""
        here, steps = self.per_trial, np.where(self.coordinates > 0.5, -_DIFFERENCE, _DIFFERENCE)
        moved = [self._neighbourhood.per_trial(self.space.params(self.coordinates + step)) for step in np.diag(steps)]
        del self.__dict__["_neighbourhood"]  # its tables are large
        return (np.array(moved) - here).T / steps

    def information(self) -> Floats:
        """Fisher information from the outer product of the scores, plus that of a flat prior on the range."""
        return self.scores.T @ self.scores + 12 * np.eye(len(self.coordinates))


def climb(start: Point, tolerance: float = 1e-4) -> Point:
    """The nearest maximum. Each round is a quasi-Newton search that starts out knowing the local curvature."""
    best = start
    for _ in range(12):
        reached = _quasi_newton(best, tolerance)
        gained, best = reached.log_likelihood - best.log_likelihood, reached
        if gained < 100 * tolerance:
            break
    return best


def hop(peak: Point) -> Point:
    """Follow the ridges on which parameters trade off, over any ripples on them."""
    for _ in range(6):
        before, covariance = peak, np.linalg.inv(peak.information())
        # The first coordinate is the non-decision time, which spans 1 s, and the second is the gain or the noise.
        moves = [STEP_S * steps * covariance[0] / covariance[0, 0] for steps in (1, -1, 3, -3, 7, -7)]
        moves += [share * covariance[1] / covariance[1, 1] for share in (0.04, -0.04, 0.15, -0.15)]
        for move in moves:
            reached = _quasi_newton(Point(peak.likelihood, peak.space, np.clip(before.coordinates + move, 0, 1)), 1e-2)
            peak = max(peak, reached, key=lambda point: point.log_likelihood)
        if peak.log_likelihood < before.log_likelihood + 0.1:
            break
    return peak


def _quasi_newton(start: Point, tolerance: float) -> Point:
    whiten = np.linalg.cholesky(np.linalg.inv(start.information()))
    best = latest = start

    def visit(z: Floats) -> Point:
        nonlocal best, latest
        coordinates = np.clip(start.coordinates + whiten @ z, 0, 1)
        if not np.array_equal(coordinates, latest.coordinates):
            latest = Point(start.likelihood, start.space, coordinates)
            best = max(best, latest, key=lambda point: point.log_likelihood)
        return latest

    limits, room = np.vstack([whiten, -whiten]), np.concatenate([start.coordinates, 1 - start.coordinates])
    minimize(
        lambda z: -visit(z).log_likelihood,
        np.zeros(len(whiten)),
        jac=lambda z: -visit(z).scores.sum(axis=0) @ whiten,
        method="SLSQP",
        constraints={"type": "ineq", "fun": lambda z: room + limits @ z, "jac": lambda z: limits},
        options={"ftol": tolerance, "maxiter": 12},
    )
    return best
