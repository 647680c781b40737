"""The paper's priors for grid and ABC fits: wide ranges, narrowed by the test-track study of Lamble et al. (1999)."""

import json
from collections.abc import Iterable, Mapping
from pathlib import Path

import numpy as np

from analysis.jobs import Jobs
from analysis.looming.models import MODELS, make_params, prior_ranges
from analysis.looming.simulation import Design, parameter_table, simulate
from analysis.looming.solver import Stimuli
from protocols.errors import UserError
from protocols.text import read_text
from stimuli.arrays import Floats
from stimuli.kinematics import Approach

Ranges = Mapping[str, tuple[float, float]]

BUNDLED = Path(__file__).with_name("priors.json")
DRAWS = 300_000
BATCH = 10_000  # draws in one job

_APPROACHES = (Approach(20, 0.7, 1.65), Approach(40, 0.7, 1.65))
_TRIALS, _WAIT_S, _EXPIRY_RADPS = 48, 2.5, 0.03
_TARGETS_RADPS = np.array([[0.00358, 0.00215], [0.00037, 0.00026]])  # the mean θ̇ at response, and its 95% margin
_LEAST_KEPT = 20


def draw(ranges: Ranges, count: int, generator: np.random.Generator) -> dict[str, Floats]:
    return {name: generator.uniform(*bounds, count) for name, bounds in ranges.items()}


def batches(draws: int) -> list[tuple[int, int]]:
    """The number and size of each job."""
    return [(i, min(BATCH, draws - first)) for i, first in enumerate(range(0, draws, BATCH))]


def derive_priors(models: Iterable[str], draws: int, seed: int, jobs: Jobs) -> dict[str, object]:
    """The contents of a priors file."""
    work = [(model, seed, *batch) for model in models for batch in batches(draws)]
    results = jobs.map("Fitting to the test-track study", _kept_draws, work)
    entries = {}
    for model in models:
        kept = np.vstack([result for job, result in zip(work, results, strict=True) if job[0] == model])
        ranges = prior_ranges(model)
        if len(kept) >= _LEAST_KEPT:  # fewer would give percentiles that mean nothing, so the wide ranges stand
            for name, low, high in zip(list(ranges), *np.percentile(kept, [2.5, 97.5], axis=0), strict=True):
                # Below the wide range lie only values that are impossible, or that switch the model off.
                low, high = max(low - (high - low) / 2, ranges[name][0]), high + (high - low) / 2
                ranges[name] = float(f"{low:.4g}"), float(f"{high:.4g}")
        entries[model] = {"kept": len(kept), "ranges": ranges}
    return {"format_version": 1, "seed": seed, "draws": draws, "models": entries}


def _kept_draws(model: str, seed: int, batch: int, count: int) -> Floats:
    generator = np.random.default_rng([seed, MODELS.index(model), batch])
    deadlines_s = np.array([approach.time_of_rate(_EXPIRY_RADPS) for approach in _APPROACHES])
    stimuli = Stimuli.of([approach.theta_dot_at for approach in _APPROACHES], list(deadlines_s), [_WAIT_S])
    values = draw(prior_ranges(model), count, generator)
    design = Design(stimuli, deadlines_s, np.full((2, 1), _TRIALS))
    times_s = simulate(design, parameter_table(values, count), generator).astype(float).reshape(count, 2, _TRIALS)
    # An early response counts as 0, and a miss as the expiry rate.
    rates = np.stack([a.theta_dot_at(np.minimum(times_s[:, i], deadlines_s[i])) for i, a in enumerate(_APPROACHES)], 1)
    summaries = np.stack([rates.mean(axis=2), 1.96 * rates.std(axis=2, ddof=1) / np.sqrt(_TRIALS)], axis=1)
    keep = (np.abs(summaries / _TARGETS_RADPS - 1) < 0.5).all(axis=(1, 2)) & ((times_s < 0).mean(axis=(1, 2)) < 0.05)
    return np.column_stack(list(values.values()))[keep]


def load_priors(model: str, path: Path | None = None) -> Ranges:
    path = path or BUNDLED
    try:
        content = json.loads(read_text(path))
        version, written = content.get("format_version", 1), content["models"][model]["ranges"]
        ranges = {name: (float(written[name][0]), float(written[name][1])) for name in prior_ranges(model)}
        if version != 1:
            raise ValueError(f"it has format version {version}")
        for end in (min, max):
            make_params(model, {name: end(bounds) for name, bounds in ranges.items()})
    except (UserError, ValueError, LookupError, TypeError, AttributeError) as error:
        raise UserError(f"{path} holds no priors for model {model} ({error}). Run 'analyze-sessions priors'.") from None
    return ranges
