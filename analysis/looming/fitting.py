"""Maximum-likelihood fits of the looming models to one participant."""

import itertools
import math
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace

import numpy as np

from analysis.looming.likelihood import Likelihood
from analysis.looming.models import MODELS, STEP_S, Params, nested_models, prior_ranges
from analysis.looming.search import Point, Space, climb
from analysis.looming.solver import solve
from stimuli.arrays import Floats

_Z95 = 1.959964
_NON_DECISION_GRID_S = np.linspace(0, 1, 26)[:, None]


@dataclass(frozen=True)
class Fit:
    model: str
    params: Params
    per_trial: Floats  # log-likelihoods
    intervals: dict[str, tuple[float, float]]  # 95%
    at_bound: tuple[str, ...]
    not_identified: tuple[str, ...]

    @property
    def log_likelihood(self) -> float:
        return float(self.per_trial.sum())

    @property
    def aic(self) -> float:
        return 2 * len(prior_ranges(self.model)) - 2 * self.log_likelihood

    @property
    def bic(self) -> float:
        return math.log(len(self.per_trial)) * len(prior_ranges(self.model)) - 2 * self.log_likelihood


def fit_models(likelihood: Likelihood, models: Iterable[str]) -> dict[str, Fit]:
    """Fit these models. Each also starts from the fits of those nested in it, so it can never do worse than they."""
    wanted, fits = set(models), dict[str, Fit]()
    for model in MODELS:
        if any(set(model) <= set(name) for name in wanted):
            fits[model] = _fit(likelihood, model, [fits[name] for name in nested_models(model)])
    return {model: fit for model, fit in fits.items() if model in wanted}


def _fit(likelihood: Likelihood, model: str, nested: list[Fit]) -> Fit:
    space = Space(model)
    peaks = [
        climb(Point(likelihood, space, space.coordinates(start)), tolerance=1e-2)
        for start in _starts(likelihood, model, space, nested)
    ]
    peak = climb(max(peaks, key=lambda point: point.log_likelihood))
    params, per_trial = peak.params, peak.per_trial
    for simpler in nested:
        if simpler.log_likelihood >= per_trial.sum():
            params, per_trial = simpler.params, simpler.per_trial
            peak = Point(likelihood, space, space.coordinates(params))

    margins = _Z95 * np.sqrt(np.diag(np.linalg.inv(peak.information())))
    low, high = (space.params(peak.coordinates + sign * margins) for sign in (-1, 1))
    if "gain_cv" in space.names and (peak.coordinates - margins)[space.names.index("gain_cv")] <= 0:
        low = replace(low, gain_cv=0)
    return Fit(
        model,
        params,
        per_trial,
        intervals={name: (getattr(low, name), getattr(high, name)) for name in space.names},
        at_bound=tuple(name for name, x in zip(space.names, peak.coordinates, strict=True) if min(x, 1 - x) < 1e-6),
        not_identified=tuple(name for name, margin in zip(space.names, margins, strict=True) if margin > 0.35),
    )


def _starts(likelihood: Likelihood, model: str, space: Space, nested: list[Fit]) -> list[Params]:
    """The best nested fit, and the best guess from each family of guesses."""
    starts = [max(nested, key=lambda fit: fit.log_likelihood).params] if nested else []
    for family in _guesses(likelihood, model):
        scored = []
        for guess in (space.params(space.coordinates(guess)) for guess in family):
            totals = likelihood.score(solve(likelihood.stimuli, guess), _NON_DECISION_GRID_S).sum(axis=1)
            scored.append((totals.max(), replace(guess, non_decision_s=_NON_DECISION_GRID_S[totals.argmax(), 0])))
        starts.append(max(scored, key=lambda pair: pair[0])[1])
    return starts


def _guesses(likelihood: Likelihood, model: str) -> Iterator[list[Params]]:
    """Families of parameters that put the typical response about where it is, each for another kind of observer."""
    for non_decision_s in (0.1, 0.6):
        if model == "T":
            typical = _typical_evidence(likelihood, likelihood.stimuli.theta_dot, non_decision_s)
            yield [Params(sigma, threshold=typical / max(1 - 2 * sigma, 0.15)) for sigma in (0.05, 0.15, 0.25, 0.35)]
        elif model == "A":
            yield [_matched(likelihood, Params(sigma), non_decision_s) for sigma in (0.08, 0.2, 0.35, 0.7)]
    if model in ("T", "A"):
        return
    spread = 0.3 * ("V" in model)
    typical = _typical_evidence(likelihood, likelihood.stimuli.theta_dot, 0.3)
    gates = [0.2 * typical, 0.5 * typical] if "G" in model else [0.0]
    leaks_s = [0.3, 1.5] if "L" in model else [math.inf]
    sigmas = [0.2, 0.5, 1.5] if "G" in model or "L" in model else [0.12, 0.25]
    yield [
        _matched(likelihood, Params(sigma, gain_cv=spread, gate=gate, leak_tau_s=leak_s), 0.3)
        for sigma, gate, leak_s in itertools.product(sigmas, gates, leaks_s)
    ]


def _matched(likelihood: Likelihood, params: Params, non_decision_s: float) -> Params:
    """`params` with the gain at which evidence without noise is most of the way to the bound at a typical response."""
    drive = np.maximum(likelihood.stimuli.theta_dot - params.gate, 0) * STEP_S
    memory = (1 - STEP_S / params.leak_tau_s) ** np.arange(drive.shape[1])
    evidence = np.array([np.convolve(row, memory)[: len(row)] for row in drive])
    return replace(params, gain=0.7 / _typical_evidence(likelihood, evidence, non_decision_s))


def _typical_evidence(likelihood: Likelihood, evidence: Floats, non_decision_s: float) -> float:
    """The median of evidence[approach, step] at the moment of decision."""
    t_s = np.where(likelihood.missed, likelihood.deadline_s, likelihood.response_s) - non_decision_s
    values = evidence[likelihood.approach, np.clip(t_s / STEP_S, 0, evidence.shape[1] - 1).astype(int)]
    return float(np.median(values[values > 0])) if (values > 0).any() else 1e-3
