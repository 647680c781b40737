"""The joint ABC: can one set of parameters give both the response times and the CPP's late build-up?"""

from functools import partial

import numpy as np
import pandas as pd

from analysis.eeg.cache import Step, cached
from analysis.eeg.erps import Signal, epoch_times
from analysis.eeg.models import FIT_COLUMNS, evidence_steps
from analysis.eeg.settings import EegSettings
from analysis.jobs import Jobs
from analysis.looming import rejection
from analysis.looming.likelihood import APPROACH_COLUMNS, Likelihood
from analysis.looming.models import STEP_S
from analysis.looming.priors import load_priors
from analysis.looming.simulation import Design, simulate
from stimuli.arrays import Floats

_TRIALS_AT_ONCE = 5000  # their traces fit in a few tens of MB
_UNDEFINED = 1e6  # stands for the ratios of a draw that has no positive peak


def window_times(span_s: tuple[float, float]) -> Floats:
    """(start, end], at the models' step."""
    times_s = epoch_times(span_s, 1 / STEP_S)
    return times_s[times_s > span_s[0] + 1e-9] if len(times_s) > 1 else np.array(span_s[1:])


def observed_ratios(kept: pd.DataFrame, signal: Signal, settings: EegSettings) -> Floats | None:
    """Of one participant, by condition. None if the peak is not clearly above 0, as a ratio to it is then noise."""
    options = settings.joint_abc
    early_uv, peak_uv = (signal.at(window_times(span_s)).mean(axis=1) for span_s in (options.early_s, options.peak_s))
    if peak_uv.mean() <= 2 * peak_uv.std(ddof=1) / np.sqrt(len(peak_uv)):
        return None
    means_uv = kept.assign(early=early_uv, peak=peak_uv).groupby(APPROACH_COLUMNS)[["early", "peak"]].mean()
    return np.asarray(means_uv["early"] / means_uv["peak"].mean())


def summaries(settings: EegSettings, design: Design, table: Floats, generator: np.random.Generator) -> Floats:
    """Each draw's response-time quantiles, and the same ratios with its evidence in place of the ERP."""
    chunk, options = max(1, _TRIALS_AT_ONCE // int(design.edges[-1])), settings.joint_abc
    last = np.repeat(design.stimuli.onset_step + design.stimuli.lengths - 1, np.diff(design.edges))[:, None]
    rows = []
    for draws in np.split(table, range(chunk, len(table), chunk)):
        responses_s, evidence = simulate(design, draws, generator, traced=True)
        hit = (responses_s > 0) & np.isfinite(responses_s)
        hits = np.add.reduceat(hit, design.edges[:-1], axis=1, dtype=int)
        starts = (np.arange(len(draws)) * evidence[0].size)[:, None, None] + np.arange(len(last))[:, None]
        locked_s, means = np.where(hit, responses_s, 0), []
        windows = ((0 * locked_s, settings.epochs.baseline_s), (locked_s, options.early_s), (locked_s, options.peak_s))
        for centres_s, span_s in windows:
            centres = evidence_steps(design, centres_s, draws[:, -1:], settings.evidence.sensory_share)
            steps = np.rint(centres).astype(int)[:, :, None] + np.rint(window_times(span_s) / STEP_S).astype(int)
            values = evidence.ravel()[starts + np.clip(steps, 0, last) * len(last)].mean(axis=2)
            means.append(np.add.reduceat(values * hit, design.edges[:-1], axis=1) / np.maximum(hits, 1))
        # The ERP is measured from its baseline, so the evidence is too.
        early, peak = means[1] - means[0], (means[2] - means[0]).mean(axis=1, keepdims=True)
        ratios = np.divide(early, peak, out=np.full(early.shape, _UNDEFINED), where=(peak > 0) & (hits > 0))
        rows.append(np.hstack([rejection.summarize(responses_s, design.edges), options.erp_weight_s * ratios]))
    return np.vstack(rows)


def joint_abc(
    looming: pd.DataFrame, kept: pd.DataFrame, signal: Signal, settings: EegSettings, jobs: Jobs
) -> tuple[dict[str, pd.DataFrame], list[str]]:
    """The tables, and the participants who could not be fitted."""
    found = {name: observed_ratios(own, signal.of(own.index), settings) for name, own in kept.groupby("participant")}
    ratios = {name: each for name, each in found.items() if each is not None}
    skipped = [name for name in found if name not in ratios]
    if not ratios:
        return {}, skipped
    trials = {name: looming.loc[looming["participant"] == name, FIT_COLUMNS] for name in ratios}
    priors = {model: load_priors(model) for model in settings.joint_abc.models}

    def compute() -> Step:
        likelihoods, options = {name: Likelihood(own) for name, own in trials.items()}, settings.joint_abc
        observed = {
            name: np.append(rejection.observed_summaries(likelihood), options.erp_weight_s * ratios[name])
            for name, likelihood in likelihoods.items()
        }
        sample = partial(rejection.sample_posteriors, likelihoods, priors, options.draws, settings.seed, jobs)
        fits = {"response times": sample(), "response times and ERP": sample(observed, partial(summaries, settings))}
        rows = [
            {"participant": name, "model": model, "fitted_to": target, "draws": options.draws}
            | {"epsilon_s": posterior.nearest["distance_s"].max()}
            | {f"kept_{e:g}_s": int(n) for e, n in zip(rejection.EPSILONS_S, posterior.kept, strict=True)}
            | posterior.nearest.drop(columns="distance_s").median().to_dict()
            for target, posteriors in fits.items()
            for (name, model), posterior in posteriors.items()
        ]
        return {"rows": rows}

    chosen = settings.model_dump(include={"joint_abc", "evidence", "epochs", "seed"})
    key = ["joint", {name: own.to_numpy(float) for name, own in trials.items()}, ratios, priors, chosen]
    table = pd.DataFrame(cached(key, compute)["rows"]).sort_values(["participant", "model"], kind="stable")
    rows = [
        (name, *condition, ratio)
        for name, own in trials.items()
        for condition, ratio in zip(np.unique(own[APPROACH_COLUMNS], axis=0), ratios[name], strict=True)
    ]
    observed = pd.DataFrame(rows, columns=["participant", *APPROACH_COLUMNS, "early_to_peak"])
    return {"eeg_joint_abc": table, "eeg_joint_ratios": observed}, skipped
