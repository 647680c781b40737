"""The model of Daneshi et al. (2019), equation 16, as a source of simulated presses.

Each ball has a clock X(t) = t + σ·W(t) that starts at its time zero and runs to α times its ideal time. Any two
clocks' noises correlate by λ: 1 is one shared clock, and 0 is independent ones.
"""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Self

import numpy as np
from numba import njit

from protocols.errors import UserError, suggest
from stimuli.arrays import Floats

TYPICAL = {"alpha": 0.92, "sigma": 0.3, "lambda": 1.0}
_RANGES = {"alpha": (0.05, 10), "sigma": (0.001, 5), "lambda": (0, 1)}
_SHORTEST_STEP_S = 0.004


@dataclass(frozen=True)
class Clocks:
    alphas: Floats  # of each ball, in order of arrival
    sigmas: Floats
    sharing: float

    @classmethod
    def from_values(cls, values: Mapping[str, float], balls: int) -> Self:
        """From `alpha`, `sigma` and `lambda`, and `alpha2`, `sigma3` and so on for a ball that differs."""
        known = [*TYPICAL, *(f"{name}{n}" for name in ("alpha", "sigma") for n in range(2, 7))]
        for name, value in values.items():
            if name not in known:
                raise UserError(f"'{name}' is not a parameter of the ball tasks. {suggest(name, TYPICAL)}")
            least, most = _RANGES[name.rstrip("23456")]
            if not least <= value <= most:
                raise UserError(f"{name} is {value:g}, but must be from {least:g} to {most:g}.")
        given = TYPICAL | dict(values)
        alphas, sigmas = ([given.get(f"{n}{i + 1}", given[n]) for i in range(balls)] for n in ("alpha", "sigma"))
        return cls(np.array(alphas, dtype=float), np.array(sigmas, dtype=float), float(given["lambda"]))

    def values(self) -> dict[str, float]:
        pairs = (("alpha", self.alphas), ("sigma", self.sigmas))
        named = {f"{name}{i + 1 if i else ''}": float(x) for name, each in pairs for i, x in enumerate(each)}
        return named | {"lambda": self.sharing}

    def sample(self, ideal_s: Floats, hidden_s: Floats, generator: np.random.Generator) -> Floats:
        """Press times as [trial, press], on the clock of `hidden_s`. All go to one key, so they come sorted."""
        bounds, starts_s = np.ascontiguousarray(self.alphas * ideal_s), np.array(hidden_s, dtype=float, order="C")
        return np.sort(_passages(bounds, starts_s, self.sigmas, self.sharing, generator), axis=1)


@njit(cache=True, error_model="numpy")
def _passages(
    bounds: Floats, starts_s: Floats, sigmas: Floats, sharing: float, generator: np.random.Generator
) -> Floats:
    """When each clock first reaches its bound.

    Between two sampled points a clock is a Brownian bridge, whose crossing has an exact law. That leaves only
    the tie between two clocks that cross within one step, so steps are as long as keeps the second-nearest safe.
    """
    times_s, left = np.empty_like(bounds), np.empty(len(sigmas))
    common, own = math.sqrt(sharing), math.sqrt(1 - sharing)
    for trial in range(len(bounds)):
        now_s, running = np.inf, len(left)
        for i in range(len(left)):
            left[i], now_s = bounds[trial, i], min(now_s, starts_s[trial, i])
        while running:
            step_s, nearest_s, second_s = np.inf, np.inf, np.inf
            for i in range(len(left)):
                if starts_s[trial, i] > now_s + 1e-12:
                    step_s = min(step_s, starts_s[trial, i] - now_s)
                elif left[i] > 0:
                    safe_s = (math.sqrt(2.25 * sigmas[i] ** 2 + left[i]) - 1.5 * sigmas[i]) ** 2  # three SDs short
                    nearest_s, second_s = min(nearest_s, safe_s), min(second_s, max(nearest_s, safe_s))
            step_s = min(step_s, max(second_s, _SHORTEST_STEP_S), 1000.0)
            shared = common * generator.standard_normal()
            for i in range(len(left)):
                if starts_s[trial, i] > now_s + 1e-12 or left[i] <= 0:
                    continue
                variance = sigmas[i] ** 2 * step_s
                after = left[i] - step_s - math.sqrt(variance) * (shared + own * generator.standard_normal())
                exponent = -2 * left[i] * after / variance
                if after <= 0 or (exponent > -20 and generator.random() < math.exp(exponent)):
                    odds = generator.wald(left[i] / max(abs(after), 1e-9), left[i] ** 2 / variance)
                    times_s[trial, i], after, running = now_s + step_s * odds / (1 + odds), 0.0, running - 1
                left[i] = after
            now_s += step_s
    return times_s
