"""The exact likelihood of one participant's trials."""

import math
from dataclasses import replace
from functools import lru_cache

import numpy as np
import pandas as pd

from analysis.looming.decisions import Decisions
from analysis.looming.models import CONTAMINANT_SHARE, Params
from analysis.looming.solver import Stimuli, fixed_gain_steps, gain_nodes, solve
from stimuli.arrays import Floats
from stimuli.kinematics import Approach

# Contaminants are uniform over the trial and this much beyond it, which is a miss. Without that, one lapse
# of attention could be impossible under the model and would drag the whole fit. The paper gives misses one
# bin of this width.
MISS_WINDOW_S = 0.25

APPROACH_COLUMNS = ["distance_m", "deceleration_mps2", "car_width_m"]
FIT_COLUMNS = [*APPROACH_COLUMNS, "wait_s", "deadline_s", "response_time"]


class Likelihood:
    """Trials, made ready to be scored again and again.

    `trials` needs the FIT_COLUMNS, with `response_time` missing for no response.
    A catch trial is an approach without deceleration or wait, whose response is its `time_to_press_s`.
    """

    def __init__(self, trials: pd.DataFrame) -> None:
        rows, self.approach = np.unique(trials[APPROACH_COLUMNS].to_numpy(float), axis=0, return_inverse=True)
        self.approaches = [Approach(*row) for row in rows]
        wait_s = trials["wait_s"].to_numpy(float)
        # A catch trial borrows the shortest wait, which spares the solver a lane.
        borrowed_s = np.isnan(wait_s) * (np.nanmin(wait_s) if np.isfinite(wait_s).any() else 0)
        self.waits_s, self.wait = np.unique(np.nan_to_num(wait_s) + borrowed_s, return_inverse=True)
        self.response_s = trials["response_time"].to_numpy(float)
        if np.isnan(wait_s).any():
            self.response_s = np.where(np.isnan(wait_s), trials["time_to_press_s"] - borrowed_s, self.response_s)
        self.deadline_s = trials["deadline_s"].to_numpy(float) - borrowed_s
        self.missed = np.isnan(self.response_s)
        self._end_s = np.where(self.missed, self.deadline_s, self.response_s)
        span_s = self.waits_s[self.wait] + self.deadline_s + MISS_WINDOW_S
        self._contaminant = CONTAMINANT_SHARE * np.where(self.missed, MISS_WINDOW_S, 1) / span_s
        self.stimuli = self._stimuli_until(self._end_s)

    def __len__(self) -> int:
        return len(self.response_s)

    @property
    def counts(self) -> Floats:
        """The number of trials, as [approach, wait]."""
        counts = np.zeros((len(self.approaches), len(self.waits_s)))
        np.add.at(counts, (self.approach, self.wait), 1)
        return counts

    @property
    def deadlines_s(self) -> Floats:
        """Of each approach."""
        return np.array([self.deadline_s[self.approach == i].max() for i in range(len(self.approaches))])

    def whole_trials(self) -> Stimuli:
        """The stimuli up to their deadlines; `stimuli` stops at the last response."""
        return self._stimuli_until(self.deadline_s)

    def _stimuli_until(self, times_s: Floats) -> Stimuli:
        horizons_s = [times_s[self.approach == i].max() for i in range(len(self.approaches))]
        return Stimuli.of([approach.theta_dot_at for approach in self.approaches], horizons_s, self.waits_s)

    def per_trial(self, params: Params) -> Floats:
        """Log-likelihoods: of a density per second for responses, and of a probability for misses."""
        return self.score(solve(self.stimuli, params), params.non_decision_s)

    def score(self, decisions: Decisions, non_decision_s: float | Floats) -> Floats:
        """As `per_trial`, from solved decisions. A column of non-decision times gives a row for each."""
        t_s = self._end_s - non_decision_s
        model = decisions.density(self.approach, self.wait, t_s)
        if self.missed.any():
            model[..., self.missed] = 1 - decisions.cdf(
                self.approach[self.missed], self.wait[self.missed], t_s[..., self.missed]
            )
        return np.log((1 - CONTAMINANT_SHARE) * model + self._contaminant)


class Neighbourhood:
    """Per-trial log-likelihoods at one point and at points very near it.

    All share one resolution, so their differences are smooth, and they share whatever solutions they can:
    a change in non-decision time is only a shift, and one in the spread of gains only a change of weights.
    """

    def __init__(self, likelihood: Likelihood, centre: Params) -> None:
        stimuli = likelihood.stimuli
        nodes = gain_nodes(stimuli, centre)
        weights = nodes.weights(centre.gain, centre.gain_cv)
        self._likelihood, self._mixed = likelihood, len(weights) > 1

        @lru_cache(maxsize=2)
        def table(params: Params) -> Floats:
            gains = nodes.gains if len(weights) > 1 else np.array([params.gain])
            return fixed_gain_steps(stimuli, params, gains, weights, grid_for=centre)

        self._table, self._nodes = table, nodes

    def per_trial(self, params: Params) -> Floats:
        solved = replace(params, non_decision_s=0, gain_cv=0, gain=math.inf if self._mixed else params.gain)
        steps = np.tensordot(self._nodes.weights(params.gain, params.gain_cv), self._table(solved), 1)
        return self._likelihood.score(Decisions(steps, self._likelihood.stimuli.onset_step), params.non_decision_s)
