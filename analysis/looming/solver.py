"""Exact distributions of decision time, for any θ̇(t)."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
from numba import njit
from numpy.typing import ArrayLike

from analysis.looming import chain
from analysis.looming.decisions import Decisions
from analysis.looming.models import STEP_S, Params
from stimuli.arrays import Floats, Integers

Looming = Callable[[Floats], Floats]  # θ̇ at times from looming onset

_NEGLIGIBLE = 1e-9  # probability mass that may be dropped from one node
_LEAST_WEIGHT = 2e-5  # of a node in the mixture over gains
_GAIN_SDS = 4.8  # how far the mixture over gains reaches


@dataclass(frozen=True)
class Stimuli:
    """Every pairing of some approaches with some waits. Tables of them are indexed [approach, step, wait]."""

    theta_dot: Floats  # [approach, step], from one step after looming onset
    lengths: Integers
    wait_steps: Integers

    @classmethod
    def of(cls, approaches: Sequence[Looming], horizons_s: Sequence[float], waits_s: ArrayLike) -> Self:
        """Approaches followed for long enough to give distributions up to their horizons."""
        lengths = np.array([max(int(horizon / STEP_S), 0) + 4 for horizon in horizons_s], dtype=np.int64)
        theta_dot = np.zeros((len(approaches), lengths.max()))
        for row, approach, length in zip(theta_dot, approaches, lengths, strict=True):
            row[:length] = approach(STEP_S * np.arange(1, length + 1))
        return cls(theta_dot, lengths, np.rint(np.asarray(waits_s) / STEP_S).astype(np.int64))

    @property
    def onset_step(self) -> int:
        """The number of steps up to and including looming onset: tables start with the longest wait."""
        return int(self.wait_steps.max())


@dataclass(frozen=True)
class GainNodes:
    """Gains at which to solve, and the width of the stretch of gains that each stands for."""

    gains: Floats
    widths: Floats

    def weights(self, gain: float, gain_cv: float) -> Floats:
        if len(self.gains) == 1:
            return np.ones(1)
        weights = self.widths * np.exp(-0.5 * ((self.gains - gain) / (gain * gain_cv)) ** 2)
        return weights / weights.sum()


def gain_nodes(stimuli: Stimuli, params: Params) -> GainNodes:
    """A quadrature over the trial-to-trial gain that resolves both its spread and its effect."""
    mean, sd = params.gain, params.gain * params.gain_cv
    if sd == 0:
        return GainNodes(np.array([mean]), np.ones(1))

    def needed(gains: Floats, for_effect: Floats) -> Floats:
        # Far in the tails a node weighs too little for its effect to need resolving.
        density = np.exp(-0.5 * ((gains - mean) / sd) ** 2) / (2.5 * sd)
        return np.hypot(1 / np.hypot(1 / for_effect, _LEAST_WEIGHT / density), 1 / (1.1 * sd))

    return _spaced_gains(stimuli, params, mean - _GAIN_SDS * sd, mean + _GAIN_SDS * sd, needed)


def shared_gain_nodes(stimuli: Stimuli, params: Params, means: Floats, cvs: Floats) -> GainNodes:
    """One quadrature for every pairing of these mean gains and spreads."""

    def needed(gains: Floats, for_effect: Floats) -> Floats:
        narrowest_sd = cvs.min() * np.hypot(gains, means.min())
        return np.hypot(for_effect, 1 / (1.1 * narrowest_sd) / (1 + np.maximum(-gains, 0) / means.min()))

    reach = _GAIN_SDS * cvs.max()
    low = min(means.min() * (1 - reach), means.max() * (1 - reach))
    return _spaced_gains(stimuli, params, low, means.max() * (1 + reach), needed)


def _spaced_gains(
    stimuli: Stimuli, params: Params, low: float, high: float, needed: Callable[[Floats, Floats], Floats]
) -> GainNodes:
    """The trapezoid rule in a smooth stretching of the gain, which converges faster than any power.

    A change of gain shows once it moves the evidence by as much as the noise does while the decision is made.
    So steps are a ratio that shrinks with the noise, except near zero, where no gain matters, and at negative
    gains, unless a gate turns their drift upwards. `needed` gets gains and the nodes per unit of gain that this
    calls for, and returns the number to use.
    """
    exposure = STEP_S * (np.abs(stimuli.theta_dot).sum(axis=1) + params.gate * (stimuli.lengths + stimuli.onset_step))
    unit = 0.5 * max(1.0, params.sigma) / max(exposure.max(), 1e-6)
    v = np.linspace(math.asinh(low / unit), math.asinh(high / unit), 1000)
    gains, size = unit * np.sinh(v), unit * np.cosh(v)

    # Against a gate, strong noise makes the chance of lasting a long wait a steep function of the gain.
    least = 1.5 + bool(params.gate) * min(params.sigma, 2.5)

    def nodes_per_log(speed_hz: Floats) -> Floats:
        deciding_s = STEP_S + 1 / (speed_hz + 2 / params.leak_tau_s)
        return np.hypot(1 / (1.5 * params.sigma * np.sqrt(deciding_s)), least)

    # At a gain g, the fastest approach gathers a whole bound's worth of evidence at step `fastest`.
    gathered = np.maximum.accumulate(STEP_S * np.cumsum(stimuli.theta_dot, axis=1).max(axis=0))
    fastest = np.interp(1 / size, gathered, np.arange(1.0, len(gathered) + 1))
    rising = nodes_per_log(1 / (STEP_S * np.minimum(fastest, 100)))
    falling = nodes_per_log(0.5 + size * params.gate) if params.gate else 1.25
    positive = 1 / (1 + np.exp(-2 * v))
    density = size * needed(gains, (positive * rising + (1 - positive) * falling) / size)
    stretched = np.concatenate([[0], np.cumsum(density[1:] + density[:-1])]) * (v[1] - v[0]) / 2
    nodes = np.interp(np.linspace(0, stretched[-1], math.ceil(stretched[-1]) + 1), stretched, v)
    return GainNodes(unit * np.sinh(nodes), np.cosh(nodes) / np.interp(nodes, v, density))


def _noise_and_keep(params: Params) -> tuple[float, float]:
    return params.sigma * math.sqrt(STEP_S), 1 - STEP_S / params.leak_tau_s


def fixed_gain_steps(
    stimuli: Stimuli, params: Params, gains: Floats, weights: Floats | None = None, grid_for: Params | None = None
) -> Floats:
    """P(decision at each step) as [gain, approach, step, wait].

    Gains of small weight are solved less deeply. To take derivatives, give each call the same `grid_for`.
    """
    if params.threshold:
        steps = _threshold_steps(stimuli.theta_dot, stimuli.wait_steps, float(params.threshold), float(params.sigma))
        return steps[None]
    negligible = np.minimum(_NEGLIGIBLE / (np.ones(len(gains)) if weights is None else weights + 1e-30), 1e-4)
    waits = len(stimuli.wait_steps)
    parts = []
    for first in range(0, waits, chain.LANES):
        # Spare lanes repeat the last wait.
        lanes = stimuli.wait_steps[np.minimum(np.arange(first, first + chain.LANES), waits - 1)]
        parts.append(
            chain.decision_steps(
                (stimuli.theta_dot - params.gate) * STEP_S,
                stimuli.lengths,
                -params.gate * STEP_S,
                stimuli.onset_step,
                stimuli.onset_step - lanes,
                gains.astype(float),
                negligible,
                *_noise_and_keep(params),
                *chain.resolution(*_noise_and_keep(grid_for or params)),
            )
        )
    return (parts[0] if len(parts) == 1 else np.concatenate(parts, axis=-1))[..., :waits]


@njit(cache=True)
def _threshold_steps(theta_dot: Floats, wait_steps: Integers, threshold: float, sigma: float) -> Floats:
    onset_step, scale = wait_steps.max(), sigma * math.sqrt(2)
    steps = np.zeros((len(theta_dot), onset_step + theta_dot.shape[1], len(wait_steps)))
    still = math.erfc(1 / scale) / 2
    for i, rates in enumerate(theta_dot):
        undecided = np.ones(len(wait_steps))
        for step in range(-onset_step, len(rates)):
            chance = math.erfc((1 - rates[step] / threshold) / scale) / 2 if step >= 0 else still
            for k, wait in enumerate(wait_steps):
                if step >= -wait:
                    steps[i, onset_step + step, k] = undecided[k] * chance
                    undecided[k] *= 1 - chance
    return steps


def solve(stimuli: Stimuli, params: Params) -> Decisions:
    """The observer's decision times for every approach and wait."""
    nodes = gain_nodes(stimuli, params)
    weights = nodes.weights(params.gain, params.gain_cv)
    steps = sum(
        np.tensordot(weights[part], fixed_gain_steps(stimuli, params, nodes.gains[part], weights[part]), 1)
        for part in (slice(first, first + 32) for first in range(0, len(weights), 32))
    )
    return Decisions(np.asarray(steps), stimuli.onset_step)
