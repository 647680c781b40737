"""Fitting whichever tasks a set of trials holds."""

import warnings
from collections.abc import Callable, Mapping
from typing import Any

import pandas as pd

import analysis.looming
import analysis.timing
from analysis.jobs import Jobs
from analysis.loading import is_simulated
from analysis.results import Results
from protocols.errors import DataWarning, TooFewTrials


def fit_all(
    trials: pd.DataFrame, looming_options: Mapping[str, Any], non_decision: bool, seed: int, jobs: Jobs
) -> Results:
    """A task with too few trials is left out with a note, unless no task can be fitted."""
    is_looming = trials["task"] == "looming"
    analyses: list[Callable[[], Results]] = []
    if is_looming.any():
        analyses.append(lambda: analysis.looming.fit(trials, **looming_options, seed=seed, jobs=jobs))
    if not is_looming.all():
        analyses.append(lambda: analysis.timing.fit(trials, non_decision=non_decision, seed=seed, jobs=jobs))
    results, refusals = Results(is_simulated(trials)), []
    for run in analyses:
        try:
            part = run()
        except TooFewTrials as refusal:
            refusals.append(str(refusal))
        else:
            results.tables |= part.tables
            results.figures |= part.figures
    if not results.tables:
        raise TooFewTrials(" ".join(refusals))
    for refusal_text in refusals:
        warnings.warn(refusal_text, DataWarning, stacklevel=2)
    return results
