"""The paper's approximate Bayesian computation: rejection sampling on response-time quantiles."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from itertools import pairwise

import joblib
import numpy as np
import pandas as pd
from numba import njit
from numpy.typing import NDArray

from analysis.jobs import Jobs
from analysis.looming.likelihood import Likelihood
from analysis.looming.models import MODELS
from analysis.looming.priors import Ranges, batches, draw
from analysis.looming.simulation import Design, parameter_table, simulate
from stimuli.arrays import Floats, Integers

DRAWS = 500_000
QUANTILES = np.array([0.1, 0.3, 0.5, 0.7, 0.9])
EPSILONS_S = np.arange(1, 9) / 10
POSTERIOR_SIZE = 100
_FAR_S = 1e6  # stands for a miss, and its negative for an early response, so that two of a kind are equal


@dataclass(frozen=True)
class Posterior:
    """What is kept of the draws for one participant and model."""

    kept: Integers  # how many lie within each of EPSILONS_S
    nearest: pd.DataFrame  # the parameters of the nearest draws, and their `distance_s`


Summarizer = Callable[[Design, Floats, np.random.Generator], Floats]


def summarize(times_s: NDArray[np.floating], edges: Integers) -> Floats:
    """Hazen quantiles of each approach's response times, as [data set, summary]. Misses are infinite or NaN."""
    summaries = []
    for first, end in pairwise(edges):
        ordered = np.sort(times_s[:, first:end], axis=1)
        position = np.clip(QUANTILES * (end - first) - 0.5, 0, end - first - 1).round(9)
        below, above = (np.nan_to_num(ordered[:, f(position).astype(int)], nan=np.inf) for f in (np.floor, np.ceil))
        below, above = np.minimum(below.astype(float), _FAR_S), np.minimum(above.astype(float), _FAR_S)
        summaries.append(
            np.select([below < 0, above >= _FAR_S], [-_FAR_S, _FAR_S], below + position % 1 * (above - below))
        )
    return np.hstack(summaries)


def observed_summaries(likelihood: Likelihood) -> Floats:
    order = np.argsort(likelihood.approach, kind="stable")
    return summarize(likelihood.response_s[order][None], Design.of(likelihood).edges)[0]


def _quantiles_of_draws(design: Design, table: Floats, generator: np.random.Generator) -> Floats:
    return summarize(simulate(design, table, generator), design.edges)


def by_design(likelihoods: Mapping[str, Likelihood]) -> list[tuple[Design, list[str]]]:
    """Participants who had the same trials, in whatever order, can share simulations and solutions."""
    groups: dict[object, tuple[Design, list[str]]] = {}
    for participant, likelihood in likelihoods.items():
        design = Design.of(likelihood)
        groups.setdefault(joblib.hash(design), (design, []))[1].append(participant)
    return list(groups.values())


def sample_posteriors(
    likelihoods: Mapping[str, Likelihood],
    priors: Mapping[str, Ranges],
    draws: int,
    seed: int,
    jobs: Jobs,
    observed: Mapping[str, Floats] | None = None,
    summarizer: Summarizer = _quantiles_of_draws,
) -> dict[tuple[str, str], Posterior]:
    """By participant and model. Other summaries than the quantiles can be used, scaled to seconds."""
    observed = observed or {name: observed_summaries(likelihood) for name, likelihood in likelihoods.items()}
    work, owners = [], []
    for design, participants in by_design(likelihoods):
        targets = np.array([observed[participant] for participant in participants])
        for model, ranges in priors.items():
            for batch, count in batches(draws):
                work.append((design, targets, ranges, [seed, MODELS.index(model), batch], count, summarizer))
                owners.append([(participant, model) for participant in participants])
    parts: dict[tuple[str, str], list[tuple[Integers, Floats]]] = {}
    for keys, results in zip(owners, jobs.map("Simulating draws", _sample_batch, work), strict=True):
        for key, result in zip(keys, results, strict=True):
            parts.setdefault(key, []).append(result)
    return {
        key: Posterior(
            np.sum([kept for kept, _ in results], axis=0),
            pd.DataFrame(_nearest(np.vstack([rows for _, rows in results])), columns=["distance_s", *priors[key[1]]]),
        )
        for key, results in parts.items()
    }


def _sample_batch(
    design: Design, targets: Floats, ranges: Ranges, seed: list[int], count: int, summarizer: Summarizer
) -> list[tuple[Integers, Floats]]:
    generator = np.random.default_rng(seed)
    values = draw(ranges, count, generator)
    summaries = summarizer(design, parameter_table(values, count), generator)
    results = []
    for target in targets:
        distances = _distances(summaries, target)
        kept = np.searchsorted(np.sort(distances), EPSILONS_S)
        results.append((kept, _nearest(np.column_stack([distances, *values.values()]))))
    return results


def _nearest(rows: Floats) -> Floats:
    count = min(POSTERIOR_SIZE, len(rows))
    chosen = rows[np.argpartition(rows[:, 0], count - 1)[:count]]
    return chosen[np.argsort(chosen[:, 0], kind="stable")]


@njit(cache=True)
def _distances(summaries: Floats, target: Floats) -> Floats:
    distances = np.zeros(len(summaries))
    for i in range(len(summaries)):
        for j in range(len(target)):
            distances[i] = max(distances[i], abs(summaries[i, j] - target[j]))
    return distances


def bayes_factors(posteriors: Mapping[tuple[str, str], Posterior], pairs: Sequence[tuple[str, str]]) -> pd.DataFrame:
    """For the second model of each pair over the first, per participant and for the group (the geometric mean).

    Where a model keeps no draw, counting it as one gives a bound, which `bound` marks. Where neither does, that
    participant says nothing at that ε.
    """
    participants, rows = dict.fromkeys(participant for participant, _ in posteriors), []
    for simpler, richer in pairs:
        for i, epsilon_s in enumerate(EPSILONS_S):
            shared = {"comparison": f"{simpler} → {richer}", "epsilon_s": epsilon_s}
            factors, bounds = [], set()
            for participant in participants:
                first, second = (posteriors[participant, model].kept[i] for model in (simpler, richer))
                bound = "exact" if first and second else "at least" if second else "at most" if first else "no draws"
                factor = max(second, 1) / max(first, 1) if first or second else np.nan
                rows.append(
                    {"participant": participant, **shared, "bayes_factor": factor, "bound": bound}
                    | {"kept_first": first, "kept_second": second}
                )
                if first or second:
                    factors.append(factor)
                    bounds.add(bound)
            sides = bounds - {"exact"}
            bound = "no draws" if not factors else "exact" if not sides else sides.pop() if len(sides) == 1 else "rough"
            mean = np.exp(np.mean(np.log(factors))) if factors else np.nan
            rows.append(
                {"participant": "(group)", **shared, "bayes_factor": mean, "bound": bound, "participants": len(factors)}
            )
    return pd.DataFrame(rows)
