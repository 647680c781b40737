"""Simulated response times, for the methods that need samples rather than probabilities."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Self

import numpy as np
from numba import njit
from numpy.typing import NDArray

from analysis.looming.likelihood import Likelihood
from analysis.looming.models import STEP_S, Params
from analysis.looming.solver import Stimuli
from stimuli.arrays import Floats, Integers

Singles = NDArray[np.float32]

_POOL = 2**19  # normal deviates, beyond those of one data set
_SIGMA, _GAIN, _GAIN_CV, _GATE, _LEAK_TAU_S, _THRESHOLD, _NON_DECISION_S = range(7)  # the fields of Params


@dataclass(frozen=True)
class Design:
    """A participant's trials without their responses, sorted by approach and then from the longest wait down."""

    stimuli: Stimuli
    deadlines_s: Floats  # of each approach
    counts: Floats  # [approach, wait]

    @classmethod
    def of(cls, likelihood: Likelihood) -> Self:
        return cls(likelihood.whole_trials(), likelihood.deadlines_s, likelihood.counts)

    @property
    def edges(self) -> Integers:
        """Where each approach's trials begin, and the last one's end."""
        return np.concatenate([[0], np.cumsum(self.counts.sum(axis=1))]).astype(np.int64)

    @property
    def wait_steps(self) -> Integers:
        """Of each trial."""
        waits = np.tile(self.stimuli.wait_steps[::-1], len(self.counts))
        return np.repeat(waits, self.counts[:, ::-1].ravel().astype(int))


def parameter_table(values: Mapping[str, Floats | float], count: int = 1) -> Floats:
    """[draw, field of Params], with every mechanism that `values` leaves out switched off."""
    return np.column_stack([np.full(count, x, float) for x in (vars(Params(sigma=0)) | dict(values)).values()])


def simulate(
    design: Design, table: Floats, generator: np.random.Generator, traced: bool = False
) -> tuple[Singles, Singles]:
    """Response times from looming onset as [draw, trial], infinite for a miss; and, if `traced`, the evidence.

    Evidence is [draw, step, trial] from the start of the longest wait, and runs on past the bound.

    Each data set reads its noise from one pool, onwards from a place of its own. No deviate is used twice in a
    data set, so each is an exact sample, and the pool spares most of the cost of making random numbers.
    """
    stimuli, trials = design.stimuli, int(design.edges[-1])
    steps = stimuli.onset_step + stimuli.theta_dot.shape[1]
    spare = min(_POOL, 256 * (len(table) - 1))
    noise = generator.standard_normal(spare + (steps + 1) * trials, dtype=np.float32)
    times_s = generator.random((len(table), trials), dtype=np.float32)
    evidence = np.zeros((len(table), steps * traced, trials), dtype=np.float32)
    starts = generator.integers(spare + 1, size=len(table))
    theta_dot = np.pad(stimuli.theta_dot, ((0, 0), (stimuli.onset_step, 0)))
    joins = stimuli.onset_step - design.wait_steps
    _run(theta_dot, stimuli.lengths, stimuli.onset_step, design.edges, joins, table, noise, starts, times_s, evidence)
    times_s[times_s > np.repeat(design.deadlines_s, np.diff(design.edges))] = np.inf
    return times_s, evidence


@njit(cache=True, error_model="numpy")
def _run(
    theta_dot: Floats,
    lengths: Integers,
    onset_step: int,
    edges: Integers,
    joins: Integers,
    table: Floats,
    noise: Singles,
    starts: Integers,
    times_s: Singles,
    traces: NDArray[np.float32],
) -> None:
    """`times_s` comes in holding uniform deviates, which spread each decision over its step."""
    trials, traced, never = len(joins), traces.shape[1] > 0, np.int32(2**30)
    evidence, gains = np.empty(trials, np.float32), np.empty(trials, np.float32)
    decided = np.empty(trials, np.int32)
    for draw in range(len(table)):
        params, at = table[draw], starts[draw]
        is_threshold = params[_THRESHOLD] > 0
        keep = np.float32(0 if is_threshold else 1 - STEP_S / params[_LEAK_TAU_S])
        spread = np.float32(params[_SIGMA] * (1 if is_threshold else math.sqrt(STEP_S)))
        gain = 1 / params[_THRESHOLD] if is_threshold else params[_GAIN] * STEP_S
        for j in range(trials):
            evidence[j], gains[j], decided[j] = 0, gain * (1 + params[_GAIN_CV] * noise[at + j]), never
        at += trials
        for a in range(len(lengths)):
            first, joined, end = edges[a], edges[a], edges[a + 1]
            for step in range(onset_step + lengths[a]):
                while joined < end and joins[joined] <= step:
                    joined += 1
                drive, now, waiting = np.float32(theta_dot[a, step] - params[_GATE]), np.int32(step), np.int32(0)
                offset = np.uint64(at - first)
                for k in range(np.uint64(first), np.uint64(joined)):  # unsigned, so that it is vectorised
                    evidence[k] = max(np.float32(0), keep * evidence[k] + gains[k] * drive + spread * noise[offset + k])
                    decided[k] = min(decided[k], now if evidence[k] >= 1 else never)
                    waiting |= np.int32(decided[k] == never)
                at += joined - first
                if traced:
                    for j in range(first, joined):
                        traces[draw, step, j] = evidence[j]
                elif joined == end and not waiting:
                    break
        for j in range(trials):
            time_s = (decided[j] + 0.5 - onset_step + times_s[draw, j]) * STEP_S + params[_NON_DECISION_S]
            times_s[draw, j] = time_s
