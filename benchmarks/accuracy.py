"""Bias, coverage and model choice over simulated participants, and whether any fit is beaten by the truth."""

import sys

import numpy as np
import pandas as pd

from analysis import synthetic
from analysis.jobs import Jobs
from analysis.looming import priors
from analysis.looming.fitting import fit_models
from analysis.looming.likelihood import Likelihood
from analysis.looming.models import MODELS, Params, prior_ranges
from analysis.recovery import recover
from protocols.loading import load_protocol

LOOMING = load_protocol("looming").protocol


def shortfall(model, seed, ranges):
    """The truth's log-likelihood less the fit's, for a draw from the wide priors that mostly responds in time."""
    generator, planned = np.random.default_rng([seed, MODELS.index(model)]), synthetic.planned_trials(LOOMING)
    while True:
        truth = {name: x.item() for name, x in priors.draw(prior_ranges(model) | ranges, 1, generator).items()}
        trials = synthetic.with_looming_responses(planned, truth, generator)
        if (trials["outcome"] == "hit").mean() > 0.7:
            likelihood = Likelihood(trials)
            return likelihood.per_trial(Params(**truth)).sum() - fit_models(likelihood, [model])[model].log_likelihood


def optimum(label, counts, ranges):
    work = [(model, seed) for model, count in counts.items() for seed in range(300, 300 + count)]
    found = pd.Series(Jobs().map("Fitting", shortfall, [(*each, ranges) for each in work]), work)
    worse = found[found > 0].round(2).to_dict()
    print(f"{label}: {len(worse)} of {len(found)} fits are worse than the truth", worse, flush=True)


def recovery(protocol, models, trials, repeats):
    tables = recover(protocol, models, trials=[trials], repeats=repeats).tables
    estimates = tables["recovery_estimates"].query("true > 0")
    bias = (
        (100 * (estimates["estimate"] / estimates["true"] - 1))
        .groupby([estimates["true_model"], estimates["parameter"]])
        .mean()
    )
    summary = tables["recovery"].set_index(["true_model", "parameter"])
    print(
        summary.assign(bias_percent=bias)[["fitted", "bias_percent", "coverage"]].round(3),
        tables["recovery_confusion"],
        sep="\n",
        flush=True,
    )


if __name__ == "__main__":
    parts = sys.argv[1:] or ["balls", "looming", "optimum", "quiet"]
    if "balls" in parts:
        for name in ("one-ball", "two-ball"):
            recovery(load_protocol(name).protocol, None, 150, 400)
    if "looming" in parts:
        recovery(LOOMING, "A", 200, 400)
        recovery(LOOMING, "AV", 200, 200)
    if "optimum" in parts:
        optimum("Wide priors", {model: 20 if "V" in model else 50 for model in MODELS}, {})
    if "quiet" in parts:
        optimum("Hardly any noise", {model: 15 for model in MODELS if "V" not in model}, {"sigma": (0.01, 0.05)})
