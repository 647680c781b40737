"""What a protocol can tell, before any data are collected: recovery, coverage, model confusion and power."""

from collections.abc import Mapping, Sequence
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import stdtrit

from analysis import synthetic
from analysis.drawing import GREY, Figure, colour, new_figure
from analysis.jobs import Jobs
from analysis.looming.models import MODELS, TYPICAL_AV, check_models, make_params, prior_ranges
from analysis.results import Results
from protocols.balls import BallProtocol
from protocols.base import MAX_TRIALS, Protocol
from protocols.errors import UserError, suggest

Values = dict[str, float]
Outcome = tuple[list[tuple[Any, ...]], Values]  # (parameter, true, estimate, low, high) rows, and each model's AIC

SPREAD = 0.15  # the SD of the log of each parameter between simulated participants
PARTICIPANTS = (2, 5, 10, 15, 20, 25, 40)
_STUDIES = 2000  # resampled for each power


def _typical_looming(model: str) -> Values:
    """Values that give response times like the paper's. They are not the authors' fits."""
    values = TYPICAL_AV | {"gate": 0.0003, "leak_tau_s": 1.5, "threshold": 0.0025}
    extras = ("G" in model) + ("L" in model)
    values |= {"sigma": 0.28} if model == "T" else {"gain": 900 + 700 * extras, "sigma": 0.2 + 0.15 * extras}
    return {name: values[name] for name in prior_ranges(model)}


def _candidates(
    protocol: Protocol[Any], models: Sequence[str] | None, params: Mapping[str, float]
) -> dict[str, Values]:
    """The models to simulate and to tell apart, with their typical parameters."""
    if isinstance(protocol, BallProtocol):
        from analysis.timing.clocks import Clocks

        values = Clocks.from_values(params, protocol.ball_count).values()
        if models:
            raise UserError("--models is for the looming task. A ball task's models follow from its protocol.")
        if len(protocol.tracks) == 2 and len({track.visible_s for track in protocol.tracks}) == 1:
            return {"shared": values | {"lambda": 1}, "independent": values | {"lambda": 0}}
        return {"diffusion": values, "weber": {n: x * 0.7 if n.startswith("sigma") else x for n, x in values.items()}}
    typical = {model: _typical_looming(model) for model in check_models(models or "T,A,AV")}
    known = dict.fromkeys(name for values in typical.values() for name in values)
    for name in params.keys() - known:
        raise UserError(f"None of these models has a parameter '{name}'. {suggest(name, known)}")
    for model, values in typical.items():
        values |= {name: params[name] for name in values.keys() & params}
        make_params(model, values)
    return typical


