"""Slow, plain versions of the looming models, written from the equations alone, to check the real ones against."""

import numpy as np
from scipy.stats import norm

DT = 0.02


def theta_dot(t_s, distance_m, deceleration, width_m=1.85):
    t_s = np.maximum(t_s, 0)
    return width_m * deceleration * t_s / ((distance_m - deceleration * t_s**2 / 2) ** 2 + width_m**2 / 4)


def step_times(wait_s, until_s):
    return DT * np.arange(1 - round(wait_s / DT), round(until_s / DT) + 1)


def simulate_decisions(rates, count, generator, sigma, gain=0, gain_cv=0, gate=0, leak_tau_s=np.inf, threshold=0):
    """The step of each decision, or len(rates) for none."""
    gains, evidence, steps = (
        gain * (1 + gain_cv * generator.normal(size=count)),
        np.zeros(count),
        np.full(count, len(rates)),
    )
    for i, rate in enumerate(rates):
        noise = sigma * generator.normal(size=count)
        if threshold:
            evidence = rate / threshold + noise
        else:
            evidence = np.maximum(
                0, evidence * (1 - DT / leak_tau_s) + gains * (rate - gate) * DT + np.sqrt(DT) * noise
            )
        steps = np.where(evidence >= 1, np.minimum(steps, i), steps)
    return steps


def dense_cdf(rates, sigma, gain, gate=0, leak_tau_s=np.inf):
    """P(decision by each step) for a fixed gain, by Gauss–Legendre quadrature."""
    sd = sigma * np.sqrt(DT)
    nodes, weights = np.polynomial.legendre.leggauss(int(3 / sd) + 20)
    nodes, weights = (nodes + 1) / 2, weights / 2
    mass, decided = np.eye(len(nodes) + 1)[0], []
    for rate in rates:
        means = np.append(0, nodes) * (1 - DT / leak_tau_s) + gain * (rate - gate) * DT
        decided.append(mass @ norm.sf(1, means, sd))
        kernel = np.exp(-0.5 * ((nodes[:, None] - means) / sd) ** 2) / (sd * np.sqrt(2 * np.pi))
        mass = np.append(mass @ norm.cdf(0, means, sd), weights * (kernel @ mass))
    return np.cumsum(decided)
