"""Estimates by the paper's two methods, in the same form as the exact ones."""

import math
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from analysis.jobs import Jobs
from analysis.looming import grid, rejection
from analysis.looming.likelihood import Likelihood
from analysis.looming.models import Params
from analysis.looming.priors import Ranges, load_priors
from analysis.looming.statistics import model_pairs
from analysis.results import interval_columns

Found = dict[tuple[str, str], tuple[Params, dict[str, Any]]]  # by participant and model, with more columns


def estimate(
    likelihoods: Mapping[str, Likelihood],
    models: Sequence[str],
    method: str,
    priors_file: Path | None,
    draws: int | None,
    seed: int,
    jobs: Jobs,
) -> tuple[Found, dict[str, pd.DataFrame]]:
    """The estimates, and any tables of the method's own."""
    priors = {model: load_priors(model, priors_file) for model in models}
    if method == "grid":
        return _on_grid(likelihoods, priors, jobs), {}
    posteriors = rejection.sample_posteriors(likelihoods, priors, draws or rejection.DRAWS, seed, jobs)
    found: Found = {}
    for (participant, model), posterior in posteriors.items():
        values = posterior.nearest.drop(columns="distance_s")
        intervals = {name: np.percentile(values[name], [2.5, 97.5]).tolist() for name in values}
        columns = {"trials": len(likelihoods[participant]), "epsilon_s": posterior.nearest["distance_s"].max()}
        found[participant, model] = Params(**values.median()), columns | interval_columns(intervals)
    samples = pd.concat({key: p.nearest for key, p in posteriors.items()}, names=["participant", "model", None])
    tables = {"looming_posteriors": samples.reset_index(["participant", "model"])}
    if len(models) > 1:
        tables["looming_bayes_factors"] = rejection.bayes_factors(posteriors, model_pairs(models))
    return found, tables


def _on_grid(likelihoods: Mapping[str, Likelihood], priors: Mapping[str, Ranges], jobs: Jobs) -> Found:
    found: Found = {}
    for model, ranges in priors.items():
        for participant, (log_likelihood, params) in grid.search_grid(likelihoods, ranges, jobs).items():
            trials = len(likelihoods[participant])
            columns = {
                "log_likelihood": log_likelihood,
                "aic": 2 * len(ranges) - 2 * log_likelihood,
                "bic": math.log(trials) * len(ranges) - 2 * log_likelihood,
                "trials": trials,
                "at_bound": ",".join(name for name in ranges if getattr(params, name) in ranges[name]) or None,
            }
            found[participant, model] = params, columns
    return found
