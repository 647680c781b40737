"""Maximum-likelihood fits of five distributions to many small samples at once."""

import math

import numpy as np
import pandas as pd
from numba import njit
from numpy.typing import NDArray
from scipy.special import digamma, gammaln, polygamma

from stimuli.arrays import Floats

FAMILIES = {"gaussian": 2, "inverse_gaussian": 2, "gamma": 2, "weibull": 2, "ex_gaussian": 3}  # their parameters


def log_likelihoods(values: Floats, samples: NDArray[np.int64]) -> pd.DataFrame:
    """Each family's maximum, with a row for each sample. Values are above 0, and `samples` numbers them from 0."""
    order = np.argsort(samples, kind="stable")
    values, samples = values[order], samples[order]
    n = np.bincount(samples)

    def mean(x: Floats) -> Floats:
        return np.bincount(samples, x) / n

    average = mean(values)
    ratio = values / average[samples]  # all are fitted at a mean of 1, and then scaled back
    log, variance = np.log(ratio), mean((ratio - 1) ** 2)
    mean_log = mean(log)

    shape = 1 / (-2 * mean_log) + 1 / 6
    for _ in range(8):  # Newton's method on 1/shape (Minka 2002)
        excess = np.log(shape) - digamma(shape) + mean_log
        shape = 1 / (1 / shape + excess / (shape - shape**2 * polygamma(1, shape)))

    largest = np.maximum.reduceat(log, np.cumsum(n) - n)
    below = log - largest[samples]
    power = 1 / (largest - mean_log)  # below the root, from where Newton's method climbs straight to it
    for _ in range(40):
        weight = np.exp(power[samples] * below)
        first, second = (mean(weight * below**k) / mean(weight) for k in (1, 2))
        power -= (first + largest - mean_log - 1 / power) / (second - first**2 + 1 / power**2)

    z = (ratio - 1) / np.sqrt(variance)[samples]
    per_value = {
        "gaussian": -0.5 * np.log(2 * np.pi * variance) - 0.5,
        "inverse_gaussian": -0.5 * np.log(2 * np.pi * mean((ratio - 1) ** 2 / ratio)) - 1.5 * mean_log - 0.5,
        "gamma": shape * np.log(shape) - gammaln(shape) + (shape - 1) * mean_log - shape,
        "weibull": np.log(power / mean(np.exp(power[samples] * below))) + power * (mean_log - largest) - mean_log - 1,
        "ex_gaussian": _ex_gaussian_maxima(z, np.append(0, np.cumsum(n))) - 0.5 * np.log(variance),
    }
    return pd.DataFrame({family: n * (each - np.log(average)) for family, each in per_value.items()})


@njit(cache=True, error_model="numpy")
def _ex_gaussian_maxima(z: Floats, edges: NDArray[np.int64]) -> Floats:
    """The highest mean log-density for each standardised sample.

    At any maximum μ + τ is the sample's mean, which leaves σ and τ to search. The highest value is often at an
    edge instead: a Gaussian (τ → 0), or an exponential that starts at the smallest value (σ → 0).
    """
    maxima = np.empty(len(edges) - 1)
    for i in range(len(maxima)):
        sample = z[edges[i] : edges[i + 1]]
        best = max(-0.5 * math.log(2 * math.pi) - 0.5, -math.log(-sample.min()) - 1)
        for start_sigma, start_tau in ((0.93, 0.35), (0.55, 0.85), (0.2, 1.0)):
            sigma, tau, step = start_sigma, start_tau, 0.1
            here = _ex_gaussian(sample, sigma, tau)
            while step > 1e-4:  # a compass search
                before = here
                for move_sigma, move_tau in ((1, 0), (-1, 0), (0, 1), (0, -1), (1, -1), (-1, 1)):
                    new_sigma, new_tau = sigma + step * move_sigma, tau + step * move_tau
                    there = _ex_gaussian(sample, new_sigma, new_tau) if min(new_sigma, new_tau) > 0.005 else here
                    if there > here:
                        here, sigma, tau = there, new_sigma, new_tau
                step *= 0.4 if here < before + 1e-10 else 1.3
            best = max(best, here)
        maxima[i] = best
    return maxima


@njit(error_model="numpy")
def _ex_gaussian(sample: Floats, sigma: float, tau: float) -> float:
    total = 0.0
    for value in sample:
        u = (value + tau) / sigma
        x = (sigma / tau - u) / math.sqrt(2)
        # log(exp(x²)·erfc(x)), by its series where erfc would underflow
        scaled = (
            x * x + math.log(math.erfc(x))
            if x < 20
            else math.log((1 - (0.5 - 0.75 / x**2) / x**2) / x / math.sqrt(math.pi))
        )
        total += scaled - u * u / 2
    return total / len(sample) - math.log(2 * tau)
