"""The looming models beside the EEG: fits to CPP onsets, and the evidence that a model accumulates."""

from collections.abc import Sequence
from dataclasses import asdict
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import expit

from analysis.eeg.cache import Step, cached
from analysis.eeg.erps import epoch_times
from analysis.eeg.settings import EegSettings
from analysis.jobs import Jobs
from analysis.looming import statistics
from analysis.looming.expectation import Expectation, expect
from analysis.looming.fitting import fit_models
from analysis.looming.likelihood import APPROACH_COLUMNS, FIT_COLUMNS, Likelihood
from analysis.looming.models import PARAMETERS, STEP_S, prior_ranges
from analysis.looming.simulation import Design, parameter_table, simulate_evidence
from analysis.looming.study import MIN_HITS
from stimuli.arrays import Floats

_TRACED_TRIALS = 8000


def onset_trials(used: pd.DataFrame, kept: pd.DataFrame, looming: pd.DataFrame) -> pd.DataFrame:
    """One participant's onsets as if they were responses, once for each trial of the group and with its wait.

    Early responses and misses are there once. The log-likelihood is then divided by the size of a group, so that
    an onset counts as one observation and each of those as a fraction, as in the paper.
    """
    members = np.stack(list(used["members"]))
    onsets = kept.loc[members.ravel(), FIT_COLUMNS].assign(
        response_time=np.repeat(used["onset_s"].to_numpy(), members.shape[1])
    )
    others = looming.loc[looming["outcome"] != "hit", FIT_COLUMNS]
    both = pd.concat([onsets, others.assign(response_time=others["response_time"] + used["relative_onset_s"].mean())])
    return both.assign(response_time=np.maximum(both["response_time"], STEP_S - both["wait_s"])).reset_index(drop=True)


def fit_onsets(
    used: pd.DataFrame, kept: pd.DataFrame, looming: pd.DataFrame, settings: EegSettings, jobs: Jobs
) -> dict[str, pd.DataFrame]:
    """`used` holds the valid groups, `kept` the trials that they number, and `looming` every main looming trial."""
    people = {name: own for name, own in used.groupby("participant", sort=False) if len(own) >= MIN_HITS}
    models, size = settings.onsets.models, settings.onsets.group_size
    if not people or not models:
        return {}
    work = [(onset_trials(own, kept, looming[looming["participant"] == name]), models) for name, own in people.items()]
    rows, expectations = [], {}
    for name, found in zip(people, jobs.map("Fitting CPP onsets", _fit_one, work), strict=True):
        for model, (values, total, at_bound, expectations[name, model]) in found.items():
            rows.append(
                {"participant": name, "model": model, **values, "log_likelihood": total / size}
                | {"aic": 2 * len(values) - 2 * total / size, "onsets": len(people[name]), "at_bound": at_bound or None}
            )
    columns = ["participant", "model", *PARAMETERS, "log_likelihood", "aic", "onsets", "at_bound"]
    tables = {"eeg_onset_fits": pd.DataFrame(rows, columns=columns)}
    hits = pd.concat(people.values()).rename(columns={"onset_s": "response_time"})
    tables["eeg_onset_vincentized"] = statistics.vincentized(hits[hits["response_time"] > 0], expectations)
    if len(set(models)) > 1:
        differences = statistics.aic_differences(tables["eeg_onset_fits"])
        tables["eeg_onset_delta_aic"], tables["eeg_onset_comparison"] = differences
    return tables


def _fit_one(
    trials: pd.DataFrame, models: Sequence[str]
) -> dict[str, tuple[dict[str, float], float, str, Expectation]]:
    likelihood = Likelihood(trials)
    return {
        model: (
            {name: getattr(fit.params, name) for name in prior_ranges(model)},
            fit.log_likelihood,
            ",".join(fit.at_bound),
            expect(likelihood, fit.params, None),
        )
        for model, fit in fit_models(likelihood, models).items()
    }


def evidence_steps(design: Design, times_s: Any, non_decision_s: Floats | float, sensory_share: float) -> Floats:
    """Which step of a simulated trace the brain would show at these times from looming onset."""
    return (times_s - sensory_share * non_decision_s) / STEP_S + design.stimuli.onset_step - 1


def evidence_traces(looming: pd.DataFrame, settings: EegSettings, jobs: Jobs) -> pd.DataFrame:
    """Response-locked means over participants, of the model fitted to their key presses and of its second stage."""
    work = [(own[FIT_COLUMNS].reset_index(drop=True), settings) for _, own in looming.groupby("participant")]
    tables = [pd.DataFrame(each) for each in jobs.map("Tracing model evidence", _cached_traces, work)]
    return pd.concat(tables).groupby([*APPROACH_COLUMNS, "time_s"], as_index=False).mean()


def _cached_traces(trials: pd.DataFrame, settings: EegSettings) -> Step:
    key = [
        "evidence",
        trials.to_numpy(float),
        settings.evidence.model_dump(),
        settings.epochs.response_s,
        settings.seed,
    ]
    return cached(key, lambda: _traces(trials, settings))


def _traces(trials: pd.DataFrame, settings: EegSettings) -> Step:
    likelihood, options = Likelihood(trials), settings.evidence
    params, design = fit_models(likelihood, [options.model])[options.model].params, Design.of(likelihood)
    table = parameter_table(asdict(params), -(-_TRACED_TRIALS // len(trials)))
    simulated = simulate_evidence(design, table, np.random.default_rng(settings.seed), settings.epochs.response_s[1])
    responses_s, first = map(np.concatenate, zip(*((t_s, each.copy()) for _, t_s, each in simulated), strict=True))
    second = STEP_S * np.cumsum(expit(options.second_stage_slope * (first - 1)), axis=1)
    times_s, parts = epoch_times(settings.epochs.response_s, 1 / STEP_S), []
    for i, approach in enumerate(np.unique(trials[APPROACH_COLUMNS], axis=0)):
        own_s = responses_s[:, design.edges[i] : design.edges[i + 1]]
        draws, columns = np.nonzero((own_s > 0) & np.isfinite(own_s))
        if not len(draws):
            continue
        locked_s = own_s[draws, columns][:, None] + times_s
        steps = np.rint(evidence_steps(design, locked_s, params.non_decision_s, options.sensory_share)).astype(int)
        last = design.stimuli.onset_step + design.stimuli.lengths[i] - 1
        where = draws[:, None], np.clip(steps, 0, last), design.edges[i] + columns[:, None]
        condition = dict(zip(APPROACH_COLUMNS, approach, strict=True))
        means = {"evidence": first[where].mean(axis=0), "second_stage_s": second[where].mean(axis=0)}
        parts.append(pd.DataFrame(condition | {"time_s": times_s} | means))
    return {name: column.to_numpy(float) for name, column in pd.concat(parts).items()}
