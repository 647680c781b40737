"""Running a model forwards: when would an approach be seen?"""

import warnings
from collections.abc import Mapping, Sequence
from functools import partial

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from analysis.drawing import GREY, Figure, colour, new_figure
from analysis.looming.models import STEP_S, make_params
from analysis.looming.scenarios import MAX_DURATION_S, Scenario, check_range
from analysis.looming.solver import Stimuli, solve
from analysis.results import Results
from protocols.errors import DataWarning, UserError
from stimuli.arrays import Floats
from stimuli.kinematics import Approach

QUANTILES = (0.05, 0.1, 0.25, 0.5, 0.75, 0.9, 0.95)
USUAL_THRESHOLD_RADPS = 0.003  # the figure that the road-safety literature usually takes

PAPER_CONDITIONS = pd.DataFrame(
    {
        "distance_m": [20, 20, 40, 40],
        "deceleration_mps2": [0.35, 0.7, 0.35, 0.7],
        "car_width_m": 1.85,
        "shortest_wait_s": 1.5,
        "longest_wait_s": 3.5,
    }
)


def response_cdf(
    t_s: ArrayLike,
    model: str = "AV",
    params: Mapping[str, float] | None = None,
    distance_m: float = 20,
    deceleration_mps2: float = 0.35,
    wait_s: float = 2.5,
    width_m: float = 1.85,
) -> Floats:
    """P(a response by `t_s` from looming onset), early ones included and contaminants not.

    Without `non_decision_s` in `params`, this is the probability of a decision.
    """
    observer, times_s = make_params(model, params or {}), np.asarray(t_s, dtype=float)
    check_range(distance_m=distance_m, width_m=width_m, least=1e-3, most=1e4)
    check_range(deceleration_mps2=deceleration_mps2, wait_s=wait_s, least=0, most=MAX_DURATION_S)
    horizon_s = times_s.max(initial=0)
    if not horizon_s <= MAX_DURATION_S:
        raise UserError(f"t_s must be numbers of seconds, up to {MAX_DURATION_S:g}.")
    approach = Approach(distance_m, deceleration_mps2, width_m)
    stimuli = Stimuli.of([lambda t: approach.theta_dot_at(np.minimum(t, approach.contact_s))], [horizon_s], [wait_s])
    return solve(stimuli, observer).cdf(0, 0, times_s - observer.non_decision_s)


