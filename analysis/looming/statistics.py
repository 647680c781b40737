"""The paper's statistics on the responses, and on how the models compare."""

from collections.abc import Iterable, Mapping

import numpy as np
import pandas as pd

from analysis.anova import anova
from analysis.looming.expectation import QUANTILES, Expectation
from analysis.looming.likelihood import APPROACH_COLUMNS
from analysis.looming.models import MODELS
from analysis.resampling import interval_of_sum
from stimuli.kinematics import Approach

Expectations = Mapping[tuple[str, str], Expectation]  # by participant and model
_CONDITION = ["distance_m", "deceleration_mps2"]


def hits_of(trials: pd.DataFrame) -> pd.DataFrame:
    """Responses during looming, with θ̇ at the response worked out from their times."""
    hits = trials[trials["response_time"] > 0].copy()
    rates = pd.Series(np.nan, hits.index)
    for condition, times_s in hits.groupby(APPROACH_COLUMNS)["response_time"]:
        rates[times_s.index] = Approach(*condition).theta_dot_at(times_s.to_numpy())
    return hits.assign(theta_dot_radps=rates, log_rate=np.log(rates))


def expansion_rate_anova(hits: pd.DataFrame) -> pd.DataFrame:
    factors = {"distance": "distance_m", "deceleration": "deceleration_mps2", "block": "block", "wait": "wait_s"}
    levels = {name: hits[column] for name, column in factors.items() if column in hits}
    return anova(hits["log_rate"], levels, hits["participant"])


def conditions_table(trials: pd.DataFrame, hits: pd.DataFrame) -> pd.DataFrame:
    """Each condition's responses, beside the time at which θ̇ reaches the overall mean θ̇ at response."""
    table = trials.groupby(APPROACH_COLUMNS).agg(
        trials=("response_time", "size"),
        early=("response_time", lambda times_s: (times_s < 0).sum()),
        missed=("response_time", lambda times_s: times_s.isna().sum()),
        shortest_wait_s=("wait_s", "min"),
        longest_wait_s=("wait_s", "max"),
        deadline_s=("deadline_s", "max"),
    )
    means = hits.groupby(APPROACH_COLUMNS)[["response_time", "theta_dot_radps"]].mean()
    table = table.join(means.set_axis(["mean_response_time_s", "mean_theta_dot_radps"], axis=1))
    table["fixed_threshold_radps"] = threshold = hits["theta_dot_radps"].mean()
    table["fixed_threshold_time_s"] = [Approach(*condition).time_of_rate(threshold) for condition in table.index]
    return table.reset_index()


def vincentized(hits: pd.DataFrame, expectations: Expectations) -> pd.DataFrame:
    """Each participant's quantiles of valid response times, averaged: observed, and under each model."""
    curves: dict[tuple[object, ...], list[np.ndarray]] = {}
    models = dict.fromkeys(model for _, model in expectations)
    for (participant, *condition), times_s in hits.groupby(["participant", *APPROACH_COLUMNS])["response_time"]:
        curves.setdefault(("observed", *condition), []).append(np.quantile(times_s, QUANTILES, method="hazen"))
        for model in models:
            expected = expectations[participant, model].quantiles(Approach(*condition))
            curves.setdefault((model, *condition), []).append(expected)
    rows = [
        (*key, *pair) for key, each in curves.items() for pair in zip(QUANTILES, np.mean(each, axis=0), strict=True)
    ]
    return pd.DataFrame(rows, columns=["model", *APPROACH_COLUMNS, "quantile", "response_time_s"])


def model_pairs(models: Iterable[str]) -> list[tuple[str, str]]:
    """T → A → AV, and then each other model against AV (or the richest of those three that was fitted)."""
    fitted = [model for model in MODELS if model in set(models)]
    pairs, base = [], fitted[0]
    for model in fitted[1:]:
        pairs.append((base, model))
        base = model if model in ("A", "AV") else base
    return pairs


def aic_differences(fits: pd.DataFrame) -> tuple[pd.DataFrame, pd.DataFrame]:
    """ΔAIC per participant, and summed with a bootstrap interval. Below 0 favours the second model."""
    aic = fits.pivot(index="participant", columns="model", values="aic")
    each, summed = [], []
    for first, second in model_pairs(aic.columns):
        name, delta = f"{first} → {second}", aic[second] - aic[first]
        each += [(participant, name, value) for participant, value in delta.items()]
        summed.append(
            (name, len(delta), (delta < 0).sum(), delta.mean(), delta.sum(), *interval_of_sum(delta.to_numpy()))
        )
    columns = ["comparison", "participants", "favour_second", "mean_delta_aic", "sum_delta_aic", "sum_low", "sum_high"]
    return pd.DataFrame(each, columns=["participant", "comparison", "delta_aic"]), pd.DataFrame(summed, columns=columns)


def wait_effect(hits: pd.DataFrame, expectations: Expectations) -> pd.DataFrame:
    """How log θ̇ at response at each wait differs from the mean over waits, within participant and condition."""
    observed = hits.groupby(["participant", *_CONDITION, "wait_s"], as_index=False)["log_rate"].mean()
    expected = (e.log_rates.assign(participant=p, model=model) for (p, model), e in expectations.items())
    cells = pd.concat([observed.assign(model="observed"), *expected], ignore_index=True)
    cells["log_rate"] -= cells.groupby(["model", "participant", *_CONDITION])["log_rate"].transform("mean")
    people = cells.groupby(["model", "wait_s", "participant"], sort=False)["log_rate"].mean()
    table = people.groupby(["model", "wait_s"]).agg(log_theta_dot_change="mean", standard_error="sem")
    return table.reset_index()


def false_alarms(catch: pd.DataFrame, expectations: Expectations) -> pd.DataFrame:
    """The share of catch trials with a response, as a mean over participants."""
    rates = [("observed", rate) for rate in (catch["outcome"] == "false_alarm").groupby(catch["participant"]).mean()]
    rates += [(model, expectation.false_alarm_rate) for (_, model), expectation in expectations.items()]
    table = pd.DataFrame(rates, columns=["model", "false_alarm_rate"])
    return table.groupby("model", sort=False, as_index=False).mean()
