"""What a fitted model expects of a participant's own trials, for setting beside what they did."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from analysis.looming.likelihood import Likelihood
from analysis.looming.models import STEP_S, Params
from analysis.looming.solver import Stimuli, solve
from stimuli.arrays import Floats
from stimuli.kinematics import Approach

QUANTILES = np.linspace(0.05, 0.95, 19)


@dataclass(frozen=True)
class Expectation:
    """Of hits alone, without contaminants."""

    cdfs: dict[Approach, Floats]  # of response time, at multiples of STEP_S, waits pooled
    log_rates: pd.DataFrame  # the mean log θ̇ at response, by distance_m, deceleration_mps2 and wait_s
    false_alarm_rate: float

    def quantiles(self, approach: Approach) -> Floats:
        cdf = self.cdfs[approach]
        return np.interp(QUANTILES, cdf, STEP_S * np.arange(len(cdf)))


def expect(looming: Likelihood, params: Params, catch_s: float | None) -> Expectation:
    """`looming` holds no catch trials; `catch_s` is their length, if there were any."""
    decisions, counts = solve(looming.whole_trials(), params), looming.counts
    cdfs, rows = {}, []
    for i, (approach, deadline_s) in enumerate(zip(looming.approaches, looming.deadlines_s, strict=True)):
        t_s = np.arange(0, deadline_s, STEP_S)
        by_wait = decisions.cdf(i, np.arange(len(looming.waits_s))[:, None], t_s - params.non_decision_s)
        shares = np.maximum(np.diff(by_wait), 0) + 1e-300
        pooled = np.cumsum(np.append(0, counts[i] @ shares))
        cdfs[approach] = pooled / pooled[-1]
        means = shares @ np.log(approach.theta_dot_at(t_s[1:] - STEP_S / 2)) / shares.sum(axis=1)
        rows += [
            (approach.distance_m, approach.deceleration_mps2, wait_s, mean)
            for wait_s, mean, count in zip(looming.waits_s, means, counts[i], strict=True)
            if count
        ]
    rate = np.nan
    if catch_s is not None:
        still = Stimuli.of([np.zeros_like], [catch_s], [0])
        rate = float(solve(still, params).cdf(0, 0, catch_s - params.non_decision_s))
    return Expectation(
        cdfs, pd.DataFrame(rows, columns=["distance_m", "deceleration_mps2", "wait_s", "log_rate"]), rate
    )