def predict(
    model: str = "AV",
    params: Mapping[str, float] | Sequence[Mapping[str, float]] = (),
    *,
    distance_m: float | None = None,
    deceleration_mps2: float = 0,
    closing_speed_mps: float = 0,
    trajectory: Mapping[str, ArrayLike] | None = None,
    width_m: float = 1.85,
    wait_s: float = 2.5,
    threshold_radps: float = USUAL_THRESHOLD_RADPS,
    fitted_conditions: pd.DataFrame = PAPER_CONDITIONS,
) -> Results:
    """When an approach is detected, and how far away, beside what a fixed threshold says.

    Several sets of `params` are a population, with each equally likely. A `trajectory` has `time_s` and
    `distance_m`. Times are those of the overt response, given that none came during `wait_s`. A DataWarning
    says if the scenario lies outside `fitted_conditions`.
    """
    if (trajectory is None) == (distance_m is None) or (
        trajectory is not None and (deceleration_mps2 or closing_speed_mps)
    ):
        raise UserError("Give either a distance, with a deceleration or closing speed, or else a trajectory.")
    if trajectory is None:
        scenario = Scenario.steady(distance_m or 0, deceleration_mps2, closing_speed_mps, width_m)
    else:
        scenario = Scenario.from_samples(trajectory["time_s"], trajectory["distance_m"], width_m)
    check_range(wait_s=wait_s, threshold_radps=threshold_radps, least=0, most=MAX_DURATION_S)
    observers = [make_params(model, each) for each in ([params] if isinstance(params, Mapping) else params or [{}])]
    stimuli = Stimuli.of([scenario.theta_dot_at], [scenario.t_s[-1]], [wait_s])
    cdf = np.mean([solve(stimuli, p).cdf(0, 0, scenario.t_s - p.non_decision_s) for p in observers], axis=0)
    early = cdf[0]
    if early > 0.999:
        raise UserError(
            "With these parameters noise alone sets off a response during the wait. Check sigma and wait_s."
        )
    cdf = np.maximum.accumulate((cdf - early) / (1 - early))

    times_s = {f"{quantile:.0%}": float(np.interp(quantile, cdf, scenario.t_s, right=np.nan)) for quantile in QUANTILES}
    times_s[f"fixed threshold of {threshold_radps:g} rad/s"] = scenario.time_of_rate(threshold_radps)
    summary = pd.DataFrame({"detected_by": list(times_s), "time_s": list(times_s.values())})
    for name in ("distance_m", "theta_dot_radps"):
        summary[name] = np.interp(summary["time_s"], scenario.t_s, getattr(scenario, name))
    outside = _outside(scenario, np.nan_to_num(times_s["50%"], nan=scenario.t_s[-1]), wait_s, fitted_conditions)
    for reason in outside:
        warnings.warn(f"This scenario lies outside what was fitted: {reason}.", DataWarning, stacklevel=2)
    facts = {"model": model.upper(), "observers": len(observers), "early_share": early, "undetected_share": 1 - cdf[-1]}
    facts |= {"smoothed_sd_m": scenario.smoothed_sd_m, "outside_fitted_range": "; ".join(outside) or None}
    curve = pd.DataFrame({"time_s": scenario.t_s, "distance_m": scenario.distance_m})
    curve = curve.assign(theta_dot_radps=scenario.theta_dot_radps, detected=cdf)
    tables = {
        "prediction": summary,
        "prediction_facts": pd.DataFrame([facts]),
        "prediction_curve": curve,
    }
    return Results(
        False, tables, {"prediction": partial(_figure, curve, summary.iloc[-1], model.upper(), bool(outside))}
    )


def _outside(scenario: Scenario, median_s: float, wait_s: float, conditions: pd.DataFrame) -> list[str]:
    """The models see only θ̇(t), so that is what is compared, up to the typical detection."""
    reasons = []
    t_s = scenario.t_s[scenario.t_s <= max(median_s, 2 * STEP_S)][1:]
    fitted = [Approach(*row) for row in conditions[["distance_m", "deceleration_mps2", "car_width_m"]].to_numpy(float)]
    rates = np.array([approach.theta_dot_at(np.minimum(t_s, approach.contact_s)) for approach in fitted])
    if (scenario.theta_dot_at(t_s) > 1.05 * rates.max(axis=0) + 2e-5).any():
        reasons.append("it looms faster or more suddenly than the fastest condition")
    if (scenario.theta_dot_at(t_s) < 0.95 * rates.min(axis=0) - 2e-5).any():
        reasons.append("it looms more slowly than the slowest condition, where a leak would matter more")
    shortest_s, longest_s = conditions["shortest_wait_s"].min(), conditions["longest_wait_s"].max()
    if not shortest_s <= wait_s <= longest_s:
        reasons.append(f"its wait is not within {shortest_s:g} to {longest_s:g} s")
    return reasons


def _figure(curve: pd.DataFrame, threshold: pd.Series, model: str, outside: bool) -> Figure:
    figure, axes = new_figure(1, 3, sharey=True)
    shown = curve[(curve["detected"] < 0.998) | (curve["time_s"] <= threshold["time_s"])]
    labels = {
        "time_s": "Time from onset (s)",
        "distance_m": "Distance (m)",
        "theta_dot_radps": "Expansion rate (rad/s)",
    }
    for panel, (name, label) in zip(axes, labels.items(), strict=True):
        panel.plot(shown[name], shown["detected"], color=colour(0), label=f"Model {model}")
        panel.axvline(threshold[name], color=GREY, linestyle="--", label="Fixed threshold")
        panel.set_xlabel(label)
        panel.locator_params(axis="x", nbins=4)
    axes[1].invert_xaxis()
    axes[0].set(ylabel="Probability of having responded", title="Model prediction" + " (extrapolated)" * outside)
    axes[0].legend(loc="lower right")
    return figure
