"""The whole looming analysis, from a table of trials to tables and figures."""

import warnings
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from analysis.jobs import Jobs
from analysis.loading import is_simulated, main_trials
from analysis.looming import figures, statistics
from analysis.looming.expectation import Expectation, expect
from analysis.looming.fitting import fit_models
from analysis.looming.likelihood import FIT_COLUMNS, Likelihood
from analysis.looming.models import PARAMETERS, Params, check_models, prior_ranges
from analysis.results import Results, interval_columns
from protocols.errors import DataWarning, TooFewTrials, UserError

METHODS = ("exact", "grid", "abc")
MIN_HITS = 8  # more than any model has parameters


@dataclass
class Estimate:
    """One model's parameters for one participant, by whichever method, with that method's own columns."""

    params: Params
    columns: dict[str, Any]
    per_trial: np.ndarray | None = None
    expectation: Expectation = field(init=False)


Estimates = dict[tuple[str, str], Estimate]


def fit(
    trials: pd.DataFrame,
    models: Iterable[str] = ("T", "A", "AV"),
    method: str = "exact",
    *,
    include_catch: bool = False,
    priors: Path | None = None,
    draws: int | None = None,
    seed: int = 0,
    jobs: Jobs | None = None,
) -> Results:
    """Fit models to each participant's main looming trials, with their sessions pooled.

    `tables["looming_fits"]` has a row for each participant and model. `priors`, `draws` and `seed` are for the
    methods `grid` and `abc`; `include_catch` is for `exact`.
    """
    models, jobs = check_models(models), jobs or Jobs()
    if method not in METHODS:
        raise UserError(f"'{method}' is not a method. Choose from: {', '.join(METHODS)}.")
    if include_catch and method != "exact":
        raise UserError("The paper's methods leave catch trials out. Use the exact method to include them.")
    trials, notes = _fittable(trials)
    is_catch = trials["trial_type"] == "catch"
    looming, catch = trials[~is_catch], trials[is_catch]
    people = {
        name: group.reindex(columns=[*FIT_COLUMNS, "time_to_press_s"])
        for name, group in trials.groupby("participant", sort=False)
    }

    results = Results(is_simulated(trials), notes=notes)
    if method == "exact":
        work = [(table.reset_index(drop=True), models, include_catch) for table in people.values()]
        found = jobs.map("Fitting participants", _fit_exactly, work, each_s=0.1 + sum("V" in model for model in models))
    else:
        from analysis.looming import paper_methods

        likelihoods = {name: Likelihood(table.dropna(subset="wait_s")) for name, table in people.items()}
        best, results.tables = paper_methods.estimate(likelihoods, models, method, priors, draws, seed, jobs)
        bare = [(people[name], {model: Estimate(*best[name, model]) for model in models}) for name in people]
        found = jobs.map("Working out predictions", _with_expectations, bare, each_s=0.1)
    estimates = {(name, model): each[model] for name, each in zip(people, found, strict=True) for model in models}
    if method == "exact":
        results.tables["looming_trial_likelihoods"] = _per_trial(
            trials if include_catch else looming, estimates, models
        )

    fits = _fits_table(estimates, method)
    results.tables = {"looming_fits": fits} | results.tables
    if method != "abc" and len(models) > 1:
        results.tables["looming_delta_aic"], results.tables["looming_comparison"] = statistics.aic_differences(fits)
    hits, expectations = statistics.hits_of(looming), {key: e.expectation for key, e in estimates.items()}
    results.tables |= {
        "looming_conditions": statistics.conditions_table(looming, hits),
        "looming_anova": statistics.expansion_rate_anova(hits),
        "looming_vincentized": statistics.vincentized(hits, expectations),
        "looming_wait_effect": statistics.wait_effect(hits, expectations),
    }
    if len(catch):
        results.tables["looming_false_alarms"] = statistics.false_alarms(catch, expectations)
    shown = "AV" if "AV" in models else models[-1]
    results.figures["looming_responses"] = partial(figures.responses, hits, results.tables, expectations, shown)
    results.figures["looming_models"] = partial(figures.model_comparison, results.tables)
    return results


def _fittable(trials: pd.DataFrame) -> tuple[pd.DataFrame, list[str]]:
    looming = trials[trials["task"] == "looming"] if "task" in trials else trials
    if looming.empty:
        raise UserError("There are no looming trials here.")
    main = main_trials(looming).reset_index(drop=True)
    hits = (main["response_time"] > 0).groupby(main["participant"]).sum().reindex(looming["participant"].unique())
    too_few = hits.index[~(hits >= MIN_HITS)]
    reason = f"fewer than {MIN_HITS} responses to looming in main blocks (demonstration and practice stay out)"
    if len(too_few) == len(hits):
        raise TooFewTrials(f"There is nothing to fit in the looming task: every participant has {reason}.")
    notes = [f"Not fitted, for having {reason}: {', '.join(too_few)}."] if len(too_few) else []
    for note in notes:
        warnings.warn(note, DataWarning, stacklevel=3)
    return main[~main["participant"].isin(too_few)], notes


def _fit_exactly(trials: pd.DataFrame, models: Sequence[str], include_catch: bool) -> dict[str, Estimate]:
    estimates = {}
    for model, found in fit_models(
        Likelihood(trials if include_catch else trials.dropna(subset="wait_s")), models
    ).items():
        columns = {
            "log_likelihood": found.log_likelihood,
            "aic": found.aic,
            "bic": found.bic,
            "trials": len(found.per_trial),
            "at_bound": ",".join(found.at_bound) or None,
            "not_identified": ",".join(found.not_identified) or None,
        }
        estimates[model] = Estimate(found.params, columns | interval_columns(found.intervals), found.per_trial)
    return _with_expectations(trials, estimates)


def _with_expectations(trials: pd.DataFrame, estimates: dict[str, Estimate]) -> dict[str, Estimate]:
    is_catch = trials["wait_s"].isna()
    looming, catch_s = Likelihood(trials[~is_catch]), trials["deadline_s"][is_catch].mean() if is_catch.any() else None
    for estimate in estimates.values():
        estimate.expectation = expect(looming, estimate.params, catch_s)
    return estimates


def _fits_table(estimates: Estimates, method: str) -> pd.DataFrame:
    rows = []
    for (participant, model), estimate in estimates.items():
        values = {
            name: getattr(estimate.params, name) if name in prior_ranges(model) else np.nan for name in PARAMETERS
        }
        first = {"participant": participant, "model": model, **values, "log_likelihood": np.nan, "aic": np.nan}
        rows.append(first | {"method": method, "gain_sd": values["gain"] * values["gain_cv"]} | estimate.columns)
    return pd.DataFrame(rows)


def _per_trial(trials: pd.DataFrame, estimates: Estimates, models: Sequence[str]) -> pd.DataFrame:
    table = trials.filter(["participant", "session", "trial", "outcome", "response_time"])
    groups = table.groupby("participant", sort=False).indices
    for model in models:
        values = np.empty(len(table))
        for participant, rows in groups.items():
            values[rows] = estimates[participant, model].per_trial
        table = table.assign(**{f"log_likelihood_{model}": values})
    return table