def recover(
    protocol: Protocol[Any],
    models: Sequence[str] | None = None,
    params: Mapping[str, float] | None = None,
    trials: Sequence[int] | None = None,
    repeats: int = 40,
    seed: int = 0,
    jobs: Jobs | None = None,
) -> Results:
    """Simulate `repeats` participants from each model at each number of trials, and fit them all.

    By default the numbers of trials are a quarter, half and all of the protocol's.
    """
    candidates, full = _candidates(protocol, models, params or {}), len(synthetic.planned_trials(protocol))
    counts = sorted(set(trials or (max(full // 4, min(20, full)), max(full // 2, min(20, full)), full)))
    if not 10 <= counts[0] <= counts[-1] <= MAX_TRIALS:
        raise UserError(f"Recovery needs 10 to {MAX_TRIALS} trials for each participant.")
    designs = {count: synthetic.planned_trials(protocol, count) for count in counts}
    keys = [(model, count, person) for model in candidates for count in counts for person in range(repeats)]
    work = [(designs[n], model, candidates, [seed, list(candidates).index(model), n, i]) for model, n, i in keys]
    outcomes = (jobs or Jobs()).map("Simulating and fitting", _simulate_and_fit, work)

    who = ["true_model", "trials", "participant"]
    rows = [(*key, *row) for key, (found, _) in zip(keys, outcomes, strict=True) for row in found]
    estimates = pd.DataFrame(rows, columns=[*who, "parameter", "true", "estimate", "low", "high"])
    aic = pd.DataFrame([each for _, each in outcomes], pd.MultiIndex.from_tuples(keys, names=who))
    picked = pd.get_dummies(pd.Categorical(aic.idxmin(axis=1), aic.columns)).set_index(aic.index)
    tables = {
        "recovery": _summary(estimates),
        "recovery_confusion": picked.groupby(who[:2], sort=False).mean().add_prefix("picked_").reset_index(),
        "recovery_estimates": estimates,
    }
    if len(candidates) > 1:
        tables["recovery_power"] = _power(aic, np.random.default_rng(seed))
    return Results(True, tables, {"recovery": partial(_figure, tables)})


def _simulate_and_fit(planned: pd.DataFrame, model: str, candidates: dict[str, Values], seed: list[int]) -> Outcome:
    generator = np.random.default_rng(seed)
    # All of a participant's balls get the same factor.
    factors = {name.rstrip("23456"): np.exp(SPREAD * generator.standard_normal()) for name in candidates[model]}
    truth = {n: x if n == "lambda" else x * factors[n.rstrip("23456")] for n, x in candidates[model].items()}
    if model not in MODELS:
        return _recover_balls(
            synthetic.with_ball_responses(planned, truth, generator, model == "weber"), model, truth, seed
        )
    from analysis.looming.fitting import fit_models
    from analysis.looming.likelihood import Likelihood

    fits = fit_models(Likelihood(synthetic.with_looming_responses(planned, truth, generator)), candidates)
    rows = [
        (name, value, getattr(fits[model].params, name), *fits[model].intervals[name]) for name, value in truth.items()
    ]
    return rows, {name: fit.aic for name, fit in fits.items()}


def _recover_balls(trials: pd.DataFrame, model: str, truth: Values, seed: list[int]) -> Outcome:
    from analysis.timing.estimates import long_form
    from analysis.timing.participant import fit_participant

    fits = fit_participant(long_form(trials.assign(participant="")), False, seed)
    found = [
        (f"{name}{row['ball'] if row['ball'] > 1 else ''}", name, row)
        for row in fits.balls
        for name in ("alpha", "sigma")
    ]
    if model in ("shared", "independent") and fits.clocks:
        found.append(("lambda", "lambda_calibrated", fits.clocks))
        aic = {"shared": 0.0, "independent": 2 * np.nan_to_num(fits.clocks["log_lr_shared"])}
    else:
        aic = {"diffusion": 0.0, "weber": sum(row.get("delta_aic_weber", 0) for row in fits.balls)}
    rows = [
        (label, truth[label], *(row.get(name + end, np.nan) for end in ("", "_low", "_high")))
        for label, name, row in found
    ]
    return [] if model == "weber" else rows, aic


def _summary(estimates: pd.DataFrame) -> pd.DataFrame:
    error = estimates["estimate"] - estimates["true"]
    scored = estimates.assign(
        error=error, size=error.abs(), covered=estimates["true"].between(estimates["low"], estimates["high"])
    )
    return scored.groupby(["true_model", "trials", "parameter"], sort=False, as_index=False).agg(
        fitted=("estimate", "count"),
        median_true=("true", "median"),
        median_error=("error", "median"),
        median_absolute_error=("size", "median"),
        coverage=("covered", "mean"),
    )


def _power(aic: pd.DataFrame, generator: np.random.Generator) -> pd.DataFrame:
    """How often a paired t test on AIC favours the true model over a rival, two-sided at 5%."""
    rows = []
    for (model, trials), group in aic.groupby(["true_model", "trials"], sort=False):
        for rival in aic.columns.drop(model):
            for n in PARTICIPANTS:
                studies = generator.choice((group[rival] - group[model]).to_numpy(), (_STUDIES, n))
                margin = stdtrit(n - 1, 0.975) * studies.std(axis=1, ddof=1) / np.sqrt(n)
                rows.append((model, rival, trials, n, (studies.mean(axis=1) > margin).mean()))
    return pd.DataFrame(rows, columns=["true_model", "rival", "trials", "participants", "power"])


def _figure(tables: Mapping[str, pd.DataFrame]) -> Figure:
    estimates, confusion = (tables[name] for name in ("recovery_estimates", "recovery_confusion"))
    estimates, confusion = (table[table["trials"] == table["trials"].max()] for table in (estimates, confusion))
    models, names = list(confusion["true_model"]), list(estimates["parameter"].unique())
    used = len(names) + 1 + len(models) * (len(models) > 1)
    figure, axes = new_figure(-(-used // 3), 3, row_height=2.1)
    for panel, name in zip(axes, names, strict=False):
        for model, group in estimates[estimates["parameter"] == name].groupby("true_model", sort=False):
            panel.plot(
                group["true"], group["estimate"], "o", color=colour(models.index(model)), label=model, markersize=2.5
            )
        panel.axline((group["true"].mean(),) * 2, slope=1, color=GREY, linewidth=0.7)
        panel.set(title=name, xlabel="True", ylabel="Estimate")
        panel.locator_params(nbins=3)
        panel.legend(handlelength=0.6)
    shares, panel = confusion.filter(like="picked_").to_numpy(), axes[len(names)]
    panel.imshow(shares, cmap="Blues", vmin=0, vmax=1, aspect="auto")
    for (row, column), share in np.ndenumerate(shares):
        size = 8 if len(models) < 6 else 5
        panel.text(
            column, row, f"{100 * share:.0f}", ha="center", va="center", color="w" if share > 0.5 else "k", size=size
        )
    panel.set_xticks(range(len(models)), models, rotation=90 * (len(models) > 4))
    panel.set_yticks(range(len(models)), models)
    panel.set(title=f"Best AIC (%), {confusion['trials'].max()} trials", xlabel="Picked", ylabel="True")
    for panel, model in zip(axes[len(names) + 1 : used], models, strict=False):
        rows = tables["recovery_power"]
        power = rows[rows["true_model"] == model].groupby(["trials", "participants"])["power"].min()
        for i, (trials, curve) in enumerate(power.groupby("trials")):
            panel.plot(PARTICIPANTS, curve, "o-", color=colour(i), label=f"{trials} trials")
        panel.set(title=f"{model} against its closest rival", xlabel="Participants", ylabel="Power", ylim=(0, 1.03))
        panel.legend(loc="lower right")
    for unused in axes[used:]:
        unused.remove()
    return figure
