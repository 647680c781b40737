"""Maximum-likelihood fits of the looming models to one participant."""

import math
from collections.abc import Iterable
from dataclasses import dataclass, replace

import numpy as np

from analysis.looming.likelihood import Likelihood
from analysis.looming.models import MODELS, Params, nested_models, prior_ranges
from analysis.looming.ridges import best_on_ridges
from analysis.looming.search import Point, Space, climb, highest
from analysis.looming.starts import Starts
from analysis.normal import Z95
from stimuli.arrays import Floats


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
    starts = Starts(likelihood)
    for model in MODELS:
        if any(set(model) <= set(name) for name in wanted):
            fits[model] = _fit(likelihood, model, starts, [fits[name] for name in nested_models(model)])
    return {model: fit for model, fit in fits.items() if model in wanted}


def _fit(likelihood: Likelihood, model: str, starts: Starts, nested: list[Fit]) -> Fit:
    space = Space(model)
    candidates = starts.of(model) + [fit.params for fit in sorted(nested, key=lambda fit: -fit.log_likelihood)[:1]]
    peaks = [climb(Point(likelihood, space, space.coordinates(start)), tolerance=1e-2) for start in candidates]
    peak = highest(peaks)
    # A spread of gains smooths the ripples away; without one, the nested fit has been over them already.
    if "V" not in model:
        peak = best_on_ridges(peak, starts)
    peak = climb(peak)
    params, per_trial = peak.params, peak.per_trial
    for simpler in nested:
        if simpler.log_likelihood >= per_trial.sum():
            params, per_trial = simpler.params, simpler.per_trial
            peak = Point(likelihood, space, space.coordinates(params))

    margins = Z95 * np.sqrt(np.diag(peak.covariance()))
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
