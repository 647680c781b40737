"""Figures that answer to Figures 1 and 2 of Markkula et al. (2021)."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

from analysis.drawing import GREY, Figure, colour, new_figure
from analysis.looming.likelihood import APPROACH_COLUMNS
from analysis.looming.models import STEP_S
from analysis.looming.statistics import Expectations
from stimuli.kinematics import Approach

_LAMBLE_RADPS = {(20, 0.7): 0.00358, (40, 0.7): 0.00215}


def condition_label(distance_m: float, deceleration_mps2: float, *_: float) -> str:
    return f"{distance_m:g} m, {deceleration_mps2:g} m/s²"


def responses(hits: pd.DataFrame, tables: Mapping[str, pd.DataFrame], expectations: Expectations, model: str) -> Figure:
    figure, (looming, times, rates, waits) = new_figure(2, 2)
    threshold = hits["theta_dot_radps"].mean()
    last_s, top_radps = hits["response_time"].quantile(0.995) + 0.3, hits["theta_dot_radps"].quantile(0.995) * 1.15
    fixed_s = tables["looming_conditions"]["fixed_threshold_time_s"]
    last_s = max(last_s, fixed_s[np.isfinite(fixed_s)].max() + 0.2)
    for i, (condition, group) in enumerate(hits.groupby(APPROACH_COLUMNS)):
        approach, style = Approach(*condition), {"color": colour(i)}
        cdfs = [e.cdfs[approach] for (_, name), e in expectations.items() if name == model and approach in e.cdfs]
        shares = np.diff(np.mean([cdf[: min(map(len, cdfs))] for cdf in cdfs], axis=0))
        t_s = STEP_S * np.arange(len(shares) + 1)
        theta_dot = 1000 * approach.theta_dot_at(t_s)
        looming.plot(t_s, theta_dot, label=condition_label(*condition), **style)
        for axes, values, edges, end in (
            (times, group["response_time"], t_s, last_s),
            (rates, 1000 * group["theta_dot_radps"], theta_dot, 1000 * top_radps),
        ):
            counts, bins = np.histogram(values, np.linspace(0, end, 41))
            axes.stairs(counts / len(values) / np.diff(bins), bins, fill=True, alpha=0.25, **style)
            axes.plot((edges[1:] + edges[:-1]) / 2, shares / np.diff(edges), **style)
        times.plot(approach.time_of_rate(threshold), 0, "^", clip_on=False, markeredgecolor="k", markersize=6, **style)
        if condition[:2] in _LAMBLE_RADPS:
            rates.plot(
                1000 * _LAMBLE_RADPS[condition[:2]], 0, "X", clip_on=False, markeredgecolor="k", markersize=6, **style
            )
    looming.axhline(1000 * threshold, color="k", linestyle=":", label="Mean at response")
    rates.axvline(1000 * threshold, color="k", linestyle=":")
    rate_label = "Expansion rate (mrad/s)"
    looming.set(title="A  Looming", xlabel="Time from looming onset (s)", ylabel=rate_label)
    looming.set(xlim=(0, last_s), ylim=(0, 1000 * top_radps))
    times.legend(*looming.get_legend_handles_labels(), loc="upper right")
    times.set(title=f"B  Responses and model {model} (▲ fixed threshold)", xlabel="Response time (s)")
    times.set(ylabel="Density (1/s)", xlim=(0, last_s), ylim=(0, None))
    rates.set(title="C  Expansion rate at response (✖ Lamble et al.)", xlabel=rate_label, ylabel="Density (s/mrad)")
    rates.set(xlim=(0, 1000 * top_radps), ylim=(0, None))

    effect = tables["looming_wait_effect"]
    seen, expected = (effect[effect["model"] == name] for name in ("observed", model))
    errors = seen["standard_error"].fillna(0)
    waits.errorbar(seen["wait_s"], seen["log_theta_dot_change"], errors, fmt="o", color="k", label="Observed ± SE")
    waits.plot(expected["wait_s"], expected["log_theta_dot_change"], color=GREY, label=f"Model {model}")
    waits.set(title="D  Effect of the wait", xlabel="Wait (s)", ylabel="Change in log expansion rate")
    waits.legend(loc="upper right")
    return figure


def model_comparison(tables: Mapping[str, pd.DataFrame]) -> Figure:
    curves = tables["looming_vincentized"]
    models = [model for model in curves["model"].unique() if model != "observed"]
    factors, deltas = tables.get("looming_bayes_factors"), tables.get("looming_delta_aic")
    columns = min(3, len(models))
    rows = -(-len(models) // columns)
    figure, axes = new_figure(rows + (len(models) > 1), columns, row_height=2.1)
    for model, panel in zip(models, axes, strict=False):
        draw_vincentized(panel, curves, model, "Response time (s)")
    axes[0].legend(loc="lower right", handlelength=1, borderaxespad=0)
    for unused in axes[len(models) :]:
        unused.remove()
    if len(models) > 1:
        panel = figure.add_subplot(axes[0].get_gridspec()[-1, :])
        if factors is not None:
            _draw_bayes_factors(panel, factors)
        elif deltas is not None:
            draw_delta_aic(panel, deltas)
    return figure


def draw_vincentized(panel: Any, curves: pd.DataFrame, model: str, xlabel: str) -> None:
    for i, (condition, group) in enumerate(curves.groupby(APPROACH_COLUMNS)):
        seen, expected = (group[group["model"] == name] for name in ("observed", model))
        panel.plot(seen["response_time_s"], seen["quantile"], "o", color=colour(i), markersize=2.5)
        panel.plot(
            expected["response_time_s"], expected["quantile"], color=colour(i), label=condition_label(*condition)
        )
    panel.set(title=f"Model {model} (lines), data (dots)", xlabel=xlabel, ylabel="Cumulative probability", ylim=(0, 1))
    panel.set_xlim(0, 1.6 * curves["response_time_s"].max())


def draw_delta_aic(panel: Any, deltas: pd.DataFrame) -> None:
    names = list(deltas["comparison"].unique())
    for i, name in enumerate(names):
        values = deltas["delta_aic"][deltas["comparison"] == name]
        offsets = np.linspace(-0.25, 0.25, len(values)) * (len(values) > 1)
        panel.plot(i + offsets, values, "o", color=colour(0), alpha=0.7)
        panel.hlines(values.mean(), i - 0.32, i + 0.32, color="k")
    panel.axhline(0, color=GREY, linewidth=0.7)
    panel.set_xticks(range(len(names)), names)
    panel.set(title="Each participant, and the mean: below 0 favours the second model", ylabel="ΔAIC")
    panel.set_xlim(-0.6, len(names) - 0.4)


def _draw_bayes_factors(panel: Any, factors: pd.DataFrame) -> None:
    for i, (name, group) in enumerate(factors[factors["participant"] == "(group)"].groupby("comparison", sort=False)):
        panel.plot(group["epsilon_s"], np.log10(group["bayes_factor"]), "o-", color=colour(i), label=name)
    panel.axhline(0, color=GREY, linewidth=0.7)
    panel.set(title="Group Bayes factor: above 0 favours the second model", xlabel="ε (s)", ylabel="log₁₀ Bayes factor")
    panel.legend(ncols=4)
