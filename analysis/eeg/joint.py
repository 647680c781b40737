"""The joint ABC: can one set of parameters give both the response times and the CPP's late build-up?"""

from functools import partial

import numpy as np
import pandas as pd
from numba import njit

from analysis.eeg.cache import Step, cached
from analysis.eeg.erps import Signal, epoch_times
from analysis.eeg.models import evidence_steps
from analysis.eeg.settings import EegSettings
from analysis.jobs import Jobs
from analysis.looming import rejection
from analysis.looming.likelihood import APPROACH_COLUMNS, FIT_COLUMNS, Likelihood
from analysis.looming.models import STEP_S
from analysis.looming.priors import load_priors
from analysis.looming.simulation import Design, simulate_evidence
from stimuli.arrays import Floats, Integers, Singles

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
    options, edges = settings.joint_abc, design.edges
    spans_s = settings.epochs.baseline_s, options.early_s, options.peak_s
    windows = np.array([np.rint(window_times(span_s)[[0, -1]] / STEP_S) for span_s in spans_s], dtype=np.int64)
    last_steps, times_s, means = design.stimuli.onset_step + design.stimuli.lengths - 1, [], []
    for draws, responses_s, evidence in simulate_evidence(design, table, generator, STEP_S * windows.max()):
        onset_steps = evidence_steps(design, 0, draws[:, -1], settings.evidence.sensory_share)
        means.append(_window_means(evidence, responses_s, onset_steps, windows, edges, last_steps))
        times_s.append(responses_s)
    # The ERP is measured from its baseline, so the evidence is too.
    baseline, early, peak = np.concatenate(means, axis=1)
    peak = np.nan_to_num(peak - baseline).mean(axis=1, keepdims=True)
    defined = (peak > 0) & np.isfinite(early)
    ratios = np.divide(early - baseline, peak, out=np.full(early.shape, _UNDEFINED), where=defined)
    return np.hstack([rejection.summarize(np.concatenate(times_s), edges), options.erp_weight_s * ratios])


@njit(cache=True, error_model="numpy")
def _window_means(
    evidence: Singles, responses_s: Singles, onset_steps: Floats, windows: Integers, edges: Integers, last: Integers
) -> Floats:
    """Over hits, as [window, draw, approach]; NaN without any. All but the first window are about the response."""
    means = np.empty((len(windows), len(evidence), len(last)))
    for draw in range(len(evidence)):
        for a in range(len(last)):
            for w in range(len(windows)):
                total, count = 0.0, 0
                for trial in range(edges[a], edges[a + 1]):
                    if 0 < responses_s[draw, trial] < np.inf:
                        centre = round(onset_steps[draw] + (responses_s[draw, trial] / STEP_S if w else 0.0))
                        for step in range(centre + windows[w, 0], centre + windows[w, 1] + 1):
                            total += evidence[draw, np.uint64(min(max(step, 0), last[a])), np.uint64(trial)]
                            count += 1
                means[w, draw, a] = total / count
    return means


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
