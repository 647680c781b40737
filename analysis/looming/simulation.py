"""Simulated response times, for the methods that need samples rather than probabilities."""

import math
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Self

import numpy as np
from numba import njit

from analysis.looming.likelihood import Likelihood
from analysis.looming.models import STEP_S, Params
from analysis.looming.solver import Stimuli
from stimuli.arrays import Floats, Integers, Singles

_POOL = 2**19  # normal deviates, beyond those of one data set
_TRACED_AT_ONCE = 2000  # trials, whose evidence stays in the processor's cache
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


def simulate(design: Design, table: Floats, generator: np.random.Generator) -> Singles:
    """Response times from looming onset as [draw, trial], infinite for a miss."""
    return next(_in_parts(design, table, generator, len(table), None))[1]


def simulate_evidence(
    design: Design, table: Floats, generator: np.random.Generator, after_s: float
) -> Iterator[tuple[Floats, Singles, Singles]]:
    """A few draws at a time: their rows of `table`, their response times, and their evidence.

    Evidence is [draw, step, trial] from the start of the longest wait. It runs on past the bound until `after_s`
    from the response, or the approach's last step, and means nothing beyond. The next part overwrites it.
    """
    return _in_parts(design, table, generator, max(1, _TRACED_AT_ONCE // int(design.edges[-1])), after_s)


def _in_parts(
    design: Design, table: Floats, generator: np.random.Generator, size: int, after_s: float | None
) -> Iterator[tuple[Floats, Singles, Singles]]:
    """Each data set reads its noise from one pool, onwards from a place of its own.

    No deviate is used twice in a data set, so each is an exact sample, and the pool spares most of the cost of
    making random numbers.
    """
    stimuli, edges = design.stimuli, design.edges
    trials, steps = int(edges[-1]), stimuli.onset_step + stimuli.theta_dot.shape[1]
    spare = min(_POOL, 256 * (len(table) - 1))
    noise = generator.standard_normal(spare + (steps + 1) * trials, dtype=np.float32)
    times_s = generator.random((len(table), trials), dtype=np.float32)
    evidence = np.zeros((size, 0 if after_s is None else steps, trials), dtype=np.float32)
    starts = generator.integers(spare + 1, size=len(table))
    theta_dot = np.pad(stimuli.theta_dot, ((0, 0), (stimuli.onset_step, 0)))
    shared = theta_dot, stimuli.lengths, stimuli.onset_step, edges, stimuli.onset_step - design.wait_steps, noise
    deadlines_s = np.repeat(design.deadlines_s, np.diff(edges))
    for first in range(0, len(table), size):
        rows, own_s = table[first : first + size], times_s[first : first + size]
        _run(*shared, rows, starts[first : first + size], own_s, evidence, float(after_s or 0))
        own_s[own_s > deadlines_s] = np.inf
        yield rows, own_s, evidence[: len(rows)]


@njit(cache=True, error_model="numpy")
def _run(
    theta_dot: Floats,
    lengths: Integers,
    onset_step: int,
    edges: Integers,
    joins: Integers,
    noise: Singles,
    table: Floats,
    starts: Integers,
    times_s: Singles,
    traces: Singles,
    after_s: float,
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
            steps_left = int((params[_NON_DECISION_S] + after_s) / STEP_S) + 3 if traced else 0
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
                    trace = traces[draw, step]
                    for k in range(np.uint64(first), np.uint64(joined)):
                        trace[k] = evidence[k]
                if joined == end and not waiting:
                    if steps_left <= 0:
                        break
                    steps_left -= 1
        for j in range(trials):
            time_s = (decided[j] + 0.5 - onset_step + times_s[draw, j]) * STEP_S + params[_NON_DECISION_S]
            times_s[draw, j] = time_s
