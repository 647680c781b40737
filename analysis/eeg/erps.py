"""Averages over trials and participants, and the running ANOVA."""

import math
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import pandas as pd

from analysis.anova import anova
from analysis.eeg.settings import EegSettings
from analysis.looming.likelihood import APPROACH_COLUMNS
from stimuli.arrays import Floats

EPOCH_RATE_HZ = 500  # whatever the recording's, so that all participants share their times, and 20 ms is whole steps


def epoch_times(span_s: tuple[float, float], rate_hz: float = EPOCH_RATE_HZ) -> Floats:
    """Within the span, with one at 0."""
    return np.arange(math.ceil(span_s[0] * rate_hz - 1e-9), math.floor(span_s[1] * rate_hz + 1e-9) + 1) / rate_hz


@dataclass(frozen=True)
class Signal:
    """The mean of the CPP channels, as [trial, time]."""

    times_s: Floats
    values_uv: Floats

    def at(self, times_s: Any) -> Floats:
        return np.array([np.interp(times_s, self.times_s, row) for row in self.values_uv])

    def of(self, rows: Any) -> Self:
        return type(self)(self.times_s, self.values_uv[np.asarray(rows)])


def condition_numbers(trials: pd.DataFrame) -> pd.Series:
    return trials.groupby(APPROACH_COLUMNS).ngroup()


def participant_erps(trials: pd.DataFrame, signal: Signal) -> pd.DataFrame:
    """A row for each participant and condition, and a column for each time."""
    values = pd.DataFrame(signal.values_uv, trials.index, pd.Index(signal.times_s, name="time_s"))
    return values.groupby([trials[name] for name in ("participant", *APPROACH_COLUMNS)]).mean()


def grand_average(trials: pd.DataFrame, signal: Signal) -> pd.DataFrame:
    """Every participant counts alike. The standard error is over participants."""
    by_condition = participant_erps(trials, signal).groupby(APPROACH_COLUMNS)
    columns = {"erp_uv": by_condition.mean().stack(), "standard_error_uv": by_condition.sem().stack()}
    return pd.DataFrame(columns).reset_index()


def condition_effect(values: Any, trials: pd.DataFrame) -> pd.DataFrame:
    """The ANOVA's rows for condition, with participants as a random factor; none if there is only one condition."""
    table = anova(values, {"condition": condition_numbers(trials)}, trials["participant"])
    return table[table["term"] == "condition"].drop(columns=["term", "measure"], errors="ignore")


def running_anova(trials: pd.DataFrame, signal: Signal, settings: EegSettings) -> pd.DataFrame:
    times_s = epoch_times(settings.epochs.response_s, 1 / settings.erps.anova_step_s)
    table = condition_effect(signal.at(times_s), trials)
    table.insert(0, "time_s", times_s[: len(table)])
    return table.assign(significant=table["p"] < settings.erps.alpha)
