"""Climbing the likelihood from one starting point."""

import math
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.optimize import differential_evolution, minimize

from analysis.looming.likelihood import Likelihood, Neighbourhood
from analysis.looming.models import Params, prior_ranges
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
    "leak_tau_s": (lambda tau_s: -math.log1p(1 / tau_s), lambda x: 1 / math.expm1(-x) if x < -1e-9 else math.inf),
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

    def covariance(self) -> Floats:
        return np.linalg.inv(self.information())

    def moved(self, step: Floats) -> "Point":
        return Point(self.likelihood, self.space, np.clip(self.coordinates + step, 0, 1))


def highest(points: Iterable[Point]) -> Point:
    return max(points, key=lambda point: point.log_likelihood)


def climb(start: Point, tolerance: float = 1e-4) -> Point:
    """The nearest maximum. Each round is a quasi-Newton search that starts out knowing the local curvature."""
    best = start
    for _ in range(12):
        reached = quasi_newton(best, tolerance)
        gained, best = reached.log_likelihood - best.log_likelihood, reached
        if gained < 100 * tolerance:
            break
    return best


def comb(start: Point, reach: float) -> Point:
    """A seeded population search within `reach` standard errors. It uses no slopes, so cliffs do not stop it."""
    whiten, size = np.linalg.cholesky(start.covariance()), len(start.coordinates)
    found = differential_evolution(
        lambda z: -start.moved(whiten @ z).log_likelihood,
        [(-reach, reach)] * size,
        x0=np.zeros(size),
        popsize=15,
        maxiter=20,
        tol=0,
        atol=0.05,
        polish=False,
        rng=0,
    )
    return start.moved(whiten @ found.x)


def quasi_newton(start: Point, tolerance: float, held: int | None = None) -> Point:
    """One round of climbing, in which the coordinate `held` stays as it is."""
    free = np.eye(len(start.coordinates))[np.arange(len(start.coordinates)) != held]
    whiten = free.T @ np.linalg.cholesky(np.linalg.inv(free @ start.information() @ free.T))
    best = latest = start

    def visit(z: Floats) -> Point:
        nonlocal best, latest
        if not np.array_equal((point := start.moved(whiten @ z)).coordinates, latest.coordinates):
            latest, best = point, highest([best, point])
        return latest

    limits, room = np.vstack([whiten, -whiten]), np.concatenate([start.coordinates, 1 - start.coordinates])
    minimize(
        lambda z: -visit(z).log_likelihood,
        np.zeros(len(free)),
        jac=lambda z: -visit(z).scores.sum(axis=0) @ whiten,
        method="SLSQP",
        constraints={"type": "ineq", "fun": lambda z: room + limits @ z, "jac": lambda z: limits},
        options={"ftol": tolerance, "maxiter": 12},
    )
    return best
