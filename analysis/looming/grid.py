"""The paper's grid search on binned response times, with exact bin probabilities in place of simulated ones."""

import itertools
from collections.abc import Mapping
from dataclasses import replace

import numpy as np

from analysis.jobs import Jobs
from analysis.looming.likelihood import Likelihood
from analysis.looming.models import CONTAMINANT_SHARE, STEP_S, Params
from analysis.looming.priors import Ranges
from analysis.looming.rejection import by_design
from analysis.looming.simulation import Design
from analysis.looming.solver import fixed_gain_steps, shared_gain_nodes
from stimuli.arrays import Floats

POINTS = 20
BIN_S = 0.25
_SHARING = ("gain", "gain_cv", "non_decision_s")  # all values of these come from one set of solutions


def bin_edges(deadline_s: float) -> Floats:
    """From onset to expiry. What lies below is early, and what lies above is a miss."""
    return np.append(np.arange(0, deadline_s - 1e-9, BIN_S), deadline_s)


def bin_counts(likelihood: Likelihood) -> Floats:
    counts = []
    for i, deadline_s in enumerate(likelihood.deadlines_s):
        edges = bin_edges(deadline_s)
        times_s = np.minimum(likelihood.response_s[likelihood.approach == i], deadline_s - 1e-9)  # NaN sorts last
        counts.append(np.bincount(np.searchsorted(edges, times_s, side="right"), minlength=len(edges) + 1))
    return np.concatenate(counts).astype(float)


def search_grid(
    likelihoods: Mapping[str, Likelihood], ranges: Ranges, jobs: Jobs, points: int = POINTS
) -> dict[str, tuple[float, Params]]:
    """Each participant's highest log-likelihood on the grid, and where it lies."""
    axes = {name: np.linspace(*bounds, points) for name, bounds in ranges.items()}
    outer = [name for name in axes if name not in _SHARING]
    corners = [
        Params(**dict(zip(outer, values, strict=True))) for values in itertools.product(*(axes[n] for n in outer))
    ]
    size = 1 if "gain_cv" in axes else points
    work, owners = [], []
    for design, participants in by_design(likelihoods):
        counts = np.array([bin_counts(likelihoods[participant]) for participant in participants])
        for first in range(0, len(corners), size):
            work.append((design, counts, corners[first : first + size], axes))
            owners.append(participants)
    best: dict[str, tuple[float, Params]] = {}
    for participants, results in zip(owners, jobs.map("Searching the grid", _search_part, work), strict=True):
        for participant, result in zip(participants, results, strict=True):
            best[participant] = max(best.get(participant, result), result, key=lambda pair: pair[0])
    return best


def _search_part(
    design: Design, counts: Floats, corners: list[Params], axes: dict[str, Floats]
) -> list[tuple[float, Params]]:
    gains, cvs, shifts_s = (axes.get(name, np.zeros(1)) for name in _SHARING)
    best = [(-np.inf, corners[0])] * len(counts)
    for corner in corners:
        probabilities = bin_probabilities(design, corner, gains, cvs, shifts_s)
        scores = np.log(probabilities).reshape(-1, counts.shape[1]) @ counts.T
        for person, top in enumerate(scores.argmax(axis=0)):
            if scores[top, person] > best[person][0]:
                i, j, k = map(int, np.unravel_index(top, probabilities.shape[:3]))
                params = replace(corner, gain=gains[i], gain_cv=cvs[j], non_decision_s=shifts_s[k])
                best[person] = float(scores[top, person]), params
    return best


def bin_probabilities(design: Design, corner: Params, gains: Floats, cvs: Floats, shifts_s: Floats) -> Floats:
    """[gain, gain_cv, non-decision time, bin], with waits pooled and contaminants spread evenly over the bins."""
    fixed = _binned(design, corner, gains, shifts_s) if (cvs == 0).any() else np.zeros((len(gains), 1, 1))
    if not cvs.any():
        return fixed[:, None]
    nodes = shared_gain_nodes(design.stimuli, corner, gains, cvs[cvs > 0])
    solved = _binned(design, corner, nodes.gains, shifts_s)
    weights = np.array([[nodes.weights(gain, cv or 1) for cv in cvs] for gain in gains])
    return np.where((cvs == 0)[:, None, None], fixed[:, None], np.tensordot(weights, solved, 1))


def _binned(design: Design, corner: Params, gains: Floats, shifts_s: Floats) -> Floats:
    stimuli, shares = design.stimuli, design.counts / design.counts.sum(axis=1, keepdims=True)
    pooled = [
        np.einsum("gasw,aw->gas", fixed_gain_steps(stimuli, corner, gains[first : first + 32]), shares)
        for first in range(0, len(gains), 32)
    ]
    cumulative = np.pad(np.cumsum(np.concatenate(pooled), axis=2), ((0, 0), (0, 0), (1, 0)))
    parts = []
    for i, deadline_s in enumerate(design.deadlines_s):
        position = np.maximum((bin_edges(deadline_s) - shifts_s[:, None]) / STEP_S + stimuli.onset_step - 0.5, 0)
        step = position.astype(int)
        cdf = cumulative[:, i, step] + position % 1 * (cumulative[:, i, step + 1] - cumulative[:, i, step])
        bins = np.maximum(np.diff(cdf, prepend=0, append=1), 0)
        parts.append((1 - CONTAMINANT_SHARE) * bins + CONTAMINANT_SHARE / bins.shape[-1])
    return np.concatenate(parts, axis=-1)
