"""Figures that answer to Figures 2 to 8 of Daneshi et al. (2019)."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

from analysis.drawing import GREY, Figure, colour, new_figure
from analysis.timing.estimates import CELL, series_name
from analysis.timing.statistics import VARIANCES
from stimuli.arrays import Floats

Tables = Mapping[str, pd.DataFrame]
_IDEAL = "Ideal time to contact (s)"
_FAMILY_NAMES = ["Gaussian", "Inverse Gaussian", "Gamma", "Weibull", "Ex-Gaussian"]
_DOTS: dict[str, Any] = {"color": GREY, "alpha": 0.45, "markersize": 2, "markeredgewidth": 0, "rasterized": True}


def _of(table: pd.DataFrame | None, task: str, ball: int) -> pd.DataFrame:
    return pd.DataFrame() if table is None else table[(table["task"] == task) & (table["ball"] == ball)]


def _by_ideal(panel: Any, cells: pd.DataFrame, column: str, **labels: str) -> None:
    panel.plot(cells["ideal_ttc_s"], cells[column], "o", **_DOTS)
    means = cells.groupby("ideal_ttc_s")[column].agg(["mean", "sem"])
    if len(means) <= 60:
        panel.errorbar(means.index, means["mean"], means["sem"].fillna(0), fmt="o", color=colour(1), markersize=2.5)
    panel.set(xlabel=_IDEAL, xlim=(0, None), **labels)


def one_series(estimates: pd.DataFrame, tables: Tables, task: str, ball: int) -> Figure:
    """Figures 2 to 4 for one ball; Figures 5a and b, 6, and 8a to d for each of two."""
    figure, axes = new_figure(3, 3, row_height=2.05)
    cells, fits = _of(tables["timing_cells"], task, ball), _of(tables["timing_fits"], task, ball)
    _by_ideal(axes[0], cells, "mean_s", title=f"A  Estimates: {series_name(task, ball)}", ylabel="Mean estimate (s)")
    axes[0].axline((0, 0), slope=1, color="k", linestyle="--", linewidth=0.8)
    _by_ideal(axes[1], cells, "variance_s2", title="B  Variance", ylabel="Variance (s²)")
    _by_ideal(axes[2], cells, "normalised_variance_s", title="C  Normalised variance", ylabel="Variance / σ²α (s)")
    t_s = np.linspace(0, cells["ideal_ttc_s"].max(), 50)
    for law in _of(tables["timing_scaling"], task, ball).to_dict("records"):
        if (panel := {"ideal": axes[1], "normalised": axes[2]}.get(law["against"])) and pd.isna(law["note"]):
            for name, n, style in (("linear", 1, "k-"), ("quadratic", 2, "--")):
                panel.plot(t_s, law[f"{name}_scale"] * t_s**n, style, label=f"{name}, R² {law[f'{name}_r2']:.2f}")
            panel.legend(loc="upper left", title=f"exponent {law['exponent']:.2f}", title_fontsize=7, alignment="left")

    used = _of(estimates[estimates["status"] == "used"], task, ball).merge(cells[cells["variance_s2"] > 0], on=CELL)
    if len(used):
        z = (used["response_s"] - used["mean_s"]) / np.sqrt(used["variance_s2"])
        axes[3].stairs(*np.histogram(z, np.linspace(-3.2, 3.2, 33), density=True), fill=True, color=colour(0))
    axes[3].set(title="D  Shape", xlabel="Estimate (z-score in its cell)", ylabel="Density")
    if len(wins := _of(tables.get("timing_families"), task, ball)):
        for offset, name, i in ((-0.2, "cell", 0), (0.2, "participant", 4)):
            share = 100 * wins[f"{name}_wins"] / wins[f"{name}_wins"].sum()
            axes[4].barh(np.arange(5) + offset, share, 0.4, color=colour(i), label=f"{name}s")
        axes[4].set_yticks(range(5), _FAMILY_NAMES, fontsize=7)
        axes[4].invert_yaxis()
        axes[4].legend(loc="lower right", handlelength=0.8)
    axes[4].set(title="E  Best family by AIC", xlabel="Wins (%)")
    _draw_clock(axes[5], fits["alpha"].median(), fits["sigma"].median(), cells["ideal_ttc_s"].median())
    _by_ideal(axes[6], cells, "alpha", title="G  Bias", ylabel="α")
    _by_ideal(axes[7], cells, "sigma", title="H  Noise", ylabel="σ (√s)")
    if len(fitted := fits.dropna(subset="alpha")):
        x, y = (np.abs(fitted[[f"{n}_low", f"{n}_high"]].T - fitted[n]) for n in ("alpha", "sigma"))
        axes[8].errorbar(fitted["alpha"], fitted["sigma"], y, x, fmt="o", color=colour(0), elinewidth=0.5)
    axes[8].set(title="I  Participants (95% CI)", xlabel="α", ylabel="σ (√s)")
    return figure


def _draw_clock(panel: Any, alpha: float, sigma: float, ideal_s: float) -> None:
    panel.set(title="F  Model clock (simulated)", xlabel="Time (s)", ylabel="Clock (s)")
    if np.isnan(alpha):
        return
    t_s = np.linspace(0, 1.8 * alpha * ideal_s, 300)
    steps = sigma * np.sqrt(t_s[1]) * np.random.default_rng(0).standard_normal((6, len(t_s)))
    for trace in t_s + np.cumsum(steps, axis=1):
        before = np.maximum.accumulate(trace) < alpha * ideal_s
        panel.plot(t_s[before], trace[before], color=colour(0), linewidth=0.5)
    panel.axhline(alpha * ideal_s, color="k", linestyle="--", linewidth=0.8)


def _draw_means(panel: Any, groups: Mapping[str, pd.Series], **labels: str) -> None:
    for i, values in enumerate(groups.values()):
        panel.plot(
            i + np.linspace(-0.2, 0.2, len(values)) * (len(values) > 1), values, "o", **_DOTS | {"markersize": 3}
        )
        panel.errorbar(i, values.mean(), np.nan_to_num(values.sem()), fmt="o", color=colour(1), capsize=3)
    panel.set_xticks(range(len(groups)), list(groups), fontsize=7)
    panel.set(xlim=(-0.6, len(groups) - 0.4), **labels)


def tasks(means: pd.DataFrame) -> Figure:
    """Figures 5c and d, and 8e and f. Dots are participants; bars are standard errors."""
    figure, axes = new_figure(1, 4, row_height=2.4)
    titles = {"absolute_error_s": "A  Absolute error (s)", "signed_error_s": "B  Signed error (s)"}
    for panel, (name, title) in zip(axes, (titles | {"alpha": "C  α", "sigma": "D  σ (√s)"}).items(), strict=True):
        groups = {series.replace(" of", "\nof"): values for series, values in means.groupby("series", sort=False)[name]}
        _draw_means(panel, groups, title=title)
    axes[1].axhline(0, color="k", linewidth=0.6)
    return figure


def clocks(errors: pd.DataFrame, tables: Tables, simulated: Mapping[str, Floats]) -> Figure:
    """Figure 7c to f, and the likelihood ratio and calibrated λ beside them."""
    figure, axes = new_figure(2, 3)
    cells, people = tables["two_ball_cells"], tables["two_ball_clocks"].dropna(subset="lambda")
    for panel, x, y in ((axes[0], errors["error_s"], errors["error_s2"]), (axes[1], cells["sigma"], cells["sigma2"])):
        panel.plot(x, y, "o", **_DOTS)
        panel.axline((0, 0), slope=1, color="k", linestyle="--", linewidth=0.8)
    axes[0].set(title="A  Errors", xlabel="First ball (s)", ylabel="Second ball (s)")
    axes[1].set(title="B  σ in each condition", xlabel="First ball (√s)", ylabel="Second ball (√s)")
    variances = cells.groupby("participant")[VARIANCES].mean().set_axis(["of the\ngap", "summed", "subtracted"], axis=1)
    _draw_means(axes[2], dict(variances.items()), title="C  Variances", ylabel="s²")
    for i, (kind, values) in enumerate(simulated.items()):
        counts, edges = np.histogram(values, np.linspace(0, 1, 41), density=True)
        axes[3].stairs(counts, edges, fill=True, alpha=0.5, color=colour(i), label=f"{kind} (simulated)")
    axes[3].plot(people["lambda"], np.zeros(len(people)), "k|", markersize=12, clip_on=False, label="participants")
    axes[3].set(title="D  λ from equation 17", xlabel="λ", ylabel="Density", ylim=(0, 1.45 * axes[3].get_ylim()[1]))
    axes[3].legend(loc="upper left")
    people = people.sort_values("lambda_calibrated")
    order, name = np.arange(1, len(people) + 1), "lambda_calibrated"
    axes[4].vlines(order, people[f"{name}_low"], people[f"{name}_high"], color=colour(0), linewidth=0.7)
    axes[4].plot(order, people[name], "o", color=colour(0))
    axes[4].set(
        title="E  Calibrated λ (95% CI)", xlabel="Participants, by λ", ylabel="λ", ylim=(-0.03, 1.03), xticks=[]
    )
    axes[5].plot(order, people["log_lr_shared"], "o", color=colour(0))
    axes[5].axhline(0, color="k", linewidth=0.6)
    axes[5].set(
        title="F  Shared over independent", xlabel="Participants, by λ", ylabel="Log likelihood ratio", xticks=[]
    )
    return figure
